// Contractions on a GPU. A square workgroup copies a slab of each factor into shared memory, with
// neighbouring invocations on neighbouring addresses, and each invocation then multiplies out a
// small square of sums in registers.
#include <inttypes.h>

#include "runner/compiler/index.h"
#include "runner/compiler/operator.h"
#include "runner/compiler/tile.h"

enum {
  SLAB_DEPTH = 16,
  ENOUGH_GROUPS = 128,  // To keep a large GPU busy.
};

typedef struct {
  const Contraction *product;
  int64_t side;   // Of the workgroup.
  int64_t reach;  // Of one invocation's square.
  Expr *batch;
  Expr *origins[2];
  Expr *invocation;
} Work;

static int64_t tile_count(const Work *work, size_t factor) {
  return divide_up(work->product->factors[factor].own.size, work->side * work->reach);
}

static int64_t group_count(const Work *work) {
  return work->product->batch.size * tile_count(work, 0) * tile_count(work, 1);
}

// Whether the factor's neighbours in memory are its neighbours along the sum.
static bool runs_along_sum(Glsl *glsl, const Contraction *product, size_t factor) {
  const Expr *load = product->factors[factor].value;
  if (load->kind != EXPR_LOAD) return false;
  Expr *own = axis_group_innermost(&product->factors[factor].own);
  return index_scale_of(stage_position(glsl->pool, load->stage, load->args), own) != 1;
}

// A slab's rows are one longer than they need be, so that a column of it lies in different banks.
static void copy_slab(Glsl *glsl, const Work *work, size_t factor, Expr *first_step) {
  ExprPool *pool = glsl->pool;
  const Contraction *product = work->product;
  int64_t width = work->side * work->reach, invocations = work->side * work->side;
  bool along_sum = runs_along_sum(glsl, product, factor);
  text_printf(&glsl->shared, "shared %s slab%zu[%d][%" PRId64 "];\n",
              glsl_type(glsl, product->sum->type), factor, SLAB_DEPTH, width + 1);
  for (int64_t first = 0; first < width * SLAB_DEPTH; first += invocations) {
    Expr *at[2];
    index_unflatten(pool, index_affine(pool, work->invocation, 1, first),
                    (int64_t[]){0, along_sum ? SLAB_DEPTH : width}, 2, at);
    Expr *step = index_step(pool, first_step, 1, at[along_sum]);
    Expr *value = tile_factor(glsl, product, factor, work->batch,
                              index_step(pool, work->origins[factor], 1, at[!along_sum]),
                              index_cap(pool, step, product->depth));
    value = operator_select(pool,
                            operator_binary(pool, OP_LESS, step, expr_index(pool, product->depth)),
                            value, expr_real(pool, value->type, 0));
    const char *row = glsl_value(glsl, at[along_sum]), *column = glsl_value(glsl, at[!along_sum]),
               *name = glsl_value(glsl, value);
    glsl_line(glsl, "slab%zu[%s][%s] = %s;", factor, row, column, name);
  }
}

// A slab is summed by itself and then added in, which rounds less than one long chain.
static void multiply_slabs(Glsl *glsl, const Work *work, Expr *const places[2]) {
  const char *type = glsl_type(glsl, work->product->sum->type);
  int64_t count = work->reach * work->reach;
  for (int64_t i = 0; i < count; i++) glsl_line(glsl, "%s part%" PRId64 " = 0;", type, i);
  glsl_open_loop(glsl, "step", SLAB_DEPTH);
  for (size_t factor = 0; factor < 2; factor++)
    for (int64_t i = 0; i < work->reach; i++)
      glsl_line(glsl, "%s %c%" PRId64 " = slab%zu[step][%s];", type, "ab"[factor], i, factor,
                glsl_value(glsl, index_affine(glsl->pool, places[factor], 1, i * work->side)));
  for (int64_t i = 0; i < count; i++)
    glsl_line(glsl, "part%" PRId64 " = fma(a%" PRId64 ", b%" PRId64 ", part%" PRId64 ");", i,
              i / work->reach, i % work->reach, i);
  glsl_close(glsl);
  for (int64_t i = 0; i < count; i++) glsl_line(glsl, "sum%" PRId64 " += part%" PRId64 ";", i, i);
}

void schedule_shared_tiles(Glsl *glsl, const Contraction *product) {
  ExprPool *pool = glsl->pool;
  Work work = {product, glsl->tuning->max_invocations >= 256 ? 16 : 8,
               product->sum->type == TYPE_FLOAT ? 4 : 2};
  while (work.reach > 1 && group_count(&work) < ENOUGH_GROUPS) work.reach /= 2;

  Expr *tile[3], *places[2];
  index_unflatten(pool, glsl_launch(glsl, group_count(&work), work.side * work.side),
                  (int64_t[]){product->batch.size, tile_count(&work, 0), tile_count(&work, 1)}, 3,
                  tile);
  work.batch = tile[0];
  work.invocation =
      glsl_counter(glsl, "invocation", "gl_LocalInvocationID.x", work.side * work.side);
  index_unflatten(pool, work.invocation, (int64_t[]){work.side, work.side}, 2, places);
  for (size_t factor = 0; factor < 2; factor++)
    work.origins[factor] = index_affine(pool, tile[1 + factor], work.side * work.reach, 0);
  for (int64_t i = 0; i < work.reach * work.reach; i++)
    glsl_line(glsl, "%s sum%" PRId64 " = 0;", glsl_type(glsl, product->sum->type), i);

  Expr *first_step = index_affine(
      pool, glsl_open_loop(glsl, "slab", divide_up(product->depth, SLAB_DEPTH)), SLAB_DEPTH, 0);
  for (size_t factor = 0; factor < 2; factor++) copy_slab(glsl, &work, factor, first_step);
  glsl_line(glsl, "barrier();");
  multiply_slabs(glsl, &work, places);
  glsl_line(glsl, "barrier();");
  glsl_close(glsl);

  for (int64_t i = 0; i < work.reach * work.reach; i++) {
    int64_t offsets[] = {i / work.reach * work.side, i % work.reach * work.side};
    Expr *positions[2];
    for (size_t factor = 0; factor < 2; factor++)
      positions[factor] =
          index_sum(pool, offsets[factor], (Expr *[]){work.origins[factor], places[factor]},
                    (int64_t[]){1, 1}, 2);
    tile_finish(glsl, product, work.batch, positions, arena_printf(glsl->arena, "sum%" PRId64, i));
  }
}
