#include "gen/onnx/external.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/text.h"
#include "tank/os/file.h"

static const char *entry_of(const TensorProto *tensor, const char *key) {
  return message_find_entry(tensor->external_data, tensor->n_external_data, key);
}

static Error *refuse_outside(const char *location, const char *how) {
  return error_new(ERROR_INPUT, "the external data %s leaves the model's folder%s", location, how);
}

Error *external_note(ExternalData *external, const TensorProto *tensor) {
  const char *location = entry_of(tensor, "location");
  if (!location || !*location)
    return error_new(ERROR_INPUT, "the tensor %s is external, but names no file", tensor->name);
  if (*location == '/' || word_index(location, '/', "..") >= 0) return refuse_outside(location, "");
  map_add(&external->files, location);
  return NULL;
}

static Error *map_inside(const ExternalData *external, const char *location, Bytes *out_bytes) {
  Arena *arena = external->files.arena;
  char folder[PATH_MAX], path[PATH_MAX];
  if (!realpath(external->folder, folder) || !realpath(path_join(arena, folder, location), path))
    return errno == ENOENT ? error_new(ERROR_INPUT, "its external data %s is missing",
                                       path_join(arena, external->folder, location))
                           : error_from_errno("the external data %s", location);
  size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
  if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
    return refuse_outside(location, " through a symbolic link");
  return file_map(arena, path, out_bytes)
             ?: error_wrap(message_refuse_pointer(*out_bytes), "the external data %s", location);
}

// Leaves `*number` as it is if there is no such entry.
static Error *read_number(const TensorProto *tensor, const char *key, size_t *number) {
  const char *text = entry_of(tensor, key);
  if (!text) return NULL;
  char *end;
  *number = strtoull(text, &end, 10);
  if (isdigit((unsigned char)*text) && !*end) return NULL;
  return error_new(ERROR_INPUT, "the %s of its external data is \"%s\"", key, text);
}

Error *external_read(ExternalData *external, const TensorProto *tensor, size_t size_bytes,
                     const void **out_data) {
  const char *location = entry_of(tensor, "location");
  size_t offset = 0, length = size_bytes;
  Error *err = read_number(tensor, "offset", &offset) ?: read_number(tensor, "length", &length);
  if (err) return err;
  if (length != size_bytes)
    return error_new(ERROR_INPUT, "it needs %zu bytes, but its external data has %zu", size_bytes,
                     length);
  if (!map_get(&external->files, location)) {
    Bytes *mapped = arena_alloc(external->files.arena, 1, sizeof *mapped);
    if ((err = map_inside(external, location, mapped))) return err;
    map_set(&external->files, location, mapped);
  }
  const Bytes *file = map_get(&external->files, location);
  if (offset > file->size || length > file->size - offset)
    return error_new(ERROR_INPUT,
                     "the external data %s is cut short: it has %zu bytes, but %zu from %zu on "
                     "are needed",
                     location, file->size, length, offset);
  *out_data = file->data + offset;
  return NULL;
}

void external_drop_pages(const ExternalData *external, const TensorProto *tensor) {
  file_drop_pages(*(const Bytes *)map_get(&external->files, entry_of(tensor, "location")));
}
