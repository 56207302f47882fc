// A matmul on a GPU. A square workgroup copies a *slab* of each factor, a few steps of the sum
// deep, into shared memory, with neighbouring invocations on neighbouring addresses. Each
// invocation then multiplies out a small square of sums in registers.
#include "runner/compiler/schedule/tile.h"

enum {
  MIN_SIDE = 4,  // Of the result. Below it, a workgroup for each dot product does better.
  SLAB_DEPTH = 16,
  ENOUGH_WORKGROUPS = 128,  // To keep a large GPU busy.
};

static bool applies(const Problem *problem) {
  const Contraction *product = problem->product;
  return product && product->factors[0].own.size >= MIN_SIDE &&
         product->factors[1].own.size >= MIN_SIDE;
}

static int64_t side_of(const Schedule *schedule) {
  return schedule->workgroup_size >= 256 ? 16 : 8;
}

// Of a workgroup's tile, which is square.
static int64_t width_of(const Schedule *schedule) { return side_of(schedule) * schedule->rows; }

// The tiles along the batch and along each factor. Gives their product.
static int64_t count_tiles(const Contraction *product, const Schedule *schedule,
                           int64_t counts[3]) {
  counts[0] = product->batch.size;
  for (size_t factor = 0; factor < 2; factor++)
    counts[1 + factor] = divide_up(product->factors[factor].own.size, width_of(schedule));
  return counts[0] * counts[1] * counts[2];
}

static Schedule choose(const Problem *problem) {
  Schedule schedule = {.workgroup_size = problem->target->device.max_invocations >= 256 ? 256 : 64,
                       .rows = problem->product->sum->type == TYPE_FLOAT ? 4 : 2,
                       .unroll = SLAB_DEPTH};
  int64_t counts[3];
  while (schedule.rows > 1 && count_tiles(problem->product, &schedule, counts) < ENOUGH_WORKGROUPS)
    schedule.rows /= 2;
  schedule.columns = schedule.rows;
  return schedule;
}

typedef struct {
  Builder *builder;
  const Schedule *schedule;
  Expr *batch;
  Expr *origins[2];  // Of the workgroup's tile.
  Expr *invocation;
  Expr *places[2];  // Of the invocation in the square.
} Tile;

// Whether the factor's neighbours in memory are its neighbours along the sum.
static bool runs_along_sum(ExprPool *pool, const Factor *factor) {
  const Expr *load = factor->value;
  if (load->kind != EXPR_LOAD) return false;
  Expr *own = axis_group_innermost(&factor->own);
  return index_scale_of(stage_position(pool, load->stage, load->args), own) != 1;
}

// A slab's rows are one longer than they need be, so that a column of it lies in different banks.
static Instruction *slab_index(const Tile *tile, Expr *step, Expr *position) {
  Builder *builder = tile->builder;
  return builder_value(builder,
                       index_step(builder->pool, step, width_of(tile->schedule) + 1, position));
}

static void copy_slab(const Tile *tile, size_t factor, Expr *first_step) {
  Builder *builder = tile->builder;
  ExprPool *pool = builder->pool;
  const Contraction *product = builder->problem.product;
  int64_t width = width_of(tile->schedule), depth = tile->schedule->unroll;
  bool along_sum = runs_along_sum(pool, &product->factors[factor]);
  *ARENA_PUSH(pool->arena, builder->kernel->arrays, builder->kernel->array_count) =
      (SharedArray){product->sum->type, depth * (width + 1)};
  for (int64_t first = 0; first < width * depth; first += tile->schedule->workgroup_size) {
    Expr *at[2];
    index_unflatten(pool, index_affine(pool, tile->invocation, 1, first),
                    (int64_t[]){0, along_sum ? depth : width}, 2, at);
    Expr *step = index_step(pool, first_step, 1, at[along_sum]);
    Expr *value = tile_factor(builder, factor, tile->batch,
                              index_step(pool, tile->origins[factor], 1, at[!along_sum]),
                              index_cap(pool, step, product->depth));
    value = operator_select(pool,
                            operator_binary(pool, OP_LESS, step, expr_index(pool, product->depth)),
                            value, expr_real(pool, value->type, 0));
    Instruction *index = slab_index(tile, at[along_sum], at[!along_sum]);
    block_store_shared(builder_block(builder), factor, index, builder_value(builder, value));
  }
}

// The invocation's row or column number `i` in the workgroup's tile.
static Expr *own_position(const Tile *tile, size_t factor, int64_t i) {
  return index_affine(tile->builder->pool, tile->places[factor], 1, i * side_of(tile->schedule));
}

// A slab is summed by itself and then added in, which rounds less than one long chain.
static void multiply_slabs(const Tile *tile, Instruction **sums) {
  Builder *builder = tile->builder;
  int64_t reach = tile->schedule->rows;
  Instruction **parts = tile_add_sums(builder, "part", reach * reach), *values[2][reach];
  Expr *step = builder_open_loop(builder, "step", tile->schedule->unroll);
  Block *block = builder_block(builder);
  for (size_t factor = 0; factor < 2; factor++)
    for (int64_t i = 0; i < reach; i++)
      values[factor][i] = block_load_shared(block, builder->kernel, factor,
                                            slab_index(tile, step, own_position(tile, factor, i)));
  for (int64_t i = 0; i < reach * reach; i++)
    block_assign(block, parts[i],
                 block_multiply_add(block, values[0][i / reach], values[1][i % reach], parts[i]));
  builder_close(builder);
  block = builder_block(builder);
  for (int64_t i = 0; i < reach * reach; i++)
    block_assign(block, sums[i], block_apply(block, OP_ADD, sums[i], parts[i]));
}

static void build(Builder *builder, const Schedule *schedule) {
  ExprPool *pool = builder->pool;
  const Contraction *product = builder->problem.product;
  int64_t counts[3], reach = schedule->rows, side = side_of(schedule);
  Expr *number[3];
  index_unflatten(pool, builder_launch(builder, count_tiles(product, schedule, counts)), counts, 3,
                  number);
  Tile tile = {builder, schedule, number[0], .invocation = builder_invocation(builder)};
  index_unflatten(pool, tile.invocation, (int64_t[]){side, side}, 2, tile.places);
  for (size_t factor = 0; factor < 2; factor++)
    tile.origins[factor] = index_affine(pool, number[1 + factor], width_of(schedule), 0);
  Instruction **sums = tile_add_sums(builder, "sum", reach * reach);

  Expr *slab = builder_open_loop(builder, "slab", divide_up(product->depth, schedule->unroll));
  for (size_t factor = 0; factor < 2; factor++)
    copy_slab(&tile, factor, index_affine(pool, slab, schedule->unroll, 0));
  block_add(builder_block(builder), (Instruction){KERNEL_BARRIER});
  multiply_slabs(&tile, sums);
  block_add(builder_block(builder), (Instruction){KERNEL_BARRIER});
  builder_close(builder);

  for (int64_t i = 0; i < reach * reach; i++) {
    Expr *row = index_step(pool, tile.origins[0], 1, own_position(&tile, 0, i / reach));
    Expr *column = index_step(pool, tile.origins[1], 1, own_position(&tile, 1, i % reach));
    tile_finish(builder, tile.batch, (Expr *[]){row, column}, sums[i]);
  }
}

const Form matmul_shared_form = {"matmul.shared", TILING_GPU, applies, choose, build};
