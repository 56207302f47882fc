#include "runner/compiler/schedule/slab.h"

#include "runner/compiler/schedule/tile.h"

// Of each item.
static int64_t steps_of(const Slab *slab) {
  return slab->is_along_sum ? QUAD * pack_count(slab->dtype) : 1;
}
static int64_t positions_of(const Slab *slab) { return slab->is_along_sum ? 1 : QUAD; }

static int64_t count_items(const Slab *slab) {
  return slab->width / positions_of(slab) * (slab->depth / steps_of(slab));
}

static int64_t count_shares(const Builder *builder, const Slab *slab) {
  return divide_up(count_items(slab), builder->kernel->workgroup_size);
}

// An item, counted along the slab's width and along its depth.
typedef struct {
  Expr *across, *down;
  Expr *exists;
} Item;

static Item find_item(Builder *builder, const Slab *slab, int64_t share) {
  ExprPool *pool = builder->pool;
  Expr *number =
      index_affine(pool, builder_invocation(builder), 1, share * builder->kernel->workgroup_size);
  Expr *exists = operator_binary(pool, OP_LESS, number, expr_index(pool, count_items(slab))),
       *at[2];
  bool down_first = tile_runs_along_sum(&builder->problem, slab->side);
  int64_t extents[] = {
      0, down_first ? slab->depth / steps_of(slab) : slab->width / positions_of(slab)};
  index_unflatten(pool, index_cap(pool, number, count_items(slab)), extents, 2, at);
  return (Item){at[!down_first], at[down_first], exists};
}

static Instruction *load_item(Builder *builder, const Slab *slab, Item item, Expr *pass) {
  ExprPool *pool = builder->pool;
  const Contraction *product = builder->problem.product;
  int64_t steps = steps_of(slab), positions = positions_of(slab), count = pack_count(slab->dtype);
  Expr *across = index_step(pool, slab->tile, slab->width / positions, item.across);
  Expr *down = index_step(pool, pass, slab->depth / steps, item.down);
  Instruction *values[QUAD * QUAD], vector = {KERNEL_VECTOR};
  for (int64_t i = 0; i < QUAD * count; i++) {
    Expr *position = tile_cap_run(pool, (Run){across, positions, i % positions},
                                  product->factors[slab->side].own.size);
    values[i] = builder_value(builder, tile_term(builder, slab->side, slab->batch, position,
                                                 (Run){down, steps, i % steps}));
  }
  for (int64_t i = 0; i < QUAD; i++)
    vector.args[i] = pack_word(builder, slab->dtype, values + i * count);
  vector.type = (ValueType){vector.args[0]->type.scalar, QUAD};
  return block_add(builder_block(builder), vector);
}

static void store_item(Builder *builder, const Slab *slab, Item item, Instruction *vector) {
  ExprPool *pool = builder->pool;
  Expr *index = slab->is_along_sum ? index_step(pool, item.across, slab->stride, item.down)
                                   : index_step(pool, item.down, slab->stride, item.across);
  builder_open_branch(builder, item.exists);
  if (!slab->has_words) builder_store_shared(builder, slab->array, index, vector);
  for (int64_t i = 0; slab->has_words && i < QUAD; i++)
    builder_store_shared(builder, slab->array, index_affine(pool, index, QUAD, i),
                         block_component(builder_block(builder), vector, i));
  builder_close(builder);
}

// Along the sum, each position has one item more than it needs, so that neighbours lie in different
// banks.
static void begin_slab(Builder *builder, Slab *slab) {
  slab->is_along_sum =
      pack_count(slab->dtype) > 1 || tile_runs_along_sum(&builder->problem, slab->side);
  slab->stride = slab->is_along_sum ? slab->depth / steps_of(slab) + 1 : slab->width / QUAD;
  slab->items =
      arena_alloc(builder->arena, (size_t)count_shares(builder, slab), sizeof *slab->items);
  for (int64_t i = 0; i < count_shares(builder, slab); i++) {
    Instruction *first =
        load_item(builder, slab, find_item(builder, slab, i), expr_index(builder->pool, 0));
    slab->items[i] = block_variable(builder_block(builder), "item", first);
  }
  ValueType type = slab->items[0]->type;
  int64_t length = slab->stride * (slab->is_along_sum ? slab->width : slab->depth);
  slab->array = slab->has_words
                    ? kernel_add_array(builder->kernel, scalar_type(type.scalar), QUAD * length)
                    : kernel_add_array(builder->kernel, type, length);
}

void slabs_open_loop(Builder *builder, Slab slabs[2]) {
  ExprPool *pool = builder->pool;
  int64_t passes = divide_up(builder->problem.product->depth, slabs[0].depth);
  builder->reads_quads = true;
  for (Slab *slab = slabs; slab < slabs + 2; slab++) begin_slab(builder, slab);
  Expr *pass = builder_open_loop(builder, "pass", passes);
  for (Slab *slab = slabs; slab < slabs + 2; slab++)
    for (int64_t i = 0; i < count_shares(builder, slab); i++)
      store_item(builder, slab, find_item(builder, slab, i), slab->items[i]);
  builder_barrier(builder);

  Expr *next = index_cap(pool, index_affine(pool, pass, 1, 1), passes);
  for (Slab *slab = slabs; passes > 1 && slab < slabs + 2; slab++)
    for (int64_t i = 0; i < count_shares(builder, slab); i++) {
      Instruction *item = load_item(builder, slab, find_item(builder, slab, i), next);
      block_assign(builder_block(builder), slab->items[i], item);
    }
  builder->reads_quads = false;
}

void slabs_close_loop(Builder *builder) {
  builder_barrier(builder);
  builder_close(builder);
}
