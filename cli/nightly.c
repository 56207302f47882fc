// tank nightly: the whole job.
#include <stdio.h>
#include <string.h>

#include "cli/history.h"
#include "cli/output.h"
#include "cli/results.h"
#include "cli/target.h"
#include "nightly/job/job.h"
#include "tank/formats/document.h"
#include "tank/os/file.h"

static Error *read_labels(const Invocation *call, json_t *labels) {
  Words given = option_values(call, "label");
  for (size_t i = 0; i < given.count; i++) {
    const char *text = given.items[i], *equals = strchr(text, '=');
    if (!equals) return error_new(ERROR_INPUT, "--label is \"%s\"; write NAME=VALUE", text);
    const char *name = arena_strndup(call->arena, text, (size_t)(equals - text));
    Error *err = record_check_name("a label", name);
    if (err) return err;
    json_object_set_new(labels, name, json_of_text(equals + 1));
  }
  return NULL;
}

static Error *read_config(const Invocation *call, Config *config) {
  const char *path = call->arguments.count ? call->arguments.items[0] : NULL;
  Bytes text;
  Error *err = !path ? config_default(call->arena, call->tank, config)
                     : file_read(call->arena, path, MAX_DOCUMENT_BYTES, &text)
                           ?: config_parse(call->arena, call->tank, path, text, config);
  if (err) return err;
  const char *snapshot = option_value(call, "snapshot");
  if (snapshot) {
    config->tag = snapshot;
    config->mode = MODE_CONSUME;
  }
  for (int kind = 0; kind < REPORT_KIND_COUNT; kind++)
    if (kind != REPORT_JSON && option_given(call, report_names[kind]))
      config->reports[kind] = option_value(call, report_names[kind]);
  for (size_t i = 0; option_given(call, "no-cache") && i < config->target_count; i++)
    config->targets[i].target.cache_directory = NULL;
  size_t mode = config->mode;
  err = option_choice(call, "mode", mode_names, &mode) ?: read_labels(call, config->labels);
  config->mode = (Mode)mode;
  if (!err && snapshot && config->mode != MODE_CONSUME)
    return error_new(ERROR_INPUT, "--snapshot is only for consuming");
  return err;
}

// ---- Printing

static void print_trials(Arena *arena, const Record *record) {
  const Trial *end = record->trials + record->trial_count;
  Table table = {.arena = arena, .layout = "llllrrrr"};
  table_row(&table, "MODEL", "CASE", "TARGET", "STATUS", "MAX ERROR", "OF BOUND", "COMPILE",
            "TIME");
  for (const Trial *trial = record->trials; trial < end; trial++) {
    const Result *result = &trial->result;
    table_row(&table, trial->model, result->case_name, trial->target,
              trial_label(arena, trial->outcome, result->status),
              text_of_error(arena, result->max_abs_error),
              text_of_share(arena, trial_bound_used(trial)),
              text_of_compile_time(arena, &result->execution), text_of_times(arena, result));
  }
  table_print(&table);
}

static void print_summary(Arena *arena, const Config *config, const JobSummary *summary,
                          const int64_t *counts) {
  const Record *record = summary->report.record;
  for (size_t i = 0; i < config->target_count; i++) {
    const TargetConfig *target = &config->targets[i];
    const char *title = arena_printf(arena, "%s: %s", target->name, target->target.backend->name);
    if (summary->platforms[i].device) print_platform(arena, title, &summary->platforms[i]);
  }
  putchar('\n');
  print_trials(arena, record);
  history_print_faults(arena, record);
  history_print_changes(arena, record->baseline ? "Against the baseline" : "Found by this run",
                        summary->report.changes);
  printf("\nRun %s: %s\n", output_safe(arena, record->run_id), counts_describe(arena, counts));
  if (summary->promoted_count)
    printf("Published as %s; %s now has %zu of its models.\n", summary->published, config->tag,
           summary->promoted_count);
  else if (summary->published)
    printf("Published as %s; %s has not moved.\n", summary->published, config->tag);
  if (config->reports[REPORT_HTML])
    printf("Report: %s/index.html\n", output_safe(arena, config->reports[REPORT_HTML]));
}

// ---- The command

static Error *print_pin(Invocation *call, const JobOptions *options) {
  Digest snapshot;
  Error *err = job_pin(call->arena, options, &snapshot);
  if (!err && call->json)
    output_json(call, json_pack("{ss}", "snapshot", digest_text(&snapshot).text));
  if (!err && !call->json) puts(digest_text(&snapshot).text);
  return err;
}

static Error *nightly_main(Invocation *call) {
  Config config;
  JobOptions options = {
      .tank = call->tank,
      .config = &config,
      .run_id = option_value(call, "run-id"),
      .baseline = option_value(call, "baseline"),
      .restarts = option_given(call, "restart"),
      .progress = call->progress,
  };
  JobSummary summary;
  Error *err =
      shard_from_options(call, &options.shard, &options.shard_count) ?: read_config(call, &config);
  if (err || option_given(call, "pin")) return err ?: print_pin(call, &options);
  if ((err = job_run(call->arena, &options, &summary))) return err;

  const Record *record = summary.report.record;
  int64_t counts[OUTCOME_COUNT] = {0};
  for (size_t i = 0; i < record->trial_count; i++) {
    Outcome outcome = record->trials[i].outcome;
    counts[outcome]++;
    if (outcome_info(outcome)->fails_job) raise_status(call, EXIT_FAILED);
    if (outcome == OUTCOME_INFRA) raise_status(call, EXIT_ENVIRONMENT);
  }
  if (call->json)
    output_json(call, report_json(&summary.report));
  else
    print_summary(call->arena, &config, &summary, counts);
  for (size_t i = 0; i < summary.fault_count; i++) {
    const Error *fault = summary.faults[i];
    output_error(call, error_new(fault->code, "%s", fault->message));
  }
  return NULL;
}

static const Option options[] = {
    {"mode", "MODE", "produce, consume or both, in place of the file's"},
    {"shard", "I/N", "run only part I of N, counted from 0"},
    {"run-id", "ID", "names the run; its shards share it"},
    {"snapshot", "TAG", "consume this tag or snapshot digest, in place of the file's tag"},
    {"pin", NULL, "only print the digest of the snapshot that the tag points at"},
    {"label", "NAME=VALUE", "record a fact, such as commit=1f0c", .repeats = true},
    {"baseline", "ID", "a pre-merge run: compare with that run or `latest`, outside history"},
    {"restart", NULL, "start afresh even if this job was killed"},
    {"no-cache", NULL, "reuse nothing that an outside compiler made, and do not trace it"},
    {"junit", "FILE", "write JUnit XML"},
    {"markdown", "FILE", "write a Markdown summary"},
    {"csv", "FILE", "write the results as CSV"},
    {"html", "DIR", "write the dashboard as static files"},
    {"records", "DIR", "leave the run's record there, for a server to import"},
    {NULL},
};

const Command nightly_command = {
    .name = "nightly",
    .arguments = "[CONFIG.yaml]",
    .max_arguments = 1,
    .summary = "generate, publish, fetch, run and report",
    .details =
        "With no file: the default zoo, through a remote inside the tank, on the best Vulkan\n"
        "device, with an HTML report. A job that was killed resumes when it is started again.",
    .example = "tank nightly nightly.yaml --label commit=1f0c --junit results.xml",
    .options = options,
    .run = nightly_main,
};
