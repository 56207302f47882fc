// tank expect: brings a file of expectations up to date.
#include <math.h>
#include <stdio.h>

#include "cli/history.h"
#include "cli/output.h"
#include "nightly/job/expectation.h"
#include "tank/formats/document.h"
#include "tank/os/file.h"

static Error *read_run(const Invocation *call, const Record **out_record) {
  Results *results = NULL;
  Error *err = results_open(call->tank, &results);
  if (err) return err;
  Query query = {results, call->arena};
  const RunSummary *run;
  if (!(err = history_find_run(call, query, NULL, &run))) {
    *out_record = query_report(query, run, ROWS_SUMMARY).record;
    err = results_take_fault(results);
  }
  results_close(results);
  return err;
}

static Error *make_edit(const Invocation *call, const char *path, ExpectationEdit *out_edit) {
  Arena *arena = call->arena;
  const char *shark = option_value(call, "shark"), *reason = option_value(call, "reason");
  Bytes text = bytes_of_string(""), csv;
  Error *err = file_exists(path) ? file_read(arena, path, MAX_DOCUMENT_BYTES, &text) : NULL;
  if (err) return err;
  if (!shark) {
    const Record *record = NULL;
    return read_run(call, &record)
               ?: expectations_update(arena, path, text, record, reason, out_edit);
  }
  if (option_given(call, "run-id") || reason)
    return error_new(ERROR_INPUT, "--shark goes with neither --run-id nor --reason");
  Expectations entries;
  return file_read(arena, shark, MAX_DOCUMENT_BYTES, &csv)
             ?: expectations_parse_shark(arena, shark, csv, &entries)
             ?: expectations_extend(arena, path, text, entries, out_edit);
}

static json_t *entries_to_json(Expectations entries) {
  json_t *array = json_array();
  for (const Expectation *entry = entries.items; entry < entries.items + entries.count; entry++) {
    json_t *object = json_object();
    for (const ExpectationKey *key = expectation_keys; key->name; key++)
      json_object_set_new(object, key->name, json_of_text(*expectation_pattern(entry, key)));
    json_object_set_new(object, "status", json_of_text(entry->status_text));
    json_object_set_new(object, "max_error",
                        json_of_number(entry->has_max_error ? entry->max_error : NAN));
    json_object_set_new(object, "step",
                        entry->has_step ? json_integer((json_int_t)entry->step) : json_null());
    json_object_set_new(object, "flaky", json_boolean(entry->is_flaky));
    json_object_set_new(object, "reason", json_of_text(entry->reason));
    json_array_append_new(array, object);
  }
  return array;
}

static void add_rows(Table *table, const char *verb, Expectations entries) {
  for (const Expectation *entry = entries.items; entry < entries.items + entries.count; entry++) {
    const char *patterns = expectation_describe(table->arena, entry);
    const char *bound = expectation_max_error_text(table->arena, entry);
    table_row(table, verb, entry->is_flaky ? "flaky" : entry->status_text,
              bound ? arena_printf(table->arena, "%s, max_error: %s", patterns, bound) : patterns);
  }
}

static Error *expect_main(Invocation *call) {
  const char *path = call->arguments.items[0];
  ExpectationEdit edit;
  Error *err = make_edit(call, path, &edit);
  if (err) return err;
  bool has_changed = edit.added.count || edit.removed.count, is_new = !file_exists(path);
  if ((has_changed || is_new) && (err = file_write_named(path, bytes_of_string(edit.text))))
    return err;
  if (is_new)
    progress_note(call->progress, "%s is new; name it under `expectations` in the job's file.",
                  path);
  if (call->json) {
    output_json(call, json_pack("{so so}", "removed", entries_to_json(edit.removed), "added",
                                entries_to_json(edit.added)));
    return NULL;
  }
  Table table = {.arena = call->arena, .layout = "lll"};
  add_rows(&table, "removed", edit.removed);
  add_rows(&table, "added", edit.added);
  table_print(&table);
  if (!has_changed) printf("%s needs no change.\n", output_safe(call->arena, path));
  return NULL;
}

static const Option options[] = {
    RUN_ID_OPTION,
    {"reason", "TEXT", "for the new entries, in place of each failure's message"},
    {"shark", "FILE", "take the entries from SHARK's all_models.csv, and from no run"},
    {NULL},
};

const Command expect_command = {
    .name = "expect",
    .arguments = "FILE.yaml",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "update a file of known failures from a run",
    .details =
        "Adds an entry for each unexpected failure and flake, and removes those that no longer\n"
        "hold. A new entry bounds the error or gives the message, so that it hides no other\n"
        "failure. Comments and other entries stay as they were written.",
    .example = "tank expect known.yaml --reason 'NaN since Mesa 26.1'",
    .options = options,
    .run = expect_main,
};
