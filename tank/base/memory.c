#include "tank/base/memory.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *or_abort(void *memory) {
  if (memory) return memory;
  fputs("tank: out of memory\n", stderr);
  abort();
}

void *memory_alloc(size_t count, size_t size) {
  return or_abort(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *memory, size_t count, size_t size) {
  return or_abort(reallocarray(memory, count ? count : 1, size ? size : 1));
}

Bytes bytes_of_string(const char *string) {
  return (Bytes){(const uint8_t *)string, strlen(string)};
}

Bytes bytes_without_bom(Bytes bytes) {
  bool has_mark = bytes.size >= 3 && memcmp(bytes.data, "\xEF\xBB\xBF", 3) == 0;
  return has_mark ? (Bytes){bytes.data + 3, bytes.size - 3} : bytes;
}
