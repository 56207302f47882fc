#include "tank/formats/zip.h"

#include <string.h>
#include <zip.h>
#include <zlib.h>

typedef struct ArchiveReader {
  Arena *arena;
  Bytes bytes;
  zip_source_t *source;
  zip_t *zip;
  zip_stat_t *facts;  // For each entry.
  Bytes *contents;    // For each entry, once it is read.
  size_t *positions;  // For each of libzip's indices: its entry's, plus 1, or 0 for a folder.
} Reader;

bool archive_recognize(Bytes bytes) {
  return bytes.size >= 4 &&
         (memcmp(bytes.data, "PK\3\4", 4) == 0 || memcmp(bytes.data, "PK\5\6", 4) == 0);
}

static void discard(void *zip) { zip_discard(zip); }

static Error *reader_open(Reader *reader) {
  if (!archive_recognize(reader->bytes)) return error_new(ERROR_INPUT, "not a zip archive");
  zip_error_t fault;
  zip_error_init(&fault);
  reader->source = zip_source_buffer_create(reader->bytes.data, reader->bytes.size, 0, &fault);
  if (reader->source) reader->zip = zip_open_from_source(reader->source, ZIP_RDONLY, &fault);
  Error *err = NULL;
  if (reader->zip) {
    arena_defer(reader->arena, discard, reader->zip);
  } else {
    err = error_new(ERROR_INPUT, "the archive is damaged or cut short (%s)",
                    zip_error_strerror(&fault));
    zip_source_free(reader->source);
  }
  zip_error_fini(&fault);
  return err;
}

static Error *list_entries(Archive *archive) {
  Reader *reader = archive->reader;
  size_t count = (size_t)zip_get_num_entries(reader->zip, 0);
  archive->entries = arena_alloc(reader->arena, count, sizeof *archive->entries);
  reader->facts = arena_alloc(reader->arena, count, sizeof *reader->facts);
  reader->contents = arena_alloc(reader->arena, count, sizeof *reader->contents);
  reader->positions = arena_alloc(reader->arena, count, sizeof *reader->positions);
  archive->allowance = allowance_for(reader->bytes.size);
  for (size_t i = 0; i < count; i++) {
    zip_stat_t *facts = &reader->facts[archive->entry_count];
    if (zip_stat_index(reader->zip, i, 0, facts) != 0)
      return error_new(ERROR_INPUT, "%s", zip_strerror(reader->zip));
    if (!*facts->name || facts->name[strlen(facts->name) - 1] == '/') continue;
    if (zip_name_locate(reader->zip, facts->name, 0) != (zip_int64_t)i)
      return error_new(ERROR_INPUT, "it has two entries called %s", facts->name);
    Error *err = allowance_spend(&archive->allowance, facts->size);
    if (err) return err;
    archive->entries[archive->entry_count++] = (ArchiveEntry){facts->name, facts->size};
    reader->positions[i] = archive->entry_count;
  }
  return NULL;
}

Error *archive_open(Arena *arena, const char *name, Bytes bytes, Archive **out_archive) {
  Archive *archive = arena_alloc(arena, 1, sizeof *archive);
  archive->name = arena_strdup(arena, name);
  archive->reader = arena_copy(arena, &(Reader){.arena = arena, .bytes = bytes}, 1, sizeof(Reader));
  Error *err = reader_open(archive->reader);
  if (err || (err = list_entries(archive))) return error_wrap(err, "%s", name);
  *out_archive = archive;
  return NULL;
}

const ArchiveEntry *archive_find(const Archive *archive, const char *path) {
  zip_int64_t index = zip_name_locate(archive->reader->zip, path, 0);
  size_t position = index < 0 ? 0 : archive->reader->positions[index];
  return position ? &archive->entries[position - 1] : NULL;
}

static Error *damaged(void) { return error_new(ERROR_INPUT, "the entry is damaged"); }

// libzip does not say where an entry's bytes are, but reading one leaves its source just past it.
static Error *view_entry(const Archive *archive, zip_file_t *file, const zip_stat_t *facts,
                         Bytes *out_bytes) {
  Bytes whole = archive->reader->bytes;
  uint8_t first;
  if (zip_fread(file, &first, 1) != 1) return damaged();
  size_t start = (size_t)zip_source_tell(archive->reader->source) - 1;
  if (start >= whole.size || facts->size > whole.size - start) return damaged();
  // torch.save can be told to leave its checksums at zero.
  if (!archive->is_verified && facts->crc &&
      crc32_z(0, whole.data + start, facts->size) != facts->crc)
    return damaged();
  *out_bytes = (Bytes){whole.data + start, facts->size};
  return NULL;
}

static Error *inflate_entry(Arena *arena, zip_file_t *file, size_t size_bytes, Bytes *out_bytes) {
  void *data;
  Error *err = arena_alloc_large(arena, size_bytes, &data);
  if (err) return err;
  // libzip compares the checksum when a read finds the end.
  uint8_t extra;
  if (zip_fread(file, data, size_bytes) != (zip_int64_t)size_bytes || zip_fread(file, &extra, 1))
    return damaged();
  *out_bytes = (Bytes){data, size_bytes};
  return NULL;
}

Error *archive_read(Archive *archive, const ArchiveEntry *entry, Bytes *out_bytes) {
  Reader *reader = archive->reader;
  const zip_stat_t *facts = &reader->facts[entry - archive->entries];
  Bytes *contents = &reader->contents[entry - archive->entries];
  if (!contents->data) {
    zip_file_t *file = zip_fopen_index(reader->zip, facts->index, 0);
    Error *err = !file ? error_new(ERROR_INPUT, "%s", zip_strerror(reader->zip))
                 : facts->comp_method == ZIP_CM_STORE && facts->size
                     ? view_entry(archive, file, facts, contents)
                     : inflate_entry(reader->arena, file, facts->size, contents);
    if (file) zip_fclose(file);
    if (err) return error_wrap(err, "%s: %s", archive->name, entry->path);
  }
  *out_bytes = *contents;
  return NULL;
}

Error *archive_read_path(Archive *archive, const char *path, Bytes *out_bytes) {
  const ArchiveEntry *entry = archive_find(archive, path);
  if (!entry) return error_new(ERROR_INPUT, "%s has no entry %s", archive->name, path);
  return archive_read(archive, entry, out_bytes);
}

Error *archive_write(const char *path, const ArchiveFile *files, size_t count) {
  zip_t *zip = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
  if (!zip) return error_from_errno("%s", path);
  bool is_ok = true;
  for (size_t i = 0; is_ok && i < count; i++) {
    zip_source_t *source = zip_source_file(zip, files[i].source, 0, -1);
    is_ok = source && zip_file_add(zip, files[i].path, source, ZIP_FL_ENC_GUESS) >= 0;
    if (!is_ok) zip_source_free(source);
  }
  if (is_ok && zip_close(zip) == 0) return NULL;
  Error *err = error_new(ERROR_ENVIRONMENT, "%s: %s", path, zip_strerror(zip));
  zip_discard(zip);
  return err;
}
