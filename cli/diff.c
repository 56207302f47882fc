// tank diff: what differs between two artifacts, or two snapshots.
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "cli/catalog.h"
#include "cli/output.h"
#include "tank/artifact/diff.h"
#include "tank/base/map.h"

enum { ITEMS_SHOWN = 8 };  // Of one part of one model.

typedef struct {
  Entries entries;  // Sorted.
  // The REF is one model's name, and not a glob or a tag that happens to match one model.
  bool is_one;
} Side;

static Error *read_side(const Store *store, Arena *arena, const char *ref, Side *side) {
  Error *err = store_resolve(store, arena, &ref, 1, &side->entries);
  side->is_one =
      !err && side->entries.count == 1 &&
      (strncmp(ref, side->entries.items->name, strcspn(ref, ":@")) == 0 && !strchr(":@", *ref));
  if (error_is(err, ERROR_NOT_FOUND) && !strpbrk(ref, ":@")) {  // Then it may be a tag.
    Error *as_tag = store_select(store, arena, (Selection){.tag = ref}, &side->entries);
    error_free(as_tag ? as_tag : err);
    return as_tag ? err : NULL;
  }
  return err;
}

static Error *compare(const Store *store, Arena *arena, const Entry *before, const Entry *after,
                      Differences *differences) {
  Arena *loaded = arena_create();
  Artifact a, b;
  Error *err = store_load(store, loaded, before, &a);
  if (!err) err = store_load(store, loaded, after, &b);
  if (!err) err = artifact_diff(arena, &a, &b, differences);
  arena_destroy(loaded);
  return err;
}

static json_t *digest_to_json(const Entry *entry) {
  return entry ? json_string(digest_text(&entry->digest).text) : json_null();
}

static void print_differences(Arena *arena, Differences differences) {
  Table table = {.arena = arena, .layout = "llll"};
  Map counts = {arena};
  for (size_t i = 0; i < differences.count; i++) {
    const Difference *difference = &differences.items[i];
    if (++map_entry(&counts, difference->part)->number <= ITEMS_SHOWN)
      table_row(&table, "", difference->part, difference->item, difference->detail);
  }
  for (size_t i = 0; i < counts.count; i++) {
    const MapEntry *part = &counts.entries[i];
    if (part->number > ITEMS_SHOWN)
      table_row(&table, "", part->key, "...",
                arena_printf(arena, "%zu more, which --json lists", part->number - ITEMS_SHOWN));
  }
  table_print(&table);
}

// One of the entries may be NULL.
static Error *report(Invocation *call, const Store *store, const Entry *before, const Entry *after,
                     json_t *models) {
  assert(before || after);
  if (before && after && digest_equal(&before->digest, &after->digest)) return NULL;
  Differences differences = {0};
  Error *err = before && after ? compare(store, call->arena, before, after, &differences) : NULL;
  if (err) return err;
  const char *name = after ? after->name : before->name;
  const char *change = !before ? "added" : !after ? "removed" : "changed";
  json_t *list = json_array();
  for (const Difference *item = differences.items; item < differences.items + differences.count;
       item++)
    json_array_append_new(list, json_pack("{s:s,s:s?,s:s}", "part", item->part, "item", item->item,
                                          "detail", item->detail));
  json_array_append_new(models, json_pack("{s:s,s:s,s:o,s:o,s:o}", "name", name, "change", change,
                                          "before", digest_to_json(before), "after",
                                          digest_to_json(after), "differences", list));
  if (call->json) return NULL;
  printf("%s: %s\n", name, change);
  print_differences(call->arena, differences);
  return NULL;
}

static Error *run(Invocation *call) {
  Store *store;
  Side before = {0}, after = {0};
  Error *err;
  if ((err = store_open(call->arena, call->tank, &store))) return err;
  if ((err = read_side(store, call->arena, call->arguments.items[0], &before))) return err;
  if ((err = read_side(store, call->arena, call->arguments.items[1], &after))) return err;

  json_t *models = json_in_arena(call->arena, json_array());
  if (before.is_one && after.is_one) {
    err = report(call, store, before.entries.items, after.entries.items, models);
  } else {
    for (size_t i = 0; !err && i < before.entries.count; i++) {
      const Entry *entry = &before.entries.items[i];
      err = report(call, store, entry, entries_find(after.entries, entry->name), models);
    }
    for (size_t i = 0; !err && i < after.entries.count; i++)
      if (!entries_find(before.entries, after.entries.items[i].name))
        err = report(call, store, NULL, &after.entries.items[i], models);
  }
  if (err) return err;
  if (call->json)
    output_json(call,
                json_pack("{s:b,s:O}", "same", !json_array_size(models), "artifacts", models));
  else if (!json_array_size(models))
    puts("No differences");
  return NULL;
}

const Command diff_command = {
    .name = "diff",
    .arguments = "REF REF",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "say what differs between two models, or two snapshots",
    .details =
        "Compares IR, weights, inputs, goldens, tolerances and provenance. Two models are\n"
        "compared whatever their names; two tags or globs, name by name. The exit status is 0\n"
        "whether they differ or not.\n\n" REF_HELP,
    .example = "tank diff :2026-12-24 :2026-12-25",
    .run = run,
};
