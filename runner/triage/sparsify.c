// Zeroes as much of a piece's tensors as it can, for a fault that disappears when a shape is made
// smaller.
#include <string.h>

#include "runner/triage/reducer.h"

enum { SMALL_BYTES = 16 << 10 };

// Which elements of one argument to keep: `count` of its non-zero elements, starting with number
// `first`.
typedef struct {
  const Artifact *piece;
  size_t argument;
  size_t first, count;
  const bool *rows;  // If given, these rows instead.
} KeptElements;

static size_t count_non_zeros(const Tensor *tensor) {
  size_t found = 0;
  for (size_t i = 0, count = shape_count(&tensor->shape); i < count; i++)
    found += tensor_f64(tensor, i) != 0;
  return found;
}

static Error *make_sparse(Arena *arena, const void *context, Artifact *out_piece) {
  const KeptElements *kept = context;
  Tensor *arguments = piece_arguments(arena, kept->piece);
  Tensor old = arguments[kept->argument];
  char *elements;
  Error *err = tensor_alloc(arena, &arguments[kept->argument], (void **)&elements);
  if (err) return err;
  size_t size = dtype_info(old.dtype)->size_bytes, count = shape_count(&old.shape);
  size_t row_length = count / (size_t)old.shape.dims[0];
  for (size_t i = 0, seen = 0; i < count; i++) {
    if (kept->rows ? kept->rows[i / row_length]
                   : tensor_f64(&old, i) != 0 && seen++ - kept->first < kept->count)
      memcpy(elements + i * size, (const char *)old.data + i * size, size);
  }
  return piece_create_variant(arena, kept->piece, kept->piece->ir, arguments, out_piece);
}

// The rows that the piece's integer inputs index, since only those of an embedding table are read.
// NULL if it has no integer input.
static const bool *indexed_rows(Arena *arena, const Artifact *piece, int64_t row_count) {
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

static bool try_keeping(Reducer *reducer, size_t argument, size_t first, size_t count) {
  return reducer_try(reducer, make_sparse,
                     &(KeptElements){&reducer->piece, argument, first, count});
}

static void sparsify_argument(Reducer *reducer, size_t argument) {
  const Tensor *tensor = &piece_arguments(reducer->arena, &reducer->piece)[argument];
  if (!dtype_info(tensor->dtype)->is_float || tensor_size_bytes(tensor) <= SMALL_BYTES) return;
  const bool *rows = indexed_rows(reducer->arena, &reducer->piece, tensor->shape.dims[0]);
  if (rows &&
      reducer_try(reducer, make_sparse, &(KeptElements){&reducer->piece, argument, .rows = rows}))
    tensor = &piece_arguments(reducer->arena, &reducer->piece)[argument];

  size_t few = SMALL_BYTES / dtype_info(tensor->dtype)->size_bytes, count = count_non_zeros(tensor);
  if (count <= few || try_keeping(reducer, argument, 0, few)) return;
  while (count > few) {
    size_t half = (count + 1) / 2;
    if (!try_keeping(reducer, argument, 0, half) && !try_keeping(reducer, argument, half, half))
      return;
    count = half;
  }
}

void reducer_sparsify(Reducer *reducer) {
  for (size_t i = reducer->piece.input_count + reducer->piece.weight_count; i--;)
    sparsify_argument(reducer, i);
}
