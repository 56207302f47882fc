// Fewer elements that are not zero, for a fault that goes away when a shape changes.
#include <string.h>

#include "runner/triage/hunt.h"

enum { SMALL_BYTES = 16 << 10 };

// Which elements of one argument to keep: those of `count` that are not zero, from `first` on.
typedef struct {
  const Artifact *piece;
  size_t argument;
  size_t first, count;
  const bool *rows;  // If given, these rows instead.
} Thinning;

static size_t count_non_zeros(const Tensor *tensor) {
  size_t found = 0;
  for (size_t i = 0, count = shape_count(&tensor->shape); i < count; i++)
    found += tensor_f64(tensor, i) != 0;
  return found;
}

static Error *make_thinned(Arena *arena, const void *context, Artifact *out_piece) {
  const Thinning *thinning = context;
  Tensor *arguments = piece_arguments(arena, thinning->piece);
  Tensor old = arguments[thinning->argument];
  char *elements;
  Error *err = tensor_alloc(arena, &arguments[thinning->argument], (void **)&elements);
  if (err) return err;
  size_t size = dtype_info(old.dtype)->size_bytes, count = shape_count(&old.shape);
  size_t row_length = count / (size_t)old.shape.dims[0];
  for (size_t i = 0, seen = 0; i < count; i++) {
    if (thinning->rows ? thinning->rows[i / row_length]
                       : tensor_f64(&old, i) != 0 && seen++ - thinning->first < thinning->count)
      memcpy(elements + i * size, (const char *)old.data + i * size, size);
  }
  return piece_vary(arena, thinning->piece, thinning->piece->ir, arguments, out_piece);
}

// A table matters only in the rows that some id names. NULL if the piece has no ids.
static const bool *named_rows(Arena *arena, const Artifact *piece, int64_t row_count) {
  bool *rows = NULL;
  for (const Tensor *ids = piece->cases->inputs; ids < piece->cases->inputs + piece->input_count;
       ids++) {
    if (dtype_info(ids->dtype)->is_float) continue;
    if (!rows) rows = arena_alloc(arena, (size_t)row_count, sizeof *rows);
    for (size_t i = 0; i < shape_count(&ids->shape); i++) {
      int64_t id = tensor_i64(ids, i);
      if (id >= 0 && id < row_count) rows[id] = true;
    }
  }
  return rows;
}

static bool try_keeping(Hunt *hunt, size_t argument, size_t first, size_t count) {
  return hunt_try(hunt, make_thinned, &(Thinning){&hunt->piece, argument, first, count});
}

static void thin_argument(Hunt *hunt, size_t argument) {
  const Tensor *tensor = &piece_arguments(hunt->arena, &hunt->piece)[argument];
  if (!dtype_info(tensor->dtype)->is_float || tensor_size_bytes(tensor) <= SMALL_BYTES) return;
  const bool *rows = named_rows(hunt->arena, &hunt->piece, tensor->shape.dims[0]);
  if (rows && hunt_try(hunt, make_thinned, &(Thinning){&hunt->piece, argument, .rows = rows}))
    tensor = &piece_arguments(hunt->arena, &hunt->piece)[argument];

  size_t few = SMALL_BYTES / dtype_info(tensor->dtype)->size_bytes, count = count_non_zeros(tensor);
  if (count <= few || try_keeping(hunt, argument, 0, few)) return;
  while (count > few) {
    size_t half = (count + 1) / 2;
    if (!try_keeping(hunt, argument, 0, half) && !try_keeping(hunt, argument, half, half)) return;
    count = half;
  }
}

void hunt_thin_out(Hunt *hunt) {
  for (size_t i = hunt->piece.input_count + hunt->piece.weight_count; i--;) thin_argument(hunt, i);
}
