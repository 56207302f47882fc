// The interface behind which every compiler and runtime stands. A back end is only ever called in a
// child process with a time limit, on inputs that already meet the artifact's constraints. It
// computes; whether the outputs are right is not its business.
#pragma once

#include "tank/artifact/artifact.h"

typedef struct Backend Backend;

// Where and how a model runs.
typedef struct {
  const Backend *backend;
  const char *device;  // An index, or a pattern for the device's or driver's name. NULL: the best.
  const char *const *flags;  // For the back end's compiler.
  size_t flag_count;
  const char *cache_directory;  // For what was compiled. NULL: keep nothing.
  const char *dump_directory;   // For the plan and the shaders. NULL: write none.
  bool profile;                 // Time each kernel.
  bool checks_kernels;          // Judge each dispatch too. Only the vulkan back end can.

  // "NAME=value" settings, ended by NULL, which the child has already taken on. Optional.
  const char *const *environment;

  // For back ends that drive other programs. All are optional.
  bool dynamic_shapes;  // Compile the IR as stored, not for each case's shapes.
  const char *const *run_flags;
  size_t run_flag_count;
  const char *tools_directory;  // Where the programs are, in place of PATH.
  const char *compile_command;  // Templates for the command back end: see docs/backends.md.
  const char *run_command;
  const char *version_command;
} Target;

// What a session runs on, recorded with each result. The session owns the strings.
typedef struct {
  const char *device;
  const char *driver;  // With its version.
  const char *build;   // Of the back end.
  bool is_cpu;  // All such devices are the same processors, and a job runs them one at a time.
} Platform;

// The kernels of one kind, such as "matmul", or of one form, such as "matmul.shared".
typedef struct {
  const char *name;
  size_t dispatches;
  int64_t invocations;  // As the device counted them, or -1 if it cannot.
} KernelCount;

typedef struct {
  KernelCount *items;
  size_t count;
} KernelCounts;

typedef struct {
  const char *name;  // The model's own name for what the kernel computes.
  const char *kind;
  double start_ms;
  double duration_ms;
} KernelTime;

// What judging each dispatch found, for a target that `checks_kernels`.
typedef struct {
  bool has_run;
  size_t dispatches;
  double coverage;      // The share of the elements that kernels wrote which had a bound.
  double used;          // The share of its bound that the worst kernel took. Above 1 is wrong.
  const char *culprit;  // The first wrong kernel, or NULL.
  const char *message;  // What is wrong, or NULL.
} KernelCheck;

// One inference, checked once and then timed.
typedef struct {
  Tensor *outputs;        // From the first run, on poisoned buffers.
  Tensor *timed_outputs;  // As many, from the last timed run. Optional.
  size_t output_count;
  double compile_ms;
  bool is_cached;      // An earlier run's compilation was used, so the compiler was not run.
  double *samples_ms;  // With weights resident, from input upload through output readback.
  size_t sample_count;
  int64_t dispatches;  // -1 if unknown.
  uint64_t device_bytes;
  KernelCounts kinds, forms;
  KernelTime *profile;
  size_t profile_count;
  KernelCheck kernel_check;
} Execution;

// What a back end is asked to do for one case.
typedef struct {
  const Tensor *inputs;
  size_t repeat;  // Timing samples, after the first run.
} Inference;

// Each back end has its own struct behind these.
typedef void Session;     // One artifact on one device.
typedef void Executable;  // That artifact, compiled for one case.

// An error's code gives the status: ERROR_COMPILE, ERROR_UNSUPPORTED and ERROR_CRASH are the
// model's failures, ERROR_INPUT is the user's, and ERROR_ENVIRONMENT is infra.
struct Backend {
  const char *name;

  // The artifact and the target outlive the session.
  MUST_CHECK Error *(*open)(const Artifact *artifact, const Target *target, Session **out_session,
                            Platform *out_platform);

  // Compiles for the shapes of the inputs. The executable ends with `arena`. This and the next each
  // fill in their part of `execution`.
  MUST_CHECK Error *(*compile)(Session *session, const Inference *inference, Arena *arena,
                               Executable **out_executable, Execution *execution);

  // Runs once, and then takes the timing samples.
  MUST_CHECK Error *(*execute)(Session *session, Executable *executable, const Inference *inference,
                               Arena *arena, Execution *execution);

  void (*close)(Session *session);

  bool is_external;  // It drives other programs, and takes a target's settings for those.

  // For a back end that takes command templates: refuses wrong ones, as ERROR_INPUT.
  MUST_CHECK Error *(*check_commands)(Arena *arena, const Target *target);
};
