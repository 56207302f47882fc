#include "nightly/record.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "tank/base/format.h"
#include "tank/base/text.h"
#include "tank/formats/gzip.h"
#include "tank/os/file.h"

const Field run_fields[] = {
    {FIELD("run_id", TEXT, Record, run_id), .is_required = true},
    {FIELD("started", TIME, Record, started_ms), .is_required = true},
    {FIELD("finished", TIME, Record, finished_ms), .is_required = true},
    {FIELD("shard_count", INTEGER, Record, shard_count), .is_required = true},
    {FIELD("snapshot", TEXT, Record, snapshot)},
    {FIELD("labels", OBJECT, Record, labels)},
    {FIELD("baseline", TEXT, Record, baseline)},
    {0},
};

static const Field assignment_fields[] = {
    {FIELD("model", TEXT, Assignment, model), .is_required = true},
    {FIELD("target", TEXT, Assignment, target), .is_required = true},
    {FIELD("shard", INTEGER, Assignment, shard), .is_required = true},
    {0},
};

static const Field record_fields[] = {
    {FIELD("shard", INTEGER, Record, shard), .is_required = true},
    {FIELD("host", TEXT, Record, host)},
    {FIELD_ITEMS("assignments", Record, assignments, assignment_count, assignment_fields)},
    {FIELD_ITEMS("results", Record, trials, trial_count, trial_fields), .is_required = true},
    {.items = run_fields},
};

Error *record_check_name(const char *what, const char *name) {
  if (!name || !*name || strlen(name) > MAX_NAME_BYTES)
    return error_new(ERROR_INPUT, "%s must be 1 to %d bytes long", what, MAX_NAME_BYTES);
  for (const char *at = name; *at;) {
    utf8proc_int32_t code_point;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)at, -1, &code_point);
    if (size < 0 || utf8proc_category(code_point) == UTF8PROC_CATEGORY_CC)
      return error_new(ERROR_INPUT, "%s \"%s\" must be UTF-8 without control characters", what,
                       name);
    at += size;
  }
  return NULL;
}

const char *name_escape(Arena *arena, const char *name) {
  char *escaped = arena_alloc(arena, strlen(name) + 1, strlen("~XX")), *end = escaped;
  for (const char *at = name; *at; at++) {
    if (isalnum((uint8_t)*at) || *at == '-' || *at == '_' || (*at == '.' && at != name))
      *end++ = *at;
    else
      end += snprintf(end, sizeof "~XX", "~%02X", (uint8_t)*at);
  }
  return escaped;
}

const char *name_unescape(Arena *arena, const char *escaped) {
  char *name = arena_strdup(arena, escaped), *end = name;
  for (const char *at = escaped; *at; at++) {
    bool is_escape = *at == '~' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);
    *end++ = (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
    if (is_escape) at += 2;
  }
  *end = '\0';
  return name;
}

static Error *check_strings(const char *what, json_t *object) {
  const char *key;
  json_t *value;
  json_object_foreach (object, key, value)
    if (!json_is_string(value))
      return error_new(ERROR_INPUT, "%s \"%s\" must be a string", what, key);
  return NULL;
}

static Error *check_trial(const Trial *trial) {
  const char *case_name = trial->result.case_name;
  Error *err;
  if ((err = record_check_name("a model's name", trial->model)) ||
      (err = record_check_name("a target's name", trial->target)) ||
      (case_name && *case_name && (err = record_check_name("a case's name", case_name))))
    return err;
  Status status = trial->result.status;
  if (trial->outcome == OUTCOME_COMPILED && status != STATUS_COMPILED)
    return error_new(ERROR_INPUT, "the outcome is compiled, but the status is %s",
                     status_name(status));
  if (status == STATUS_PASS && same_text(trial->check, CHECK_COMPILATION))
    return error_new(ERROR_INPUT, "the status is pass, but the target only compiles");
  bool is_unexpected_compile =
      trial->outcome == OUTCOME_UNEXPECTED_PASS && status == STATUS_COMPILED;
  if (outcome_is_pass(trial->outcome) && status != STATUS_PASS && !is_unexpected_compile)
    return error_new(ERROR_INPUT, "the outcome is a pass, but the status is %s",
                     status_name(status));
  if (outcome_is_known(trial->outcome) && status == STATUS_INFRA)
    return error_new(
        ERROR_INPUT,
        "the outcome is %s, but the status is infra or missing, which nothing can excuse",
        outcome_info(trial->outcome)->name);
  if (status == STATUS_PASS &&
      (trial->result.kernel_check.culprit || trial->result.kernel_check.message))
    return error_new(ERROR_INPUT, "the status is pass, but the kernel check failed");
  if (status == STATUS_PASS && trial->result.names_step)
    return error_new(ERROR_INPUT, "the status is pass, but step %zu failed", trial->result.step);
  if ((err = check_strings("variable", trial->inventory.variables)) ||
      (err = check_strings("binary", trial->inventory.binaries)))
    return err;
  if (trial->reproducer.size > MAX_REPRODUCER_BYTES)
    return error_new(ERROR_INPUT, "the reproducer is over %d MiB", MAX_REPRODUCER_BYTES >> 20);
  return NULL;
}

static Error *check_assignment(const Record *record, const Assignment *assignment) {
  if (assignment->shard < 0 || assignment->shard >= record->shard_count)
    return error_new(ERROR_INPUT, "the run has no shard %" PRId64, assignment->shard);
  return record_check_name("a model's name", assignment->model)
             ?: record_check_name("a target's name", assignment->target);
}

Error *record_check(const Record *record) {
  Error *err = record_check_name("a run's id", record->run_id);
  if (err) return err;
  if (strcmp(record->run_id, BASELINE_LATEST) == 0)
    return error_new(ERROR_INPUT, "\"%s\" stands for the newest run, so it cannot be an id",
                     BASELINE_LATEST);
  if (record->shard < 0 || record->shard >= record->shard_count || record->shard_count > MAX_SHARDS)
    return error_new(ERROR_INPUT, "no shard %" PRId64 "/%" PRId64 "; shards count from 0, up to %d",
                     record->shard, record->shard_count, MAX_SHARDS);
  // A run dated in the future would stay the newest, and hide every real run until that date.
  if (record->started_ms <= 0 || record->started_ms > timestamp_now_ms() + DAY_MS)
    return error_new(ERROR_INPUT, "the run starts in the future or before 1970; check the clock");

  err = check_strings("label", record->labels);
  for (size_t i = 0; !err && i < record->assignment_count; i++)
    err = error_wrap(check_assignment(record, &record->assignments[i]), "assignments[%zu]", i);
  for (size_t i = 0; !err && i < record->trial_count; i++)
    err = error_wrap(check_trial(&record->trials[i]), "results[%zu]", i);
  return err;
}

// The lowest that can hold the record, so that an older server still takes what it understands.
static int format_of(const Record *record) {
  for (size_t i = 0; i < record->trial_count; i++)
    if (record->trials[i].result.status == STATUS_COMPILED) return 2;
  return 1;
}

Error *record_encode(Arena *arena, const Record *record, Bytes *out_bytes) {
  Error *err = record_check(record);
  if (err) return err;
  Arena *scratch = arena_create();
  json_t *object = json_in_arena(scratch, json_pack("{si}", "format", format_of(record)));
  json_object_update_new(object, fields_to_json(record_fields, record));
  Bytes text = bytes_of_string(json_format(scratch, object, JSON_COMPACT));
  if (text.size > MAX_RECORD_BYTES)
    err = error_new(ERROR_INPUT, "the run's record is over %d MiB; split the run into more shards",
                    MAX_RECORD_BYTES >> 20);
  else
    *out_bytes = gzip_compress(arena, text);
  arena_destroy(scratch);
  return err;
}

Error *record_decode(Arena *arena, const char *name, Bytes bytes, Record *out_record) {
  json_t *object;
  Record record = {0};
  Error *err;
  if (gzip_is(bytes) && (err = gzip_expand(arena, bytes, MAX_RECORD_BYTES, &bytes)))
    return error_wrap(err, "%s", name);
  if ((err = json_parse(arena, name, bytes, &object))) return err;

  json_int_t format = json_integer_value(json_object_get(object, "format"));
  if (format < 1)
    return error_new(ERROR_INPUT, "%s is not a run record: it has no format number", name);
  if ((err = format_check(name, format, RECORD_FORMAT))) return err;
  if ((err = fields_from_json(arena, record_fields, object, &record)) ||
      (err = record_check(&record)))
    return error_wrap(err, "%s", name);
  *out_record = record;
  return NULL;
}

Error *record_read(Arena *arena, const char *path, Record *out_record) {
  Bytes bytes;
  return file_read(arena, path, MAX_RECORD_BYTES, &bytes)
             ?: record_decode(arena, path, bytes, out_record);
}

const char *record_file_name(Arena *arena, const Record *record) {
  return arena_printf(arena, "%s-%.180s-%" PRId64 ".json.gz",
                      timestamp_format(arena, record->started_ms, "%Y%m%dT%H%M%S"),
                      name_escape(arena, record->run_id), record->shard);
}

Error *record_save(Arena *arena, const Record *record, const char *directory) {
  Bytes bytes = {0};
  return record_encode(arena, record, &bytes)
             ?: file_write(path_join(arena, directory, record_file_name(arena, record)), bytes);
}

Error *record_list(Arena *arena, const char *path, const char ***out_paths, size_t *out_count) {
  const char **names = NULL, **paths = NULL;
  size_t name_count = 0, count = 0;
  Error *err;
  if (!directory_exists(path))
    *ARENA_PUSH(arena, paths, count) = path;
  else if ((err = directory_list(arena, path, &names, &name_count)))
    return err;
  for (size_t i = 0; i < name_count; i++)
    if (names[i][0] != '.' &&
        (path_has_extension(names[i], ".json.gz") || path_has_extension(names[i], ".json")))
      *ARENA_PUSH(arena, paths, count) = path_join(arena, path, names[i]);
  *out_paths = paths;
  *out_count = count;
  return NULL;
}
