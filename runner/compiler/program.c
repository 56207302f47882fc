#include "runner/compiler/program.h"

#include <sys/param.h>

#include "runner/compiler/index.h"

size_t stage_list_include(Arena *arena, StageList *list, Stage *stage) {
  for (size_t i = list->count; i-- > 0;)
    if (list->items[i] == stage) return i;
  stage_list_add(arena, list, stage);
  return list->count - 1;
}

Stage *stage_create(ExprPool *pool, StageKind kind, DType dtype, const Shape *shape,
                    const char *label) {
  Stage *stage = arena_alloc(pool->arena, 1, sizeof *stage);
  *stage = (Stage){kind, dtype, *shape, label, .home = stage};
  for (size_t i = 0; kind == STAGE_COMPUTED && i < shape->rank; i++)
    stage->axes[i] = expr_counter(pool, shape->dims[i]);
  int64_t stride = 1;
  for (size_t i = shape->rank; i-- > 0; stride *= shape->dims[i]) {
    stage->strides[i] = stride;
    stage->blocks[i] = 1;
  }
  return stage;
}

void program_add(Program *program, Stage *stage) {
  stage_list_add(program->pool.arena, &program->stages, stage);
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
  return expr_intern(pool,
                     &(Expr){EXPR_LOAD, type, .stage = stage, .args = indices,
                             .arg_count = stage->shape.rank, .low = INT32_MIN, .high = INT32_MAX});
}

Expr *stage_inline(ExprPool *pool, const Stage *stage, Expr **indices) {
  return expr_substitute(pool, stage->body, stage->axes, indices, stage->shape.rank);
}

static bool is_index_arithmetic(const Expr *expr) {
  return !expr->has_load && !expr->has_loop && !expr->is_guarded;
}

static bool is_view_or_fill(const Stage *stage) {
  if (stage->kind != STAGE_COMPUTED) return false;
  const Expr *body = stage->body;
  if (body->kind != EXPR_LOAD)
    return expr_is_constant(body) || (body->type == TYPE_INT && is_index_arithmetic(body));
  for (size_t i = 0; i < body->arg_count; i++)
    if (!is_index_arithmetic(body->args[i])) return false;
  return true;
}

bool stage_keeps_checks(const Stage *stage, Expr *const *indices) {
  for (size_t i = 0; i < stage->shape.rank; i++)
    if (indices[i]->is_guarded && !expr_depends_on(stage->body, stage->axes[i])) return false;
  return true;
}

Expr *stage_element(ExprPool *pool, Stage *stage, Expr **indices) {
  bool is_transparent =
      stage->is_transient || (is_view_or_fill(stage) && stage_keeps_checks(stage, indices));
  return is_transparent ? stage_inline(pool, stage, indices) : stage_load(pool, stage, indices);
}

StageList stages_loaded_by(Arena *arena, Expr *expr) {
  StageList stages = {0};
  ExprList nodes = expr_nodes(arena, expr);
  for (size_t i = 0; i < nodes.count; i++)
    if (nodes.items[i]->kind == EXPR_LOAD)
      stage_list_include(arena, &stages, nodes.items[i]->stage);
  return stages;
}

Type type_of_dtype(DType dtype) {
  const DTypeInfo *info = dtype_info(dtype);
  if (info->is_float) return info->size_bytes == 8 ? TYPE_DOUBLE : TYPE_FLOAT;
  return dtype == DTYPE_BOOL ? TYPE_BOOL : info->size_bytes == 8 ? TYPE_LONG : TYPE_INT;
}

size_t stage_element_bytes(const Stage *stage) {
  size_t size_bytes = dtype_info(stage->dtype)->size_bytes;
  return stage_is_packed(stage) ? size_bytes : MAX(size_bytes, 4);
}

size_t stage_size_bytes(const Stage *stage) {
  return shape_count(&stage->shape) * stage_element_bytes(stage);
}

bool stage_is_row_major(const Stage *stage) {
  int64_t stride = 1;
  for (size_t i = stage->shape.rank; i-- > 0; stride *= stage->shape.dims[i])
    if (stage->shape.dims[i] > 1 && stage->strides[i] != stride) return false;
  return true;
}
