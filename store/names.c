#include "store/names.h"

#include <string.h>

#include "tank/artifact/outline.h"
#include "tank/base/map.h"
#include "tank/os/file.h"
#include "tank/os/parallel.h"

static const char *name_path(Arena *arena, const Store *store, const char *name) {
  return arena_printf(arena, "%s/" NAMES_FOLDER "/%s", store->root, name);
}

Error *names_list(const Store *store, Arena *arena, Names *out_names) {
  Names files = {0}, names = {0};
  Error *err = error_unless_absent(directory_list(
      arena, path_join(arena, store->root, NAMES_FOLDER), &files.items, &files.count));
  for (size_t i = 0; i < files.count; i++)
    if (name_is_valid(files.items[i]))
      *ARENA_PUSH(arena, names.items, names.count) = files.items[i];
  if (!err) *out_names = names;
  return err;
}

static Error *read_name(const Store *store, Arena *arena, const char *name, Entries *entries) {
  Arena *scratch = arena_create();
  const char *path = name_path(scratch, store, name);
  Bytes bytes;
  json_t *descriptor;
  Entry entry;
  Error *err = file_read(scratch, path, MAX_OCI_DOCUMENT_BYTES, &bytes);
  if (!err) err = json_parse(scratch, path, bytes, &descriptor);
  if (!err) err = entry_from_descriptor(arena, descriptor, &entry);
  if (!err && strcmp(entry.name, name) != 0)
    err = error_new(ERROR_INPUT, "it holds %s", entry.name);
  if (!err) *ARENA_PUSH(arena, entries->items, entries->count) = entry;
  arena_destroy(scratch);
  if (!error_is(err, ERROR_INPUT)) return error_unless_absent(err);
  return error_recode(error_wrap(err, "the name %s is damaged", name), ERROR_DAMAGED);
}

Error *names_read(const Store *store, Arena *arena, Names wanted, Entries *out_entries) {
  Entries entries = {0};
  Error *err = wanted.count ? NULL : names_list(store, arena, &wanted);
  for (size_t i = 0; !err && i < wanted.count; i++)
    if (name_is_valid(wanted.items[i])) err = read_name(store, arena, wanted.items[i], &entries);
  if (err) return err;
  entries_sort(entries);
  *out_entries = entries;
  return NULL;
}

typedef struct {
  const Store *store;
  Entries entries;
  Map last_entries;  // By name.
} NameWriter;

static Error *write_name(void *context, size_t index) {
  const NameWriter *writer = context;
  const Entry *entry = &writer->entries.items[index];
  if (map_get(&writer->last_entries, entry->name) != entry) return NULL;
  Arena *arena = arena_create();
  const char *path = name_path(arena, writer->store, entry->name);
  json_t *descriptor = json_in_arena(arena, entry_to_descriptor(entry));
  const char *line = arena_printf(arena, "%s\n", json_format(arena, descriptor, JSON_COMPACT));
  Bytes current = bytes_of_string("");
  error_free(file_read(arena, path, MAX_OCI_DOCUMENT_BYTES, &current));
  bool is_unchanged = current.size == strlen(line) && memcmp(current.data, line, current.size) == 0;
  Error *err = is_unchanged ? NULL : file_write(path, bytes_of_string(line));
  arena_destroy(arena);
  return err;
}

Error *names_write(const Store *store, Entries entries) {
  NameWriter writer = {store, entries, {arena_create()}};
  for (size_t i = 0; i < entries.count; i++)
    map_set(&writer.last_entries, entries.items[i].name, &entries.items[i]);
  Error *err = blobs_sync(store->root);
  if (!err) err = parallel_try(TRANSFER_THREADS, entries.count, write_name, &writer);
  arena_destroy(writer.last_entries.arena);
  return err;
}
