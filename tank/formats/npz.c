// The archive is written here, not by libzip, because its bytes are part of an artifact's digest
// and because its elements must be aligned. The records are those of PKWARE's APPNOTE, section 4.3.
#include "tank/formats/npz.h"

#include <string.h>
#include <zlib.h>

#include "tank/base/map.h"
#include "tank/base/text.h"
#include "tank/formats/npy.h"
#include "tank/formats/zip.h"
#include "tank/os/file.h"

enum {
  LOCAL_HEADER_BYTES = 30,
  FIELD_HEADER_BYTES = 4,
  ALIGNMENT_FIELD = 0xD935,  // Holds the alignment, then padding.
  ZIP_VERSION = 20,
  UTF8_NAMES = 1 << 11,
  FIRST_DATE = 1 << 5 | 1,  // 1980-01-01.
};

Error *npz_parse(Arena *arena, const char *name, Bytes bytes, NpzEntry **out_entries,
                 size_t *out_count) {
  Archive *archive;
  Error *err = archive_open(arena, name, bytes, &archive);
  if (err) return err;
  NpzEntry *entries = arena_alloc(arena, archive->entry_count, sizeof *entries);
  Map keys = {arena};
  for (size_t i = 0; i < archive->entry_count; i++) {
    const char *path = archive->entries[i].path;
    Bytes file;
    if ((err = archive_read(archive, &archive->entries[i], &file))) return err;
    if ((err = npy_parse(arena, path, file, &entries[i].tensor)))
      return error_wrap(err, "%s", name);
    size_t suffix = path_has_extension(path, ".npy") ? strlen(".npy") : 0;
    const char *key = entries[i].key = arena_strndup(arena, path, strlen(path) - suffix);
    if (!map_add(&keys, key))
      return error_new(ERROR_INPUT, "%s has two arrays called %s", name, key);
  }
  *out_entries = entries;
  *out_count = archive->entry_count;
  return NULL;
}

Error *npz_read(Arena *arena, const char *path, NpzEntry **out_entries, size_t *out_count) {
  Bytes bytes;
  Error *err = file_map(arena, path, &bytes);
  return err ? err : npz_parse(arena, path, bytes, out_entries, out_count);
}

static void put_integer(Text *text, size_t size_bytes, uint64_t value) {
  for (size_t i = 0; i < size_bytes; i++)
    text_append(text, &(uint8_t){(uint8_t)(value >> 8 * i)}, 1);
}

// What a local header and a directory record have in common.
static void put_common_fields(Text *text, const char *path, uint64_t crc, size_t size_bytes) {
  put_integer(text, 2, ZIP_VERSION);
  put_integer(text, 2, UTF8_NAMES);
  put_integer(text, 4, 0);  // Stored, at midnight.
  put_integer(text, 2, FIRST_DATE);
  put_integer(text, 4, crc);
  put_integer(text, 4, size_bytes);
  put_integer(text, 4, size_bytes);
  put_integer(text, 2, strlen(path));
}

// Gives all that stands before the entry's elements, and adds its record to `directory`.
static Bytes format_entry(Arena *arena, const NpzEntry *entry, size_t offset, Text *directory) {
  const char *path = arena_printf(arena, "%s.npy", entry->key);
  Bytes header = npy_header(arena, &entry->tensor);
  size_t element_bytes = tensor_size_bytes(&entry->tensor);
  uint64_t crc = crc32_z(0, header.data, header.size);
  if (element_bytes) crc = crc32_z(crc, entry->tensor.data, element_bytes);

  Text local = {0};
  size_t padding =
      -(offset + LOCAL_HEADER_BYTES + strlen(path) + FIELD_HEADER_BYTES + 2) % NPY_ALIGNMENT;
  text_puts(&local, "PK\3\4");
  put_common_fields(&local, path, crc, header.size + element_bytes);
  put_integer(&local, 2, FIELD_HEADER_BYTES + 2 + padding);
  text_puts(&local, path);
  put_integer(&local, 2, ALIGNMENT_FIELD);
  put_integer(&local, 2, 2 + padding);
  put_integer(&local, 2, NPY_ALIGNMENT);
  text_append(&local, (uint8_t[NPY_ALIGNMENT]){0}, padding);
  text_append(&local, header.data, header.size);

  text_puts(directory, "PK\1\2");
  put_integer(directory, 2, ZIP_VERSION);
  put_common_fields(directory, path, crc, header.size + element_bytes);
  text_append(directory, (uint8_t[12]){0}, 12);  // No extra field, comment, disk or attributes.
  put_integer(directory, 4, offset);
  text_puts(directory, path);
  return text_finish_bytes(&local, arena);
}

Error *npz_format(Arena *arena, const NpzEntry *entries, size_t count, Bytes **out_parts,
                  size_t *out_part_count) {
  Bytes *parts = arena_alloc(arena, 2 * count + 1, sizeof *parts);
  Text directory = {0};
  size_t offset = 0;
  for (size_t i = 0; i < count; i++) {
    parts[2 * i] = format_entry(arena, &entries[i], offset, &directory);
    parts[2 * i + 1] = (Bytes){entries[i].tensor.data, tensor_size_bytes(&entries[i].tensor)};
    offset += parts[2 * i].size + parts[2 * i + 1].size;
  }
  size_t directory_bytes = directory.size;
  text_puts(&directory, "PK\5\6");
  put_integer(&directory, 4, 0);  // On the only disk.
  put_integer(&directory, 2, count);
  put_integer(&directory, 2, count);
  put_integer(&directory, 4, directory_bytes);
  put_integer(&directory, 4, offset);
  put_integer(&directory, 2, 0);  // No comment.
  parts[2 * count] = text_finish_bytes(&directory, arena);
  if (count >= UINT16_MAX || offset + directory_bytes >= UINT32_MAX)
    return error_new(ERROR_INPUT,
                     "%zu tensors of %s are past the limits of 65,534 and 4 GB for a .npz", count,
                     text_of_size(arena, offset));
  *out_parts = parts;
  *out_part_count = 2 * count + 1;
  return NULL;
}

Error *npz_write(const char *path, const NpzEntry *entries, size_t count) {
  Arena *arena = arena_create();
  Bytes *parts = NULL;
  size_t part_count = 0;
  Error *err = error_wrap(npz_format(arena, entries, count, &parts, &part_count), "%s", path);
  if (!err) err = file_write_parts(path, parts, part_count);
  arena_destroy(arena);
  return err;
}
