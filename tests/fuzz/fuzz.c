#include "tests/fuzz/fuzz.h"

#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Memory is capped, so that a large allocation fails as it would on a full machine: tank must
// report that, and may not abort.
const char *__asan_default_options(void) {  // NOLINT(bugprone-reserved-identifier)
  return "allocator_may_return_null=1:max_allocation_size_mb=32:quarantine_size_mb=32:"
         "handle_abort=1";
}

FuzzTarget *fuzz_find(const char *name) {
#define FIND(target) \
  if (strcmp(name, #target) == 0) return fuzz_##target;
  FUZZ_TARGETS(FIND)
  fprintf(stderr, "no fuzz target \"%s\"\n", name);
  exit(2);
}

Error *fuzz_run(FuzzTarget *target, Bytes input) {
  Arena *arena = arena_create();
  Error *err = target(arena, fuzz_join(arena, &input, 1));
  arena_destroy(arena);
  REQUIRE(!err || *err->message);
  return err;
}

void fuzz_fail(const char *file, int line, const char *what) {
  fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, what);
  abort();
}

Bytes fuzz_join(Arena *arena, const Bytes *parts, size_t count) {
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size += parts[i].size;
  uint8_t *whole = memory_alloc(size, 1), *end = whole;
  arena_defer(arena, free, whole);
  for (size_t i = 0; i < count; i++)
    if (parts[i].size) end = mempcpy(end, parts[i].data, parts[i].size);
  return (Bytes){whole, size};
}

bool fuzz_same_bytes(Bytes a, Bytes b) {
  return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

bool fuzz_same_tensor(const Tensor *a, const Tensor *b) {
  return a->dtype == b->dtype && shape_equal(&a->shape, &b->shape) &&
         fuzz_same_bytes((Bytes){a->data, tensor_size_bytes(a)},
                         (Bytes){b->data, tensor_size_bytes(b)});
}

void fuzz_check_tensor(const Tensor *tensor) {
  REQUIRE_OK(shape_check(&tensor->shape, tensor->dtype));
  REQUIRE((uintptr_t)tensor->data % dtype_info(tensor->dtype)->size_bytes == 0);
  REQUIRE(!__asan_region_is_poisoned((void *)tensor->data, tensor_size_bytes(tensor)));
}

void fuzz_check_markup(Bytes page) {
  REQUIRE(!page.size || !memmem(page.data, page.size, "<fuzz", strlen("<fuzz")));
}
