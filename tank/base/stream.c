#include "tank/base/stream.h"

#include <string.h>

typedef struct {
  Source source;
  const uint8_t *data;
} MemorySource;

static Error *read_memory(Source *source, uint64_t offset, void *buffer, size_t size) {
  memcpy(buffer, ((MemorySource *)source)->data + offset, size);
  return NULL;
}

Source *source_of_bytes(Arena *arena, Bytes bytes) {
  MemorySource memory = {{read_memory, bytes.size}, bytes.data};
  return arena_copy(arena, &memory, 1, sizeof memory);
}
