// An entry is the file, named by its key, and a note beside it with its digest and compile time.
#include "runner/backends/cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tank/file.h"
#include "tank/json.h"

enum { MAX_IDLE_SECONDS = 14 * 24 * 3600, MAX_NOTE_BYTES = 4096 };

static const char *entry_path(Arena *arena, const char *directory, const Digest *key) {
  return arena_printf(arena, "%s/compiled/%s", directory, key->hex);
}

const char *cache_find(Arena *arena, const char *directory, const Digest *key,
                       double *out_compile_ms) {
  const char *path = entry_path(arena, directory, key), *digest = NULL;
  const char *note_path = arena_printf(arena, "%s.json", path);
  Bytes text, contents;
  json_t *note;
  Error *err;
  if ((err = file_read(arena, note_path, MAX_NOTE_BYTES, &text)) ||
      (err = json_parse(arena, note_path, text, &note)) ||
      (err = file_map(arena, path, &contents))) {
    error_free(err);
    return NULL;
  }
  if (json_unpack(note, "{ss sF}", "digest", &digest, "compile_ms", out_compile_ms) != 0 ||
      strcmp(digest, digest_of(contents).hex) != 0)
    return NULL;
  utimensat(AT_FDCWD, path, NULL, 0);
  utimensat(AT_FDCWD, note_path, NULL, 0);
  return path;
}

void cache_keep(const char *directory, const Digest *key, const char *path, double compile_ms) {
  Arena *arena = arena_create();
  const char *kept = entry_path(arena, directory, key);
  Bytes contents;
  Error *err;
  if (!(err = file_map(arena, path, &contents)) && !(err = file_write(kept, contents))) {
    json_t *note =
        json_pack("{ss sf}", "digest", digest_of(contents).hex, "compile_ms", compile_ms);
    err = file_write(arena_printf(arena, "%s.json", kept),
                     bytes_of_string(json_format(arena, json_in_arena(arena, note), 0)));
  }
  if (!err) err = directory_prune(arena, path_parent(arena, kept), MAX_IDLE_SECONDS);
  if (err) printf("The compilation was not cached: %s\n", err->message);
  error_free(err);
  arena_destroy(arena);
}
