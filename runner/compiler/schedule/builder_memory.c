// Loads and stores, in the widest form that the position is seen to allow.
#include <sys/param.h>

#include "runner/compiler/schedule/builder.h"

// What can be remembered about a position in a stage.
typedef enum { KEY_ELEMENT = 1, KEY_WORD, KEY_QUAD, KEY_ADDRESS /* times a View */ } KeyKind;

static Expr *key_of(Builder *builder, Stage *stage, Expr *position, KeyKind kind) {
  return expr_intern(builder->pool, &(Expr){EXPR_LOAD, .integer = kind, .stage = stage,
                                            .args = &position, .arg_count = 1});
}

static Instruction *remember(Builder *builder, const Expr *key, Instruction *value) {
  return builder_remember(builder, key, builder_home(builder, key), value);
}

// ---- Operands

static ValueType word_of(const Stage *stage) {
  Type type = type_of_dtype(stage->dtype);
  bool is_packed = stage->element_bytes < 4;
  return scalar_type(is_packed || type == TYPE_BOOL ? TYPE_INT : type);
}

static size_t count_bindings(const Builder *builder, const Stage *stage) {
  const CompileTarget *target = builder->problem.target;
  if (target_uses_pointers(target)) return 1;
  return (size_t)MAX(
      divide_up((int64_t)stage_size_bytes(stage), (int64_t)target->device.max_binding_bytes), 1);
}

static size_t find_operand(Builder *builder, Stage *stage, bool is_written) {
  Kernel *kernel = builder->kernel;
  const StageList *stages = &builder->problem.fusion->stages;
  size_t slot = 0, index = 0;
  while (stages->items[slot] != stage) slot++;
  while (index < kernel->operand_count && kernel->operands[index].slot != slot) index++;
  if (index == kernel->operand_count)
    *ARENA_PUSH(kernel->body.arena, kernel->operands, kernel->operand_count) =
        (Operand){slot,
                  word_of(stage),
                  stage_size_bytes(stage),
                  count_bindings(builder, stage),
                  builder->problem.target->device.max_binding_bytes,
                  .is_written = is_written};
  return index;
}

static bool holds_floats(const Builder *builder, const Stage *stage) {
  return word_of(stage).scalar == TYPE_FLOAT && count_bindings(builder, stage) == 1;
}

static bool has_quads(const Builder *builder, const Stage *stage) {
  return word_bytes(word_of(stage)) == 4 && count_bindings(builder, stage) == 1;
}

// The view of single elements of a narrow stage, or 0 if the device has none to use.
static View narrow_view(const Builder *builder, const Stage *stage) {
  if (stage->element_bytes >= 4 || !(builder->pool->narrow_dtypes >> stage->dtype & 1) ||
      count_bindings(builder, stage) > 1)
    return 0;
  return stage->dtype == DTYPE_F16   ? VIEW_HALVES
         : stage->element_bytes == 2 ? VIEW_SHORTS
                                     : VIEW_BYTES;
}

// ---- Addresses

typedef struct {
  Stage *stage;
  Expr *position;  // In the view's units.
  View view;
  bool is_written;
} Place;

// The address of the position less `displacement`. Each access adds that constant itself, so
// neighbouring accesses share one address.
static Instruction *find_address(Builder *builder, Place place, int64_t displacement) {
  Expr *base = index_affine(builder->pool, place.position, 1, -displacement);
  Expr *key = key_of(builder, place.stage, base, KEY_ADDRESS * place.view);
  Instruction *known = builder_known(builder, key);
  if (known) return known;
  Instruction address = {
      KERNEL_ADDRESS, word_of(place.stage), {builder_value(builder, base)}, .view = place.view};
  if (place.view == VIEW_QUADS) address.type.width = QUAD;
  if (place.view == VIEW_HALVES) address.type.scalar = TYPE_HALF;
  address.integer =
      (int64_t)(place.view > VIEW_QUADS ? place.stage->element_bytes : word_bytes(address.type));
  address.index = find_operand(builder, place.stage, place.is_written);
  if (place.view == VIEW_QUADS && builder->reads_texels && !place.is_written &&
      stage_size_bytes(place.stage) <= builder->problem.target->device.max_texel_bytes)
    address.view = VIEW_TEXELS;
  builder->kernel->operands[address.index].views |= address.view;
  return remember(builder, key, block_add(builder_home_block(builder, key), address));
}

static int64_t displacement_of(const Expr *position) { return MAX(index_constant_of(position), 0); }

// Whether `position` is 4 * something + a constant.
static bool is_quad_aligned(const Expr *position) {
  for (size_t i = 0; position->kind == EXPR_SUM && i < position->arg_count; i++)
    if (position->scales[i] % QUAD) return false;
  return position->kind == EXPR_SUM;
}

// ---- Loads

static Instruction *load_from(Builder *builder, Block *block, Place place) {
  int64_t displacement = displacement_of(place.position);
  Instruction *address = find_address(builder, place, displacement);
  return block_add(block,
                   (Instruction){KERNEL_LOAD, address->type, {address}, .integer = displacement});
}

// How many words apart the lanes load, if their loads are to be joined. Otherwise 0.
static int64_t find_lane_stride(const Builder *builder, const Stage *stage, Expr *position) {
  if (!builder->lane || !has_quads(builder, stage)) return 0;
  int64_t stride = index_scale_of(position, builder->lane);
  Expr *first = index_step(builder->pool, builder->lane, -stride, position);
  bool is_near = stride > 0 && stride <= MAX(builder->lane_run, 1);
  return is_near && !expr_depends_on(first, builder->lane) ? stride : 0;
}

static Instruction *load_lanes(Builder *builder, Stage *stage, Expr *position, int64_t stride) {
  Expr *key = key_of(builder, stage, position, KEY_WORD);
  Instruction *word = builder_known(builder, key);
  if (word) return word;
  Expr *offset = index_affine(builder->pool, builder->lane, stride, 0);
  Expr *first = index_step(builder->pool, offset, -1, position);
  int64_t displacement = stride > 1 ? displacement_of(first) : displacement_of(first) / QUAD * QUAD;
  Instruction *address = find_address(builder, (Place){stage, first, VIEW_WORDS}, displacement);
  Instruction load = {KERNEL_LOAD_LANES,
                      address->type,
                      {address, builder_value(builder, offset)},
                      .integer = displacement,
                      .index = (size_t)stride};
  return remember(builder, key, block_add(builder_home_block(builder, key), load));
}

static Instruction *load_once(Builder *builder, Place place) {
  Expr *key =
      key_of(builder, place.stage, place.position, place.view == VIEW_QUADS ? KEY_QUAD : KEY_WORD);
  return builder_known(builder, key)
             ?: remember(builder, key, load_from(builder, builder_home_block(builder, key), place));
}

static Instruction *load_word(Builder *builder, Stage *stage, Expr *position) {
  int64_t lane_stride = find_lane_stride(builder, stage, position);
  if (lane_stride) return load_lanes(builder, stage, position, lane_stride);
  if (!builder->reads_quads || !is_quad_aligned(position) || !has_quads(builder, stage))
    return load_once(builder, (Place){stage, position, VIEW_WORDS});
  Expr *key = key_of(builder, stage, position, KEY_WORD);
  Instruction *word = builder_known(builder, key);
  if (word) return word;
  Instruction *quad =
      load_once(builder, (Place){stage, index_divide(builder->pool, position, QUAD), VIEW_QUADS});
  return remember(
      builder, key,
      block_component(builder_home_block(builder, key), quad, position->integer & (QUAD - 1)));
}

// A narrow element is cut out of its word if its neighbours are likely to be wanted too, or if the
// device has no narrow loads.
static Instruction *load_narrow(Builder *builder, Block *block, Stage *stage, Expr *position) {
  ExprPool *pool = builder->pool;
  int64_t bits = 8 * (int64_t)stage->element_bytes;
  Expr *shift = index_affine(pool, index_modulo(pool, position, 32 / bits), bits, 0);
  if (!expr_is_constant(shift) && narrow_view(builder, stage))
    return load_from(builder, block, (Place){stage, position, narrow_view(builder, stage)});
  Instruction *word = load_word(builder, stage, index_divide(pool, position, 32 / bits));
  Instruction *offset = builder_value(builder, shift);
  return block_add(block, (Instruction){KERNEL_APPLY,
                                        word->type,
                                        {word, offset, kernel_index(builder->kernel, bits)},
                                        .op = operator_get(OP_BIT_FIELD)});
}

static Instruction *load_element(Builder *builder, Block *block, Stage *stage, Expr *position) {
  Kernel *kernel = builder->kernel;
  bool is_narrow = stage->element_bytes < 4;
  Instruction *value = is_narrow ? load_narrow(builder, block, stage, position)
                                 : load_word(builder, stage, position);
  if (stage->dtype == DTYPE_BOOL)
    return block_apply(block, OP_UNEQUAL, value, kernel_index(kernel, 0));
  if (!is_narrow || !dtype_info(stage->dtype)->is_float) return value;
  if (stage->dtype == DTYPE_F16)
    return block_convert(block, value->type.scalar == TYPE_HALF ? OP_FROM_HALF : OP_F16_OF_BITS,
                         TYPE_FLOAT, value);
  return block_convert(block, OP_BITCAST, TYPE_FLOAT,
                       block_apply(block, OP_SHIFT_LEFT, value, kernel_index(kernel, 16)));
}

// In a tensor of one element or none the position is a constant, but the indices are still checked.
static void keep_checks(Builder *builder, const Expr *position, Expr *const *indices, size_t rank) {
  for (size_t i = 0; !position->is_guarded && i < rank; i++)
    if (indices[i]->is_guarded) builder_value(builder, indices[i]);
}

static Expr *clamp_to(ExprPool *pool, const Stage *stage, Expr *position) {
  return index_clamp(pool, position, 0, MAX(stage_count(stage) - 1, 0));
}

Instruction *builder_load(Builder *builder, Expr *load) {
  ExprPool *pool = builder->pool;
  Stage *stage = load->stage;
  Expr *position = clamp_to(pool, stage, stage_position(pool, stage, load->args));
  keep_checks(builder, position, load->args, load->arg_count);
  Expr *key = key_of(builder, stage, position, KEY_ELEMENT);
  Instruction *value = builder_known(builder, key);
  if (value) return value;
  return remember(builder, key,
                  load_element(builder, builder_home_block(builder, key), stage, position));
}

// ---- Stores

// Where a part starts in its home, in words or quads. It is a parameter, so that parts share code.
static Expr *part_start(Builder *builder, const Stage *stage, bool is_quad) {
  if (stage->home == stage) return expr_index(builder->pool, 0);
  Expr **start = &builder->starts[is_quad];
  if (*start) return *start;
  *start = expr_variable(builder->pool, TYPE_INT, 0, stage_count(stage->home));
  builder_remember(
      builder, *start, 0,
      kernel_parameter(builder->kernel, "start", stage->offset / (is_quad ? QUAD : 1)));
  return *start;
}

// `value`, as the view of a stage takes it.
static Instruction *encode(Builder *builder, DType dtype, View view, Instruction *value) {
  Block *block = builder_block(builder);
  if (dtype == DTYPE_BOOL) return block_convert(block, OP_CONVERT, TYPE_INT, value);
  if (view == VIEW_HALVES) return block_convert(block, OP_TO_HALF, TYPE_HALF, value);
  if (view != VIEW_SHORTS || dtype != DTYPE_BF16) return value;
  return block_apply(block, OP_SHIFT_RIGHT, block_convert(block, OP_BITCAST, TYPE_INT, value),
                     kernel_index(builder->kernel, 16));
}

static void store_to(Builder *builder, Stage *stage, Expr *position, Instruction *value) {
  bool is_quad = value->type.width == QUAD;
  View view = is_quad ? VIEW_QUADS : narrow_view(builder, stage->home) ?: VIEW_WORDS;
  position = index_step(builder->pool, position, 1, part_start(builder, stage, is_quad));
  int64_t displacement = displacement_of(position);
  Instruction *address =
      find_address(builder, (Place){stage->home, position, view, true}, displacement);
  value = encode(builder, stage->dtype, view, value);
  block_add(builder_block(builder),
            (Instruction){KERNEL_STORE, .args = {address, value}, .integer = displacement});
}

// Indices from the data are clamped like a load's, so that no fault can write outside the tensor.
static Expr *store_position(Builder *builder, const Expr *store) {
  Expr *position = stage_position(builder->pool, store->stage, store->args + 2);
  if (position->has_load) position = clamp_to(builder->pool, store->stage, position);
  keep_checks(builder, position, store->args + 2, store->arg_count - 2);
  return position;
}

static bool fill_one_quad(Builder *builder, const Stage *stage, Expr **positions, size_t count) {
  if (count != QUAD || !is_quad_aligned(positions[0]) || positions[0]->integer % QUAD ||
      stage->offset % QUAD || !holds_floats(builder, stage->home))
    return false;
  for (int64_t i = 1; i < QUAD; i++)
    if (positions[i] != index_affine(builder->pool, positions[0], 1, i)) return false;
  return true;
}

// Carries out stores to one stage under one condition.
static void store_together(Builder *builder, Expr **stores, size_t count) {
  Stage *stage = stores[0]->stage;
  Instruction *values[count];
  Expr *positions[count];
  builder_open_branch(builder, stores[0]->args[0]);
  for (size_t i = 0; i < count; i++) positions[i] = store_position(builder, stores[i]);
  if (fill_one_quad(builder, stage, positions, count)) {
    for (size_t i = 0; i < count; i++) values[i] = builder_value(builder, stores[i]->args[1]);
    Instruction quad = {
        KERNEL_VECTOR, {TYPE_FLOAT, QUAD}, {values[0], values[1], values[2], values[3]}};
    store_to(builder, stage, index_divide(builder->pool, positions[0], QUAD),
             block_add(builder_block(builder), quad));
  } else {
    for (size_t i = 0; i < count; i++)
      store_to(builder, stage, positions[i], builder_value(builder, stores[i]->args[1]));
  }
  builder_close(builder);
}

void builder_store(Builder *builder, Expr **bodies, size_t count) {
  for (size_t result = 0; result < fusion_stores(&bodies[0]).count; result++) {
    Expr *stores[count];
    for (size_t i = 0; i < count; i++) stores[i] = fusion_stores(&bodies[i]).items[result];
    for (size_t first = 0, end = 1; first < count; first = end++) {
      while (end < count && stores[end]->args[0] == stores[first]->args[0]) end++;
      store_together(builder, stores + first, end - first);
    }
  }
}

// ---- Shared memory

void builder_barrier(Builder *builder) {
  block_add(builder_block(builder), (Instruction){KERNEL_BARRIER});
}

Instruction *builder_load_shared(Builder *builder, size_t array, Expr *index) {
  Instruction *at = builder_value(builder, index);
  return block_load_shared(builder_block(builder), builder->kernel, array, at);
}

void builder_store_shared(Builder *builder, size_t array, Expr *index, Instruction *value) {
  Instruction *at = builder_value(builder, index);
  block_store_shared(builder_block(builder), array, at, value);
}
