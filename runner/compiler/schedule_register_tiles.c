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

enum { QUAD = 4 };

typedef struct {
  size_t spread;    // Which factor.
  int64_t rows;     // Of the shared factor.
  int64_t vectors;  // Of the spread one.
  int64_t unroll;   // Steps of the sum in one pass of the loop.
  bool is_bundled;  // A lane's columns are neighbours, to be loaded as quads.
} Tile;

// What it costs to load one element of a factor.
typedef struct {
  double cycles;
  double bundled_cycles;  // If the tile takes whole quads along the factor's own axes.
  double code;            // For the driver to compile, in products.
} Load;

typedef struct {
  Load spread, shared;
  double carry_cycles;  // For each sum, from one pass to the next.
  double pass_cycles;
  int64_t max_products;  // In one pass.
  int64_t max_sums;
} Costs;

// Through a binding, a quad costs what a word does.
static Load find_bound_load(const Glsl *glsl, const Contraction *product, const Factor *factor) {
  const double word_cycles = 24, quad_cycles = 7;
  if (layout_suits_lanes(glsl->pool, factor->value, product->counter, QUAD))
    return (Load){quad_cycles, quad_cycles};
  bool can_bundle =
      layout_suits_lanes(glsl->pool, factor->value, axis_group_innermost(&factor->own), QUAD);
  return (Load){word_cycles, can_bundle ? quad_cycles : word_cycles};
}

static void add_cycles(Load *load, double cycles) {
  load->cycles += cycles;
  load->bundled_cycles += cycles;
}

static Costs find_costs(const Glsl *glsl, const Contraction *product, size_t side) {
  const Tuning *tuning = glsl->tuning;
  const Factor *spread = &product->factors[side], *shared = &product->factors[!side];
  const Load scalar = {0.3, 0.3, 0.5}, gathered = {15, 15, 3}, joined = {0.5, 0.5, 3};
  Costs costs = {gathered, scalar, 1.5, 40, 288, 72};
  if (!tuning_uses_pointers(tuning))
    costs = (Costs){find_bound_load(glsl, product, spread),
                    find_bound_load(glsl, product, shared),
                    3,
                    20,
                    512,
                    128};
  else if (tuning->joins_lane_loads &&
           layout_suits_lanes(glsl->pool, spread->value, axis_group_innermost(&spread->own),
                              tuning->lanes))
    costs = (Costs){joined, scalar, 1.5, 40, 128, 16};
  if (spread->value->kind != EXPR_LOAD) add_cycles(&costs.spread, 8);
  if (shared->value->kind != EXPR_LOAD) add_cycles(&costs.shared, 4);
  return costs;
}

static double load_cycles(const Load *load, int64_t count) {
  return (double)count * (count % QUAD ? load->cycles : load->bundled_cycles);
}

static double tile_cycles(const Glsl *glsl, const Contraction *product, const Tile *tile,
                          const Costs *costs) {
  const double product_cycles = 0.5, store_cycles = 40, group_cycles = 200;
  // The driver takes about 0.1 ms to compile a product, once for all twins and for this many runs.
  const double compile_cycles = 3e5, runs = 10;
  const int64_t threads = 2;
  int64_t rows = product->factors[!tile->spread].own.size,
          columns = product->factors[tile->spread].own.size;
  int64_t width = tile->vectors * glsl->tuning->lanes;
  int64_t groups = product->batch.size * divide_up(rows, tile->rows) * divide_up(columns, width);
  double sums = (double)(tile->rows * tile->vectors);
  double step = load_cycles(&costs->spread, tile->vectors) +
                load_cycles(&costs->shared, tile->rows) + MAX(sums, 8) * product_cycles +
                (sums * costs->carry_cycles + costs->pass_cycles) / (double)tile->unroll;
  double cycles = (double)divide_up(groups, threads) *
                  ((double)product->depth * step + sums * store_cycles + group_cycles);
  // A tile that overhangs must clamp its indices, and then its loads no longer join.
  bool overhangs =
      rows % tile->rows || (columns % width && (costs->spread.cycles < 4 || tile->is_bundled));
  double code =
      (double)(tile->unroll + product->depth % tile->unroll) *
      (sums + (double)tile->vectors * costs->spread.code + (double)tile->rows * costs->shared.code);
  return cycles * (overhangs ? 2 : 1) * runs * (double)glsl->shader->fusion->twin_count +
         code * compile_cycles;
}

// A pass takes whole quads, or whole rows of a convolution's window, whose divisions then fold.
static int64_t shortest_pass(const Glsl *glsl, const Contraction *product) {
  ExprList nodes = expr_nodes(glsl->arena, product->sum);
  int64_t period = 0;
  for (size_t i = 0; tuning_uses_pointers(glsl->tuning) && i < nodes.count; i++) {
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
        bool is_bundled = vectors % QUAD == 0 && costs.spread.bundled_cycles < costs.spread.cycles;
        for (Tile tile = {spread, 1, vectors, unroll, is_bundled};
             tile.rows * vectors <= MIN(costs.max_sums, costs.max_products / unroll); tile.rows++) {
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

static Expr *column_at(Glsl *glsl, const Work *work, int64_t vector) {
  return index_affine(glsl->pool, work->first_column, 1,
                      vector * (work->tile.is_bundled ? 1 : glsl->tuning->lanes));
}

static const char *factor_at(Glsl *glsl, const Work *work, size_t side, Expr *position,
                             Expr *step) {
  return glsl_value(glsl, tile_factor(glsl, work->product, side, work->batch, position, step));
}

// A pass is summed by itself and then added in, which rounds less than one long chain.
static void accumulate(Glsl *glsl, const Work *work, Expr *first_step, int64_t steps) {
  ExprPool *pool = glsl->pool;
  const Tile *tile = &work->tile;
  const char **spread = arena_alloc(glsl->arena, (size_t)(steps * tile->vectors), sizeof *spread);
  for (int64_t i = 0; i < steps * tile->vectors; i++)
    spread[i] = factor_at(glsl, work, tile->spread, column_at(glsl, work, i / steps),
                          index_affine(pool, first_step, 1, i % steps));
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
    positions[tile->spread] = column_at(glsl, work, sum % tile->vectors);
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
  Work work = {
      product, tile, place[0], index_affine(pool, place[by_row], tile.rows, 0),
      index_step(pool, place[by_column], width,
                 index_affine(pool, glsl_lane(glsl), tile.is_bundled ? tile.vectors : 1, 0))};
  for (int64_t i = 0; i < tile.rows * tile.vectors; i++)
    glsl_line(glsl, "%s sum%" PRId64 " = 0;", glsl_type(glsl, product->sum->type), i);

  glsl->reads_quads = true;
  glsl->reads_texels = glsl->tuning->addressing == ADDRESSING_TEXELS;
  int64_t passes = product->depth / tile.unroll;
  accumulate(glsl, &work, index_affine(pool, glsl_open_loop(glsl, "pass", passes), tile.unroll, 0),
             tile.unroll);
  glsl_close(glsl);
  accumulate(glsl, &work, expr_index(pool, passes * tile.unroll), product->depth % tile.unroll);
  glsl->reads_quads = false;
  finish(glsl, &work);
}
