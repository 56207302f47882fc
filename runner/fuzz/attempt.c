#include "runner/fuzz/attempt.h"

#include <math.h>
#include <string.h>

#include "runner/triage/findings.h"
#include "runner/triage/triage.h"
#include "runner/vulkan/backend.h"
#include "tank/artifact/folder.h"
#include "tank/os/clock.h"
#include "tank/os/file.h"

// Only tank's own kernels can be checked one by one. On another back end, an error counts if it is
// this many times its bound, since an honest compiler may approximate a function in its own way.
#define CLEAR_RATIO 4.0

#define TRIAGE_TIMEOUTS 10    // Triage may take as long as this many runs may.
#define LEAST_TRIAGE_MS 60e3  // It gets this much even when the campaign's budget is spent.

static RunRequest request_for(const Campaign *campaign, const Attempt *attempt) {
  RunRequest request = campaign->request.run;
  request.artifact = &attempt->artifact;
  request.target = &attempt->target;
  return request;
}

static Error *run_model(const Campaign *campaign, const Attempt *attempt, Result *out_result) {
  RunRequest request = request_for(campaign, attempt);
  Result *result;
  Error *err = run_cases(attempt->arena, &request, &result);
  if (!err && result->status == STATUS_INFRA)
    err = error_new(ERROR_ENVIRONMENT, "%s", result->message);
  if (!err) *out_result = *result;
  return error_wrap(err, "%s", attempt->artifact.name);
}

Error *attempt_run(Arena *arena, const Campaign *campaign, uint64_t seed, uint64_t number,
                   Attempt *out_attempt) {
  const CampaignRequest *request = &campaign->request;
  *out_attempt = (Attempt){arena, number};
  out_attempt->target = flag_pool_draw(arena, campaign->flags, request->run.target, seed, number);
  out_attempt->target.cache_directory = NULL;  // No model comes twice.
  return request->make(arena, seed, number, &out_attempt->artifact)
             ?: run_model(campaign, out_attempt, &out_attempt->result);
}

// ---- From a failure to a finding

static void note_unconfirmed(Campaign *campaign, const Attempt *attempt, const char *reason) {
  const char *name = attempt->artifact.name;
  progress_note(campaign->request.progress, "%s: the %s is not confirmed. %s", name,
                status_name(attempt->result.status), reason);
  if (campaign->unconfirmed_count++ < FUZZ_LISTED_UNCONFIRMED)
    json_array_append_new(
        campaign->unconfirmed,
        json_pack("{ss ss so so}", "model", name, "status", status_name(attempt->result.status),
                  "message", json_of_text(attempt->result.message), "reason",
                  json_of_text(reason)));
}

// A failure that triage cannot explain still counts, if it comes again.
static Error *confirm_without_triage(const Campaign *campaign, const Attempt *attempt,
                                     const Error *why, json_t **out_triage) {
  Result again;
  Error *err = run_model(campaign, attempt, &again);
  if (err) return err;
  RunRequest run = request_for(campaign, attempt);
  json_t *triage = *out_triage = findings_create(attempt->arena, &run, &attempt->result);
  json_object_set_new(triage, "complete", json_false());
  if (again.status == attempt->result.status)
    findings_conclude(triage, VERDICT_KERNEL, "It failed twice, and triage stopped: %s.",
                      why->message);
  else
    findings_conclude(triage, VERDICT_HEALTHY, "It did not fail in that way again.");
  return NULL;
}

static Error *triage_failure(const Campaign *campaign, const Attempt *attempt, const char *folder,
                             json_t **out_triage) {
  double left_ms = campaign->deadline_ms - clock_now_ms();
  TriageRequest request = {
      .run = request_for(campaign, attempt),
      .reproducer_directory = folder,
      .budget_ms =
          fmax(fmin(TRIAGE_TIMEOUTS * campaign->request.run.timeout_ms, left_ms), LEAST_TRIAGE_MS),
      .earlier = campaign->triaged,
  };
  Error *err = triage_run(attempt->arena, &request, out_triage);
  // A mistyped flag or a missing tool makes every model fail.
  if (!err || err->code == ERROR_ENVIRONMENT ||
      (err->code == ERROR_INPUT && !campaign->passed_count))
    return err;
  Error *fault = confirm_without_triage(campaign, attempt, err, out_triage);
  error_free(err);
  return fault;
}

// Triage names a cause only if it could narrow the failure to some operations.
static const char *cause_of(Campaign *campaign, const Attempt *attempt, const json_t *triage) {
  const char *cause = arena_strdup(attempt->arena, findings_text(triage, "cause"));
  if (findings_say(triage, VERDICT_UNSTABLE)) return "results that change between runs";
  if (!*cause)
    return arena_printf(attempt->arena, "%s that was not narrowed",
                        status_name(attempt->result.status));
  const json_t *earlier;
  size_t i;
  json_array_foreach (campaign->triaged, i, earlier)
    if (strcmp(findings_text(earlier, "cause"), cause) == 0) return cause;
  json_array_append_new(campaign->triaged,
                        json_pack("{ss ss ss}", "cause", cause, "model", attempt->artifact.name,
                                  "case", attempt->result.case_name));
  return cause;
}

static Error *take_failure(Arena *arena, Finding *finding) {
  Status status;
  Error *err = status_parse(findings_text(finding->triage, "status"), &status);
  if (err || !status_is_failure(status)) return err;
  finding->result.status = status;
  finding->result.message = arena_strdup(arena, findings_text(finding->triage, "message"));
  return NULL;
}

// For a failure that has no smaller reproducer.
static Error *write_whole_model(const Attempt *attempt, const Finding *finding) {
  const char *text = json_format(attempt->arena, finding->triage, JSON_INDENT(2));
  return directory_remove(finding->folder)
             ?: folder_write(&attempt->artifact, finding->folder)
             ?: file_write(path_join(attempt->arena, finding->folder, "findings.json"), bytes_of_string(text));
}

Error *attempt_examine(const Attempt *attempt, Campaign *campaign, bool *out_is_kept) {
  const Result *result = &attempt->result;
  FindingList *findings = &campaign->findings;
  if (finding_list_count_message(findings, result)) return NULL;
  if (result->status == STATUS_MISMATCH && attempt->target.backend != &vulkan_backend &&
      result->max_ratio < CLEAR_RATIO) {
    note_unconfirmed(
        campaign, attempt,
        arena_printf(attempt->arena, "The error is only %.2g times its bound.", result->max_ratio));
    return NULL;
  }

  Finding finding = {.number = attempt->number, attempt->target, *result};
  finding.folder = path_join(attempt->arena, campaign->request.directory, attempt->artifact.name);
  Error *err = triage_failure(campaign, attempt, finding.folder, &finding.triage);
  if (err) return err;
  if (!findings_say(finding.triage, VERDICT_KERNEL) &&
      !findings_say(finding.triage, VERDICT_UNSTABLE)) {
    note_unconfirmed(campaign, attempt, findings_text(finding.triage, "summary"));
    return NULL;
  }
  // Triage ran the model again, and describes that failure, which may differ from the first.
  if (findings_say(finding.triage, VERDICT_KERNEL) &&
      (err = take_failure(attempt->arena, &finding)))
    return err;
  finding.cause = cause_of(campaign, attempt, finding.triage);
  if (finding_list_count_cause(findings, &finding)) return directory_remove(finding.folder);
  progress_note(campaign->request.progress, "%s: %s", attempt->artifact.name, finding.cause);
  if (!*findings_text(finding.triage, "reproducer") && (err = write_whole_model(attempt, &finding)))
    return err;
  *out_is_kept = true;
  return finding_list_add(findings, finding);
}
