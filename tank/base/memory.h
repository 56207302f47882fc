// Heap allocation for sizes that we chose or have bounded. Failure aborts.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// A borrowed run of bytes.
typedef struct {
  const uint8_t *data;
  size_t size;
} Bytes;

// Zeroed memory for free().
__attribute__((returns_nonnull, malloc)) void *memory_alloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t size);

// A view of `string` without its terminator.
Bytes bytes_of_string(const char *string);

// `bytes` after the byte order mark that some editors put before UTF-8.
Bytes bytes_without_bom(Bytes bytes);
