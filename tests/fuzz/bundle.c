#include "tests/fuzz/bundle.h"

#include <string.h>
#include <zlib.h>

#include "tank/base/text.h"
#include "tank/formats/gzip.h"
#include "tests/fuzz/fuzz.h"

#define OPEN "\n==> "
#define CLOSE " <==\n"

static const uint8_t *seek(const uint8_t *from, const uint8_t *end, const char *mark) {
  return memmem(from, (size_t)(end - from), mark, strlen(mark)) ?: end;
}

Bundle bundle_split(Arena *arena, Bytes input) {
  Bundle bundle = {0};
  Bytes lined = fuzz_join(arena, (Bytes[]){bytes_of_string("\n"), input}, 2);
  const uint8_t *at = lined.data, *end = at + lined.size;
  while (at < end && seek(at, end, OPEN) == at) {
    const uint8_t *path = at + strlen(OPEN), *close = seek(path, end, CLOSE);
    if (close == end) break;
    const uint8_t *start = close + strlen(CLOSE);
    at = seek(start, end, OPEN);
    *ARENA_PUSH(arena, bundle.members, bundle.count) =
        (Attachment){arena_strndup(arena, (const char *)path, (size_t)(close - path)),
                     fuzz_join(arena, &(Bytes){start, (size_t)(at - start)}, 1)};
  }
  if (!bundle.count) *ARENA_PUSH(arena, bundle.members, bundle.count) = (Attachment){"", input};
  return bundle;
}

Bytes bundle_join(Arena *arena, Bundle bundle) {
  if (!*bundle.members[0].path) return bundle.members[0].bytes;
  Text text = {0};
  for (size_t i = 0; i < bundle.count; i++) {
    text_printf(&text, "%s%s" CLOSE, &OPEN[i == 0], bundle.members[i].path);
    text_append(&text, bundle.members[i].bytes.data, bundle.members[i].bytes.size);
  }
  return text_finish_bytes(&text, arena);
}

const Bytes *bundle_find(Bundle bundle, const char *path) {
  for (size_t i = 0; i < bundle.count; i++)
    if (strcmp(bundle.members[i].path, path) == 0) return &bundle.members[i].bytes;
  return NULL;
}

// ---- Zip. The records are written here, since libzip would take most of a run's time to do it.

typedef struct __attribute__((packed)) {
  uint16_t version, flags, method, time, date;
  uint32_t crc, packed_bytes, size_bytes;
  uint16_t path_bytes, extra_bytes;
} Facts;

static Bytes deflated(Arena *arena, Bytes bytes) {
  enum { GZIP_HEAD_BYTES = 10, GZIP_TAIL_BYTES = 8 };
  Bytes gzip = gzip_compress(arena, bytes);
  return (Bytes){gzip.data + GZIP_HEAD_BYTES, gzip.size - GZIP_HEAD_BYTES - GZIP_TAIL_BYTES};
}

Bytes bundle_zip(Arena *arena, Bytes input) {
  Bundle bundle = bundle_split(arena, input);
  if (!*bundle.members[0].path) return input;
  Text entries = {0}, directory = {0};
  for (const Attachment *member = bundle.members; member < bundle.members + bundle.count;
       member++) {
    Bytes bytes = member->bytes, packed = bytes.size % 2 ? deflated(arena, bytes) : bytes;
    Facts facts = {
        .version = 20,
        .method = bytes.size % 2 ? Z_DEFLATED : 0,
        .crc = (uint32_t)crc32_z(0, bytes.data, bytes.size),
        .packed_bytes = (uint32_t)packed.size,
        .size_bytes = (uint32_t)bytes.size,
        .path_bytes = (uint16_t)strlen(member->path),
    };
    text_append(&directory, "PK\1\2\24", 6);
    text_append(&directory, &facts, sizeof facts);
    text_append(&directory, (uint8_t[10]){0}, 10);
    text_append(&directory, &(uint32_t){(uint32_t)entries.size}, 4);
    text_puts(&directory, member->path);
    text_puts(&entries, "PK\3\4");
    text_append(&entries, &facts, sizeof facts);
    text_puts(&entries, member->path);
    text_append(&entries, packed.data, packed.size);
  }
  uint32_t counts = (uint32_t)bundle.count * 0x10001;  // On this disk, and in all.
  uint32_t end[] = {0, counts, (uint32_t)directory.size, (uint32_t)entries.size, 0};
  text_puts(&directory, "PK\5\6");
  text_append(&directory, end, sizeof end - 2);
  Bytes parts[] = {text_finish_bytes(&entries, arena), text_finish_bytes(&directory, arena)};
  return fuzz_join(arena, parts, COUNT_OF(parts));
}
