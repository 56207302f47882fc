// tank report: what the results database holds, for a terminal, a CI system or a web server.
#include <inttypes.h>
#include <stdio.h>

#include "cli/history.h"
#include "cli/output.h"
#include "nightly/dashboard/export.h"
#include "tank/base/map.h"
#include "tank/os/file.h"

static const struct {
  const char *option;
  const char *(*write)(Arena *arena, const Report *report);
} formats[] = {{"junit", report_junit}, {"markdown", report_markdown}, {"csv", report_csv}};

// The run that started last, of those imported. That may be a pre-merge run, which history lacks.
typedef struct {
  const char *run_id;
  int64_t started_ms;
} Newest;

static Error *import_record(Arena *arena, Results *results, const char *path, Newest *newest) {
  Arena *scratch = arena_create();
  Record record;
  Error *err = record_read(scratch, path, &record)
                   ?: error_wrap(results_add(results, &record, scratch, &(Changes){0}), "%s", path);
  if (!err && record.started_ms >= newest->started_ms)
    *newest = (Newest){arena_strdup(arena, record.run_id), record.started_ms};
  arena_destroy(scratch);
  return error_is(err, ERROR_CONFLICT) ? error_recode(err, ERROR_INPUT) : err;
}

// One bad file does not keep the others out.
static Error *import_records(Invocation *call, Results *results, Newest *newest) {
  Words sources = option_values(call, "import");
  for (size_t i = 0; i < sources.count; i++) {
    Words paths;
    Error *err = record_list(call->arena, sources.items[i], &paths.items, &paths.count);
    if (err) return err;
    if (!paths.count)
      return error_new(ERROR_NOT_FOUND, "%s holds no run records", sources.items[i]);
    for (size_t j = 0; j < paths.count; j++)
      output_error(call, import_record(call->arena, results, paths.items[j], newest));
  }
  return NULL;
}

static Error *acknowledge(Invocation *call, Results *results) {
  const char *list = option_value(call, "acknowledge"), *note = option_value(call, "note");
  if (!list && !note) return NULL;
  if (!list || !note) return error_new(ERROR_INPUT, "--acknowledge and --note go together");
  int64_t *ids = NULL;
  size_t count = 0;
  return change_parse_ids(call->arena, list, &ids, &count)
             ?: results_acknowledge(results, ids, count, note);
}

static Bytes id_bytes(const Change *change) {
  return (Bytes){(const uint8_t *)&change->id, sizeof change->id};
}

static void print_run(Arena *arena, const RunSummary *run, const Report *report, Changes open) {
  printf("Run %s, %s: %s (%s)\n", output_safe(arena, run->record.run_id),
         timestamp_format(arena, run->key, "%F %R UTC"),
         run_verdict_name(run_verdict(run->counts, report->missing_shard_count)),
         counts_describe(arena, run->counts));
  for (size_t i = 0; i < report->missing_shard_count; i++)
    printf("Shard %" PRId64 "/%" PRId64 " is missing.\n", report->missing_shards[i],
           run->record.shard_count);
  history_print_faults(arena, report->record);
  history_print_changes(arena, run->record.baseline ? "Against the baseline" : "Found by this run",
                        report->changes);
  Map shown = {arena};
  for (size_t i = 0; i < report->changes.count; i++)
    map_entry_bytes(&shown, id_bytes(&report->changes.items[i]));
  Changes others = {0};
  for (const Change *change = open.items; change < open.items + open.count; change++)
    if (!map_find_bytes(&shown, id_bytes(change)))
      *ARENA_PUSH(arena, others.items, others.count) = *change;
  history_print_changes(arena, "Open regressions from other runs", others);
}

static Error *write_files(Invocation *call, const Report *report) {
  Error *err = NULL;
  for (size_t i = 0; !err && i < COUNT_OF(formats); i++) {
    const char *path = option_value(call, formats[i].option);
    if (path) err = file_write_named(path, bytes_of_string(formats[i].write(call->arena, report)));
  }
  const char *directory = option_value(call, "html");
  if (err || !directory) return err;
  if (!(err = report_html(call->tank, directory)))
    progress_note(call->progress, "Report: %s/index.html", directory);
  return err;
}

static Error *report_run(Invocation *call, Query query, const char *imported_id) {
  query_freeze(query);
  const RunSummary *run;
  Error *err = history_find_run(call, query, imported_id, &run);
  // A failed import has already reported why there is no run.
  if (err) return call->status ? error_unless_absent(err) : err;
  Report report = query_report(query, run, option_given(call, "junit") ? ROWS_FULL : ROWS_SUMMARY);
  Changes open = query_changes(query, CHANGES_OPEN, NULL, WHOLE);
  err = results_take_fault(query.results) ?: write_files(call, &report);
  if (err) return err;

  if (call->json) {
    output_json(call, report_json(&report));
    output_json(call, json_pack("{so}", "open_regressions", changes_to_json(open)));
  } else {
    print_run(call->arena, run, &report, open);
  }
  RunVerdict verdict = run_verdict(run->counts, report.missing_shard_count);
  if (option_given(call, "check") && verdict != RUN_PASSED && verdict != RUN_COMPILED)
    raise_status(call, verdict == RUN_FAILED ? EXIT_FAILED : EXIT_ENVIRONMENT);
  return NULL;
}

static Error *report_main(Invocation *call) {
  Results *results = NULL;
  Newest imported = {0};
  Error *err;
  if (!(err = results_open(call->tank, &results)) &&
      !(err = import_records(call, results, &imported)) && !(err = acknowledge(call, results)))
    err = report_run(call, (Query){results, call->arena}, imported.run_id);
  results_close(results);
  return err;
}

const Command report_command = {
    .name = "report",
    .arguments = "",
    .summary = "show what a run found, or write it as HTML, JUnit, Markdown or CSV",
    .details =
        "It covers all the shards of a run; --html covers every run. After --import, the run is\n"
        "the newest of those imported, unless --run-id names another.",
    .example = "tank report --import records/ --junit junit.xml --html public/ --check",
    .options =
        (const Option[]){
            RUN_ID_OPTION,
            {"import", "PATH", "first import a run record, or a folder of them", .repeats = true},
            {"html", "DIR", "write the dashboard as static files"},
            {"junit", "FILE", "write JUnit XML"},
            {"markdown", "FILE", "write a Markdown summary"},
            {"csv", "FILE", "write the results as CSV"},
            {"check", NULL,
             "exit 1 if the run failed, and 3 if a result is missing or nothing ran"},
            {"acknowledge", "ID,...", "accept these regressions; a new level becomes the baseline"},
            {"note", "TEXT", "why, for --acknowledge"},
            {0},
        },
    .run = report_main,
};
