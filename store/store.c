// Opening a store, and finding and forgetting what is in it.
#include "store/store.h"

#include <string.h>

#include "store/directory.h"
#include "store/documents.h"
#include "store/lock.h"
#include "store/names.h"
#include "store/ref.h"
#include "store/tag.h"
#include "store/version.h"

Error *store_open(Arena *arena, const char *root, Store **out_store) {
  Error *err = store_read_format(arena, root, &(int64_t){0});
  if (err) return err;
  Store *store = arena_alloc(arena, 1, sizeof *store);
  store->root = arena_strdup(arena, root);
  store->files = directory_remote(arena, store->root, NULL);
  *out_store = store;
  return NULL;
}

Error *store_list(const Store *store, Arena *arena, Entries *out_entries) {
  return names_read(store, arena, (Names){0}, out_entries);
}

Error *store_select(const Store *store, Arena *arena, Selection selection, Entries *out_entries) {
  Arena *held = arena_create();
  Error *err = store_lock(store, held, ACCESS_READ);
  if (!err)
    err = selection_resolve((Scope){store->files, .names = store}, arena, selection, out_entries);
  arena_destroy(held);
  return err;
}

Error *store_resolve(const Store *store, Arena *arena, const char *const *refs, size_t ref_count,
                     Entries *out_entries) {
  return store_select(store, arena, (Selection){refs, ref_count}, out_entries);
}

Error *store_resolve_one(const Store *store, Arena *arena, const char *ref, Entry *out_entry) {
  Entries entries = {0};
  Error *err = store_resolve(store, arena, &ref, 1, &entries);
  if (err) return err;
  if (entries.count > 1)
    return error_new(ERROR_INPUT, "\"%s\" matches %zu models (%s, %s%s); name one", ref,
                     entries.count, entries.items[0].name, entries.items[1].name,
                     entries.count > 2 ? ", ..." : "");
  *out_entry = entries.items[0];
  return NULL;
}

static Error *remove_matches(const Store *store, Arena *arena, const Ref *ref, Entries *removed) {
  Remote *files = store->files;
  bool is_tagged = ref->tag && strcmp(ref->tag, TAG_LATEST) != 0;
  bool is_one_file = is_tagged ? strcmp(ref->pattern, "*") == 0 : !ref->is_glob;
  Error *err = store_resolve(store, arena, &ref->text, 1, removed);
  for (size_t i = 0; !err && i < removed->count; i++)
    err = error_only(
        remote_read_manifests(files, arena, (Entries){&removed->items[i], 1}, &(Manifest *){0}),
        ERROR_NEWER);
  // A damaged name or tag can still be removed.
  if (is_one_file && (!err || err->code == ERROR_DAMAGED)) {
    error_free(err);
    return is_tagged ? files->driver->remove(files, arena, TAGS_FOLDER, ref->tag)
                     : files->driver->remove(files, arena, NAMES_FOLDER, ref->pattern);
  }
  if (!err && is_tagged) return tag_update(files, NULL, ref->tag, TAG_DROP, *removed, NULL);
  for (size_t i = 0; !err && i < removed->count; i++)
    err = files->driver->remove(files, arena, NAMES_FOLDER, removed->items[i].name);
  return err;
}

Error *store_remove(const Store *store, Arena *arena, const char *ref, Entries *out_removed) {
  Ref parsed;
  Error *err = ref_parse(arena, ref, &parsed);
  if (err) return err;
  if (parsed.tag && strchr(parsed.tag, ':'))
    return error_new(ERROR_INPUT,
                     "a digest cannot be removed; remove the name or tag that holds it");
  Arena *held = arena_create();
  *out_removed = (Entries){0};
  err = store_lock(store, held, ACCESS_READ);
  if (!err) err = remove_matches(store, arena, &parsed, out_removed);
  arena_destroy(held);
  return err;
}

Error *store_snapshot(const Store *store, const char *tag, Digest *out_digest) {
  if (strcmp(tag, TAG_LATEST) != 0) return remote_pin(store->files, tag, out_digest);
  Arena *arena = arena_create();
  Entries entries = {0};
  Bytes root = {0};
  Error *err = store_lock(store, arena, ACCESS_WRITE);
  if (!err) err = store_list(store, arena, &entries);
  if (!err) err = snapshot_write(store->files, NULL, arena, entries, &root);
  if (!err) *out_digest = digest_of(root);
  arena_destroy(arena);
  return err;
}
