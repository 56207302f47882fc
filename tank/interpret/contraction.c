// Each loop belongs to the batch, the rows, the columns or the terms of a matrix product. Offsets
// add up, so one table for each of these and each tensor turns any contraction into such products.
#include "tank/interpret/contraction.h"

#include <stdlib.h>

#include "tank/parallel.h"

enum { TILE = 4, BLOCK = 64, DEPTH = 128 };

typedef enum { ROLE_BATCH, ROLE_ROWS, ROLE_COLUMNS, ROLE_TERMS, ROLE_COUNT } Role;
typedef enum { SIDE_LEFT, SIDE_RIGHT, SIDE_SUMS, SIDE_COUNT } Side;

typedef struct {
  size_t count;
  int64_t (*offsets)[SIDE_COUNT];  // For each point of the role's loops.
} Axis;

typedef struct {
  const Contraction *contraction;
  Axis axes[ROLE_COUNT];
  size_t row_blocks, column_blocks;
} Product;

typedef double Pair __attribute__((vector_size(16)));
typedef float NarrowPair __attribute__((vector_size(8)));

// Up to BLOCK rows or columns by DEPTH terms, with those of one tile side by side.
typedef double Panel[BLOCK / TILE][DEPTH][TILE];

static Role role_of(const Contraction *contraction, size_t loop) {
  if (!contraction->loops->is_parallel[loop]) return ROLE_TERMS;
  if (!contraction->right_layout.strides[loop]) return ROLE_ROWS;
  return contraction->left_layout.strides[loop] ? ROLE_BATCH : ROLE_COLUMNS;
}

static Error *tabulate(Arena *arena, const Contraction *contraction, Role role, Axis *out_axis) {
  const Loops *loops = contraction->loops;
  const Layout *layouts[] = {&contraction->left_layout, &contraction->right_layout,
                             &contraction->sums_layout};
  double count = 1;
  for (size_t loop = 0; loop < loops->count; loop++)
    if (role_of(contraction, loop) == role) count *= (double)loops->sizes[loop];
  if (count > (double)MAX_TENSOR_BYTES) return error_new(ERROR_INPUT, "its loops are too long");
  Axis axis = {.count = 1};
  Error *err =
      arena_alloc_large(arena, (size_t)count * sizeof *axis.offsets, (void **)&axis.offsets);
  if (err) return err;
  for (size_t side = 0; side < SIDE_COUNT && role == ROLE_BATCH; side++)
    axis.offsets[0][side] = layouts[side]->offset;
  for (size_t loop = loops->count; loop--;) {
    if (role_of(contraction, loop) != role) continue;
    size_t inner = axis.count;
    axis.count *= (size_t)loops->sizes[loop];
    for (size_t i = inner; i < axis.count; i++)
      for (size_t side = 0; side < SIDE_COUNT; side++)
        axis.offsets[i][side] = axis.offsets[i - inner][side] + layouts[side]->strides[loop];
  }
  *out_axis = axis;
  return NULL;
}

static Axis axis_part(const Axis *axis, size_t first, size_t limit) {
  return (Axis){axis->count - first < limit ? axis->count - first : limit, axis->offsets + first};
}

static void pack(Panel panel, const Tensor *tensor, Side side, int64_t base, Axis lines,
                 Axis terms) {
  for (size_t line = 0; line < lines.count; line++) {
    int64_t start = base + lines.offsets[line][side];
    for (size_t term = 0; term < terms.count; term++) {
      int64_t at = start + terms.offsets[term][side];
      panel[line / TILE][term][line % TILE] = tensor->dtype == DTYPE_F32
                                                  ? ((const float *)tensor->data)[at]
                                                  : tensor_f64(tensor, (size_t)at);
    }
  }
}

// Always inlined, so that each value of `rounds` gets a loop of its own.
static inline __attribute__((always_inline)) void multiply_tile(double (*left)[TILE],
                                                                double (*right)[TILE], size_t depth,
                                                                bool rounds, Pair *tile) {
  Pair sums[TILE * TILE / 2];
  __builtin_memcpy(sums, tile, sizeof sums);
  for (size_t term = 0; term < depth; term++) {
#pragma GCC unroll 8
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
      sums[i] += left[term][i / 2] * (Pair){right[term][i % 2 * 2], right[term][i % 2 * 2 + 1]};
      if (rounds)
        sums[i] = __builtin_convertvector(__builtin_convertvector(sums[i], NarrowPair), Pair);
    }
  }
  __builtin_memcpy(tile, sums, sizeof sums);
}

typedef struct {
  Panel left, right;
  Pair tiles[BLOCK / TILE][BLOCK / TILE][TILE * TILE / 2];
} Workspace;

static void exchange_sums(Workspace *space, double *sums, Axis rows, Axis columns, bool stores) {
  for (size_t row = 0; row < rows.count; row++) {
    for (size_t column = 0; column < columns.count; column++) {
      double *sum = sums + rows.offsets[row][SIDE_SUMS] + columns.offsets[column][SIDE_SUMS];
      Pair *pair = &space->tiles[row / TILE][column / TILE][row % TILE * 2 + column % TILE / 2];
      if (stores)
        *sum = (*pair)[column % 2];
      else
        (*pair)[column % 2] = *sum;
    }
  }
}

static void multiply_block(void *context, size_t index) {
  const Product *product = context;
  const Contraction *contraction = product->contraction;
  const Axis *axes = product->axes;
  size_t strip = index / product->column_blocks;
  Axis columns = axis_part(&axes[ROLE_COLUMNS], index % product->column_blocks * BLOCK, BLOCK);
  Axis rows = axis_part(&axes[ROLE_ROWS], strip % product->row_blocks * BLOCK, BLOCK);
  const int64_t *bases = axes[ROLE_BATCH].offsets[strip / product->row_blocks];
  double *sums = (double *)array_elements(contraction->sums) + bases[SIDE_SUMS];

  Workspace *space = memory_alloc(1, sizeof *space);
  exchange_sums(space, sums, rows, columns, false);
  for (size_t first = 0; first < axes[ROLE_TERMS].count; first += DEPTH) {
    Axis terms = axis_part(&axes[ROLE_TERMS], first, DEPTH);
    pack(space->left, contraction->left, SIDE_LEFT, bases[SIDE_LEFT], rows, terms);
    pack(space->right, contraction->right, SIDE_RIGHT, bases[SIDE_RIGHT], columns, terms);
    for (size_t i = 0; i * TILE < rows.count; i++) {
      for (size_t j = 0; j * TILE < columns.count; j++) {
        if (contraction->rounds_to_f32)
          multiply_tile(space->left[i], space->right[j], terms.count, true, space->tiles[i][j]);
        else
          multiply_tile(space->left[i], space->right[j], terms.count, false, space->tiles[i][j]);
      }
    }
  }
  exchange_sums(space, sums, rows, columns, true);
  free(space);
}

Error *contraction_run(Arena *arena, const Contraction *contraction) {
  Product product = {contraction};
  for (Role role = 0; role < ROLE_COUNT; role++) {
    Error *err = tabulate(arena, contraction, role, &product.axes[role]);
    if (err) return err;
  }
  product.row_blocks = (product.axes[ROLE_ROWS].count + BLOCK - 1) / BLOCK;
  product.column_blocks = (product.axes[ROLE_COLUMNS].count + BLOCK - 1) / BLOCK;
  parallel_for(product.axes[ROLE_BATCH].count * product.row_blocks * product.column_blocks,
               multiply_block, &product);
  return NULL;
}
