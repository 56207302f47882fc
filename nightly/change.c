#include "nightly/change.h"

#include <stdlib.h>
#include <string.h>

#include "tank/base/map.h"
#include "tank/base/text.h"
#include "tank/base/words.h"

static const char *const kind_names[CHANGE_KIND_COUNT] = {
    [CHANGE_BROKE] = "broke", [CHANGE_SLOWER] = "slower", [CHANGE_LESS_ACCURATE] = "less-accurate",
    [CHANGE_FIXED] = "fixed", [CHANGE_FASTER] = "faster", [CHANGE_MORE_ACCURATE] = "more-accurate",
};

const char *change_kind_name(ChangeKind kind) { return kind_names[kind]; }

static const char *kind_choice(int value) {
  return value < CHANGE_KIND_COUNT ? kind_names[value] : NULL;
}

static const Field difference_fields[] = {
    {FIELD("name", TEXT, Difference, name), .is_required = true},
    {FIELD("before", TEXT, Difference, before)},
    {FIELD("after", TEXT, Difference, after)},
    {0},
};

const Field change_fields[] = {
    {FIELD("id", INTEGER, Change, id)},
    {FIELD("kind", CHOICE, Change, kind), .choice = kind_choice, .is_required = true},
    {FIELD("model", TEXT, Change, model), .is_required = true},
    {FIELD("case", TEXT, Change, case_name), .is_required = true},
    {FIELD("target", TEXT, Change, target), .is_required = true},
    {FIELD("regression", FLAG, Change, is_regression)},
    {FIELD("run_before", TEXT, Change, run_before)},
    {FIELD("run_after", TEXT, Change, run_after), .is_required = true},
    {FIELD("result_before", COUNT, Change, result_before)},
    {FIELD("result_after", COUNT, Change, result_after)},
    {FIELD("status_before", TEXT, Change, status_before)},
    {FIELD("status_after", TEXT, Change, status_after), .is_required = true},
    {FIELD("before", NUMBER, Change, before)},
    {FIELD("after", NUMBER, Change, after)},
    {FIELD("message", TEXT, Change, message)},
    {FIELD("note", TEXT, Change, note)},
    {FIELD_ITEMS("differences", Change, differences, difference_count, difference_fields)},
    {FIELD("measure", CHOICE, Change, measure), .choice = measure_choice},
    {FIELD("step", INDEX, Change, step), .flag_offset = offsetof(Change, names_step)},
    {0},
};

static void add_difference(Arena *arena, Change *change, Difference difference) {
  if (!same_text(difference.before, difference.after))
    *ARENA_PUSH(arena, change->differences, change->difference_count) = difference;
}

// Compares two objects of strings, key by key.
static void add_differences(Arena *arena, Change *change, json_t *before, json_t *after) {
  const char *key;
  json_t *value;
  json_object_foreach (after, key, value) {
    const char *old = json_string_value(json_object_get(before, key));
    add_difference(arena, change, (Difference){key, old, json_string_value(value)});
  }
  json_object_foreach (before, key, value)
    if (!json_object_get(after, key))
      add_difference(arena, change, (Difference){key, json_string_value(value), NULL});
}

static void add_inventory_differences(Arena *arena, Change *change, const Inventory *before,
                                      const Inventory *after) {
  if (before->layers && after->layers)
    add_difference(arena, change, (Difference){"layers", before->layers, after->layers});
  if (before->variables && after->variables)
    add_differences(arena, change, before->variables, after->variables);
  if (before->binaries && after->binaries)
    add_differences(arena, change, before->binaries, after->binaries);
}

void change_find_differences(Arena *arena, Change *change, const Trial *const trials[2],
                             json_t *const labels[2]) {
  add_differences(arena, change, labels[0], labels[1]);
  FOR_EACH_FIELD (field, trial_summary_fields) {
    if (!field->is_fact) continue;
    const char *before = FIELD_MEMBER(const char *, field, trials[0]);
    const char *after = FIELD_MEMBER(const char *, field, trials[1]);
    bool is_platform = field->offset - offsetof(Trial, result.platform) < sizeof(Platform);
    if (!is_platform || (before && after))
      add_difference(arena, change, (Difference){field->name, before, after});
  }
  add_inventory_differences(arena, change, &trials[0]->inventory, &trials[1]->inventory);
}

const char *change_describe(Arena *arena, const Change *change) {
  switch (change->kind) {
    case CHANGE_BROKE:
    case CHANGE_FIXED: break;
    case CHANGE_SLOWER:
    case CHANGE_FASTER:
      return arena_printf(arena, "%s to %s%s (%+.0f%%)", text_of_time(arena, change->before),
                          text_of_time(arena, change->after), measure_suffix(change->measure),
                          100 * (change->after / change->before - 1));
    case CHANGE_LESS_ACCURATE:
    case CHANGE_MORE_ACCURATE:
      return arena_printf(arena, "error %s to %s", text_of_error(arena, change->before),
                          text_of_error(arena, change->after));
  }
  const char *after = change->status_after;
  if (change->names_step) after = arena_printf(arena, "%s at step %zu", after, change->step);
  if (!change->status_before) return arena_printf(arena, "%s, with no result before", after);
  if (strcmp(change->status_before, change->status_after) == 0)
    return arena_printf(arena, "%s, no longer expected", after);
  return arena_printf(arena, "%s to %s", change->status_before, after);
}

// The words of `line` that `other` lacks. A line that cannot be split counts as one word.
static const char *words_missing_from(Arena *arena, const char *line, const char *other) {
  const char **words = NULL, **others = NULL;
  size_t count = 0, other_count = 0, missing_count = 0;
  Error *err = words_split(arena, line ?: "", &words, &count)
                   ?: words_split(arena, other ?: "", &others, &other_count);
  error_free(err);
  if (err) return line ?: "";
  Map shared = {arena};
  for (size_t i = 0; i < other_count; i++) map_add(&shared, others[i]);
  for (size_t i = 0; i < count; i++)
    if (!map_find(&shared, words[i])) words[missing_count++] = words[i];
  return words_join(arena, words, missing_count);
}

bool difference_in_words(Arena *arena, const Difference *difference, const char **out_lost,
                         const char **out_gained) {
  if (word_index("environment flags layers", ' ', difference->name) < 0) return false;
  *out_lost = words_missing_from(arena, difference->before, difference->after);
  *out_gained = words_missing_from(arena, difference->after, difference->before);
  return **out_lost || **out_gained;
}

const char *change_describe_differences(Arena *arena, const Change *change) {
  Text text = {0};
  for (size_t i = 0; i < change->difference_count; i++) {
    const Difference *difference = &change->differences[i];
    const char *before = difference->before, *after = difference->after, *lost, *gained;
    text_printf(&text, "%s%s:", i ? "; " : "", difference->name);
    if (!difference_in_words(arena, difference, &lost, &gained)) {
      text_printf(&text, " %s to %s", text_of_fact(arena, before), text_of_fact(arena, after));
      continue;
    }
    if (*lost) text_printf(&text, " lost %s", lost);
    if (*gained) text_printf(&text, "%s gained %s", *lost ? "," : "", gained);
  }
  return text_finish(&text, arena);
}

Error *change_parse_ids(Arena *arena, const char *list, int64_t **out_ids, size_t *out_count) {
  int64_t *ids = NULL;
  size_t count = 0;
  for (const char *at = list; *at || !count; at += strspn(at, ", ")) {
    char *end;
    int64_t id = strtoll(at + (*at == '#'), &end, 10);
    if (id <= 0)
      return error_new(ERROR_INPUT, "expected the ids of regressions, such as 12,13, not \"%s\"",
                       list);
    *ARENA_PUSH(arena, ids, count) = id;
    at = end;
  }
  *out_ids = ids;
  *out_count = count;
  return NULL;
}

static const Field changes_field = {FIELD_ITEMS("changes", Changes, items, count, change_fields)};

json_t *change_to_json(const Change *change) { return fields_to_json(change_fields, change); }

json_t *changes_to_json(Changes changes) { return field_to_json(&changes_field, &changes); }

Error *changes_from_json(Arena *arena, const json_t *array, Changes *out_changes) {
  Changes changes = {0};
  Error *err = field_from_json(arena, &changes_field, array, &changes);
  if (!err) *out_changes = changes;
  return err;
}
