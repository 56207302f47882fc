#include "runner/compiler/schedule/tile.h"

#include <sys/param.h>

#include "runner/compiler/ir/lanes.h"

// ---- Workgroups

TileGrid tile_grid(const Contraction *product, int64_t first_width, int64_t second_width) {
  return (TileGrid){{first_width, second_width},
                    {product->batch.size, divide_up(product->factors[0].own.size, first_width),
                     divide_up(product->factors[1].own.size, second_width)}};
}

bool tile_grid_fills_device(const Problem *problem, TileGrid grid) {
  const Contraction *product = problem->product;
  int64_t covered = grid.counts[1] * grid.widths[0] * grid.counts[2] * grid.widths[1];
  return grid.counts[0] * grid.counts[1] * grid.counts[2] >=
             problem->target->device.busy_workgroups &&
         4 * covered <= 5 * product->factors[0].own.size * product->factors[1].own.size;
}

void tile_launch(Builder *builder, TileGrid grid, Expr *out_numbers[3]) {
  Expr *workgroup = builder_launch(builder, grid.counts[0] * grid.counts[1] * grid.counts[2]);
  index_unflatten(builder->pool, workgroup, grid.counts, 3, out_numbers);
}

void tile_open(Builder *builder, TileGrid grid, size_t first_side, Expr *out_numbers[3]) {
  ExprPool *pool = builder->pool;
  const Problem *problem = &builder->problem;
  TileGrid launched = grid;
  size_t trimmed = 0;
  Expr *tiles = NULL;
  for (size_t i = 0; i < 2; i++) {
    const AxisGroup *axes = &problem->product->factors[i ^ first_side].own;
    Expr *stored = fusion_count_stored(pool, problem->fusion, axes);
    if (expr_is_constant(stored)) continue;
    trimmed = 1 + i;
    tiles = index_divide_up(pool, stored, grid.widths[i]);
    launched.counts[trimmed] = MIN(grid.counts[trimmed], problem->target->device.busy_workgroups);
  }
  tile_launch(builder, launched, out_numbers);
  int64_t stride = launched.counts[trimmed];
  Expr *turn = builder_open_counted(
      builder, "turn", tiles ? index_divide_up(pool, tiles, stride) : expr_index(pool, 1));
  Expr *number = index_step(pool, turn, stride, out_numbers[trimmed]);
  builder_open_branch(builder, tiles ? operator_binary(pool, OP_LESS, number, tiles)
                                     : expr_integer(pool, TYPE_BOOL, true));
  out_numbers[trimmed] = index_cap(pool, number, grid.counts[trimmed]);
}

void tile_close(Builder *builder) {
  builder_close(builder);
  builder_close(builder);
}

// ---- Factors

bool tile_runs_along_sum(const Problem *problem, size_t side) {
  enum { NEAR = 4 };  // A convolution may have such a stride.
  const Factor *factor = &problem->product->factors[side];
  const Expr *load = lanes_largest_load(factor->value);
  int64_t stride = lanes_stride_of(problem->pool, load, axis_group_innermost(&factor->own));
  return stride < 1 || stride > NEAR ||
         lanes_stride_of(problem->pool, load, problem->product->counter) == 1;
}

// The number of the word that a factor's largest load reads.
static Expr *find_word(const Problem *problem, size_t side) {
  const Expr *load = lanes_largest_load(problem->product->factors[side].value);
  return index_divide(problem->pool, stage_position(problem->pool, load->stage, load->args),
                      MAX(4 / (int64_t)load->stage->element_bytes, 1));
}

int64_t tile_steps_in_word(const Problem *problem, size_t side) {
  enum { WORD_BITS = 32 };
  ExprPool *pool = problem->pool;
  const Contraction *product = problem->product;
  Expr *word = find_word(problem, side);
  for (int64_t steps = 1; steps <= WORD_BITS && product->depth % steps == 0; steps *= 2) {
    Expr *run = expr_counter(pool, product->depth / steps), *step = expr_counter(pool, steps);
    Expr *rest = expr_replace(pool, word, product->counter, index_step(pool, run, steps, step));
    rest = index_step(pool, run, -1, rest);
    if (!expr_depends_on(rest, run) && !expr_depends_on(rest, step)) return steps;
  }
  return 0;
}

int64_t tile_positions_in_word(const Problem *problem, size_t side) {
  ExprPool *pool = problem->pool;
  Expr *axis = axis_group_innermost(&problem->product->factors[side].own);
  for (int64_t count = QUAD; lanes_fill(axis, QUAD) && count > 1; count /= 2) {
    Expr *run = expr_counter(pool, (axis->high + 1) / count), *step = expr_counter(pool, count);
    Expr *position = index_step(pool, run, count, step);
    if (!expr_depends_on(expr_replace(pool, find_word(problem, side), axis, position), step))
      return count;
  }
  return 1;
}

size_t tile_innermost_factor(const Problem *problem) {
  AxisGroup axes = axis_group_of(problem->fusion->stage);
  return axis_group_innermost(&problem->product->factors[0].own) != axis_group_innermost(&axes);
}

Expr *tile_cap_run(ExprPool *pool, Run run, int64_t extent) {
  if (extent % run.length)
    return index_cap(pool, index_affine(pool, run.number, run.length, run.offset), extent);
  return index_affine(pool, index_cap(pool, run.number, extent / run.length), run.length,
                      run.offset);
}

static void bind_side(ExprPool *pool, const AxisGroup *axes, Expr *position,
                      PointerMap *replacements) {
  axis_group_bind(pool, axes, index_cap(pool, position, axes->size), replacements);
}

Expr *tile_factor(Builder *builder, size_t side, Expr *batch, Expr *position, Expr *step) {
  const Contraction *product = builder->problem.product;
  PointerMap replacements = {builder->arena};
  axis_group_bind(builder->pool, &product->batch, batch, &replacements);
  bind_side(builder->pool, &product->factors[side].own, position, &replacements);
  pointer_map_set(&replacements, product->counter, step);
  Expr *value = expr_rewrite(builder->pool, product->factors[side].value, &replacements);
  Expr *end = loop_end_of(product->sum);
  if (!end || builder->stops_at_end) return value;
  return operator_select(builder->pool, operator_binary(builder->pool, OP_LESS, step, end), value,
                         expr_integer(builder->pool, value->type, 0));
}

Expr *tile_term(Builder *builder, size_t side, Expr *batch, Expr *position, Run step) {
  ExprPool *pool = builder->pool;
  int64_t depth = builder->problem.product->depth;
  Expr *value = tile_factor(builder, side, batch, position, tile_cap_run(pool, step, depth));
  Expr *limit = expr_index(pool, divide_up(depth - step.offset, step.length));
  return operator_select(pool, operator_binary(pool, OP_LESS, step.number, limit), value,
                         expr_integer(pool, value->type, 0));
}

// ---- Sums

Instruction **tile_add_sums(Builder *builder, Type type, int64_t count) {
  Instruction **sums = arena_alloc(builder->arena, (size_t)count, sizeof *sums);
  Instruction *zero = kernel_integer(builder->kernel, type, 0);
  for (int64_t i = 0; i < count; i++) sums[i] = block_variable(builder_block(builder), "sum", zero);
  return sums;
}

TileSums tile_begin(Builder *builder, const Schedule *schedule, Expr *batch) {
  TileSums tile = {batch, schedule->rows, schedule->columns, schedule->lane_factor,
                   tile_add_sums(builder, builder->problem.product->sum->type,
                                 schedule->rows * schedule->columns)};
  tile.counters[!tile.column_side] = expr_counter(builder->pool, tile.rows);
  tile.counters[tile.column_side] = expr_counter(builder->pool, tile.columns);
  return tile;
}

void tile_finish(Builder *builder, Expr *batch, Expr *const positions[2], Instruction *sum) {
  ExprPool *pool = builder->pool;
  const Contraction *product = builder->problem.product;
  PointerMap replacements = {builder->arena};
  Expr *is_inside = expr_integer(pool, TYPE_BOOL, true);
  axis_group_bind(pool, &product->batch, batch, &replacements);
  for (size_t side = 0; side < 2; side++) {
    const AxisGroup *axes = &product->factors[side].own;
    bind_side(pool, axes, positions[side], &replacements);
    is_inside = operator_binary(
        pool, OP_BOTH, is_inside,
        operator_binary(pool, OP_LESS, positions[side], expr_index(pool, axes->size)));
  }
  if (expr_is_integer(is_inside, false)) return;
  builder_open_branch(builder, is_inside);
  pointer_map_set(&replacements, product->sum, builder_variable(builder, sum));
  Expr *body = expr_rewrite(pool, builder->problem.fusion->body, &replacements);
  builder_store(builder, &body, 1);
  builder_close(builder);
}

// With a copy of the epilogue for each sum, the driver would need seconds to compile it. Each round
// moves the remaining sums up, since indexing an array of them would cost more.
void tile_finish_all(Builder *builder, const TileSums *tile, int64_t max_rounds) {
  ExprPool *pool = builder->pool;
  int64_t rounds = MIN(tile->rows, max_rounds);
  while (tile->rows % rounds) rounds--;
  int64_t rows = tile->rows / rounds, count = rows * tile->columns;
  Expr *round = builder_open_loop(builder, "round", rounds), *at[2], *positions[2];
  for (int64_t i = 0; i < count; i++) {
    at[!tile->column_side] = index_affine(pool, round, rows, i / tile->columns);
    at[tile->column_side] = expr_index(pool, i % tile->columns);
    for (size_t side = 0; side < 2; side++)
      positions[side] = expr_replace(pool, tile->positions[side], tile->counters[side], at[side]);
    tile_finish(builder, tile->batch, positions, tile->sums[i]);
  }
  for (int64_t i = count; i < rounds * count; i++)
    block_assign(builder_block(builder), tile->sums[i - count], tile->sums[i]);
  builder_close(builder);
}
