#include "tank/base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

enum { BLOCK_BYTES = 64 << 10, ALIGNMENT = alignof(max_align_t) };

typedef struct Deferred {
  struct Deferred *next;
  void (*release)(void *);
  void *resource;
} Deferred;

struct Arena {
  Deferred *deferred;  // Blocks are freed through this list too, after all that was put in them.
  uint8_t *next;
  size_t left_bytes;
};

Arena *arena_create(void) { return memory_alloc(1, sizeof(Arena)); }

void arena_destroy(Arena *arena) {
  if (!arena) return;
  while (arena->deferred) {
    Deferred *last = arena->deferred;
    arena->deferred = last->next;
    last->release(last->resource);
    free(last);
  }
  free(arena);
}

void arena_defer(Arena *arena, void (*release)(void *resource), void *resource) {
  Deferred *deferred = memory_alloc(1, sizeof *deferred);
  *deferred = (Deferred){arena->deferred, release, resource};
  arena->deferred = deferred;
}

static void close_descriptor(void *fd) { close(*(int *)fd); }

void arena_defer_close(Arena *arena, int fd) {
  arena_defer(arena, close_descriptor, arena_copy(arena, &fd, 1, sizeof fd));
}

static void destroy_adopted(void *other) { arena_destroy(other); }

void arena_adopt(Arena *arena, Arena *other) { arena_defer(arena, destroy_adopted, other); }

static void *alloc_block(Arena *arena, size_t count, size_t size) {
  void *block = memory_alloc(count, size);
  arena_defer(arena, free, block);
  return block;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
  size_t size_bytes;
  if (__builtin_mul_overflow(count, size, &size_bytes) || size_bytes > BLOCK_BYTES / 4)
    return alloc_block(arena, count, size);

  // At least one byte of padding, so that AddressSanitizer sees an overrun.
  size_t padded_bytes = (size_bytes / ALIGNMENT + 1) * ALIGNMENT;
  if (padded_bytes > arena->left_bytes) {
    arena->next = alloc_block(arena, 1, BLOCK_BYTES);
    arena->left_bytes = BLOCK_BYTES;
    ASAN_POISON_MEMORY_REGION(arena->next, BLOCK_BYTES);
  }
  void *memory = arena->next;
  arena->next += padded_bytes;
  arena->left_bytes -= padded_bytes;
  ASAN_UNPOISON_MEMORY_REGION(memory, size_bytes);
  return memory;
}

Error *arena_alloc_large(Arena *arena, size_t size_bytes, void **out_memory) {
  void *memory = calloc(size_bytes ? size_bytes : 1, 1);
  if (!memory) return error_new(ERROR_ENVIRONMENT, "not enough memory for %zu bytes", size_bytes);
  arena_defer(arena, free, memory);
  *out_memory = memory;
  return NULL;
}

void *arena_copy(Arena *arena, const void *source, size_t count, size_t size) {
  void *copy = arena_alloc(arena, count, size);
  return count ? memcpy(copy, source, count * size) : copy;
}

char *arena_strdup(Arena *arena, const char *string) {
  return arena_copy(arena, string, strlen(string) + 1, 1);
}

char *arena_strndup(Arena *arena, const char *string, size_t length) {
  char *copy = arena_alloc(arena, length + 1, 1);
  return length ? memcpy(copy, string, length) : copy;
}

char *arena_vprintf(Arena *arena, const char *format, va_list args) {
  char start[256];
  va_list again;
  va_copy(again, args);
  int length = vsnprintf(start, sizeof start, format, args);
  if (length < 0) abort();
  char *string = arena_alloc(arena, (size_t)length + 1, 1);
  if ((size_t)length < sizeof start)
    memcpy(string, start, (size_t)length);
  else
    vsnprintf(string, (size_t)length + 1, format, again);
  va_end(again);
  return string;
}

char *arena_printf(Arena *arena, const char *format, ...) {
  va_list args;
  va_start(args, format);
  char *string = arena_vprintf(arena, format, args);
  va_end(args);
  return string;
}

void *arena_push(Arena *arena, void *items, size_t *count, size_t size) {
  uint8_t *array;
  memcpy(&array, items, sizeof array);
  bool full = (*count & (*count - 1)) == 0;  // The capacity is the next power of two.
  if (full) {
    uint8_t *grown = arena_alloc(arena, *count ? 2 * *count : 1, size);
    array = *count ? memcpy(grown, array, *count * size) : grown;
    memcpy(items, &array, sizeof array);
  }
  return memset(array + (*count)++ * size, 0, size);
}
