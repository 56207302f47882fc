#include "nightly/job/job.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "nightly/history/query.h"
#include "nightly/job/deliver.h"
#include "nightly/job/diagnose.h"
#include "nightly/job/fuzz.h"
#include "nightly/job/journal.h"
#include "nightly/job/models.h"
#include "nightly/job/plan.h"
#include "nightly/job/promote.h"
#include "nightly/job/schedule.h"
#include "nightly/outbox.h"
#include "tank/os/environment.h"

static Error *open_remote(Arena *arena, const JobOptions *options, Remote **out_remote) {
  RemoteOptions how = {options->config->plain_http, options->progress};
  return remote_open(arena, options->config->remote, how, out_remote);
}

Error *job_pin(Arena *arena, const JobOptions *options, Digest *out_snapshot) {
  Remote *remote;
  return open_remote(arena, options, &remote)
             ?: remote_pin(remote, options->config->tag, out_snapshot);
}

// Checks that the database opens and has the baseline. With a server, the server looks for the
// baseline instead.
static Error *check_history(Arena *arena, const JobOptions *options) {
  const char *baseline = options->config->server ? NULL : options->baseline;
  Results *results = NULL;
  Error *err = results_open(options->tank, &results);
  bool is_missing = !err && baseline && strcmp(baseline, BASELINE_LATEST) != 0 &&
                    !query_run((Query){results, arena}, baseline);
  if (!err) err = results_take_fault(results);
  results_close(results);
  if (err || !is_missing) return err;
  return error_new(ERROR_NOT_FOUND, "this tank has no run \"%s\" to compare with", baseline);
}

// Finds mistakes now that would otherwise show only after the night's work.
static Error *check_options(Arena *arena, const JobOptions *options) {
  const Config *config = options->config;
  Error *err;
  if (config->server && !environment_get(SERVER_TOKEN_VARIABLE))
    return error_new(ERROR_INPUT, "sending to a server needs its token in " SERVER_TOKEN_VARIABLE);
  if ((options->run_id && (err = record_check_name("the run id", options->run_id))) ||
      (options->baseline && (err = record_check_name("the baseline", options->baseline))) ||
      (config->mode != MODE_CONSUME && (err = tag_check(config->tag))))
    return err;
  return check_history(arena, options);
}

static void start_record(Job *job) {
  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, sizeof host - 1);
  job->record = arena_alloc(job->arena, 1, sizeof *job->record);
  *job->record = (Record){
      .shard = job->options->shard,
      .shard_count = job->options->shard_count ?: 1,
      .host = arena_strdup(job->arena, host),
      .started_ms = timestamp_now_ms(),
      .labels = job->config->labels,
      .baseline = job->options->baseline,
  };
}

// The shards of a run must make the same id without talking to each other, so it uses only what
// they share.
static const char *make_run_id(const Job *job) {
  Arena *arena = job->arena;
  const Record *record = job->record;
  bool is_shared = record->shard_count > 1;
  const char *seed =
      is_shared
          ? arena_printf(arena, "%s %s %lld %s %s", record->snapshot ?: "", job->config->digest.hex,
                         (long long)record->shard_count, record->baseline ?: "",
                         json_format(arena, record->labels, JSON_SORT_KEYS))
          : arena_printf(arena, "%s %d %lld", record->host, getpid(),
                         (long long)record->started_ms);
  const char *format = is_shared ? "%Y-%m-%d" : "%Y-%m-%d-%H%M%S";
  return arena_printf(arena, "%s-%.6s", timestamp_format(arena, record->started_ms, format),
                      digest_of(bytes_of_string(seed)).hex);
}

static void finish_record(Job *job) {
  Record *record = job->record;
  for (const Task *task = job->tasks; task < job->tasks + job->task_count; task++)
    for (size_t i = 0; i < task->trial_count; i++)
      *ARENA_PUSH(job->arena, record->trials, record->trial_count) = task->trials[i];
  record->finished_ms = timestamp_now_ms();
  job->summary.report.record = record;
  job->summary.report.is_one_shard = record->shard_count > 1;

  int64_t counts[OUTCOME_COUNT] = {0};
  counts_add_record(counts, record);
  if (counts_show_no_run(counts) && (record->shard_count == 1 || plan_skips_all(job)))
    job_note_fault(job,
                   error_new(ERROR_ENVIRONMENT, "nothing ran: the expectations skip every case"));
}

// Suggests a max_error for each entry that lacks one, since such an entry excuses an error of any
// size.
static void suggest_max_errors(const Job *job) {
  Expectations known = job->config->expectations;
  double *largest = arena_alloc(job->arena, known.count, sizeof *largest);
  for (size_t i = 0; i < job->record->trial_count; i++) {
    const Trial *trial = &job->record->trials[i];
    if (!outcome_is_known(trial->outcome)) continue;
    const Expectation *entry = expectations_find(known, trial);
    if (!entry || entry->has_max_error) continue;
    double *bound = &largest[entry - known.items];
    *bound = fmax(*bound, expectation_of_result(job->arena, &trial->result).max_error);
  }
  for (size_t i = 0; i < known.count; i++)
    if (largest[i] > 0 && isfinite(largest[i]))
      progress_note(job->progress,
                    "The expectation on line %zu excuses any error; give it `max_error: %g`",
                    known.items[i].line, largest[i]);
}

Error *job_run(Arena *arena, const JobOptions *options, JobSummary *out_summary) {
  const Config *config = options->config;
  Job job = {.arena = arena, .options = options, .config = config, .progress = options->progress};
  start_record(&job);
  deliver_clear_reports(&job);
  Error *err;
  if ((err = store_open(arena, options->tank, &job.store)) ||
      (err = check_options(arena, options)) || (err = open_remote(arena, options, &job.remote)) ||
      (err = config->mode == MODE_CONSUME ? models_select(&job) : models_produce(&job)) ||
      (err = plan_make(&job)))
    return err;
  job.record->run_id = options->run_id ?: make_run_id(&job);
  if ((err = journal_open(&job))) return err;

  schedule_run(&job);
  diagnose_failures(&job);
  fuzz_targets(&job);
  finish_record(&job);
  suggest_max_errors(&job);
  promote_models(&job);
  if (deliver_results(&job)) journal_discard(&job);
  *out_summary = job.summary;
  return NULL;
}
