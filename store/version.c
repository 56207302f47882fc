#include "store/version.h"

#include <stdlib.h>
#include <string.h>

#include "tank/base/format.h"
#include "tank/os/file.h"

#define FORMAT_FILE "format"
#define FORMAT_PREFIX "tank store "

enum { MAX_FORMAT_BYTES = 1024 };

Error *store_read_format(Arena *arena, const char *root, int64_t *out_version) {
  *out_version = 0;
  const char *path = path_join(arena, root, FORMAT_FILE);
  Bytes bytes;
  Error *err = file_read(arena, path, MAX_FORMAT_BYTES, &bytes);
  if (err) return error_wrap(error_unless_absent(err), "opening the store");
  const char *text = (const char *)bytes.data;
  if (strncmp(text, FORMAT_PREFIX, strlen(FORMAT_PREFIX)) != 0)
    return error_new(ERROR_INPUT, "%s is not a tank's: it should read \"" FORMAT_PREFIX "%d\"",
                     path, STORE_FORMAT);
  *out_version = strtoll(text + strlen(FORMAT_PREFIX), NULL, 10);
  return format_check(root, *out_version, STORE_FORMAT);
}

Error *store_write_format(Arena *arena, const char *root, int version) {
  return file_write(path_join(arena, root, FORMAT_FILE),
                    bytes_of_string(arena_printf(arena, FORMAT_PREFIX "%d\n", version)));
}

Error *store_refuse_newer(Arena *arena, const char *root) {
  return error_only(store_read_format(arena, root, &(int64_t){0}), ERROR_NEWER);
}

bool store_exists(const Store *store) {
  Arena *arena = arena_create();
  bool exists = file_exists(path_join(arena, store->root, FORMAT_FILE));
  arena_destroy(arena);
  return exists;
}
