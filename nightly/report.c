// What each form of a report says: the counts, the verdict and the reasons.
#include "nightly/report.h"

#include <inttypes.h>

#include "tank/base/text.h"

void counts_add_record(int64_t counts[OUTCOME_COUNT], const Record *record) {
  for (size_t i = 0; i < record->trial_count; i++) counts[record->trials[i].outcome]++;
}

json_t *counts_to_json(const int64_t counts[OUTCOME_COUNT]) {
  json_t *object = json_object();
  for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
    json_object_set_new(object, outcome_choice(outcome), json_integer(counts[outcome]));
  return object;
}

bool counts_show_no_run(const int64_t counts[OUTCOME_COUNT]) {
  for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
    if (counts[outcome] && outcome != OUTCOME_SKIPPED) return false;
  return true;
}

RunVerdict run_verdict(const int64_t counts[OUTCOME_COUNT], size_t missing_shard_count) {
  for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
    if (counts[outcome] && outcome_info((Outcome)outcome)->fails_job) return RUN_FAILED;
  bool is_whole = !missing_shard_count && !counts[OUTCOME_INFRA] && !counts_show_no_run(counts);
  if (!is_whole) return RUN_INCOMPLETE;
  return counts[OUTCOME_COMPILED] && !counts[OUTCOME_PASS] ? RUN_COMPILED : RUN_PASSED;
}

const char *run_verdict_name(RunVerdict verdict) {
  static const char *const names[] = {[RUN_INCOMPLETE] = "incomplete",
                                      [RUN_PASSED] = "passed",
                                      [RUN_COMPILED] = "compiled",
                                      [RUN_FAILED] = "failed"};
  return names[verdict];
}

const char *counts_describe(Arena *arena, const int64_t counts[OUTCOME_COUNT]) {
  static const struct {
    Outcome outcome;
    const char *words;
  } order[OUTCOME_COUNT] = {
      {OUTCOME_PASS, "passed"},
      {OUTCOME_COMPILED, "compiled"},
      {OUTCOME_FAILURE, "failed"},
      {OUTCOME_UNEXPECTED_PASS, "passed unexpectedly"},
      {OUTCOME_FLAKE, "flaky"},
      {OUTCOME_INFRA, "could not run"},
      {OUTCOME_KNOWN_FAILURE, "known to fail"},
      {OUTCOME_KNOWN_FLAKE, "known to flake"},
      {OUTCOME_SKIPPED, "skipped"},
  };
  Text text = {0};
  for (size_t i = 0; i < COUNT_OF(order); i++)
    if (counts[order[i].outcome])
      text_printf(&text, "%s%" PRId64 " %s", text.size ? ", " : "", counts[order[i].outcome],
                  order[i].words);
  return text.size ? text_finish(&text, arena) : "no results";
}

const char *trial_explain(Arena *arena, const Trial *trial) {
  if (trial->outcome == OUTCOME_UNEXPECTED_PASS)
    return arena_printf(arena, "expected to fail: %s", trial->reason ?: "no reason given");
  if (trial->outcome == OUTCOME_COMPILED)
    return trial->result.message ?: "not run, since the target only compiles";
  if (trial->reason && trial->result.message)
    return arena_printf(arena, "%s (%s)", trial->reason, trial->result.message);
  return trial->reason ?: trial->result.message ?: "";
}
