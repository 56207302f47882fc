#include "nightly/history/coverage.h"

#include <string.h>

#include "nightly/history/tables.h"
#include "tank/base/map.h"
#include "tank/base/text.h"
#include "tank/base/words.h"

static void add_words(Map *set, const char *text) {
  for (size_t length; text && *(text += strspn(text, " ")); text += length) {
    length = strcspn(text, " ");
    map_entry_bytes(set, (Bytes){(const uint8_t *)text, length});
  }
}

const char *features_used(Arena *arena, const Execution *execution) {
  if (!execution->shader_count) return NULL;
  Map set = {arena};
  for (size_t i = 0; i < execution->shader_count; i++)
    add_words(&set, execution->shaders[i].features);
  const char **names = arena_alloc(arena, set.count, sizeof *names);
  for (size_t i = 0; i < set.count; i++) names[i] = set.entries[i].key;
  words_sort(names, set.count);
  Text text = {0};
  for (size_t i = 0; i < set.count; i++) text_printf(&text, "%s%s", i ? " " : "", names[i]);
  return text_finish(&text, arena);
}

// The results of one target that offer and use the same.
typedef struct {
  const char *target, *device, *driver;
  const char *offered, *used;
  bool is_compiled;
  int64_t count;
} Group;

static const Field group_fields[] = {
    {FIELD("target", TEXT, Group, target)},  {FIELD("device", TEXT, Group, device)},
    {FIELD("driver", TEXT, Group, driver)},  {FIELD("offered", WORDS, Group, offered)},
    {FIELD("used", WORDS, Group, used)},     {FIELD("is_compiled", FLAG, Group, is_compiled)},
    {FIELD("count", INTEGER, Group, count)}, {0},
};

// The shards of a run may have given one target different devices.
static Coverage cover(Arena *arena, const Group *groups, const Group *end) {
  Map offered = {arena};
  for (const Group *group = groups; group < end; group++) add_words(&offered, group->offered);
  FeatureUse *features = arena_alloc(arena, offered.count, sizeof *features);
  for (size_t i = 0; i < offered.count; i++) features[i].name = offered.entries[i].key;
  for (const Group *group = groups; group < end; group++) {
    Map used = {arena};
    add_words(&used, group->used);
    for (FeatureUse *use = features; use < features + offered.count; use++)
      if (map_find(&used, use->name))
        *(group->is_compiled ? &use->compiled_count : &use->run_count) += group->count;
  }
  return (Coverage){groups->target, groups->device, groups->driver, features, offered.count};
}

Coverages query_coverage(Query query, const RunSummary *run) {
  Sql sql = SQL(query.results,
                "SELECT target, device, driver, is_compiled, count,"
                " (SELECT text FROM texts WHERE id = offered_text) AS offered,"
                " (SELECT text FROM texts WHERE id = used_text) AS used"
                " FROM (SELECT target, facts, offered_text, used_text, count(*) AS count,"
                " status = 'compiled' OR \"check\" IS '" CHECK_COMPILATION
                "' AS is_compiled"
                " FROM results CROSS JOIN series USING (series) CROSS JOIN facts USING (facts)"
                " WHERE run = ?1 AND offered_text GROUP BY 1, 2, 3, 4)"
                " CROSS JOIN facts USING (facts) ORDER BY target",
                sql_int(run->key));
  size_t count;
  const Group *groups = sql_rows(sql, query.arena, group_fields, sizeof(Group), &count);
  Coverages all = {0};
  for (size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && strcmp(groups[end].target, groups[first].target) == 0) end++;
    *ARENA_PUSH(query.arena, all.items, all.count) =
        cover(query.arena, groups + first, groups + end);
  }
  return all;
}
