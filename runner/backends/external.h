// What the back ends that drive other programs share. The IR and each argument go into files under
// $TMPDIR, a compiler and a runner are called on them, and the outputs are read back.
#pragma once

#include "runner/backends/tool.h"

typedef struct {
  Arena *arena;  // Holds the session.
  const Artifact *artifact;
  const Target *target;

  // The back end's `open` sets these.
  const char *device;            // For {device}.
  const char *compile_template;  // NULL: {compiled} is the IR itself.
  const Digest *compiler;        // Its fingerprint. NULL: nothing is cached.

  // Made for the first case.
  const char *scratch;  // The tools' $TMPDIR.
  const char **weight_paths;
  bool has_traced_run;
} External;

// The files of one case. Each case has its own folder, so that an earlier case's output cannot be
// mistaken for this one's.
typedef struct {
  const char *ir;
  const char *compiled;
  const char *timings;
  const char **arguments;  // The inputs, then the weights.
  const char **outputs;
  const Placeholder *placeholders;
} Workspace;

External *external_create(const Artifact *artifact, const Target *target);
void external_close(Session *session);

// Refuses, as ERROR_INPUT, a template that is malformed or has a placeholder that we do not know.
MUST_CHECK Error *external_check_template(Arena *arena, const char *template);

// Writes the files, and compiles the IR or finds it in the cache. The executable is a Workspace.
MUST_CHECK Error *external_compile(Session *session, const Inference *inference, Arena *arena,
                                   Executable **out_workspace, Execution *execution);

// Runs one of the back end's templates on a workspace. Its failure is ERROR_CRASH.
MUST_CHECK Error *external_run(const External *session, Arena *arena, const Workspace *workspace,
                               const char *template, const char **out_output);

// The same for a run that takes timings. It is never traced, since that would slow it.
MUST_CHECK Error *external_time(const External *session, Arena *arena, const Workspace *workspace,
                                const char *template);

// Timed runs are not traced, so a template that always runs timed would have no footprint. If
// footprints are being logged, this runs it under the tracer once a session, and discards its
// output.
MUST_CHECK Error *external_trace_once(External *session, Arena *arena, const Workspace *workspace,
                                      const char *template);

// Reads an output's .npy file. One that is missing or malformed is ERROR_CRASH.
MUST_CHECK Error *external_read_output(const External *session, Arena *arena,
                                       const Workspace *workspace, size_t index,
                                       Tensor *out_tensor);
