// A matmul on a CPU device, where a workgroup is one vector and a load is the cost to avoid.
//
// The lanes take neighbouring columns of one factor. Of the other they all load the same element,
// which is far cheaper than a gather. Each invocation keeps a tile of sums, so that every load
// feeds many multiplications.
#include <sys/param.h>

#include "runner/compiler/schedule/register_costs.h"
#include "runner/compiler/schedule/tile.h"

typedef struct {
  Builder *builder;
  const Schedule *schedule;
  Expr *batch;
  Expr *first_row;
  Expr *first_column;  // This lane's.
  Instruction **sums;  // Row by row.
} Tile;

static Expr *column_at(const Tile *tile, int64_t column) {
  int64_t spacing = tile->schedule->has_quads ? 1 : tile->schedule->workgroup_size;
  return index_affine(tile->builder->pool, tile->first_column, 1, column * spacing);
}

// The elements of one factor at `position`, for `steps` steps from `first_step`.
static Instruction **load_steps(const Tile *tile, size_t side, Expr *position, Expr *first_step,
                                int64_t steps) {
  Builder *builder = tile->builder;
  Instruction **values = arena_alloc(builder->arena, (size_t)steps, sizeof *values);
  for (int64_t k = 0; k < steps; k++)
    values[k] = builder_value(builder, tile_factor(builder, side, tile->batch, position,
                                                   index_affine(builder->pool, first_step, 1, k)));
  return values;
}

// A pass is summed by itself and then added in, which rounds less than one long chain.
static void accumulate(const Tile *tile, Expr *first_step, int64_t steps) {
  const Schedule *schedule = tile->schedule;
  Block *block = builder_block(tile->builder);
  Instruction **columns[schedule->columns];
  for (int64_t i = 0; i < schedule->columns; i++)
    columns[i] = load_steps(tile, schedule->lane_factor, column_at(tile, i), first_step, steps);
  for (int64_t row = 0; steps && row < schedule->rows; row++) {
    Instruction **shared =
        load_steps(tile, !schedule->lane_factor,
                   index_affine(tile->builder->pool, tile->first_row, 1, row), first_step, steps);
    for (int64_t i = 0; i < schedule->columns; i++) {
      Instruction *sum = tile->sums[row * schedule->columns + i];
      Instruction *pass = block_apply(block, OP_MULTIPLY, shared[0], columns[i][0]);
      for (int64_t k = 1; k < steps; k++)
        pass = block_multiply_add(block, shared[k], columns[i][k], pass);
      block_assign(block, sum, block_apply(block, OP_ADD, sum, pass));
    }
  }
}

// The epilogue takes a few rows at a time in a loop, or the driver would need seconds to compile
// it. Each round moves the remaining sums up, since indexing an array of them would cost more.
// After a short sum that moving would show, so there are fewer rounds.
static void finish(const Tile *tile) {
  enum { SHORT_SUM = 128, FEW_ROUNDS = 4, MANY_ROUNDS = 16 };
  Builder *builder = tile->builder;
  const Schedule *schedule = tile->schedule;
  int64_t rounds =
      MIN(schedule->rows, builder->problem.product->depth < SHORT_SUM ? FEW_ROUNDS : MANY_ROUNDS);
  while (schedule->rows % rounds) rounds--;
  int64_t rows = schedule->rows / rounds, count = rows * schedule->columns;
  Expr *round = builder_open_loop(builder, "round", rounds), *positions[2];
  Expr *first_row = index_step(builder->pool, round, rows, tile->first_row);
  for (int64_t i = 0; i < count; i++) {
    positions[!schedule->lane_factor] =
        index_affine(builder->pool, first_row, 1, i / schedule->columns);
    positions[schedule->lane_factor] = column_at(tile, i % schedule->columns);
    tile_finish(builder, tile->batch, positions, tile->sums[i]);
  }
  for (int64_t i = count; i < rounds * count; i++)
    block_assign(builder_block(builder), tile->sums[i - count], tile->sums[i]);
  builder_close(builder);
}

static Tile launch(Builder *builder, const Schedule *schedule) {
  ExprPool *pool = builder->pool;
  const Contraction *product = builder->problem.product;
  int64_t rows = product->factors[!schedule->lane_factor].own.size,
          columns = product->factors[schedule->lane_factor].own.size;
  int64_t width = schedule->columns * schedule->workgroup_size;

  // Neighbouring workgroups go through the smaller factor, which stays in the cache.
  size_t by_row = rows > columns ? 1 : 2, by_column = 3 - by_row;
  int64_t counts[3] = {product->batch.size};
  counts[by_row] = divide_up(rows, schedule->rows);
  counts[by_column] = divide_up(columns, width);
  Expr *place[3];
  index_unflatten(pool, builder_launch(builder, counts[0] * counts[1] * counts[2]), counts, 3,
                  place);
  Expr *lane =
      index_affine(pool, builder_lane(builder), schedule->has_quads ? schedule->columns : 1, 0);
  return (Tile){builder,
                schedule,
                place[0],
                index_affine(pool, place[by_row], schedule->rows, 0),
                index_step(pool, place[by_column], width, lane),
                tile_add_sums(builder, "sum", schedule->rows * schedule->columns)};
}

static void build(Builder *builder, const Schedule *schedule) {
  int64_t depth = builder->problem.product->depth, passes = depth / schedule->unroll;
  Tile tile = launch(builder, schedule);
  builder->reads_quads = true;
  builder->reads_texels = builder->problem.target->choices.addressing == ADDRESSING_TEXELS;
  Expr *pass = builder_open_loop(builder, "pass", passes);
  accumulate(&tile, index_affine(builder->pool, pass, schedule->unroll, 0), schedule->unroll);
  builder_close(builder);
  accumulate(&tile, expr_index(builder->pool, passes * schedule->unroll), depth % schedule->unroll);
  builder->reads_quads = false;
  finish(&tile);
}

static bool applies(const Problem *problem) { return problem->product != NULL; }

const Form matmul_registers_form = {"matmul.registers", TILING_CPU, applies, register_tile_choose,
                                    build};
