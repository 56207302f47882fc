// A matmul on a CPU device, where a workgroup is one vector and a load is the cost to avoid.
//
// The lanes take neighbouring columns of one factor. Of the other they all load the same element,
// which is far cheaper than a gather. Each invocation keeps a tile of sums, so that every load
// feeds many multiplications.
#include "runner/compiler/schedule/register_costs.h"
#include "runner/compiler/schedule/tile.h"

// The position of row or column `i` of the invocation's tile.
static Expr *position_at(Builder *builder, const TileSums *tile, size_t side, int64_t i) {
  return expr_replace(builder->pool, tile->positions[side], tile->counters[side],
                      expr_index(builder->pool, i));
}

// The elements of one factor at its position `i`, for `steps` steps from `first_step`.
static Instruction **load_steps(Builder *builder, const TileSums *tile, size_t side, int64_t i,
                                Expr *first_step, int64_t steps) {
  Expr *position = position_at(builder, tile, side, i);
  Instruction **values = arena_alloc(builder->arena, (size_t)steps, sizeof *values);
  for (int64_t k = 0; k < steps; k++)
    values[k] = builder_value(builder, tile_factor(builder, side, tile->batch, position,
                                                   index_affine(builder->pool, first_step, 1, k)));
  return values;
}

// A pass is summed by itself and then added in, which rounds less than one long chain.
static void accumulate(Builder *builder, const TileSums *tile, Expr *first_step, int64_t steps) {
  Block *block = builder_block(builder);
  Instruction **columns[tile->columns];
  for (int64_t i = 0; i < tile->columns; i++)
    columns[i] = load_steps(builder, tile, tile->column_side, i, first_step, steps);
  for (int64_t row = 0; steps && row < tile->rows; row++) {
    Instruction **shared = load_steps(builder, tile, !tile->column_side, row, first_step, steps);
    for (int64_t i = 0; i < tile->columns; i++) {
      Instruction *sum = tile->sums[row * tile->columns + i];
      Instruction *pass = block_apply(block, OP_MULTIPLY, shared[0], columns[i][0]);
      for (int64_t k = 1; k < steps; k++)
        pass = block_multiply_add(block, shared[k], columns[i][k], pass);
      block_assign(block, sum, block_apply(block, OP_ADD, sum, pass));
    }
  }
}

static TileSums launch(Builder *builder, const Schedule *schedule) {
  ExprPool *pool = builder->pool;
  const Contraction *product = builder->problem.product;
  size_t side = schedule->lane_factor;
  int64_t rows = product->factors[!side].own.size, columns = product->factors[side].own.size;
  int64_t width = schedule->columns * schedule->workgroup_size;

  // Neighbouring workgroups go through the smaller factor, which stays in the cache. Narrow
  // rows take so little room there that it is better to keep the columns.
  bool keeps_rows = rows > columns && tile_steps_in_word(&builder->problem, !side) <= 1;
  size_t by_row = keeps_rows ? 1 : 2, by_column = 3 - by_row;
  TileGrid grid = {.counts = {product->batch.size}};
  grid.counts[by_row] = divide_up(rows, schedule->rows);
  grid.counts[by_column] = divide_up(columns, width);
  grid.widths[by_row - 1] = schedule->rows;
  grid.widths[by_column - 1] = width;
  Expr *place[3], *lane = builder_lane(builder);
  tile_open(builder, grid, by_row == 1 ? !side : side, place);
  TileSums tile = tile_begin(builder, schedule, place[0]);
  Expr *column = schedule->has_quads
                     ? index_step(pool, lane, schedule->columns, tile.counters[side])
                     : index_step(pool, tile.counters[side], schedule->workgroup_size, lane);
  tile.positions[!side] = index_step(pool, place[by_row], schedule->rows, tile.counters[!side]);
  tile.positions[side] = index_step(pool, place[by_column], width, column);
  return tile;
}

static void build(Builder *builder, const Schedule *schedule) {
  enum { SHORT_SUM = 128, FEW_ROUNDS = 4, MANY_ROUNDS = 16 };
  int64_t depth = builder->problem.product->depth, passes = depth / schedule->unroll;
  TileSums tile = launch(builder, schedule);
  builder->reads_quads = true;
  builder->lane_run = schedule->has_quads ? schedule->columns : 0;
  builder->reads_texels = builder->problem.target->choices.addressing == ADDRESSING_TEXELS;
  builder->stops_at_end = depth % schedule->unroll == 0 && END_MULTIPLE % schedule->unroll == 0;
  Expr *steps = builder->stops_at_end ? loop_steps_of(builder->pool, builder->problem.product->sum)
                                      : expr_index(builder->pool, depth);
  Expr *pass =
      builder_open_counted(builder, "pass", index_divide(builder->pool, steps, schedule->unroll));
  accumulate(builder, &tile, index_affine(builder->pool, pass, schedule->unroll, 0),
             schedule->unroll);
  builder_close(builder);
  accumulate(builder, &tile, expr_index(builder->pool, passes * schedule->unroll),
             depth % schedule->unroll);
  builder->reads_quads = false;
  // After a short sum, the moves between rounds would show.
  tile_finish_all(builder, &tile, depth < SHORT_SUM ? FEW_ROUNDS : MANY_ROUNDS);
  tile_close(builder);
}

static bool applies(const Problem *problem) { return problem->product != NULL; }

const Form matmul_registers_form = {"matmul.registers", TILING_CPU, applies, register_tile_choose,
                                    build};
