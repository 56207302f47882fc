#include "runner/compiler/ir/stage.h"

#include <sys/param.h>

#include "runner/compiler/ir/index.h"

size_t stage_list_include(Arena *arena, StageList *list, Stage *stage) {
  for (size_t i = list->count; i-- > 0;)
    if (list->items[i] == stage) return i;
  stage_list_add(arena, list, stage);
  return list->count - 1;
}

static void widen_for_stores(const ExprPool *pool, Stage *stage) {
  if (!(pool->narrow_dtypes >> stage->dtype & 1) ||
      stage_size_bytes(stage) > pool->max_narrow_bytes)
    stage->element_bytes = MAX(stage->element_bytes, sizeof(int32_t));
}

Stage *stage_create(ExprPool *pool, StageKind kind, DType dtype, const Shape *shape,
                    const char *label) {
  Stage *stage = arena_alloc(pool->arena, 1, sizeof *stage);
  *stage = (Stage){kind, dtype, *shape, label, .home = stage, .memory = stage};
  for (size_t i = 0; kind == STAGE_COMPUTED && i < shape->rank; i++)
    stage->axes[i] = expr_counter(pool, shape->dims[i]);
  stage->element_bytes = dtype_info(dtype)->size_bytes;
  if (!stage_is_uploaded(stage)) widen_for_stores(pool, stage);
  int64_t stride = 1;
  for (size_t i = shape->rank; i-- > 0; stride *= shape->dims[i]) {
    stage->strides[i] = stride;
    stage->blocks[i] = 1;
  }
  return stage;
}

void stage_make_carried(const ExprPool *pool, Stage *input) {
  input->is_carried = true;
  widen_for_stores(pool, input);
}

void stage_make_reused(Stage *stage, Stage *base) {
  stage->kind = STAGE_REUSED;
  stage->body = NULL;
  stage->base = base;
  stage->memory = base->memory;
  base->is_kept = true;
}

Expr *stage_position(ExprPool *pool, const Stage *stage, Expr *const *indices) {
  Expr *position = expr_index(pool, 0);
  for (size_t i = 0; i < stage->shape.rank; i++) {
    position = index_step(pool, index_divide(pool, indices[i], stage->blocks[i]), stage->strides[i],
                          position);
    position = index_step(pool, index_modulo(pool, indices[i], stage->blocks[i]), 1, position);
  }
  return position;
}

static Expr *expr_of_element(ExprPool *pool, DType dtype, const void *data, size_t index) {
  Type type = type_of_dtype(dtype);
  return type_is_real(type) ? expr_real(pool, type, dtype_load_f64(dtype, data, index))
                            : expr_integer(pool, type, dtype_load_i64(dtype, data, index));
}

Expr *stage_load(ExprPool *pool, Stage *stage, Expr **indices) {
  Type type = type_of_dtype(stage->dtype);
  bool is_known = stage->kind == STAGE_RESIDENT, is_guarded = false;
  for (size_t i = 0; i < stage->shape.rank; i++) {
    is_known &= expr_is_constant(indices[i]) && index_is_within(indices[i], stage->shape.dims[i]);
    is_guarded |= indices[i]->is_guarded;
  }
  if (!stage_count(stage) && !is_guarded) return expr_integer(pool, type, 0);
  pool->folded_loads += is_known;
  if (is_known)
    return expr_of_element(pool, stage->dtype, stage->data,
                           (size_t)stage_position(pool, stage, indices)->integer);
  // A narrow integer is sign-extended as it is loaded.
  int64_t high = type == TYPE_INT ? (1LL << (8 * stage->element_bytes - 1)) - 1 : INT32_MAX;
  return expr_intern(pool, &(Expr){EXPR_LOAD, type, .stage = stage, .args = indices,
                                   .arg_count = stage->shape.rank, .low = -high - 1, .high = high});
}

Expr *stage_store(ExprPool *pool, Stage *stage, Expr *const *indices, Expr *value,
                  Expr *condition) {
  Expr *args[2 + MAX_RANK] = {condition ?: expr_integer(pool, TYPE_BOOL, true), value};
  for (size_t i = 0; i < stage->shape.rank; i++) args[2 + i] = indices[i];
  return expr_intern(
      pool, &(Expr){EXPR_STORE, .stage = stage, .args = args, .arg_count = 2 + stage->shape.rank});
}

bool stage_is_copied_by(const Stage *reader, const Expr *expr) {
  if (expr->kind != EXPR_LOAD || !shape_equal(&expr->stage->shape, &reader->shape)) return false;
  for (size_t i = 0; i < expr->arg_count; i++)
    if (expr->args[i] != reader->axes[i]) return false;
  return true;
}

size_t stage_count_counters(const Stage *stage, const Expr *expr) {
  size_t count = expr->free.count;
  for (size_t i = 0; i < stage->shape.rank; i++) count -= expr_depends_on(expr, stage->axes[i]);
  return count;
}

StageList stages_loaded_by(Arena *arena, Expr *expr) {
  StageList stages = {0};
  ExprList nodes = expr_nodes(arena, expr);
  for (size_t i = 0; i < nodes.count; i++)
    if (nodes.items[i]->kind == EXPR_LOAD)
      stage_list_include(arena, &stages, nodes.items[i]->stage);
  return stages;
}

StageList stage_sources(Arena *arena, Stage *stage) {
  if (stage->kind == STAGE_REUSED) return (StageList){&stage->base, 1};
  return stage->kind == STAGE_COMPUTED ? stages_loaded_by(arena, stage->body) : (StageList){0};
}

DType dtype_holding(Type type) {
  static const DType dtypes[] = {[TYPE_BOOL] = DTYPE_BOOL,  [TYPE_INT] = DTYPE_I32,
                                 [TYPE_LONG] = DTYPE_I64,   [TYPE_FLOAT] = DTYPE_F32,
                                 [TYPE_DOUBLE] = DTYPE_F64, [TYPE_HALF] = DTYPE_F16};
  return dtypes[type];
}

Type type_of_dtype(DType dtype) {
  const DTypeInfo *info = dtype_info(dtype);
  if (info->is_float) return info->size_bytes == 8 ? TYPE_DOUBLE : TYPE_FLOAT;
  return dtype == DTYPE_BOOL ? TYPE_BOOL : info->size_bytes == 8 ? TYPE_LONG : TYPE_INT;
}

size_t stage_size_bytes(const Stage *stage) {
  return shape_count(&stage->shape) * stage->element_bytes;
}
