// One model on one target: its cases' results, held against the expectations.
#include <string.h>

#include "nightly/job/stages.h"
#include "tank/text.h"
#include "tank/words.h"

// ---- What is recorded with each result

static const char *describe_environment(Arena *arena, const Target *target) {
  Text text = {0};
  for (const char *const *setting = target->environment; setting && *setting; setting++) {
    int length = (int)strcspn(*setting, "=") + 1;
    text_printf(&text, "%s%.*s%s", text.size ? " " : "", length, *setting,
                word_quote(arena, *setting + length));
  }
  return text_finish(&text, arena);
}

static void add_option(Arena *arena, Text *line, const char *name, const char *value) {
  if (value) text_printf(line, "%s--%s=%s", line->size ? " " : "", name, word_quote(arena, value));
}

static const char *number_if(Arena *arena, bool is_given, double value) {
  return is_given ? arena_printf(arena, "%.15g", value) : NULL;
}

// The compiler's flags as they are, and then all else that it and its runner are told.
static const char *describe_flags(Arena *arena, const Target *target, bool as_options) {
  Text line = {0};
  if (!as_options) text_puts(&line, words_join(arena, target->flags, target->flag_count));
  for (size_t i = 0; as_options && i < target->flag_count; i++)
    add_option(arena, &line, "flag", target->flags[i]);
  for (size_t i = 0; i < target->run_flag_count; i++)
    add_option(arena, &line, "run-flag", target->run_flags[i]);
  add_option(arena, &line, "tools", target->tools_directory);
  add_option(arena, &line, "compile-command", target->compile_command);
  add_option(arena, &line, "run-command", target->run_command);
  add_option(arena, &line, "version-command", target->version_command);
  return text_finish(&line, arena);
}

static const char *describe_tolerance(Arena *arena, ToleranceOverride override) {
  Text text = {0};
  if (override.has_atol) text_printf(&text, "atol %g", override.tolerance.atol);
  if (override.has_rtol)
    text_printf(&text, "%srtol %g", text.size ? ", " : "", override.tolerance.rtol);
  return text_finish(&text, arena);
}

static const char *reproducing_command(const Job *job, const TargetConfig *config,
                                       const Trial *trial) {
  Arena *arena = job->arena;
  const Target *target = &config->target;
  const ToleranceOverride *override = &config->override;
  const char *flags = describe_flags(arena, target, true), *name = trial->result.case_name;
  Text line = {0};
  text_printf(&line, "%s%stank run %s@%s", trial->environment, *trial->environment ? " " : "",
              trial->model, trial->artifact);
  add_option(arena, &line, "case", *name ? name : NULL);
  add_option(arena, &line, "remote", job->record->snapshot ? remote_name(job->remote) : NULL);
  if (job->record->snapshot && job->config->plain_http) text_puts(&line, " --plain-http");
  add_option(arena, &line, "backend", trial->backend);
  add_option(arena, &line, "device", target->device);
  if (*flags) text_printf(&line, " %s", flags);
  if (target->dynamic_shapes) text_puts(&line, " --shapes=dynamic");
  add_option(arena, &line, "atol", number_if(arena, override->has_atol, override->tolerance.atol));
  add_option(arena, &line, "rtol", number_if(arena, override->has_rtol, override->tolerance.rtol));
  bool has_limit = config->timeout_ms != RUN_DEFAULT_TIMEOUT_MS;
  add_option(arena, &line, "timeout", number_if(arena, has_limit, config->timeout_ms / 1e3));
  add_option(arena, &line, "repeat", number_if(arena, true, (double)config->repeat));
  return text_finish(&line, arena);
}

// ---- Trials

// Also says what is expected of the trial. If its device did not open, there is no platform.
static void settle(const Job *job, const Task *task, Result result, Trial *trial) {
  if (!result.platform.device) result.platform = task->station->platform;
  trial->result = result;
  const Expectation *expected = expectations_find(job->config->expectations, trial);
  trial->outcome = expectation_judge(expected, result.status);
  trial->expected = expected ? expected->status_text : NULL;
  trial->reason = expected ? expected->reason : NULL;
}

// Until they are settled anew, the trials have the result of `fault`.
static void start_trials(const Job *job, const Artifact *outline, const Error *fault, Task *task) {
  Arena *arena = job->arena;
  const TargetConfig *config = task->station->config;
  const Entry *entry = &task->model->entry;
  Trial facts = {
      .model = entry->name,
      .target = config->name,
      .artifact = *entry->digest.hex ? arena_strdup(arena, digest_text(&entry->digest).text) : NULL,
      .backend = config->target.backend->name,
      .flags = describe_flags(arena, &config->target, false),
      .environment = describe_environment(arena, &config->target),
      .shapes = config->target.dynamic_shapes ? "dynamic" : "static",
      .tolerance = describe_tolerance(arena, config->override),
      .timeout = arena_printf(arena, "%g s", config->timeout_ms / 1e3),
      .host = job->record->host,
  };
  task->trial_count = outline->case_count ?: 1;
  task->trials = arena_alloc(arena, task->trial_count, sizeof *task->trials);
  for (size_t i = 0; i < task->trial_count; i++) {
    Trial *trial = &task->trials[i];
    const char *name = outline->case_count ? outline->cases[i].name : "";
    *trial = facts;
    settle(job, task, result_of_error(arena, name, fault), trial);
    if (trial->artifact) trial->command = reproducing_command(job, config, trial);
  }
}

// Where tonight's artifact never came, an earlier one of its name still knows the cases.
void task_fail(const Job *job, const Error *fault, Task *task) {
  Artifact outline = {0};
  Entry entry = task->model->entry;
  Error *err =
      task->model->fault ? store_resolve_one(job->store, job->arena, entry.name, &entry) : NULL;
  error_free(err ?: store_load_outline(job->store, job->arena, &entry, &outline));
  // A wrong spec or flag is no failure of the model's.
  Error cause = {fault->code == ERROR_INPUT ? ERROR_ENVIRONMENT : fault->code, fault->message};
  start_trials(job, &outline, &cause, task);
}

// Runs the cases whose trials `is_wanted`, and gives each a result, at its own index.
static Result *attempt(const Job *job, const Artifact *artifact, const Task *task,
                       bool (*is_wanted)(const Trial *)) {
  Arena *arena = job->arena;
  const TargetConfig *config = task->station->config;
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
  for (size_t i = 0; i < artifact->case_count; i++)
    if (is_wanted(&task->trials[i]))
      results[i] = err ? result_of_error(arena, artifact->cases[i].name, err) : *found++;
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
    if (is_not_skipped(trial)) settle(job, task, results[i], trial);
  }
  results = attempt(job, artifact, task, may_be_flake);
  for (size_t i = 0; i < artifact->case_count; i++) {
    Trial *trial = &task->trials[i];
    if (may_be_flake(trial) && results[i].status == STATUS_PASS) trial->outcome = OUTCOME_FLAKE;
  }
}
