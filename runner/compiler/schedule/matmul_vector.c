// A matmul of which one factor is only a few vectors. Each element of the other, *wide*
// factor is used too seldom to be worth sharing, so all that counts is to load it in order.
//
// The *workers* of a team divide the sum among them. If the wide factor runs along the sum, the
// workgroup is one team. Otherwise neighbouring invocations are in different teams, and take
// neighbouring columns. On a CPU the one team is the lanes of a vector.
#include <sys/param.h>

#include "runner/compiler/schedule/pack.h"
#include "runner/compiler/schedule/tile.h"

enum { MIN_DEPTH = 32, MAX_ROWS = 4, COLUMN_TEAMS = 8, MAX_UNROLL = 16 };

static size_t wide_factor(const Contraction *product) {
  return product->factors[1].own.size >= product->factors[0].own.size;
}

static bool applies(const Problem *problem) {
  return problem->product && problem->product->depth >= MIN_DEPTH;
}

static Schedule choose(const Problem *problem) {
  const Contraction *product = problem->product;
  size_t wide = wide_factor(product);
  Schedule schedule = {.rows = MIN(product->factors[!wide].own.size, MAX_ROWS),
                       .columns = MIN(product->factors[wide].own.size, QUAD),
                       .unroll = QUAD,
                       .lane_factor = wide,
                       .teams = 1};
  if (tile_runs_along_sum(problem, wide)) {
    bool lacks_registers = problem->target->quirks & QUIRK_SPILLS_LARGE_TILES && schedule.rows > 2;
    int64_t steps = MIN(QUAD * tile_steps_in_word(problem, wide),
                        lacks_registers ? MAX_UNROLL / 2 : MAX_UNROLL);
    if (steps > QUAD && product->depth % steps == 0) schedule.unroll = steps;
    schedule.workgroup_size = product->depth / schedule.unroll >= 128 ? 64 : 32;
  } else {
    schedule.teams = COLUMN_TEAMS;
    schedule.workgroup_size = product->sum->type == TYPE_DOUBLE ? 64 : 128;
  }
  return schedule;
}

// The words of one factor at one position, for run number `run` of the sum.
static Instruction **load_words(Builder *builder, const Schedule *schedule, size_t side,
                                Expr *batch, Expr *position, Expr *run) {
  DType dtype = pack_for_products(&builder->problem).dtypes[side];
  Instruction **values = arena_alloc(builder->arena, (size_t)schedule->unroll, sizeof *values);
  for (int64_t k = 0; k < schedule->unroll; k++)
    values[k] = builder_value(
        builder, tile_term(builder, side, batch, position, (Run){run, schedule->unroll, k}));
  for (int64_t k = 0; k < schedule->unroll / pack_count(dtype); k++)
    values[k] = pack_word(builder, dtype, values + k * pack_count(dtype));
  return values;
}

// The position of column `i` in tile number `tile`. On a CPU a tile's columns lie far apart, and
// the next tile has those after them. Each is then one long stream, which the processor fetches
// ahead.
static Expr *find_column(const Builder *builder, const Schedule *schedule, Expr *tile, Expr *i) {
  int64_t size = builder->problem.product->factors[schedule->lane_factor].own.size;
  return builder->lane ? index_step(builder->pool, i, divide_up(size, schedule->columns), tile)
                       : index_step(builder->pool, tile, schedule->columns, i);
}

// `tiles` number the invocation's runs of positions along each factor.
static void accumulate(Builder *builder, const Schedule *schedule, const TileSums *tile,
                       Expr *const tiles[2], Expr *run) {
  Packing packing = pack_for_products(&builder->problem);
  size_t wide = schedule->lane_factor;
  Instruction ***words[2];
  for (size_t side = 0; side < 2; side++) {
    int64_t count = side == wide ? tile->columns : tile->rows;
    int64_t size = builder->problem.product->factors[side].own.size;
    words[side] = arena_alloc(builder->arena, (size_t)count, sizeof **words);
    for (int64_t i = 0; i < count; i++) {
      Expr *position =
          side == wide && builder->lane
              ? find_column(builder, schedule, tiles[side], expr_index(builder->pool, i))
              : tile_cap_run(builder->pool, (Run){tiles[side], count, i}, size);
      words[side][i] = load_words(builder, schedule, side, tile->batch, position, run);
    }
  }
  Block *block = builder_block(builder);
  for (int64_t i = 0; i < tile->rows * tile->columns; i++) {
    Instruction *sum = tile->sums[i], *pair[2];
    for (int64_t k = 0; k < schedule->unroll / pack_count(packing.dtypes[0]); k++) {
      pair[wide] = words[wide][i % tile->columns][k];
      pair[!wide] = words[!wide][i / tile->columns][k];
      sum = pack_multiply(block, packing, pair, sum);
    }
    block_assign(block, tile->sums[i], sum);
  }
}

// The workers, or their subgroups, leave their sums in shared memory. An invocation then adds up
// those of one result.
static void finish(Builder *builder, const Schedule *schedule, const TileSums *tile,
                   Expr *const numbers[3], Expr *const place[2]) {
  ExprPool *pool = builder->pool;
  const Operator *add = operator_get(OP_ADD);
  ValueType type = tile->sums[0]->type;
  int64_t workers = schedule->workgroup_size / schedule->teams, stride = workers + 1;
  int64_t results = tile->rows * schedule->teams * tile->columns;
  bool by_subgroups = schedule->teams == 1 && builder_can_use_subgroups(builder, type.scalar);
  size_t array = kernel_add_array(builder->kernel, type, results * stride),
         wide = schedule->lane_factor;
  for (int64_t i = 0; i < tile->rows * tile->columns; i++) {
    int64_t first = i / tile->columns * schedule->teams * tile->columns + i % tile->columns;
    Expr *start = index_affine(pool, place[1], tile->columns * stride, first * stride);
    if (by_subgroups)
      builder_store_subgroup_totals(builder, add, tile->sums[i], array, start);
    else
      builder_store_shared(builder, array, index_step(pool, start, 1, place[0]), tile->sums[i]);
  }
  builder_barrier(builder);

  Expr *result =
      builder_open_share(builder, builder_invocation(builder), schedule->workgroup_size, results);
  Expr *at[2], *positions[2];
  Totals totals = {add, array, index_affine(pool, result, stride, 0), 1, workers, by_subgroups};
  index_unflatten(pool, result, (int64_t[]){tile->rows, results / tile->rows}, 2, at);
  positions[!wide] = index_step(pool, numbers[1 + !wide], tile->rows, at[0]);
  positions[wide] = find_column(builder, schedule,
                                index_affine(pool, numbers[1 + wide], schedule->teams, 0), at[1]);
  tile_finish(builder, tile->batch, positions, builder_combine_totals(builder, totals));
  builder_close_share(builder);
}

// In each pass of the loop, a worker takes `run_count` runs of the sum.
static void build_passes(Builder *builder, const Schedule *schedule, int64_t run_count) {
  ExprPool *pool = builder->pool;
  const Contraction *product = builder->problem.product;
  size_t wide = schedule->lane_factor;
  int64_t widths[2], workers = schedule->workgroup_size / schedule->teams;
  widths[wide] = schedule->teams * schedule->columns;
  widths[!wide] = schedule->rows;
  Expr *numbers[3], *place[2], *tiles[2];  // The place is the worker, and then the team.
  tile_launch(builder, tile_grid(product, widths[0], widths[1]), numbers);
  index_unflatten(pool, builder_invocation(builder), (int64_t[]){workers, schedule->teams}, 2,
                  place);
  tiles[wide] = index_step(pool, numbers[1 + wide], schedule->teams, place[1]);
  tiles[!wide] = numbers[1 + !wide];

  TileSums tile = tile_begin(builder, schedule, numbers[0]);
  builder->reads_quads = true;
  int64_t first_runs = divide_up(product->depth, schedule->unroll) - (run_count - 1) * workers;
  Expr *run = builder_open_share(builder, place[0], run_count * workers, first_runs);
  for (int64_t i = 0; i < run_count; i++)
    accumulate(builder, schedule, &tile, tiles, index_affine(pool, run, 1, i * workers));
  builder_close_share(builder);
  builder->reads_quads = false;
  finish(builder, schedule, &tile, numbers, place);
}

static void build(Builder *builder, const Schedule *schedule) {
  build_passes(builder, schedule, 1);
}

const Form matmul_vector_form = {"matmul.vector", TILING_GPU, applies, choose, build};

// ---- On a CPU, each lane takes one word of each column at a time

enum { MIN_LANE_DEPTH = 128, MAX_LANE_SUMS = 16, MAX_LANE_COLUMNS = 8 };

// The steps that a lane takes at a time, or 0 if the wide factor does not lie along the sum.
static int64_t count_lane_steps(const Problem *problem) {
  int64_t steps = tile_steps_in_word(problem, wide_factor(problem->product));
  return steps ? MAX(steps, pack_count(pack_for_products(problem).dtypes[0])) : 0;
}

// Gathering f32 weights is slower, but the driver compiles that in half the time.
static bool is_worth_compiling(const Problem *problem) {
  enum { MIN_WEIGHTS = 1 << 21 };  // In all repeats.
  const Contraction *product = problem->product;
  int64_t weights = product->factors[wide_factor(product)].own.size * product->depth;
  return count_lane_steps(problem) > 1 ||
         weights * (int64_t)problem->fusion->repeat_count >= MIN_WEIGHTS;
}

// With a whole vector of rows, or in another layout, the lanes have better things to take.
static bool lanes_apply(const Problem *problem) {
  const Contraction *product = problem->product;
  int64_t lanes = problem->target->device.lanes;
  if (!product || !target_joins_lane_loads(problem->target)) return false;
  int64_t pass = count_lane_steps(problem) * lanes;
  return pass && product->depth % pass == 0 && product->depth >= MIN_LANE_DEPTH &&
         product->sum->type != TYPE_DOUBLE && !loop_end_of(product->sum) &&
         product->factors[!wide_factor(product)].own.size < MIN(lanes, MAX_LANE_SUMS) &&
         is_worth_compiling(problem);
}

static Schedule lanes_choose(const Problem *problem) {
  const Contraction *product = problem->product;
  size_t wide = wide_factor(product);
  int64_t rows = product->factors[!wide].own.size;
  int64_t columns = MIN(MAX_LANE_SUMS / rows, MAX_LANE_COLUMNS);
  return (Schedule){.workgroup_size = problem->target->device.lanes,
                    .rows = rows,
                    .columns = MIN(columns, product->factors[wide].own.size),
                    .unroll = count_lane_steps(problem),
                    .lane_factor = wide,
                    .teams = 1};
}

// Longer passes pay only for narrow weights. With f32, the processor waits for memory anyway.
static void lanes_build(Builder *builder, const Schedule *schedule) {
  enum { MAX_PRODUCTS = 64 };
  int64_t runs = builder->problem.product->depth / schedule->unroll / schedule->workgroup_size;
  int64_t products = schedule->rows * schedule->columns * schedule->unroll;
  int64_t count = schedule->unroll > 1 ? MAX_PRODUCTS / products : 1;
  while (count > 1 && runs % count) count--;
  builder->invocation = builder_lane(builder);
  builder->lane_run = schedule->unroll;
  build_passes(builder, schedule, MAX(count, 1));
}

const Form matmul_lanes_form = {"matmul.lanes", TILING_CPU, lanes_apply, lanes_choose, lanes_build};
