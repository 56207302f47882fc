// Opening a store, and finding and forgetting what is in it.
#include "store/store.h"

#include <stdlib.h>
#include <string.h>

#include "store/names.h"
#include "store/ref.h"
#include "tank/base/format.h"
#include "tank/os/file.h"

#define FORMAT_FILE "format"
#define FORMAT_PREFIX "tank store "

// A store that is not there yet has version 0.
static Error *read_format(Arena *arena, const char *root, int64_t *out_version) {
  *out_version = 0;
  const char *path = path_join(arena, root, FORMAT_FILE);
  Bytes bytes;
  Error *err = file_read(arena, path, MAX_TAG_BYTES, &bytes);
  if (err) return error_wrap(error_unless_absent(err), "opening the store");
  const char *text = (const char *)bytes.data;
  if (strncmp(text, FORMAT_PREFIX, strlen(FORMAT_PREFIX)) != 0)
    return error_new(ERROR_INPUT, "%s is not a tank's: it should read \"" FORMAT_PREFIX "%d\"",
                     path, STORE_FORMAT);
  *out_version = strtoll(text + strlen(FORMAT_PREFIX), NULL, 10);
  return format_check(root, *out_version, STORE_FORMAT);
}

static Error *check_format(Arena *arena, const char *root) {
  return read_format(arena, root, &(int64_t){0});
}

Error *store_refuse_newer(Arena *arena, const char *root) {
  return error_only(check_format(arena, root), ERROR_NEWER);
}

Error *store_open(Arena *arena, const char *root, Store **out_store) {
  Error *err = check_format(arena, root);
  if (err) return err;
  Store *store = arena_alloc(arena, 1, sizeof *store);
  store->root = arena_strdup(arena, root);
  store->files = directory_remote(arena, store->root, NULL);
  *out_store = store;
  return NULL;
}

bool store_exists(const Store *store) {
  Arena *arena = arena_create();
  bool exists = file_exists(path_join(arena, store->root, FORMAT_FILE));
  arena_destroy(arena);
  return exists;
}

Error *store_raise_format(const Store *store, Arena *arena, int version) {
  int64_t present;
  Error *err = read_format(arena, store->root, &present);
  if (err || present >= version) return err;
  return file_write(path_join(arena, store->root, FORMAT_FILE),
                    bytes_of_string(arena_printf(arena, FORMAT_PREFIX "%d\n", version)));
}

Error *store_lock(const Store *store, Arena *arena, Access access) {
  Error *err = remote_lock(store->files, arena, access);
  // This also finds a newer tank that has been here since the store was opened.
  return err || access != ACCESS_WRITE ? err : store_raise_format(store, arena, 1);
}

void store_keep_document(const Store *cache, const Digest *digest, Bytes bytes) {
  if (!cache) return;
  Arena *held = arena_create();
  Error *err = store_lock(cache, held, ACCESS_WRITE);
  error_free(err ? err : blob_write(cache->root, &(Blob){*digest, bytes.size}, &bytes, 1));
  arena_destroy(held);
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
  if (is_one_file && (!err || err->code == ERROR_DAMAGED)) {  // What is damaged can still go.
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
