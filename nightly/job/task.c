#include "nightly/job/task.h"

#include <math.h>

#include "runner/target_text.h"

// ---- What is recorded with each result

static const char *number_if(Arena *arena, bool is_given, double value) {
  return is_given ? arena_printf(arena, "%.15g", value) : NULL;
}

static const char *describe_tolerance(Arena *arena, ToleranceOverride override) {
  Text text = {0};
  if (override.has_atol) text_printf(&text, "atol %g", override.tolerance.atol);
  if (override.has_rtol)
    text_printf(&text, "%srtol %g", text.size ? ", " : "", override.tolerance.rtol);
  return text_finish(&text, arena);
}

static const char *describe_check(const Target *target) {
  if (target->compiles_only) return CHECK_COMPILATION;
  return target->checks_kernels ? "kernels" : NULL;
}

static const char *reproducing_command(const Job *job, const TargetState *target_state,
                                       const Trial *trial) {
  const TargetConfig *config = target_state->config;
  Arena *arena = job->arena;
  const ToleranceOverride *override = &config->override;
  const char *name = trial->result.case_name;
  const char *ref = arena_printf(arena, "%s@%s", trial->model, trial->artifact);
  Text line = {0};
  text_puts(&line, target_describe_run(arena, &target_state->pinned, ref));
  command_line_add(&line, arena, "case", *name ? name : NULL);
  command_line_add(&line, arena, "remote", job->record->snapshot ? remote_name(job->remote) : NULL);
  if (job->record->snapshot && job->config->plain_http) text_puts(&line, " --plain-http");
  if (!config->target.cache_directory) text_puts(&line, " --no-cache");
  command_line_add(&line, arena, "atol",
                   number_if(arena, override->has_atol, override->tolerance.atol));
  command_line_add(&line, arena, "rtol",
                   number_if(arena, override->has_rtol, override->tolerance.rtol));
  bool has_limit = config->timeout_ms != RUN_DEFAULT_TIMEOUT_MS;
  command_line_add(&line, arena, "timeout", number_if(arena, has_limit, config->timeout_ms / 1e3));
  command_line_add(&line, arena, "repeat",
                   number_if(arena, !config->target.compiles_only, (double)config->repeat));
  return text_finish(&line, arena);
}

// ---- Trials

// Sets to NaN the numbers that were not measured in this run, or do not apply.
static void clear_unmeasured(Result *result) {
  if (result->execution.is_cached) result->execution.compile_ms = NAN;
  for (size_t i = 0; i < result->bound_count; i++) {
    Tolerance *tolerance = &result->bounds[i].tolerance;
    if (!tolerance->is_calibrated) tolerance->rms = tolerance->sensitivity = NAN;
  }
}

// Sets the trial's result, and its outcome against the expectations. If its device did not open,
// there is no platform.
static void set_result(const Job *job, const Task *task, Result result, Trial *trial) {
  if (!result.platform.device) result.platform = task->target_state->platform;
  clear_unmeasured(&result);
  trial->result = result;
  const Expectation *expected = expectations_find(job->config->expectations, trial);
  trial->outcome = expectation_judge(expected, &result);
  trial->expected = expected ? expected->status_text : NULL;
  trial->reason = expected ? expected->reason : NULL;
  const char *difference = expected ? expectation_difference(job->arena, expected, &result) : NULL;
  if (difference)
    trial->reason =
        arena_printf(job->arena, "not the known failure \"%s\": %s", expected->reason, difference);
}

Trial task_make_trial(const Job *job, const Task *task, Result result) {
  Arena *arena = job->arena;
  const TargetConfig *config = task->target_state->config;
  const Entry *entry = &task->model->entry;
  Trial trial = {
      .model = entry->name,
      .target = config->name,
      .artifact = *entry->digest.hex ? arena_strdup(arena, digest_text(&entry->digest).text) : NULL,
      .backend = config->target.backend->name,
      .flags = target_describe_flags(arena, &config->target),
      .environment = target_describe_environment(arena, &config->target),
      .shapes = config->target.dynamic_shapes ? "dynamic" : "static",
      .tolerance = describe_tolerance(arena, config->override),
      .timeout = arena_printf(arena, "%g s", config->timeout_ms / 1e3),
      .host = job->record->host,
      .check = describe_check(&config->target),
      .inventory = task->target_state->inventory,
  };
  set_result(job, task, result, &trial);
  if (trial.artifact) trial.command = reproducing_command(job, task->target_state, &trial);
  return trial;
}

// Makes a trial for each case. Each has the result of `fault` until its case has run.
static void start_trials(const Job *job, const Artifact *outline, const Error *fault, Task *task) {
  task->trial_count = outline->case_count ?: 1;
  task->trials = arena_alloc(job->arena, task->trial_count, sizeof *task->trials);
  for (size_t i = 0; i < task->trial_count; i++) {
    const char *name = outline->case_count ? outline->cases[i].name : "";
    task->trials[i] = task_make_trial(job, task, result_of_error(job->arena, name, fault));
  }
}

// If tonight's artifact could not be generated or fetched, the names of the cases come from an
// earlier one of that name.
void task_fail(const Job *job, const Error *fault, Task *task) {
  Artifact outline = {0};
  Entry entry = task->model->entry;
  Error *err =
      task->model->fault ? store_resolve_one(job->store, job->arena, entry.name, &entry) : NULL;
  error_free(err ?: store_load_outline(job->store, job->arena, &entry, &outline));
  // A wrong spec or flag is the user's mistake, so it counts as infra and not as a failure of the
  // model.
  Error cause = {fault->code == ERROR_INPUT ? ERROR_ENVIRONMENT : fault->code, fault->message};
  start_trials(job, &outline, &cause, task);
  // No case ran, so no expectation may excuse this, even one with the same status.
  cause.code = ERROR_ENVIRONMENT;
  for (Trial *trial = task->trials; trial < task->trials + task->trial_count; trial++)
    if (outcome_is_known(trial->outcome))
      set_result(job, task, result_of_error(job->arena, trial->result.case_name, &cause), trial);
}

// Refuses a result from another device than the job opened. When a GPU drops out, the next device
// takes its index.
static void check_device(Arena *arena, const TargetState *target_state, Result *result) {
  const char *device = result->platform.device;
  if (!device || same_text(device, target_state->platform.device)) return;
  Error *err = error_new(ERROR_ENVIRONMENT, "%s was %s when the job began, and is now %s",
                         target_state->config->name, target_state->platform.device, device);
  *result = result_of_error(arena, result->case_name, err);
  error_free(err);
}

// Runs the cases whose trials `is_wanted`, and gives each a result, at its own index.
static Result *attempt(const Job *job, const Artifact *artifact, const Task *task,
                       bool (*is_wanted)(const Trial *)) {
  Arena *arena = job->arena;
  const TargetConfig *config = task->target_state->config;
  Case *cases = arena_alloc(arena, artifact->case_count, sizeof *cases);
  RunRequest request = {artifact,
                        &config->target,
                        cases,
                        .repeat = config->repeat,
                        .timeout_ms = config->timeout_ms,
                        .override = config->override};
  for (size_t i = 0; i < artifact->case_count; i++)
    if (is_wanted(&task->trials[i])) cases[request.case_count++] = artifact->cases[i];

  Result *found = NULL, *results = arena_alloc(arena, artifact->case_count, sizeof *results);
  Error *err = run_cases(arena, &request, &found);
  for (size_t i = 0; i < artifact->case_count; i++) {
    if (!is_wanted(&task->trials[i])) continue;
    results[i] = err ? result_of_error(arena, artifact->cases[i].name, err) : *found++;
    check_device(arena, task->target_state, &results[i]);
  }
  error_free(err);
  return results;
}

static bool is_not_skipped(const Trial *trial) { return trial->outcome != OUTCOME_SKIPPED; }

static bool may_be_flake(const Trial *trial) {
  return trial->outcome == OUTCOME_FAILURE && status_is_failure(trial->result.status);
}

void task_run(const Job *job, const Artifact *artifact, Task *task) {
  Error *unrun = error_new(ERROR_INPUT, artifact->case_count ? "it was not run" : "it has no case");
  start_trials(job, artifact, unrun, task);
  error_free(unrun);

  const Result *results = attempt(job, artifact, task, is_not_skipped);
  for (size_t i = 0; i < artifact->case_count; i++) {
    Trial *trial = &task->trials[i];
    if (is_not_skipped(trial)) set_result(job, task, results[i], trial);
  }
  results = attempt(job, artifact, task, may_be_flake);
  for (size_t i = 0; i < artifact->case_count; i++) {
    Trial *trial = &task->trials[i];
    bool went_well = results[i].status == STATUS_PASS || results[i].status == STATUS_COMPILED;
    if (may_be_flake(trial) && went_well) trial->outcome = OUTCOME_FLAKE;
  }
}
