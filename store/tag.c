#include "store/tag.h"

#include <string.h>

#include "store/documents.h"
#include "store/snapshot.h"
#include "tank/artifact/outline.h"
#include "tank/base/words.h"
#include "tank/os/clock.h"

enum { MAX_SWAPS = 40, SWAPS_PER_NOTE = 8, FIRST_PAUSE_MS = 20, MAX_PAUSE_MS = 2000 };

static Error *parse_tag(Arena *arena, const char *tag, const char *text, Digest *out_digest) {
  Error *err = digest_parse(arena_strndup(arena, text, strcspn(text, " \t\r\n")), out_digest);
  if (!err) return NULL;
  error_free(err);  // Its message would quote the text, which may be a server's whole error page.
  return error_new(ERROR_DAMAGED, "the tag %s does not hold a digest", tag);
}

Error *remote_list_tags(Remote *remote, Arena *arena, const char ***out_tags, size_t *out_count) {
  Listing listing = {0};
  Error *err =
      remote->driver->list ? remote->driver->list(remote, arena, TAGS_FOLDER, &listing) : NULL;
  if (err) return err;
  Names tags = {0};
  for (size_t i = 0; i < listing.count; i++)
    if (name_is_valid(listing.items[i].name))
      *ARENA_PUSH(arena, tags.items, tags.count) = listing.items[i].name;
  words_sort(tags.items, tags.count);
  *out_tags = tags.items;
  *out_count = tags.count;
  return NULL;
}

static Error *no_such_tag(Remote *remote, Arena *arena, const char *tag) {
  Names tags = {0};
  error_free(remote_list_tags(remote, arena, &tags.items, &tags.count));
  const char *hint = "";
  if (tags.count)
    hint = arena_printf(arena, "; its last is %s", tags.items[tags.count - 1]);
  else if (remote->driver->list)
    hint = ", nor any other; `tank push` makes one";
  return error_new(ERROR_NOT_FOUND, "%s has no tag \"%s\"%s", remote->name, tag, hint);
}

Error *remote_pin(Remote *remote, const char *tag, Digest *out_snapshot) {
  if (!tag) tag = TAG_LATEST;
  if (strchr(tag, ':')) return digest_parse(tag, out_snapshot);
  Arena *arena = arena_create();
  TagState state = {0};
  Error *err = tag_check(tag);
  if (!err && !(err = remote->driver->read_tag(remote, arena, tag, &state)))
    err = state.text
              ? error_wrap(parse_tag(arena, tag, state.text, out_snapshot), "%s", remote->name)
              : no_such_tag(remote, arena, tag);
  arena_destroy(arena);
  return err;
}

Error *tag_refuse_newer(Remote *remote, const Store *cache, const char *tag) {
  Arena *arena = arena_create();
  TagState state = {0};
  Blob root = {.size_bytes = BLOB_SIZE_UNKNOWN, .kind = BLOB_INDEX};
  Bytes *bytes = NULL;
  Error *err = remote->driver->read_tag(remote, arena, tag, &state);
  if (!err && state.text)
    err = parse_tag(arena, tag, state.text, &root.digest)
              ?: remote_read_documents(remote, cache, arena, (Blobs){&root, 1}, &bytes)
              ?: index_parse(arena, *bytes, 0, (Names){0}, &(Snapshot){0});
  arena_destroy(arena);
  if (!error_is(err, ERROR_DAMAGED) && !error_is(err, ERROR_INPUT))
    return error_wrap(err, "the tag %s", tag);
  error_free(err);
  return NULL;
}

static Entries apply_edit(Arena *arena, Entries base, TagEdit edit, Entries entries) {
  Entries result = {0};
  for (size_t i = 0; i < base.count; i++)
    if (!entries_find(entries, base.items[i].name))
      *ARENA_PUSH(arena, result.items, result.count) = base.items[i];
  for (size_t i = 0; edit != TAG_DROP && i < entries.count; i++)
    *ARENA_PUSH(arena, result.items, result.count) = entries.items[i];
  entries_sort(result);
  return result;
}

typedef struct {
  Remote *remote;
  const Store *cache;
  const char *tag;
  TagEdit edit;
  Entries entries;  // Sorted.
} Update;

static Error *try_update(Arena *arena, const Update *update, Digest *out_snapshot) {
  Remote *remote = update->remote;
  TagState state = {0};
  Snapshot base = {0};
  Bytes root = {0};
  Error *err;
  if ((err = remote->driver->read_tag(remote, arena, update->tag, &state))) return err;
  if (update->edit == TAG_REPLACE) {
    if ((err = tag_refuse_newer(remote, update->cache, update->tag))) return err;
  } else if (state.text) {
    Digest current;
    if ((err = parse_tag(arena, update->tag, state.text, &current))) return err;
    if ((err = snapshot_read(remote, update->cache, arena, &current, (Names){0}, &base)))
      return err;
  }
  Entries entries = apply_edit(arena, base.entries, update->edit, update->entries);
  if ((err = snapshot_write(remote, update->cache, arena, entries, &root))) return err;
  bool is_moving = !state.text || strcmp(state.text, tag_text(arena, root)) != 0;
  if (is_moving && (err = remote->driver->swap_tag(remote, arena, update->tag, state, root)))
    return err;
  if (out_snapshot) *out_snapshot = digest_of(root);
  return NULL;
}

Error *tag_update(Remote *remote, const Store *cache, const char *tag, TagEdit edit,
                  Entries entries, Digest *out_snapshot) {
  Error *err;
  for (int failures = 1;; failures++) {
    Arena *arena = arena_create();
    Update update = {remote, cache, tag, edit, entries};
    update.entries.items = arena_copy(arena, entries.items, entries.count, sizeof(Entry));
    entries_sort(update.entries);
    err = try_update(arena, &update, out_snapshot);
    arena_destroy(arena);
    if (!error_is(err, ERROR_CONFLICT) || failures == MAX_SWAPS) break;
    if (failures % SWAPS_PER_NOTE == 0)
      progress_note(remote->options.progress, "the tag %s has not moved in %d tries: %s", tag,
                    failures, err->message);
    error_free(err);
    clock_sleep_ms(clock_back_off_ms(FIRST_PAUSE_MS, MAX_PAUSE_MS, failures));
  }
  return error_wrap(err, "moving the tag %s of %s", tag, remote->name);
}
