// Runs any contraction as a batch of matrix products. Each loop has a role: batch, rows, columns or
// terms. For each role, a table gives the offset in each tensor of each point of its loops, and an
// element's offset is the sum over the roles.
#include "tank/interpret/contraction.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tank/base/simd.h"
#include "tank/interpret/interval.h"
#include "tank/interpret/tile.h"
#include "tank/os/parallel.h"

enum {
  BLOCK_ROWS = 44 * TILE_ROWS,
  BLOCK_COLUMNS = 192,
  BLOCK_TERMS = 192,
  PRODUCTS_PER_INSTRUCTION = 16,
};

typedef enum { ROLE_BATCH, ROLE_ROWS, ROLE_COLUMNS, ROLE_TERMS, ROLE_COUNT } Role;

typedef struct {
  size_t count;
  int64_t (*offsets)[SIDE_COUNT];  // For each point of the role's loops.
} Axis;

typedef struct {
  const Contraction *contraction;
  const Arithmetic *arithmetic;
  DType dtype;
  Axis axes[ROLE_COUNT];
  size_t row_blocks, column_blocks;
  size_t block_columns;
} Product;

// The sums of some rows and columns of one batch, which one thread computes.
typedef struct {
  const Product *product;
  const int64_t *bases;
  Axis lines[2];  // The rows and the columns, by the side that has them.
} Block;

// What is taken of a factor's elements, which may be intervals.
typedef enum { PART_CENTRE, PART_RADIUS, PART_MAGNITUDE } Part;

static Role role_of(const Contraction *contraction, size_t loop) {
  if (!contraction->loops->is_parallel[loop]) return ROLE_TERMS;
  if (!contraction->layouts[SIDE_RIGHT].strides[loop]) return ROLE_ROWS;
  return contraction->layouts[SIDE_LEFT].strides[loop] ? ROLE_BATCH : ROLE_COLUMNS;
}

static Error *tabulate(Arena *arena, const Contraction *contraction, Role role, Axis *out_axis) {
  const Loops *loops = contraction->loops;
  const Layout *layouts = contraction->layouts;
  double count = 1;
  for (size_t loop = 0; loop < loops->count; loop++)
    if (role_of(contraction, loop) == role) count *= (double)loops->sizes[loop];
  if (count > (double)MAX_TENSOR_BYTES) return error_new(ERROR_INPUT, "its loops are too long");
  Axis axis = {.count = 1};
  Error *err =
      arena_alloc_large(arena, (size_t)count * sizeof *axis.offsets, (void **)&axis.offsets);
  if (err) return err;
  for (size_t side = 0; side < SIDE_COUNT && role == ROLE_BATCH; side++)
    axis.offsets[0][side] = layouts[side].offset;
  for (size_t loop = loops->count; loop--;) {
    if (role_of(contraction, loop) != role) continue;
    size_t inner = axis.count;
    axis.count *= (size_t)loops->sizes[loop];
    for (size_t i = inner; i < axis.count; i++)
      for (size_t side = 0; side < SIDE_COUNT; side++)
        axis.offsets[i][side] = axis.offsets[i - inner][side] + layouts[side].strides[loop];
  }
  *out_axis = axis;
  return NULL;
}

static Axis axis_part(const Axis *axis, size_t first, size_t limit) {
  return (Axis){MIN(axis->count - first, limit), axis->offsets + first};
}

// The distance between the axis's elements in one tensor, or -1 if it varies.
static int64_t find_stride(Axis axis, Side side) {
  int64_t stride = axis.count > 1 ? axis.offsets[1][side] - axis.offsets[0][side] : 1;
  for (size_t i = 2; i < axis.count; i++)
    if (axis.offsets[i][side] - axis.offsets[i - 1][side] != stride) return -1;
  return stride;
}

// ---- Packing the factors for tile_multiply

// Some elements of one tensor: those that an axis reaches from a start.
typedef struct {
  const Array *array;
  Side side;
  Axis axis;
  int64_t stride;
} Line;

static Line line_of(const Block *block, Side side, Axis axis) {
  return (Line){block->product->contraction->arrays[side], side, axis, find_stride(axis, side)};
}

static void load_ends(const Line *line, const void *data, int64_t start, double *out_values) {
  DType dtype = line->array->tensor.dtype;
  int64_t (*offsets)[SIDE_COUNT] = line->axis.offsets;
  if (line->stride >= 0)
    dtype_load_run(dtype, data, start + offsets[0][line->side], line->stride, line->axis.count,
                   out_values);
  else
    for (size_t i = 0; i < line->axis.count; i++)
      out_values[i] = dtype_load_f64(dtype, data, (size_t)(start + offsets[i][line->side]));
}

SIMD_FUNCTION static void load_line(const Line *line, Part part, int64_t start, double *values) {
  size_t count = line->axis.count;
  load_ends(line, line->array->tensor.data, start, values);
  double highs[BLOCK_TERMS];
  if (line->array->high) load_ends(line, line->array->high, start, highs);
  const double *high = line->array->high ? highs : values;
  if (part == PART_MAGNITUDE) {
    // A device may flush a denormal factor to zero. Scaling its magnitude by 2^24 makes the
    // rounding allowance cover the loss of the whole product.
    SIMD_FOR(i, count) {
      double size = fabs(values[i]) > fabs(high[i]) ? fabs(values[i]) : fabs(high[i]);
      values[i] = (size > 0) & (size < 0x1p-126) ? size * 0x1p24 : size;
    }
  }
  if (part == PART_RADIUS) {
    SIMD_FOR(i, count) values[i] = values[i] == high[i] ? 0 : high[i] / 2 - values[i] / 2;
  }
  if (part == PART_CENTRE && line->array->high) {
    SIMD_FOR(i, count) values[i] = values[i] / 2 + high[i] / 2;
  }
}

SIMD_FUNCTION static void store_line(const double *values, size_t count, size_t size_bytes,
                                     size_t stride, void *to) {
  if (size_bytes == sizeof(double) && stride == 1) {
    memcpy(to, values, count * sizeof *values);
  } else if (stride == 1) {
    SIMD_FOR(i, count)((float *)to)[i] = (float)values[i];
  } else if (size_bytes == sizeof(double)) {
    for (size_t i = 0; i < count; i++) ((double *)to)[i * stride] = values[i];
  } else {
    SIMD_FOR(i, count)((float *)to)[i * stride] = (float)values[i];
  }
}

// The left panel is [row][term]. The right one is [tile][term][column of the tile].
static void pack(const Block *block, Side side, Part part, Axis terms, size_t size_bytes,
                 char *panel) {
  Axis lines = block->lines[side];
  size_t width = side == SIDE_LEFT ? 1 : TILE_ROW_BYTES / size_bytes;
  Line along = line_of(block, side, terms), across = line_of(block, side, lines);
  double values[BLOCK_TERMS];
  if (side == SIDE_RIGHT && along.stride != 1 && across.stride == 1) {
    for (size_t term = 0; term < terms.count; term++) {
      load_line(&across, part, block->bases[side] + terms.offsets[term][side], values);
      for (size_t i = 0; i < lines.count; i += width)
        store_line(values + i, MIN(width, lines.count - i), size_bytes, 1,
                   panel + (i * terms.count + term * width) * size_bytes);
    }
    return;
  }
  for (size_t i = 0; i < lines.count; i++) {
    load_line(&along, part, block->bases[side] + lines.offsets[i][side], values);
    store_line(values, terms.count, size_bytes, width,
               panel + (i / width * width * terms.count + i % width) * size_bytes);
  }
}

// ---- One block

// Sums in the order of tile_multiply's tiles.
typedef struct {
  DType accumulator;
  size_t size_bytes, tile_columns, tiles_down, tiles_across;
  char *elements;
} Sums;

static Sums sums_create(const Block *block, DType accumulator) {
  Sums sums = {accumulator, accumulator == DTYPE_F64 ? sizeof(double) : sizeof(float)};
  sums.tile_columns = TILE_ROW_BYTES / sums.size_bytes;
  sums.tiles_down = howmany(block->lines[SIDE_LEFT].count, TILE_ROWS);
  sums.tiles_across = howmany(block->lines[SIDE_RIGHT].count, sums.tile_columns);
  sums.elements = memory_alloc(sums.tiles_down * sums.tiles_across, TILE_ROWS * TILE_ROW_BYTES);
  return sums;
}

static char *sums_at(const Sums *sums, size_t row, size_t tile_across) {
  return sums->elements + (tile_across * sums->tiles_down * TILE_ROWS + row) * TILE_ROW_BYTES;
}

static void sums_read_row(const Sums *sums, size_t row, double *out_values) {
  for (size_t i = 0; i < sums->tiles_across; i++)
    dtype_load_run(rounding_type(sums->accumulator), sums_at(sums, row, i), 0, 1,
                   sums->tile_columns, out_values + i * sums->tile_columns);
}

// Adds the products of one part of the left factors and one of the right.
static void sums_add(Sums *sums, const Block *block, Part left_part, Part right_part) {
  const Axis *all_terms = &block->product->axes[ROLE_TERMS];
  size_t depth = MIN(all_terms->count, BLOCK_TERMS);
  char *left = memory_alloc(sums->tiles_down * TILE_ROWS * depth, sums->size_bytes);
  char *right = memory_alloc(sums->tiles_across * depth, TILE_ROW_BYTES);
  for (size_t step = 0; step < all_terms->count;) {
    size_t first = arithmetic_term(block->product->arithmetic, step, all_terms->count);
    Axis terms = axis_part(all_terms, first, MIN(BLOCK_TERMS, all_terms->count - step));
    pack(block, SIDE_LEFT, left_part, terms, sums->size_bytes, left);
    pack(block, SIDE_RIGHT, right_part, terms, sums->size_bytes, right);
    for (size_t across = 0; across < sums->tiles_across; across++)
      for (size_t row = 0; row < sums->tiles_down * TILE_ROWS; row += TILE_ROWS)
        tile_multiply(sums->accumulator, &(Tile){left + row * terms.count * sums->size_bytes,
                                                 right + across * terms.count * TILE_ROW_BYTES,
                                                 terms.count, sums_at(sums, row, across)});
    step += terms.count;
  }
  free(left);
  free(right);
}

static int64_t row_start(const Block *block, size_t row) {
  return block->bases[SIDE_SUMS] + block->lines[SIDE_LEFT].offsets[row][SIDE_SUMS];
}

// The sums of the centres, from the initial values on.
static Sums sum_centres(const Block *block, DType accumulator) {
  Sums sums = sums_create(block, accumulator);
  Line initial = line_of(block, SIDE_SUMS, block->lines[SIDE_RIGHT]);
  double values[BLOCK_TERMS] = {0};
  for (size_t row = 0; row < block->lines[SIDE_LEFT].count; row++) {
    load_line(&initial, PART_CENTRE, row_start(block, row), values);
    for (size_t i = 0; i < sums.tiles_across; i++)
      store_line(values + i * sums.tile_columns, sums.tile_columns, sums.size_bytes, 1,
                 sums_at(&sums, row, i));
  }
  sums_add(&sums, block, PART_CENTRE, PART_CENTRE);
  return sums;
}

static void store_row(const Block *block, size_t row, const double *values, const void *data) {
  Axis columns = block->lines[SIDE_RIGHT];
  int64_t start = row_start(block, row);
  bool is_double = block->product->contraction->arrays[SIDE_SUMS]->tensor.dtype == DTYPE_F64;
  for (size_t i = 0; i < columns.count; i++) {
    if (is_double)
      ((double *)data)[start + columns.offsets[i][SIDE_SUMS]] = values[i];
    else
      ((float *)data)[start + columns.offsets[i][SIDE_SUMS]] = (float)values[i];
  }
}

static void multiply_numbers(const Block *block) {
  const Product *product = block->product;
  Sums sums =
      sum_centres(block, arithmetic_rounds(product->arithmetic) ? product->dtype : DTYPE_F64);
  double values[BLOCK_COLUMNS] = {0};
  for (size_t row = 0; row < block->lines[SIDE_LEFT].count; row++) {
    sums_read_row(&sums, row, values);
    if (dtype_is_half(sums.accumulator))
      dtype_round_run(sums.accumulator, values, block->lines[SIDE_RIGHT].count);
    store_row(block, row, values, product->contraction->arrays[SIDE_SUMS]->tensor.data);
  }
  free(sums.elements);
}

// The sums are exact, so both ends of an interval are the same.
static void multiply_integers(const Block *block) {
  const Array *result = block->product->contraction->arrays[SIDE_SUMS];
  Axis columns = block->lines[SIDE_RIGHT];
  Sums sums = sum_centres(block, DTYPE_F64);
  double values[BLOCK_COLUMNS] = {0};
  for (size_t row = 0; row < block->lines[SIDE_LEFT].count; row++) {
    sums_read_row(&sums, row, values);
    for (size_t i = 0; i < columns.count; i++) {
      int64_t place = row_start(block, row) + columns.offsets[i][SIDE_SUMS];
      uint32_t wrapped = (uint32_t)(int64_t)values[i];
      ((uint32_t *)result->tensor.data)[place] = wrapped;
      if (result->high) ((uint32_t *)result->high)[place] = wrapped;
    }
  }
  free(sums.elements);
}

// Magnitudes and radii only scale an error, so f32 is enough for them.
static void multiply_intervals(const Block *block) {
  const Product *product = block->product;
  const Array *const *arrays = product->contraction->arrays;
  DType rough = rounding_type(product->dtype);
  Sums centres = sum_centres(block, DTYPE_F64), magnitudes = sums_create(block, rough),
       radii = sums_create(block, rough);
  sums_add(&magnitudes, block, PART_MAGNITUDE, PART_MAGNITUDE);
  if (arrays[SIDE_LEFT]->high) sums_add(&radii, block, PART_RADIUS, PART_MAGNITUDE);
  if (arrays[SIDE_RIGHT]->high) sums_add(&radii, block, PART_MAGNITUDE, PART_RADIUS);

  size_t count = product->axes[ROLE_TERMS].count + 1;
  double slack = 1 + (double)count * dtype_info(rough)->epsilon;
  // A product of f16 or bf16 may be rounded to that type before it is added.
  double product_error =
      dtype_is_half(product->dtype) ? dtype_info(product->dtype)->epsilon / 2 : 0;
  Line initial = line_of(block, SIDE_SUMS, block->lines[SIDE_RIGHT]);
  for (size_t row = 0; row < block->lines[SIDE_LEFT].count; row++) {
    double centre[BLOCK_COLUMNS], magnitude[BLOCK_COLUMNS], radius[BLOCK_COLUMNS],
        low[BLOCK_COLUMNS], high[BLOCK_COLUMNS];
    sums_read_row(&centres, row, centre);
    sums_read_row(&magnitudes, row, magnitude);
    sums_read_row(&radii, row, radius);
    load_line(&initial, PART_RADIUS, row_start(block, row), low);
    load_line(&initial, PART_MAGNITUDE, row_start(block, row), high);
    for (size_t i = 0; i < initial.axis.count; i++) {
      double own_radius = radius[i] + (product_error ? product_error * magnitude[i] : 0);
      Sum sum = {count, centre[i], own_radius * slack + low[i], magnitude[i] * slack + high[i]};
      sum_bound(&sum, product->dtype, &low[i], &high[i]);
    }
    store_row(block, row, low, arrays[SIDE_SUMS]->tensor.data);
    store_row(block, row, high, arrays[SIDE_SUMS]->high);
  }
  free(centres.elements);
  free(magnitudes.elements);
  free(radii.elements);
}

static void multiply_block(void *context, size_t index) {
  const Product *product = context;
  const Axis *axes = product->axes;
  size_t strip = index / product->column_blocks;
  Block block = {
      product,
      axes[ROLE_BATCH].offsets[strip / product->row_blocks],
      {axis_part(&axes[ROLE_ROWS], strip % product->row_blocks * BLOCK_ROWS, BLOCK_ROWS),
       axis_part(&axes[ROLE_COLUMNS], index % product->column_blocks * product->block_columns,
                 product->block_columns)}};
  if (!dtype_info(product->dtype)->is_float)
    multiply_integers(&block);
  else if (product->arithmetic->precision == PRECISION_INTERVAL)
    multiply_intervals(&block);
  else
    multiply_numbers(&block);
}

Error *contraction_run(Arena *arena, const Arithmetic *arithmetic, DType dtype,
                       const Contraction *contraction) {
  Product product = {contraction, arithmetic, dtype};
  double point_count = 1;
  for (Role role = 0; role < ROLE_COUNT; role++) {
    Error *err = tabulate(arena, contraction, role, &product.axes[role]);
    if (err) return err;
    point_count *= (double)product.axes[role].count;
  }
  if (arithmetic->work)
    *arithmetic->work +=
        point_count / PRODUCTS_PER_INSTRUCTION +
        point_count / (double)MIN(product.axes[ROLE_ROWS].count, product.axes[ROLE_COLUMNS].count);
  product.row_blocks = howmany(product.axes[ROLE_ROWS].count, BLOCK_ROWS);
  // Wide blocks pack the left factors less often, but there must be enough of them to keep all
  // threads busy.
  size_t strip_count = product.axes[ROLE_BATCH].count * product.row_blocks,
         columns = product.axes[ROLE_COLUMNS].count;
  product.block_columns =
      strip_count * columns >= 8 * BLOCK_COLUMNS ? BLOCK_COLUMNS : BLOCK_COLUMNS / 2;
  product.column_blocks = howmany(columns, product.block_columns);
  parallel_for(strip_count * product.column_blocks, multiply_block, &product);
  return NULL;
}
