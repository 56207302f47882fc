#include "cli/target.h"

#include <stdlib.h>
#include <string.h>

#include "nightly/record.h"
#include "runner/backends/backends.h"
#include "tank/os/file.h"

Error *override_from_options(const Invocation *call, ToleranceOverride *out_override) {
  *out_override = (ToleranceOverride){option_given(call, "atol"), option_given(call, "rtol")};
  Error *err = option_number(call, "atol", 0, &out_override->tolerance.atol);
  return err ? err : option_number(call, "rtol", 0, &out_override->tolerance.rtol);
}

Error *target_from_options(const Invocation *call, Target *out_target, RunRequest *out_request) {
  Words flags = option_values(call, "flag"), run_flags = option_values(call, "run-flag");
  *out_target = (Target){
      .device = option_value(call, "device"),
      .flags = flags.items,
      .flag_count = flags.count,
      .cache_directory = option_given(call, "no-cache")
                             ? NULL
                             : path_join(call->arena, call->tank, TARGET_CACHE_FOLDER),
      .compiles_only =
          option_exists(call->command, "compile-only") && option_given(call, "compile-only"),
      .run_flags = run_flags.items,
      .run_flag_count = run_flags.count,
      .tools_directory = option_value(call, "tools"),
      .compile_command = option_value(call, "compile-command"),
      .run_command = option_value(call, "run-command"),
      .version_command = option_value(call, "version-command"),
  };
  ToleranceOverride override;
  double timeout_seconds = RUN_DEFAULT_TIMEOUT_MS / 1e3;
  static const char *const shapes[] = {"static", "dynamic", NULL};
  static const char *const checks[] = {"outputs", "kernels", NULL};
  size_t is_dynamic = 0, checks_kernels = 0;
  Error *err = option_choice(call, "shapes", shapes, &is_dynamic);
  if (!err) err = option_choice(call, "check", checks, &checks_kernels);
  out_target->dynamic_shapes = is_dynamic;
  out_target->checks_kernels = checks_kernels;
  if (err || (err = backend_find(option_value(call, "backend"), &out_target->backend)) ||
      (err = target_check(call->arena, out_target)) ||
      (err = option_number(call, "timeout", 0.001, &timeout_seconds)) ||
      (err = override_from_options(call, &override)))
    return err;
  *out_request =
      (RunRequest){.target = out_target, .timeout_ms = timeout_seconds * 1e3, .override = override};
  return NULL;
}

Error *shard_from_options(const Invocation *call, int64_t *shard, int64_t *shard_count) {
  const char *text = option_value(call, "shard");
  if (!text) return NULL;
  const char *digits = "0123456789", *slash = text + strspn(text, digits);
  if (slash > text && *slash == '/' && !slash[1 + strspn(slash + 1, digits)]) {
    *shard = strtoll(text, NULL, 10);
    *shard_count = strtoll(slash + 1, NULL, 10);
    if (*shard < *shard_count && *shard_count <= MAX_SHARDS) return NULL;
  }
  return error_new(ERROR_INPUT, "--shard is \"%s\"; write I/N, with I from 0 to N-1 and N up to %d",
                   text, MAX_SHARDS);
}
