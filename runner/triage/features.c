#include "runner/triage/features.h"

#include <string.h>

#include "runner/triage/findings.h"
#include "runner/widen.h"
#include "tank/os/clock.h"

// A wrong kernel is gone when none is wrong, even if rounding still fails the outputs.
static bool is_cured(const Result *result) {
  const KernelCheck *check = &result->kernel_check;
  return check->has_run ? !check->message
                        : result->status == STATUS_PASS || result->status == STATUS_COMPILED;
}

// Of two flags for one feature, the later counts.
static Target add_flag(Arena *arena, Target target, const char *flag) {
  const char **flags = arena_alloc(arena, target.flag_count + 1, sizeof *flags);
  for (size_t i = 0; i < target.flag_count; i++) flags[i] = target.flags[i];
  flags[target.flag_count++] = flag;
  target.flags = flags;
  return target;
}

static Error *try_flag(Reducer *reducer, const json_t *findings, json_t *entry) {
  const RunRequest *asked = &reducer->request->run;
  Arena *arena = arena_create();
  Target target = add_flag(arena, reducer->target, findings_text(entry, "flag"));
  target.checks_kernels = json_is_object(json_object_get(findings, "culprit"));
  // A fault that comes and goes must stay away for as many runs as it took to see it.
  size_t count = findings_say(findings, VERDICT_UNSTABLE) ? WHOLE_MODEL_RUNS : 1;
  Case copies[WHOLE_MODEL_RUNS];
  for (size_t i = 0; i < count; i++)
    copies[i] =
        widen_is_needed(&target, &asked->override) ? *reducer->piece.cases : reducer->plain_case;
  RunRequest request = {
      &reducer->piece,         &target, copies, count, .repeat = 1, .timeout_ms = asked->timeout_ms,
      .has_final_bounds = true};
  Result *results;
  reducer->compilations++;
  Error *err = run_cases(arena, &request, &results);
  if (!err) {
    const Result *result = results;
    while (result < results + count - 1 && is_cured(result)) result++;
    json_object_set_new(entry, "status", json_string(status_name(result->status)));
    // These two say nothing of the fault.
    if (result->status != STATUS_INFRA && result->status != STATUS_UNSUPPORTED)
      json_object_set_new(entry, "goes_away", json_boolean(is_cured(result)));
  }
  arena_destroy(arena);
  return err;
}

Error *features_try(Reducer *reducer, json_t *findings) {
  json_t *entries = json_array();
  Error *err = NULL;
  const char *rest = reducer->result.platform.off_flags ?: "";
  for (size_t length; !err && *rest; rest += length + (rest[length] == ' ')) {
    length = strcspn(rest, " ");
    json_t *entry = json_pack("{ss% sn sn}", "flag", rest, length, "status", "goes_away");
    json_array_append_new(entries, entry);
    if (clock_now_ms() > reducer->deadline_ms) continue;
    progress_note(reducer->request->progress, "Trying %s", findings_text(entry, "flag"));
    err = try_flag(reducer, findings, entry);
  }
  findings_set_features(findings, entries);
  return err;
}
