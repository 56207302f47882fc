// Each night draws new random models, which may not meet an earlier night's fault. So the model of
// each open finding is run again first, and its case fails until that model passes.
#include "nightly/job/fuzz.h"

#include <inttypes.h>
#include <stdlib.h>

#include "gen/random/random_model.h"
#include "nightly/history/query.h"
#include "nightly/job/task.h"
#include "runner/fuzz/campaign.h"
#include "runner/target_text.h"
#include "tank/os/process.h"

#define CAMPAIGN_CASE "random models"  // It says how many ran, or why none could.

// One shard's fuzzing of one target.
typedef struct {
  Job *job;
  Task task;
  size_t first_trial;  // In the job's record.
  Campaign campaign;
} Fuzzing;

// Replaces a trial of the same case. That happens when an old finding's model passes tonight, but a
// new model fails with the same cause.
static Trial *add_trial(const Fuzzing *fuzzing, const char *case_name, Result result) {
  Job *job = fuzzing->job;
  result.case_name = case_name;
  Record *record = job->record;
  size_t at = fuzzing->first_trial;
  while (at < record->trial_count && !same_text(record->trials[at].result.case_name, case_name))
    at++;
  Trial *trial = at < record->trial_count
                     ? &record->trials[at]
                     : ARENA_PUSH(job->arena, record->trials, record->trial_count);
  *trial = task_make_trial(job, &fuzzing->task, result);
  return trial;
}

static const char *command_for(const Fuzzing *fuzzing, uint64_t seed, const char *models) {
  Arena *arena = fuzzing->job->arena;
  return target_describe_command(arena, &fuzzing->task.target_state->pinned,
                                 arena_printf(arena, "fuzz --seed=%" PRIu64 " %s", seed, models));
}

// ---- Findings. Their `triage` also has the `seed` and `number` of their model.

static uint64_t integer_in(const json_t *triage, const char *key) {
  return (uint64_t)json_integer_value(json_object_get(triage, key));
}

static void attach_triage(const Fuzzing *fuzzing, json_t *triage, Trial *trial) {
  trial->triage = triage;
  trial->command = command_for(fuzzing, integer_in(triage, "seed"),
                               arena_printf(fuzzing->job->arena, "--start=%" PRIu64 " --count=1",
                                            integer_in(triage, "number")));
}

// A cause that is too long for a name ends with its digest.
static const char *case_of_cause(Arena *arena, const char *cause) {
  enum { DIGITS = 8 };
  if (strlen(cause) <= MAX_NAME_BYTES) return cause;
  return arena_printf(arena, "%.*s %.*s", MAX_NAME_BYTES - DIGITS - 1, cause, DIGITS,
                      digest_of(bytes_of_string(cause)).hex);
}

static Error *add_finding(const Fuzzing *fuzzing, const Finding *finding) {
  Arena *arena = fuzzing->job->arena;
  Trial *trial = add_trial(fuzzing, case_of_cause(arena, finding->cause), finding->result);
  // The folder is temporary, so its path is useless.
  json_object_update_new(
      finding->triage,
      json_pack("{sI sI ss sn}", "seed", (json_int_t)fuzzing->campaign.request.seed, "number",
                (json_int_t)finding->number, "cause", finding->cause, "reproducer"));
  attach_triage(fuzzing, finding->triage, trial);
  return trial_attach_reproducer(arena, trial, finding->folder);
}

// The findings whose latest result in this tank's history is no pass.
static Error *list_open_findings(const Fuzzing *fuzzing, Rows *out_rows) {
  Job *job = fuzzing->job;
  Results *results = NULL;
  Error *err = results_open(job->options->tank, &results);
  if (err) return err;
  Query query = {results, job->arena};
  Rows rows = query_model_rows(query, fuzzing->task.model->entry.name);
  for (size_t i = 0; i < rows.count; i++) {
    const Trial *trial = &rows.items[i].trial;
    if (!same_text(trial->target, fuzzing->task.target_state->config->name) ||
        !status_is_failure(trial->result.status))
      continue;
    const Row *full = query_row(query, rows.items[i].id, ROWS_FULL);
    if (full && json_is_string(json_object_get(full->trial.triage, "cause")))
      *ARENA_PUSH(job->arena, out_rows->items, out_rows->count) = *full;
  }
  err = results_take_fault(results);
  results_close(results);
  return err;
}

static Error *replay_open_findings(Fuzzing *fuzzing) {
  Rows open = {0};
  Error *err = list_open_findings(fuzzing, &open);
  for (size_t i = 0; !err && i < open.count; i++) {
    const Trial *old = &open.items[i].trial;
    Result result;
    if ((err = campaign_replay(&fuzzing->campaign, integer_in(old->triage, "seed"),
                               integer_in(old->triage, "number"),
                               json_string_value(json_object_get(old->triage, "cause")), &result)))
      break;
    Trial *trial = add_trial(fuzzing, old->result.case_name, result);
    if (!status_is_failure(result.status)) continue;
    attach_triage(fuzzing, old->triage, trial);
    trial->reproducer = old->reproducer;
  }
  return err;
}

// ---- The campaign

// The seed is made from the run's id, so that all its shards have the same one.
static uint64_t choose_seed(const Job *job) {
  enum { DIGITS = 8 };
  if (job->config->fuzz.has_seed) return (uint64_t)job->config->fuzz.seed;
  Digest digest = digest_of(bytes_of_string(job->record->run_id));
  return strtoull(arena_strndup(job->arena, digest.hex, DIGITS), NULL, 16);
}

static Error *run_campaign(Fuzzing *fuzzing, Arena *scratch) {
  Job *job = fuzzing->job;
  const TargetState *state = fuzzing->task.target_state;
  if (state->fault) return error_new(ERROR_ENVIRONMENT, "%s", state->fault->message);
  Target *target = arena_copy(job->arena, &state->config->target, 1, sizeof *target);
  target->profile = false;
  double timeout_ms = state->config->timeout_ms;
  CampaignRequest request = {
      random_model_make,
      {.target = target,
       .timeout_ms = timeout_ms == RUN_DEFAULT_TIMEOUT_MS ? FUZZ_DEFAULT_TIMEOUT_MS : timeout_ms,
       .override = state->config->override},
      .seed = choose_seed(job),
      .count = (uint64_t)job->config->fuzz.count,
      .shard = (uint64_t)job->record->shard,
      .shard_count = (uint64_t)job->record->shard_count,
      .budget_ms = job->config->fuzz.minutes * 60e3,
      .max_findings = FUZZ_DEFAULT_MAX_FINDINGS,
      .progress = job->progress,
  };
  progress_note(job->progress, "Fuzzing %s with the seed %" PRIu64, state->config->name,
                request.seed);
  Campaign *campaign = &fuzzing->campaign;
  Error *err = process_make_scratch(scratch, &request.directory)
                   ?: campaign_open(job->arena, &request, campaign)
                   ?: replay_open_findings(fuzzing)
                   ?: campaign_run(campaign);
  for (size_t i = 0; i < campaign->findings.count; i++)
    if (campaign->findings.items[i].folder)
      job_note_fault(job, add_finding(fuzzing, &campaign->findings.items[i]));
  return err;
}

static Result summarize(const Fuzzing *fuzzing, const Error *fault) {
  Arena *arena = fuzzing->job->arena;
  const Campaign *campaign = &fuzzing->campaign;
  size_t failed_count = campaign->model_count - campaign->passed_count -
                        campaign->unsupported_count - campaign->unconfirmed_count;
  const char *counts =
      arena_printf(arena,
                   "%s of seed %" PRIu64
                   ": %zu without a fault, %zu with a finding, %zu unsupported, %zu unconfirmed",
                   text_of_count(arena, campaign->model_count, "model"), campaign->request.seed,
                   campaign->passed_count, failed_count, campaign->unsupported_count,
                   campaign->unconfirmed_count);
  Result result = result_of_error(
      arena, NULL, &(Error){ERROR_ENVIRONMENT, fault ? fault->message : (char *)counts});
  if (!fault)
    result.status =
        fuzzing->task.target_state->config->target.compiles_only ? STATUS_COMPILED : STATUS_PASS;
  return result;
}

static void fuzz_target(Job *job, Model *model, const TargetState *state) {
  Fuzzing fuzzing = {job, {model, state}, job->record->trial_count};
  Result unrun =
      result_of_error(job->arena, CAMPAIGN_CASE, &(Error){ERROR_ENVIRONMENT, "it was not run"});
  if (task_make_trial(job, &fuzzing.task, unrun).outcome == OUTCOME_SKIPPED) {
    add_trial(&fuzzing, CAMPAIGN_CASE, unrun);
    return;
  }
  Arena *scratch = arena_create();
  const Error *fault = job_keep_error(job, run_campaign(&fuzzing, scratch));
  arena_destroy(scratch);
  Trial *trial = add_trial(&fuzzing, CAMPAIGN_CASE, summarize(&fuzzing, fault));
  // An expectation for all of "fuzz/*" is meant for the findings. It must not make this summary an
  // unexpected pass.
  trial->outcome = expectation_judge(NULL, &trial->result);
  trial->expected = trial->reason = NULL;
}

void fuzz_targets(Job *job) {
  if (!job->config->fuzz.count && job->config->fuzz.minutes == 0) return;
  Model model = {
      {.name = arena_printf(job->arena, FUZZ_MODEL_PREFIX "%" PRId64, job->record->shard)}};
  for (size_t i = 0; i < job->config->target_count; i++)
    fuzz_target(job, &model, &job->target_states[i]);
}
