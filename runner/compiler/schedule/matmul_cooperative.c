// A matmul in cooperative matrices, of whichever shape the device lists. The workgroup copies slabs
// of both factors into shared memory, and each subgroup multiplies out its own matrices of sums.
// Those go back through shared memory, since no invocation knows which of their elements it holds.
#include <sys/param.h>

#include "runner/compiler/schedule/slab.h"
#include "runner/compiler/schedule/tile.h"

enum {
  SMALL_REACH = 16,  // The rows or columns of one subgroup, like the next.
  LARGE_REACH = 32,
  MIN_SLAB_ITEMS = 4,  // Along the sum.
};

static int64_t volume_of(const MatrixShape *shape) {
  return shape->sides[0] * shape->sides[1] * shape->depth;
}

// The largest that multiplies these factors, or NULL.
static const MatrixShape *find_shape(const Problem *problem) {
  const MatrixShapes *shapes = &problem->target->device.matrix_shapes;
  const MatrixShape *best = NULL;
  for (size_t i = 0; i < shapes->count; i++) {
    const MatrixShape *shape = &shapes->items[i];
    bool fits = type_of_dtype(shape->sum) == problem->product->sum->type;
    for (size_t side = 0; side < 2; side++)
      fits &= shape->factors[side] == pack_find_dtype(problem->product->factors[side].value);
    if (fits && (!best || volume_of(shape) > volume_of(best))) best = shape;
  }
  return best;
}

static bool applies(const Problem *problem) {
  const Contraction *product = problem->product;
  return product && problem->target->choices.matrices &&
         MIN(product->factors[0].own.size, product->factors[1].own.size) > MAX_THIN_SIDE &&
         find_shape(problem);
}

// The subgroups along each side of the workgroup's tile.
static int64_t side_of(const Schedule *schedule) { return schedule->teams > 1 ? 2 : 1; }

// The matrices that a subgroup has along one factor.
static int64_t reach_of(const Schedule *schedule, size_t factor) {
  return factor ? schedule->columns : schedule->rows;
}

static TileGrid grid_of(const Problem *problem, const Schedule *schedule) {
  const int64_t *sides = schedule->matrix->sides;
  return tile_grid(problem->product, side_of(schedule) * schedule->rows * sides[0],
                   side_of(schedule) * schedule->columns * sides[1]);
}

static Schedule choose(const Problem *problem) {
  const Capabilities *device = &problem->target->device;
  const MatrixShape *shape = find_shape(problem);
  bool has_room = 4 * device->subgroup_size <= device->max_invocations &&
                  shape->sides[0] * shape->sides[1] <= SMALL_REACH * SMALL_REACH;
  Schedule schedule = {
      .teams = has_room ? 4 : 1, .lane_factor = tile_innermost_factor(problem), .matrix = shape};
  schedule.workgroup_size = schedule.teams * device->subgroup_size;
  for (int64_t reach = LARGE_REACH; reach >= SMALL_REACH; reach /= 2) {
    schedule.rows = MAX(reach / shape->sides[0], 1);
    schedule.columns = MAX(reach / shape->sides[1], 1);
    if (tile_grid_fills_device(problem, grid_of(problem, &schedule))) break;
  }
  int64_t item_steps = QUAD * pack_count(shape->factors[0]);
  schedule.unroll = MIN_SLAB_ITEMS * item_steps;
  while (schedule.unroll % shape->depth) schedule.unroll += item_steps;
  return schedule;
}

// In the workgroup's tile, where matrix number `i` of a subgroup starts along one factor.
static Expr *first_position(ExprPool *pool, const Schedule *schedule, size_t factor, Expr *subgroup,
                            Expr *i) {
  Expr *place = factor ? index_modulo(pool, subgroup, side_of(schedule))
                       : index_divide(pool, subgroup, side_of(schedule));
  return index_affine(pool, index_step(pool, place, reach_of(schedule, factor), i),
                      schedule->matrix->sides[factor], 0);
}

static Instruction *load_matrix(Builder *builder, const Slab *slab, Expr *position, Expr *step) {
  int64_t stride = QUAD * slab->stride;
  Instruction *index = builder_value(
      builder, index_step(builder->pool, position, stride,
                          index_divide(builder->pool, step, pack_count(slab->dtype))));
  ValueType type = {builder->problem.product->sum->type, 1,
                    slab->side ? MATRIX_SECOND : MATRIX_FIRST};
  return block_add(
      builder_block(builder),
      (Instruction){KERNEL_MATRIX_LOAD, type, {index}, .integer = stride, .index = slab->array});
}

static void multiply_slabs(Builder *builder, const Schedule *schedule, const Slab slabs[2],
                           Expr *subgroup, Instruction **sums) {
  ExprPool *pool = builder->pool;
  int64_t depth = schedule->matrix->depth;
  Expr *step =
      index_affine(pool, builder_open_loop(builder, "step", schedule->unroll / depth), depth, 0);
  if (builder->problem.target->device.is_cpu) builder_keep_rolled(builder);  // To compile sooner.
  Block *block = builder_block(builder);

  Instruction *matrices[2][MAX(schedule->rows, schedule->columns)];
  for (size_t side = 0; side < 2; side++)
    for (int64_t i = 0; i < reach_of(schedule, side); i++)
      matrices[side][i] =
          load_matrix(builder, &slabs[side],
                      first_position(pool, schedule, side, subgroup, expr_index(pool, i)), step);
  for (int64_t i = 0; i < schedule->rows * schedule->columns; i++) {
    Instruction product = {
        KERNEL_MATRIX_MULTIPLY,
        sums[i]->type,
        {matrices[0][i / schedule->columns], matrices[1][i % schedule->columns], sums[i]}};
    block_assign(block, sums[i], block_add(block, product));
  }
  builder_close(builder);
}

// In each round every subgroup hands over its first matrix, and moves the others up.
static void finish(Builder *builder, const Schedule *schedule, Expr *const numbers[3],
                   Expr *subgroup, Instruction **sums) {
  ExprPool *pool = builder->pool;
  const int64_t *sides = schedule->matrix->sides;
  size_t inner = schedule->lane_factor;
  int64_t area = sides[0] * sides[1], count = schedule->rows * schedule->columns;
  size_t array =
      kernel_add_array(builder->kernel, scalar_type(sums[0]->type.scalar), schedule->teams * area);
  Expr *round = builder_open_loop(builder, "round", count), *matrix[2], *at[3], *positions[2];
  Instruction *start = builder_value(builder, index_affine(pool, subgroup, area, 0));
  block_add(builder_block(builder),
            (Instruction){KERNEL_MATRIX_STORE,
                          .args = {start, sums[0], kernel_index(builder->kernel, !inner)},
                          .integer = sides[inner], .index = array});
  for (int64_t i = 1; i < count; i++) block_assign(builder_block(builder), sums[i - 1], sums[i]);
  builder_barrier(builder);

  Expr *element = builder_open_share(builder, builder_invocation(builder), schedule->workgroup_size,
                                     schedule->teams * area);
  index_unflatten(pool, round, (int64_t[]){schedule->rows, schedule->columns}, 2, matrix);
  index_unflatten(pool, element, (int64_t[]){schedule->teams, sides[!inner], sides[inner]}, 3, at);
  TileGrid grid = grid_of(&builder->problem, schedule);
  for (size_t side = 0; side < 2; side++) {
    Expr *first = index_step(pool, numbers[1 + side], grid.widths[side],
                             first_position(pool, schedule, side, at[0], matrix[side]));
    positions[side] = index_step(pool, at[side == inner ? 2 : 1], 1, first);
  }
  tile_finish(builder, numbers[0], positions, builder_load_shared(builder, array, element));
  builder_close_share(builder);
  builder_barrier(builder);
  builder_close(builder);
}

static void build(Builder *builder, const Schedule *schedule) {
  TileGrid grid = grid_of(&builder->problem, schedule);
  Expr *numbers[3];
  tile_launch(builder, grid, numbers);
  builder->kernel->matrix = schedule->matrix;
  Expr *subgroup = index_modulo(builder->pool, builder_subgroup(builder), schedule->teams);

  Type type = builder->problem.product->sum->type;
  Block *block = builder_block(builder);
  Instruction *zeros = block_add(block, (Instruction){KERNEL_MATRIX_ZERO, {type, 1, MATRIX_SUM}});
  Instruction *sums[schedule->rows * schedule->columns];
  for (size_t i = 0; i < COUNT_OF(sums); i++) sums[i] = block_variable(block, "sums", zeros);
  Slab slabs[2];
  for (size_t i = 0; i < 2; i++)
    slabs[i] = (Slab){i,
                      schedule->matrix->factors[i],
                      numbers[0],
                      numbers[1 + i],
                      grid.widths[i],
                      schedule->unroll,
                      .has_words = true};
  slabs_open_loop(builder, slabs);
  multiply_slabs(builder, schedule, slabs, subgroup, sums);
  slabs_close_loop(builder);
  finish(builder, schedule, numbers, subgroup, sums);
}

const Form matmul_cooperative_form = {"matmul.cooperative", TILING_GPU, applies, choose, build};
