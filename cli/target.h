// The options that say where and how a model runs, for the commands that run one.
#pragma once

#include "cli/command.h"
#include "runner/run.h"

#define COMPILE_ONLY_OPTION \
  {"compile-only", NULL, "stop when the driver or compiler has built every shader; run nothing"}

// Rows for a command's table of options.
// clang-format off
#define TARGET_OPTIONS \
  {"backend", "NAME", "vulkan (the default), iree-vulkan, iree-cpu or command"}, \
  {"device", "DEVICE", "an index, or a pattern for the device's or driver's name"}, \
  {"flag", "FLAG", "a flag for the back end's compiler", .repeats = true}, \
  {"check", "WHAT", "outputs (the default), or kernels: also judge each dispatch, on vulkan"}, \
  {"timeout", "SECONDS", "the time limit for each case (default: 600)"}, \
  {"atol", "A", "replaces the stored absolute tolerance"}, \
  {"rtol", "R", "replaces the stored relative tolerance"}, \
  {"shapes", "KIND", "for an outside compiler: static (the default), or dynamic as stored"}, \
  {"run-flag", "FLAG", "a flag for an outside back end's runner", .repeats = true}, \
  {"no-cache", NULL, "run an outside compiler even if its result is in the cache"}, \
  {"tools", "DIR", "where an outside back end's programs are, in place of PATH"}, \
  {"compile-command", "COMMAND", "for the command back end: compiles"}, \
  {"run-command", "COMMAND", "for the command back end: runs"}, \
  {"version-command", "COMMAND", "for the command back end: prints the compiler's build"}
// clang-format on

// From --atol and --rtol.
MUST_CHECK Error *override_from_options(const Invocation *call, ToleranceOverride *out_override);

// Fills in `out_target`, and starts `out_request` with that target, a time limit and tolerances.
MUST_CHECK Error *target_from_options(const Invocation *call, Target *out_target,
                                      RunRequest *out_request);

// From --shard I/N. Without that, they stay as they are.
MUST_CHECK Error *shard_from_options(const Invocation *call, int64_t *shard, int64_t *shard_count);
