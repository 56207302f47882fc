// Split-K: each run of the sum becomes one more batch, and so gets workgroups of its own.
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/loop.h"
#include "runner/compiler/ir/rewrite.h"
#include "runner/compiler/ir/simplify.h"
#include "runner/compiler/passes/passes.h"

enum {
  TILE_SIDE = 32,  // Of the smallest tile that a workgroup takes.
  MAX_RUNS = 8,
  MIN_RUN = 256,
  RUN_MULTIPLE = 16,
};

// A thin matmul's workgroups share the sum already.
static int64_t count_runs(const Contraction *product, int64_t wanted_tiles) {
  int64_t rows = product->factors[0].own.size, columns = product->factors[1].own.size;
  int64_t tiles = product->batch.size * divide_up(rows, TILE_SIDE) * divide_up(columns, TILE_SIDE);
  if (MIN(rows, columns) <= MAX_THIN_SIDE || tiles >= wanted_tiles) return 1;
  int64_t count = MIN(MIN(MAX_RUNS, product->depth / MIN_RUN), 2 * wanted_tiles / tiles);
  while (count > 1 && product->depth % (count * RUN_MULTIPLE)) count--;
  return count;
}

static void split_matmul(void *wanted_tiles, Program *program, Stage *stage) {
  ExprPool *pool = &program->pool;
  size_t rank = stage->shape.rank;
  Contraction product;
  if (stage->kind != STAGE_COMPUTED || rank == MAX_RANK || !stage_count(stage) ||
      !contraction_find(stage, stage->body, &product))
    return;
  int64_t count = count_runs(&product, *(int64_t *)wanted_tiles);
  if (count <= 1) return;
  int64_t length = product.depth / count;
  Shape shape = {rank + 1, {count}};
  memcpy(shape.dims + 1, stage->shape.dims, rank * sizeof *shape.dims);
  Stage *runs =
      stage_create(pool, STAGE_COMPUTED, dtype_holding(product.sum->type), &shape, stage->label);
  Expr *counter = expr_counter(pool, length);
  Expr *term = expr_substitute(pool, product.sum->args[1], stage->axes, runs->axes + 1, rank);
  term =
      expr_replace(pool, term, product.counter, index_step(pool, runs->axes[0], length, counter));
  runs->body = loop_reduce(pool, product.sum->op, counter, term);
  runs->is_kept = runs->is_partial = true;
  program_add(program, runs);

  Expr *indices[MAX_RANK], *sum = NULL;
  memcpy(indices + 1, stage->axes, rank * sizeof(Expr *));
  for (int64_t i = 0; i < count; i++) {
    indices[0] = expr_index(pool, i);
    Expr *part = stage_load(pool, runs, indices);
    sum = sum ? operator_binary(pool, OP_ADD, sum, part) : part;
  }
  stage->body = expr_replace(pool, stage->body, product.sum, sum);
}

void program_split_matmuls(Program *program, const CompileTarget *target) {
  if (target->choices.tiling == TILING_GPU)
    program_edit(program, split_matmul, &(int64_t){target->device.busy_workgroups});
}
