// tank ls: the models and tags of the store or of a remote.
#include <stdio.h>
#include <string.h>

#include "cli/catalog.h"
#include "cli/output.h"
#include "tank/base/text.h"
#include "tank/os/file.h"

enum { TAGS_SHOWN = 12 };

typedef struct {
  Entries entries;
  Words tags;
} Contents;

// A model's name has no slash. A word without one is still a remote if it is a folder with refs/ in
// it.
static bool is_remote(Arena *arena, const char *word) {
  return strchr(word, '/') || directory_exists(path_join(arena, word, "refs"));
}

static Error *read_remote(Invocation *call, Selection selection, Contents *contents) {
  Remote *remote;
  Error *err = catalog_open_remote(call, *selection.refs++, &remote);
  if (err) return err;
  selection.ref_count--;
  err = remote_list(remote, NULL, call->arena, selection, &contents->entries);
  if (err && err->code != ERROR_NOT_FOUND) return err;
  // A user who may read a remote's models may lack the permission to list its tags.
  Error *unlisted =
      remote_list_tags(remote, call->arena, &contents->tags.items, &contents->tags.count);
  if (unlisted) progress_note(call->progress, "cannot list the tags: %s", unlisted->message);
  error_free(unlisted);
  bool has_only_other_tags = contents->tags.count && !selection.tag && !selection.ref_count;
  return has_only_other_tags ? error_unless_absent(err) : err;
}

static Error *read_store(Invocation *call, Selection selection, Contents *contents) {
  Store *store;
  Error *err;
  if ((err = store_open(call->arena, call->tank, &store))) return err;
  if ((err = store_select(store, call->arena, selection, &contents->entries))) return err;
  return remote_list_tags(store->files, call->arena, &contents->tags.items, &contents->tags.count);
}

static void print_contents(Invocation *call, const Contents *contents) {
  Arena *arena = call->arena;
  Table table = {.arena = arena, .layout = "llrl"};
  if (contents->entries.count) table_row(&table, "MODEL", "DIGEST", "SIZE", "LABELS");
  for (size_t i = 0; i < contents->entries.count; i++) {
    const Entry *entry = &contents->entries.items[i];
    table_row(&table, entry->name, arena_printf(arena, "%.12s", entry->digest.hex),
              text_of_size(arena, entry->size_bytes), catalog_join(arena, entry->labels));
  }
  table_print(&table);

  Words tags = contents->tags;
  size_t hidden = tags.count > TAGS_SHOWN ? tags.count - TAGS_SHOWN : 0;
  if (tags.count) printf("%sTags:", contents->entries.count ? "\n" : "");
  if (hidden) printf(" %zu that --json lists,", hidden);
  for (size_t i = hidden; i < tags.count; i++)
    printf(" %s%s", tags.items[i], i + 1 < tags.count ? "," : "\n");
  if (!contents->entries.count && !tags.count)
    progress_note(call->progress, "There are no models yet; `tank gen` or `tank fetch` adds some.");
}

static Error *run(Invocation *call) {
  Selection selection = {call->arguments.items, call->arguments.count, option_value(call, "tag")};
  Contents contents = {0};
  bool is_of_remote = selection.ref_count && is_remote(call->arena, selection.refs[0]);
  Error *err = (is_of_remote ? read_remote : read_store)(call, selection, &contents);
  if (err) return err;
  if (!call->json) {
    print_contents(call, &contents);
    return NULL;
  }
  json_t *tags = json_array();
  for (size_t i = 0; i < contents.tags.count; i++)
    json_array_append_new(tags, json_string(contents.tags.items[i]));
  output_json(call, json_pack("{s:o,s:o}", "artifacts", catalog_entries_to_json(contents.entries),
                              "tags", tags));
  return NULL;
}

const Command ls_command = {
    .name = "ls",
    .arguments = "[REMOTE] [REF]...",
    .max_arguments = SIZE_MAX,
    .summary = "list the models in the store, or on a remote",
    .details = REMOTE_HELP "\n" REF_HELP,
    .example = "tank ls s3://models/tank 'dlrm-*' --tag 2026-12-25",
    .options = (const Option[]){TAG_OPTION, PLAIN_HTTP_OPTION, {0}},
    .run = run,
};
