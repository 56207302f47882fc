// Contractions on a CPU device, where a workgroup is one vector and a load is the cost to avoid.
//
// One factor is *spread* over the lanes. The other is *shared*: all lanes load the same element,
// which is far cheaper than a gather. Each invocation keeps a tile of sums, so that every load
// feeds many multiplications. The tile comes from a model of lavapipe's costs.
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "runner/compiler/index.h"
#include "runner/compiler/layout.h"
#include "runner/compiler/operator.h"
#include "runner/compiler/tile.h"

typedef struct {
  size_t spread;    // Which factor.
  int64_t rows;     // Of the shared factor.
  int64_t vectors;  // Of the spread one.
  int64_t unroll;   // Steps of the sum in one pass of the loop.
} Tile;

// In cycles.
typedef struct {
  double spread_load;
  double shared_load;
  int64_t max_products;  // In one pass. The driver takes about 0.15 ms to compile each.
} Costs;

static Costs find_costs(const Glsl *glsl, const Contraction *product, size_t side) {
  const Tuning *tuning = glsl->tuning;
  const Factor *spread = &product->factors[side], *shared = &product->factors[!side];
  Costs costs = {7, 7, 512};
  if (tuning->addressing == ADDRESSING_POINTERS) costs = (Costs){15, 0.3, 288};
  if (tuning->joins_lane_loads &&
      layout_suits_lanes(glsl->pool, spread->value, axis_group_innermost(&spread->own),
                         tuning->lanes))
    costs = (Costs){1, 0.3, 256};
  if (spread->value->kind != EXPR_LOAD) costs.spread_load += 8;
  if (shared->value->kind != EXPR_LOAD) costs.shared_load += 4;
  return costs;
}

static double tile_cycles(const Glsl *glsl, const Contraction *product, const Tile *tile,
                          const Costs *costs) {
  const double product_cycles = 0.5, carry_cycles = 3, pass_cycles = 20, store_cycles = 20,
               group_cycles = 200;
  const double compile_cycles =
      1500;  // For each product: its share of the driver's time, over many runs.
  const int64_t threads = 2;
  int64_t rows = product->factors[!tile->spread].own.size,
          columns = product->factors[tile->spread].own.size;
  int64_t groups = product->batch.size * divide_up(rows, tile->rows) *
                   divide_up(columns, tile->vectors * glsl->tuning->lanes);
  double sums = (double)(tile->rows * tile->vectors), unroll = (double)tile->unroll;
  double step = (double)tile->vectors * costs->spread_load +
                (double)tile->rows * costs->shared_load + MAX(sums, 8) * product_cycles +
                (sums * carry_cycles + pass_cycles) / unroll;
  double cycles = (double)divide_up(groups, threads) *
                  ((double)product->depth * step + sums * store_cycles + group_cycles);
  // A tile that overhangs must clamp its indices, and then its loads no longer join.
  bool overhangs = rows % tile->rows ||
                   (columns % (tile->vectors * glsl->tuning->lanes) && costs->spread_load < 4);
  return cycles * (overhangs ? 2 : 1) +
         sums * (unroll + (double)(product->depth % tile->unroll)) * compile_cycles;
}

// A pass takes whole quads, or whole rows of a convolution's window, whose divisions then fold.
static int64_t shortest_pass(const Glsl *glsl, const Contraction *product) {
  ExprList nodes = expr_nodes(glsl->arena, product->sum);
  int64_t period = 0;
  for (size_t i = 0; glsl->tuning->addressing == ADDRESSING_POINTERS && i < nodes.count; i++) {
    const Expr *node = nodes.items[i];
    if (operator_is(node, OP_INDEX_DIVIDE) && node->args[0] == product->counter &&
        node->args[1]->integer < 16)
      period = MAX(period, node->args[1]->integer);
  }
  return MIN(product->depth, period > 4 ? period : 4);
}

static Tile choose_tile(const Glsl *glsl, const Contraction *product) {
  Tile best = {0};
  double best_cycles = INFINITY;
  for (size_t spread = 2; spread-- > 0;) {
    Costs costs = find_costs(glsl, product, spread);
    for (int64_t unroll = shortest_pass(glsl, product); unroll <= MIN(product->depth, 32);
         unroll *= 2) {
      for (int64_t vectors = 1; vectors <= 8; vectors++) {
        for (Tile tile = {spread, 1, vectors, unroll};
             tile.rows * vectors * MAX(unroll, 4) <= costs.max_products; tile.rows++) {
          double cycles = tile_cycles(glsl, product, &tile, &costs);
          if (cycles < best_cycles) best = tile;
          best_cycles = MIN(best_cycles, cycles);
        }
      }
    }
  }

  return best;
}

typedef struct {
  const Contraction *product;
  Tile tile;
  Expr *batch;
  Expr *first_row;
  Expr *first_column;  // This lane's.
} Work;

static const char *factor_at(Glsl *glsl, const Work *work, size_t side, Expr *position,
                             Expr *step) {
  return glsl_value(glsl, tile_factor(glsl, work->product, side, work->batch, position, step));
}

// A pass is summed by itself and then added in, which rounds less than one long chain.
static void accumulate(Glsl *glsl, const Work *work, Expr *first_step, int64_t steps) {
  ExprPool *pool = glsl->pool;
  const Tile *tile = &work->tile;
  const char **spread = arena_alloc(glsl->arena, (size_t)(steps * tile->vectors), sizeof *spread);
  for (int64_t i = 0; i < steps * tile->vectors; i++) {
    Expr *column = index_affine(pool, work->first_column, 1, i / steps * glsl->tuning->lanes);
    spread[i] =
        factor_at(glsl, work, tile->spread, column, index_affine(pool, first_step, 1, i % steps));
  }
  const char **shared = arena_alloc(glsl->arena, (size_t)steps, sizeof *shared);
  for (int64_t row = 0; steps && row < tile->rows; row++) {
    for (int64_t k = 0; k < steps; k++)
      shared[k] = factor_at(glsl, work, !tile->spread, index_affine(pool, work->first_row, 1, row),
                            index_affine(pool, first_step, 1, k));
    for (int64_t vector = 0; vector < tile->vectors; vector++) {
      const char *pass = arena_printf(glsl->arena, "%s * %s", shared[0], spread[vector * steps]);
      for (int64_t k = 1; k < steps; k++)
        pass = arena_printf(glsl->arena, "fma(%s, %s, %s)", shared[k], spread[vector * steps + k],
                            pass);
      glsl_line(glsl, "sum%" PRId64 " += %s;", row * tile->vectors + vector, pass);
    }
  }
}

// The epilogue takes a few rows at a time in a loop, or the driver would need seconds to compile
// it. Each round moves the remaining sums up, since indexing an array of them would cost more.
static void finish(Glsl *glsl, const Work *work) {
  ExprPool *pool = glsl->pool;
  const Tile *tile = &work->tile;
  int64_t rounds = MIN(tile->rows, work->product->depth < 128 ? 4 : 16);
  while (tile->rows % rounds) rounds--;
  int64_t rows = tile->rows / rounds, sums = rows * tile->vectors;
  Expr *first_row = index_step(pool, glsl_open_loop(glsl, "round", rounds), rows, work->first_row),
       *positions[2];
  for (int64_t sum = 0; sum < sums; sum++) {
    positions[!tile->spread] = index_affine(pool, first_row, 1, sum / tile->vectors);
    positions[tile->spread] =
        index_affine(pool, work->first_column, 1, sum % tile->vectors * glsl->tuning->lanes);
    tile_finish(glsl, work->product, work->batch, positions,
                arena_printf(glsl->arena, "sum%" PRId64, sum));
  }
  for (int64_t sum = sums; sum < rounds * sums; sum++)
    glsl_line(glsl, "sum%" PRId64 " = sum%" PRId64 ";", sum - sums, sum);
  glsl_close(glsl);
}

void schedule_register_tiles(Glsl *glsl, const Contraction *product) {
  ExprPool *pool = glsl->pool;
  Tile tile = choose_tile(glsl, product);
  int64_t rows = product->factors[!tile.spread].own.size,
          columns = product->factors[tile.spread].own.size;
  int64_t width = tile.vectors * glsl->tuning->lanes;

  // Neighbouring workgroups go through the smaller factor, which stays in the cache.
  size_t by_row = rows > columns ? 1 : 2, by_column = 3 - by_row;
  int64_t counts[3] = {product->batch.size};
  counts[by_row] = divide_up(rows, tile.rows);
  counts[by_column] = divide_up(columns, width);
  Expr *place[3];
  index_unflatten(pool, glsl_launch(glsl, counts[0] * counts[1] * counts[2], glsl->tuning->lanes),
                  counts, 3, place);
  Work work = {product, tile, place[0], index_affine(pool, place[by_row], tile.rows, 0),
               index_step(pool, place[by_column], width, glsl_lane(glsl))};
  for (int64_t i = 0; i < tile.rows * tile.vectors; i++)
    glsl_line(glsl, "%s sum%" PRId64 " = 0;", glsl_type(glsl, product->sum->type), i);

  glsl->reads_quads = glsl->tuning->addressing != ADDRESSING_POINTERS;
  glsl->reads_texels = glsl->tuning->addressing == ADDRESSING_TEXELS;
  int64_t passes = product->depth / tile.unroll;
  accumulate(glsl, &work, index_affine(pool, glsl_open_loop(glsl, "pass", passes), tile.unroll, 0),
             tile.unroll);
  glsl_close(glsl);
  accumulate(glsl, &work, expr_index(pool, passes * tile.unroll), product->depth % tile.unroll);
  glsl->reads_quads = false;
  finish(glsl, &work);
}
