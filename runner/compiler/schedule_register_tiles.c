// Contractions on a CPU device, where a workgroup is one vector and a load is the cost to avoid.
//
// One factor is *spread* over the lanes. The other is *shared*: all lanes load the same element,
// which is far cheaper than a gather. Each invocation keeps a tile of sums in registers, so that
// every load feeds many multiplications.
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "runner/compiler/index.h"
#include "runner/compiler/tile.h"

typedef struct {
  size_t spread;    // Which factor.
  int64_t rows;     // Of the shared factor.
  int64_t vectors;  // Of the spread one.
  int64_t unroll;   // Steps of the sum in one pass of the loop.
} Tile;

// Rough cycles for one element of a factor, as measured on lavapipe.
static double load_cost(const Glsl *glsl, const Factor *factor, bool is_spread) {
  double extra = factor->value->kind == EXPR_LOAD ? 0 : 4;
  if (glsl->tuning->addressing != ADDRESSING_POINTERS) return 6 + 2 * extra;
  return is_spread ? 15 + 2 * extra : 0.4 + extra;
}

static double tile_cost(const Glsl *glsl, const Contraction *product, const Tile *tile) {
  enum {
    THREADS = 2,
    CYCLES_PER_GROUP = 200,
    CYCLES_PER_STORE = 30,
    COMPILE_CYCLES_PER_SUM = 3000
  };
  const Factor *spread = &product->factors[tile->spread],
               *shared = &product->factors[!tile->spread];
  double sums = (double)(tile->rows * tile->vectors);
  double step = (double)tile->vectors * load_cost(glsl, spread, true) +
                (double)tile->rows * load_cost(glsl, shared, false) + 0.6 * sums;
  int64_t groups = product->batch.size * divide_up(shared->own.size, tile->rows) *
                   divide_up(spread->own.size, tile->vectors * glsl->tuning->lanes);
  return (double)divide_up(groups, THREADS) *
             ((double)product->depth * step + sums * CYCLES_PER_STORE + CYCLES_PER_GROUP) +
         sums * COMPILE_CYCLES_PER_SUM;
}

static Tile choose_tile(const Glsl *glsl, const Contraction *product) {
  int64_t max_sums = glsl->tuning->addressing == ADDRESSING_POINTERS ? 128 : 64;
  Tile best = {0};
  double best_cost = INFINITY;
  for (size_t spread = 2; spread-- > 0;) {
    for (int64_t vectors = 1; vectors <= 8; vectors++) {
      for (int64_t rows = 1; rows * vectors <= max_sums; rows++) {
        Tile tile = {spread, rows, vectors, MIN(product->depth, 4)};
        double cost =
            tile_cost(glsl, product, &tile) * (product->factors[!spread].own.size % rows ? 1.2 : 1);
        if (cost >= best_cost) continue;
        best = tile;
        best_cost = cost;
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

static Expr *column_of(Glsl *glsl, const Work *work, int64_t vector) {
  return index_affine(glsl->pool, work->first_column, 1, vector * glsl->tuning->lanes);
}

static void accumulate(Glsl *glsl, const Work *work, Expr *first_step, int64_t steps) {
  const Tile *tile = &work->tile;
  const char **spread = arena_alloc(glsl->arena, (size_t)(tile->vectors * steps), sizeof *spread);
  for (int64_t vector = 0; vector < tile->vectors; vector++)
    for (int64_t k = 0; k < steps; k++)
      spread[k * tile->vectors + vector] =
          glsl_value(glsl, tile_factor(glsl, work->product, tile->spread, work->batch,
                                       column_of(glsl, work, vector),
                                       index_affine(glsl->pool, first_step, 1, k)));
  for (int64_t row = 0; row < tile->rows; row++) {
    Expr *position = index_affine(glsl->pool, work->first_row, 1, row);
    for (int64_t k = 0; k < steps; k++) {
      const char *shared =
          glsl_value(glsl, tile_factor(glsl, work->product, !tile->spread, work->batch, position,
                                       index_affine(glsl->pool, first_step, 1, k)));
      for (int64_t vector = 0; vector < tile->vectors; vector++) {
        int64_t sum = row * tile->vectors + vector;
        glsl_line(glsl, "sum%" PRId64 " = fma(%s, %s, sum%" PRId64 ");", sum, shared,
                  spread[k * tile->vectors + vector], sum);
      }
    }
  }
}

// The epilogue is written once and looped over, or the driver would take seconds to compile it.
static void finish(Glsl *glsl, const Work *work) {
  const Tile *tile = &work->tile;
  int64_t count = tile->rows * tile->vectors;
  glsl_line(glsl, "%s sums[%" PRId64 "];", glsl_type(glsl, work->product->sum->type), count);
  for (int64_t i = 0; i < count; i++) glsl_line(glsl, "sums[%" PRId64 "] = sum%" PRId64 ";", i, i);
  Expr *index = glsl_open_loop(glsl, "element", count), *positions[2];
  positions[!tile->spread] =
      index_step(glsl->pool, index_divide(glsl->pool, index, tile->vectors), 1, work->first_row);
  positions[tile->spread] = index_step(glsl->pool, index_modulo(glsl->pool, index, tile->vectors),
                                       glsl->tuning->lanes, work->first_column);
  tile_finish(glsl, work->product, work->batch, positions,
              arena_printf(glsl->arena, "sums[%s]", glsl_value(glsl, index)));
  glsl_close(glsl);
}

void schedule_register_tiles(Glsl *glsl, const Contraction *product) {
  ExprPool *pool = glsl->pool;
  Tile tile = choose_tile(glsl, product);
  int64_t width = tile.vectors * glsl->tuning->lanes;
  int64_t counts[] = {product->batch.size, divide_up(product->factors[tile.spread].own.size, width),
                      divide_up(product->factors[!tile.spread].own.size, tile.rows)};
  Expr *place[3];
  index_unflatten(pool, glsl_launch(glsl, counts[0] * counts[1] * counts[2], glsl->tuning->lanes),
                  counts, 3, place);
  Work work = {product, tile, place[0], index_affine(pool, place[2], tile.rows, 0),
               index_step(pool, place[1], width, glsl_lane(glsl))};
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
