#include "runner/widen.h"

#include "tank/calibrate/calibrate.h"

bool widen_is_needed(const Target *target, const ToleranceOverride *override) {
  const Backend *backend = target->backend;
  return backend->uses_builtin_math && backend->uses_builtin_math(target) &&
         !target->compiles_only && !(override->has_atol && override->has_rtol);
}

const char *widen_case(Arena *arena, const Artifact *artifact, double timeout_ms, Case *item) {
  if (!case_step(item, 0)->goldens) return NULL;
  Error *err = calibrate_builtin_math(arena, artifact, timeout_ms, item);
  if (!err) return NULL;
  const char *warning = arena_printf(
      arena, "the bounds are not widened for math=builtin, since the host cannot evaluate it: %s",
      err->message);
  error_free(err);
  return warning;
}
