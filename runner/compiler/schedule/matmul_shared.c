// A matmul on a GPU. A square workgroup copies slabs of both factors into shared memory. Each
// invocation then loads vectors from them, and multiplies out a tile of sums in registers.
#include "runner/compiler/schedule/slab.h"
#include "runner/compiler/schedule/tile.h"

enum { SLAB_ITEMS = 4 };  // Along the sum.

static bool applies(const Problem *problem) {
  const Contraction *product = problem->product;
  return product && product->factors[0].own.size > MAX_THIN_SIDE &&
         product->factors[1].own.size > MAX_THIN_SIDE;
}

// The invocations along each side of the square.
static int64_t side_of(const Schedule *schedule) {
  return schedule->workgroup_size >= 256 ? 16 : 8;
}

// The sums that an invocation has along one factor.
static int64_t reach_of(const Schedule *schedule, size_t factor) {
  return factor == schedule->lane_factor ? schedule->columns : schedule->rows;
}

static TileGrid grid_of(const Problem *problem, const Schedule *schedule) {
  return tile_grid(problem->product, side_of(schedule) * reach_of(schedule, 0),
                   side_of(schedule) * reach_of(schedule, 1));
}

// No tile of floats is under 4 x 4, since loads would then outnumber the multiplications.
static Schedule choose(const Problem *problem) {
  static const Schedule sizes[] = {{.workgroup_size = 256, .rows = 8, .columns = 4},
                                   {.workgroup_size = 256, .rows = 4, .columns = 4},
                                   {.workgroup_size = 64, .rows = 4, .columns = 4}};
  bool may_be_large =
      problem->target->device.max_invocations >= 256 && problem->product->sum->type != TYPE_DOUBLE;
  Schedule schedule;
  for (size_t i = problem->target->quirks & QUIRK_SPILLS_LARGE_TILES ? 1 : 0; i < COUNT_OF(sizes);
       i++) {
    schedule = sizes[i];
    schedule.lane_factor = tile_innermost_factor(problem);
    if (may_be_large && tile_grid_fills_device(problem, grid_of(problem, &schedule))) break;
  }
  int64_t per_word = pack_count(pack_for_products(problem).dtypes[0]);
  schedule.unroll = SLAB_ITEMS * QUAD * per_word;
  // A device that is short of registers needs some for the bytes that it unpacks.
  if (per_word > 1 && problem->target->quirks & QUIRK_SPILLS_LARGE_TILES) schedule.columns /= 2;
  return schedule;
}

// One factor, as one invocation sees it.
typedef struct {
  const Slab *slab;
  Expr *place;  // Of the invocation, on its side of the square.
  int64_t side, reach;
} Share;

// In the workgroup's tile, the invocation's position number `i`.
static Expr *own_position(ExprPool *pool, const Share *share, Expr *i) {
  int64_t run = share->slab->is_along_sum ? 1 : QUAD;
  Expr *first = index_step(pool, index_divide(pool, i, run), share->side, share->place);
  return index_step(pool, first, run, index_modulo(pool, i, run));
}

// Sets out_words[QUAD * i + k] to word k of item number `item`, for each of its positions i.
static void load_words(Builder *builder, const Share *share, Expr *item, Instruction **out_words) {
  ExprPool *pool = builder->pool;
  const Slab *slab = share->slab;
  for (int64_t n = 0; n < share->reach; n++) {
    Expr *index =
        slab->is_along_sum
            ? index_step(pool, own_position(pool, share, expr_index(pool, n)), slab->stride, item)
            : index_step(pool, index_affine(pool, item, QUAD, n % QUAD), slab->stride,
                         index_affine(pool, share->place, 1, n / QUAD * share->side));
    Instruction *vector = builder_load_shared(builder, slab->array, index);
    for (int64_t c = 0; c < QUAD; c++)
      out_words[slab->is_along_sum ? QUAD * n + c : QUAD * (n / QUAD * QUAD + c) + n % QUAD] =
          block_component(builder_block(builder), vector, c);
  }
}

// A slab is summed by itself and then added in, which rounds less than one long chain. Packed
// integers do not round, and need the registers.
static void multiply_slabs(Builder *builder, const Share shares[2], const TileSums *tile) {
  Packing packing = pack_for_products(&builder->problem);
  size_t row_side = !tile->column_side;
  int64_t count = tile->rows * tile->columns;
  bool is_packed = pack_count(packing.dtypes[0]) > 1;
  Instruction **parts =
      is_packed ? tile->sums : tile_add_sums(builder, tile->sums[0]->type.scalar, count);
  Instruction **words[2], *pair[2];
  Expr *item = builder_open_loop(builder, "item", SLAB_ITEMS);
  // A CPU driver would take four times as long to compile it, and gain nothing.
  // Apple's and Adreno's would spill packed dot products.
  if (builder->problem.target->device.is_cpu || is_packed) builder_keep_rolled(builder);
  for (size_t side = 0; side < 2; side++) {
    words[side] = arena_alloc(builder->arena, (size_t)(QUAD * tile->rows), sizeof **words);
    load_words(builder, &shares[side], item, words[side]);
  }
  for (int64_t i = 0; i < count; i++) {
    Instruction *part = parts[i];
    for (int64_t k = 0; k < QUAD; k++) {
      pair[row_side] = words[row_side][QUAD * (i / tile->columns) + k];
      pair[!row_side] = words[!row_side][QUAD * (i % tile->columns) + k];
      part = pack_multiply(builder_block(builder), packing, pair, part);
    }
    block_assign(builder_block(builder), parts[i], part);
  }
  builder_close(builder);
  Block *block = builder_block(builder);
  for (int64_t i = 0; !is_packed && i < count; i++)
    block_assign(block, tile->sums[i], block_apply(block, OP_ADD, tile->sums[i], parts[i]));
}

static void build(Builder *builder, const Schedule *schedule) {
  ExprPool *pool = builder->pool;
  Packing packing = pack_for_products(&builder->problem);
  TileGrid grid = grid_of(&builder->problem, schedule);
  Expr *numbers[3], *places[2];
  int64_t side = side_of(schedule);
  tile_launch(builder, grid, numbers);
  index_unflatten(pool, builder_invocation(builder), (int64_t[]){side, side}, 2, places);
  TileSums tile = tile_begin(builder, schedule, numbers[0]);
  Slab slabs[2];
  Share shares[2];
  for (size_t i = 0; i < 2; i++) {
    slabs[i] =
        (Slab){i, packing.dtypes[i], numbers[0], numbers[1 + i], grid.widths[i], schedule->unroll};
    shares[i] = (Share){&slabs[i], places[i == schedule->lane_factor], side, reach_of(schedule, i)};
  }
  slabs_open_loop(builder, slabs);
  multiply_slabs(builder, shares, &tile);
  slabs_close_loop(builder);
  for (size_t i = 0; i < 2; i++)
    tile.positions[i] = index_step(pool, numbers[1 + i], grid.widths[i],
                                   own_position(pool, &shares[i], tile.counters[i]));
  tile_finish_all(builder, &tile, schedule->rows);
}

const Form matmul_shared_form = {"matmul.shared", TILING_GPU, applies, choose, build};

// The same for the partial sums of a matmul that was split along its sum.
static bool split_applies(const Problem *problem) {
  return applies(problem) && problem->fusion->stage->is_partial;
}

const Form matmul_split_form = {"matmul.split", TILING_GPU, split_applies, choose, build};
