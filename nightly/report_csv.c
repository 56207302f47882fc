// A report as CSV, with a row for each result.
#include <string.h>

#include "nightly/report.h"
#include "tank/base/text.h"

static void csv_cell(Text *csv, Arena *arena, const json_t *value) {
  const char *text = json_string_value(value);
  if (!text) {
    if (json_is_number(value) || json_is_boolean(value))
      text_puts(csv, json_format(arena, value, JSON_REAL_PRECISION(6)));
    return;
  }
  // An apostrophe keeps a spreadsheet from taking the text for a formula. Some drop the spaces
  // before one.
  const char *first = text + strspn(text, " \n");
  text_puts(csv, *first && strchr("=+-@\t\r", *first) ? "\"'" : "\"");
  for (; *text; text++) text_append(csv, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
  text_puts(csv, "\"");
}

static bool is_column(const Field *field) {
  return field->type != FIELD_NUMBERS && field->type != FIELD_OBJECT && !field->items;
}

const char *report_csv(Arena *arena, const Report *report) {
  const Record *record = report->record;
  Text csv = {0};
  text_puts(&csv, "run_id");
  FOR_EACH_FIELD (field, trial_summary_fields)
    if (is_column(field)) text_printf(&csv, ",%s", field->name);
  text_puts(&csv, "\r\n");
  for (size_t i = 0; i < record->trial_count; i++) {
    Arena *scratch = arena_create();
    const json_t *values = json_in_arena(scratch, trial_summary_json(&record->trials[i]));
    csv_cell(&csv, scratch, json_in_arena(scratch, json_of_text(record->run_id)));
    FOR_EACH_FIELD (field, trial_summary_fields) {
      if (!is_column(field)) continue;
      text_puts(&csv, ",");
      csv_cell(&csv, scratch, json_object_get(values, field->name));
    }
    text_puts(&csv, "\r\n");
    arena_destroy(scratch);
  }
  return text_finish(&csv, arena);
}
