// The interface that every compiler and runtime implements. A back end is always called in a child
// process with a time limit, on inputs that already meet the artifact's constraints. It only
// computes outputs; verdict.c checks them.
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
  bool compiles_only;           // Stop after the compiler, and run nothing.

  // "NAME=value" settings, ended by NULL, which are already set in the child. Optional.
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
  const char *build;   // The back end's version.
  bool is_cpu;  // All CPU devices share the same processors, so a job runs them one at a time.

  // The optional SPIR-V capabilities that the device offers, with spaces between. NULL: unknown.
  const char *features;

  // The flags that each switch off one optional feature that the session has on, such as
  // "half=off", with spaces between them. Optional.
  const char *off_flags;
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

// What one shader asks of the device, and what the driver's compiler made of it.
typedef struct {
  const char *name;  // That of its first dispatch.
  const char *form;
  const char *features;  // Its SPIR-V capabilities, with spaces between.
  json_t *statistics;    // An object, with the driver's own names. Empty if it reports none.
} ShaderReport;

// What judging each dispatch found, for a target that `checks_kernels`.
typedef struct {
  bool has_run;
  size_t dispatches;
  double coverage;      // The share of the elements that kernels wrote which had a bound.
  double used;          // The worst kernel's error divided by its bound. Above 1 is wrong.
  const char *culprit;  // The first wrong kernel, or NULL.
  const char *message;  // What is wrong, or NULL.
} KernelCheck;

// One inference, checked once and then timed. Each step of a case has its own.
typedef struct {
  Tensor *outputs;        // From the first run, whose buffers were filled with NaN beforehand.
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
  ShaderReport *shaders;
  size_t shader_count;
  KernelCheck kernel_check;
  int64_t token;  // What a run that generates tokens chose after this step. No back end sets it.
} Execution;

// Opaque types: each back end casts them to its own structs.
typedef void Session;     // One artifact on one device.
typedef void Executable;  // That artifact, compiled for one case or step.

// What a back end is asked to do for one case, or for one of its steps.
typedef struct {
  const Tensor *inputs;
  size_t repeat;               // Timing samples, after the first run.
  const char *dump_directory;  // The target's, or for a later step a folder in that.

  // Optional: what `compile` gave for other inputs of these shapes, which may save it work.
  const Executable *earlier;
} Inference;

struct Sequence;  // See runner/sequence.h.

// An error's code gives the status: ERROR_COMPILE, ERROR_UNSUPPORTED and ERROR_CRASH are the
// model's failures, ERROR_INPUT is the user's, and ERROR_ENVIRONMENT is infra.
struct Backend {
  const char *name;

  // The artifact and the target outlive the session.
  MUST_CHECK Error *(*open)(const Artifact *artifact, const Target *target, Session **out_session,
                            Platform *out_platform);

  // Compiles for the shapes of the inputs. The executable ends with `arena`. `compile` and
  // `execute` each fill in their part of `execution`.
  // For a target that `compiles_only`, `execute` is not called.
  MUST_CHECK Error *(*compile)(Session *session, const Inference *inference, Arena *arena,
                               Executable **out_executable, Execution *execution);

  // Runs once, and then takes the timing samples. Each step of a case is an ordinary call of
  // `compile` and `execute`. The outputs must not be views of the inputs.
  MUST_CHECK Error *(*execute)(Session *session, Executable *executable, const Inference *inference,
                               Arena *arena, Execution *execution);

  void (*close)(Session *session);

  bool is_external;  // It runs external programs, and accepts the target's settings for them.

  // For a back end that takes command templates: refuses wrong ones, as ERROR_INPUT.
  MUST_CHECK Error *(*check_commands)(Arena *arena, const Target *target);

  // Optional: whether the target asks for the driver's own exp, log and the rest. This is called
  // outside the child, and opens no device.
  bool (*uses_builtin_math)(const Target *target);

  // A back end that keeps carried tensors on its device has these two in place of `execute`. Its
  // executables must then take any inputs of their shapes.
  //
  // The first runs one step once, after those before it, and gives empty corners for the carried
  // outputs. The second gives the last step's carried outputs as corners, and takes the samples.
  MUST_CHECK Error *(*execute_step)(Session *session, struct Sequence *sequence, size_t step,
                                    Arena *arena);
  MUST_CHECK Error *(*finish_steps)(Session *session, struct Sequence *sequence);
};
