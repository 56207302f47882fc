// Edits go by lines, since a YAML writer would lose the comments. The result is parsed again, and
// refused unless it has just the entries that it should.
#include <math.h>
#include <string.h>
#include <utf8proc.h>

#include "nightly/job/expectation.h"
#include "nightly/job/glob.h"
#include "tank/base/map.h"
#include "tank/base/text.h"

typedef struct {
  Arena *arena;
  const char *name;
  const char *text;
  Expectations entries;
} File;

static Error *refuse(const File *file) {
  return error_new(
      ERROR_INPUT,
      "%s can be edited only as UTF-8, with each entry on lines of its own from \"- \"",
      file->name);
}

static Error *open_file(Arena *arena, const char *name, Bytes text, File *out_file) {
  *out_file = (File){arena, name, arena_strndup(arena, (const char *)text.data, text.size)};
  if (strlen(out_file->text) != text.size) return refuse(out_file);
  return expectations_parse(arena, name, text, &out_file->entries);
}

static Error *replace_text(File *file, Text *text, size_t entry_count) {
  file->text = text_finish(text, file->arena);
  Error *err =
      expectations_parse(file->arena, file->name, bytes_of_string(file->text), &file->entries);
  bool is_ok = !err && file->entries.count == entry_count;
  error_free(err);
  return is_ok ? NULL : refuse(file);
}

static const char *skip_bom(const char *text) {
  return (const char *)bytes_without_bom(bytes_of_string(text)).data;
}

// The column of the dash with which the entries begin.
static int entry_indent(const char *text) {
  for (const char *line = skip_bom(text); line; line = strchr(line, '\n')) {
    line += *line == '\n';
    size_t indent = strspn(line, " ");
    if (line[indent] == '-' && line[indent + 1] != '-') return (int)indent;
  }
  return 0;
}

// An entry is the line with its dash, and the more deeply indented lines that follow.
static Error *remove_entries(File *file, const bool *is_removed, size_t removed_count) {
  size_t margin = (size_t)entry_indent(file->text), next = 0;
  const char *line = skip_bom(file->text);
  Text kept = {0};
  text_append(&kept, file->text, (size_t)(line - file->text));
  for (size_t length; *line; line += length) {
    length = strcspn(line, "\n");
    length += line[length] == '\n';
    size_t indent = strspn(line, " ");
    bool starts = indent == margin && line[indent] == '-' && line[indent + 1] != '-';
    bool is_inside = starts || (indent > margin && !strchr("\r\n", line[indent]));
    next += starts;
    if (!is_inside || next == 0 || next > file->entries.count || !is_removed[next - 1])
      text_append(&kept, line, length);
  }
  if (next == file->entries.count)
    return replace_text(file, &kept, file->entries.count - removed_count);
  text_free(&kept);
  return refuse(file);
}

// Writes `value` as a YAML scalar. A JSON string is valid YAML once the characters that YAML
// forbids, or treats as line breaks, are escaped.
static const char *scalar(Arena *arena, const char *value) {
  size_t plain = strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789-_.");
  if (*value >= 'a' && !value[plain] && strcmp(value, "null") != 0) return value;
  Text text = {0};
  utf8proc_int32_t point;
  for (const char *at = json_format(arena, json_in_arena(arena, json_of_text(value)), 0); *at;) {
    size_t size = (size_t)utf8proc_iterate((const uint8_t *)at, -1, &point);
    if ((point >= 0x7F && point < 0xA0) || (point | 1) == 0x2029 || (point | 1) == 0xFFFF)
      text_printf(&text, "\\u%04X", point);
    else
      text_append(&text, at, size);
    at += size;
  }
  return text_finish(&text, arena);
}

static Error *append_entries(File *file, Expectations entries) {
  if (entries.count == 0) return NULL;
  const char *newline = strstr(file->text, "\r\n") ? "\r\n" : "\n";
  int margin = entry_indent(file->text);
  Text text = {0};
  text_puts(&text, file->text);
  if (*skip_bom(file->text) && text.data[text.size - 1] != '\n') text_puts(&text, newline);
  for (const Expectation *entry = entries.items; entry < entries.items + entries.count; entry++) {
    text_printf(&text, "%*s-", margin, "");
    const char *next_line = arena_printf(file->arena, "%s%*s ", newline, margin, "");
    for (const ExpectationKey *key = expectation_keys; key->name; key++) {
      const char *pattern = *expectation_pattern(entry, key);
      if (pattern)
        text_printf(&text, " %s: %s%s", key->name, scalar(file->arena, pattern), next_line);
    }
    if (entry->has_step) text_printf(&text, " step: %zu%s", entry->step, next_line);
    text_printf(&text, " status: %s", entry->status_text);
    if (entry->has_max_error)
      text_printf(&text, "%s max_error: %s", next_line,
                  expectation_max_error_text(file->arena, entry));
    if (entry->is_flaky) text_printf(&text, "%s flaky: true", next_line);
    if (entry->reason)
      text_printf(&text, "%s reason: %s", next_line, scalar(file->arena, entry->reason));
    text_puts(&text, newline);
  }
  return replace_text(file, &text, file->entries.count + entries.count);
}

static bool is_evidence(const Trial *trial) {
  return trial->outcome != OUTCOME_INFRA && trial->outcome != OUTCOME_SKIPPED;
}

// A result's outcome against the file as it is now, which may differ from the file that the run
// used.
static Outcome judge_by_file(const File *file, const Trial *trial) {
  Outcome outcome = expectation_judge(expectations_find(file->entries, trial), &trial->result);
  return outcome != OUTCOME_KNOWN_FLAKE && outcome != OUTCOME_SKIPPED &&
                 trial->outcome == OUTCOME_FLAKE
             ? OUTCOME_FLAKE
             : outcome;
}

static Error *remove_contradicted(File *file, const Record *record, Expectations *out_removed) {
  size_t count = file->entries.count;
  bool *is_contradicted = arena_alloc(file->arena, count, sizeof(bool));
  bool *is_confirmed = arena_alloc(file->arena, count, sizeof(bool));
  for (size_t i = 0; i < record->trial_count; i++) {
    const Trial *trial = &record->trials[i];
    const Expectation *entry = expectations_find(file->entries, trial);
    if (!entry) continue;
    bool contradicts = is_evidence(trial) && outcome_info(judge_by_file(file, trial))->fails_job;
    (contradicts ? is_contradicted : is_confirmed)[entry - file->entries.items] = true;
  }
  for (size_t i = 0; i < count; i++) {
    is_contradicted[i] &= !is_confirmed[i];
    if (is_contradicted[i])
      *ARENA_PUSH(file->arena, out_removed->items, out_removed->count) = file->entries.items[i];
  }
  return out_removed->count ? remove_entries(file, is_contradicted, out_removed->count) : NULL;
}

// Any shard may meet a finding of the fuzzer again, in another model and with another error.
static Expectation entry_for_model(Arena *arena, const Trial *trial) {
  Expectation entry = expectation_of_result(arena, &trial->result);
  entry.model = glob_of_name(arena, trial->model);
  if (!model_is_random(trial->model)) return entry;
  return (Expectation){FUZZ_MODEL_PREFIX "*", .kernel = entry.kernel ? "*" : NULL,
                       .has_max_error = entry.has_max_error, .max_error = INFINITY,
                       .status_text = entry.status_text};
}

Error *expectations_update(Arena *arena, const char *name, Bytes text, const Record *record,
                           const char *reason, ExpectationEdit *out_edit) {
  File file;
  ExpectationEdit edit = {0};
  Error *err =
      open_file(arena, name, text, &file) ?: remove_contradicted(&file, record, &edit.removed);
  if (err) return err;
  for (size_t i = 0; i < record->trial_count; i++) {
    const Trial *trial = &record->trials[i];
    const Result *result = &trial->result;
    Outcome outcome = judge_by_file(&file, trial);
    if (!is_evidence(trial) || !outcome_info(outcome)->fails_job) continue;
    Expectation entry = entry_for_model(arena, trial);
    entry.target = glob_of_name(arena, trial->target);
    if (!same_text(result->case_name, NULL))
      entry.case_name = glob_of_name(arena, result->case_name);
    entry.is_flaky = outcome == OUTCOME_FLAKE;
    entry.has_step &= !entry.is_flaky;  // A race may strike at any step.
    if (result->status != STATUS_PASS && result->status != STATUS_COMPILED)
      entry.reason = reason ?: result->message ?: "It has no goldens.";
    *ARENA_PUSH(arena, edit.added.items, edit.added.count) = entry;
  }
  if ((err = append_entries(&file, edit.added))) return err;
  edit.text = file.text;
  *out_edit = edit;
  return NULL;
}

Error *expectations_extend(Arena *arena, const char *name, Bytes text, Expectations entries,
                           ExpectationEdit *out_edit) {
  File file;
  ExpectationEdit edit = {0};
  Error *err = open_file(arena, name, text, &file);
  if (err) return err;
  Map seen = {arena};
  for (size_t i = 0; i < file.entries.count; i++)
    map_add(&seen, expectation_describe(arena, &file.entries.items[i]));
  for (size_t i = 0; i < entries.count; i++)
    if (map_add(&seen, expectation_describe(arena, &entries.items[i])))
      *ARENA_PUSH(arena, edit.added.items, edit.added.count) = entries.items[i];
  if ((err = append_entries(&file, edit.added))) return err;
  edit.text = file.text;
  *out_edit = edit;
  return NULL;
}
