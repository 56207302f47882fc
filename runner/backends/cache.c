// An entry is two files: the compiler's output, named by its key, and a JSON note with that
// output's digest, the compile time and the compiler's footprint.
#include "runner/backends/cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "tank/os/file.h"

enum { MAX_IDLE_SECONDS = 14 * 24 * 3600 };

static const char *entry_path(Arena *arena, const char *directory, const Digest *key) {
  return arena_printf(arena, "%s/compiled/%s", directory, key->hex);
}

bool cache_find(Arena *arena, const char *directory, const Digest *key, CacheEntry *out_found) {
  const char *path = entry_path(arena, directory, key), *digest = NULL;
  const char *note_path = arena_printf(arena, "%s.json", path);
  CacheEntry found = {0};
  Bytes text;
  json_t *note;
  Error *err;
  if ((err = file_read(arena, note_path, MAX_JSON_BYTES, &text)) ||
      (err = json_parse(arena, note_path, text, &note)) ||
      (err = json_take(note, "{ss sF so}", "digest", &digest, "compile_ms", &found.compile_ms,
                       "files", &found.footprint.files)) ||
      (err = file_map(arena, path, &found.contents))) {
    error_free(err);
    return false;
  }
  if (!json_object_size(found.footprint.files) ||
      strcmp(digest, digest_of(found.contents).hex) != 0)
    return false;
  const char *changed = footprint_find_change(found.footprint.files);
  if (changed) {
    printf("Compiling again, since %s has changed\n", changed);
    return false;
  }
  utimensat(AT_FDCWD, path, NULL, 0);
  utimensat(AT_FDCWD, note_path, NULL, 0);
  *out_found = found;
  return true;
}

static Error *write_entry(Arena *arena, const char *path, const CacheEntry *entry) {
  json_t *note = json_in_arena(
      arena, json_pack("{ss sf sO}", "digest", digest_of(entry->contents).hex, "compile_ms",
                       entry->compile_ms, "files", entry->footprint.files));
  const char *note_path = arena_printf(arena, "%s.json", path);
  Bytes text = bytes_of_string(json_format(arena, note, 0));
  return file_write(path, entry->contents) ?: file_write(note_path, text)
             ?: directory_prune(arena, path_parent(arena, path), MAX_IDLE_SECONDS);
}

void cache_keep(const char *directory, const Digest *key, const CacheEntry *entry) {
  Arena *arena = arena_create();
  const char *reason = entry->footprint.incomplete_reason ?: entry->footprint.side_effect;
  Error *err = reason ? NULL : write_entry(arena, entry_path(arena, directory, key), entry);
  if (reason || err) printf("The compilation was not cached: %s\n", reason ?: err->message);
  error_free(err);
  arena_destroy(arena);
}
