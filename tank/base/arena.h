// An arena allocator: all that is allocated from an arena is freed when it is destroyed. An arena
// belongs to one thread at a time.
#pragma once

#include <stdarg.h>

#include "tank/base/error.h"
#include "tank/base/memory.h"

typedef struct Arena Arena;

Arena *arena_create(void);
void arena_destroy(Arena *arena);

// Zeroed and aligned for any type. Aborts on failure, so bound sizes that come from outside.
NEVER_NULL void *arena_alloc(Arena *arena, size_t count, size_t size);

// Zeroed memory for tensors and file contents, where too large a size is an error, not an abort.
MUST_CHECK Error *arena_alloc_large(Arena *arena, size_t size_bytes, void **out_memory);

void *arena_copy(Arena *arena, const void *source, size_t count, size_t size);
char *arena_strdup(Arena *arena, const char *string);
char *arena_strndup(Arena *arena, const char *string, size_t length);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
__attribute__((format(printf, 2, 0))) char *arena_vprintf(Arena *arena, const char *format,
                                                          va_list args);

// Has `release(resource)` called when the arena is destroyed, the latest first.
void arena_defer(Arena *arena, void (*release)(void *resource), void *resource);

// Has `fd` closed when the arena is destroyed.
void arena_defer_close(Arena *arena, int fd);

// Has `other` destroyed along with `arena`.
void arena_adopt(Arena *arena, Arena *other);

// Appends a zeroed element to `items` and gives its address. The array must start as NULL with a
// count of 0 and grow only this way, since its capacity follows from its count. Elements may move.
//
//     *ARENA_PUSH(arena, graph->nodes, graph->node_count) = node;
#define ARENA_PUSH(arena, items, count) \
  ((__typeof__(items))arena_push(arena, &(items), &(count), sizeof(__typeof__(*(items)))))
NEVER_NULL void *arena_push(Arena *arena, void *items, size_t *count, size_t size);
