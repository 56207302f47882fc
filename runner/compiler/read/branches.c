// Reads branches and assertions. Both sides of a branch on the data are computed.
#include "runner/compiler/read/reader.h"

void define_results(Reader *reader, MlirOperation op, const Value *values) {
  for (size_t i = 0; i < result_count(op); i++) {
    Stage *stage = values[i].tensor;
    if (stage && mlirValueIsNull(stage->origin))
      stage->origin = mlirOperationGetResult(op, (intptr_t)i);
    define_result(reader, op, i, values[i]);
  }
}

// Has the device check `assertion`, wherever the code that is being read is reached.
static Error *require(Reader *reader, MlirOperation op, Assertion assertion) {
  ExprPool *pool = reader->pool;
  assertion.condition = operator_select(pool, reader->reached, assertion.condition,
                                        expr_integer(pool, TYPE_BOOL, true));
  if (reader->body) {
    *ARENA_PUSH(reader->arena, reader->body->assertions, reader->body->assertion_count) = assertion;
    return NULL;
  }
  if (expr_is_constant(assertion.condition))
    return assertion.condition->integer ? NULL : error_new(assertion.code, "%s", assertion.message);
  Stage *check = stage_create(pool, STAGE_COMPUTED, DTYPE_BOOL, &(Shape){0},
                              module_op_label(reader->arena, op));
  check->is_kept = true;
  return define_tensor(reader, check, expr_assert(pool, assertion.condition, assertion));
}

static Error *read_assert(Reader *reader, MlirOperation op) {
  MlirStringRef text = mlirStringAttrGetValue(module_op_attribute(op, "msg"));
  return require(reader, op,
                 (Assertion){read_scalar(reader, op, 0), ERROR_INPUT,
                             arena_strndup(reader->arena, text.data, text.length)});
}

// ---- Branches

// Makes `*value` a choice between itself, if `condition` holds, and `other`.
static Error *choose(Reader *reader, Expr *condition, Value *value, Value other) {
  if (value->scalar) {
    value->scalar = operator_select(reader->pool, condition, value->scalar, other.scalar);
    return NULL;
  }
  if (expr_is_integer(condition, false)) *value = other;
  if (expr_is_constant(condition) || value->tensor == other.tensor) return NULL;
  Stage *first = value->tensor;
  if (!shape_equal(&first->shape, &other.tensor->shape))
    return error_new(ERROR_COMPILE, "the size of its result depends on the data");
  Stage *stage = value->tensor =
      stage_create(reader->pool, STAGE_COMPUTED, first->dtype, &first->shape, first->label);
  Expr *element = stage_element(reader->pool, first, stage->axes);
  return define_tensor(reader, stage,
                       operator_select(reader->pool, condition, element,
                                       stage_element(reader->pool, other.tensor, stage->axes)));
}

static Error *choose_each(Reader *reader, Expr *condition, Values values, const Value *others) {
  Error *err = NULL;
  for (size_t i = 0; !err && i < values.count; i++)
    err = choose(reader, condition, &values.items[i], others[i]);
  return err;
}

static Error *read_select(Reader *reader, MlirOperation op) {
  Value value = read_operand(reader, op, 1);
  Error *err = choose(reader, read_scalar(reader, op, 0), &value, read_operand(reader, op, 2));
  define_results(reader, op, &value);
  return err;
}

// Reads a region that runs when `condition` holds. Its assertions count only then.
static Error *read_branch(Reader *reader, MlirRegion region, Expr *condition, Values *out_yielded) {
  if (mlirBlockIsNull(mlirRegionGetFirstBlock(region))) return NULL;
  Expr *reached = reader->reached;
  reader->reached = operator_binary(reader->pool, OP_BOTH, reached, condition);
  Error *err = read_region(reader, region, NULL, out_yielded);
  reader->reached = reached;
  return err;
}

static Error *read_if(Reader *reader, MlirOperation op) {
  Expr *condition = read_scalar(reader, op, 0);
  Expr *conditions[] = {condition, operator_unary(reader->pool, OP_NOT, condition)};
  Values sides[2] = {0};
  Error *err = NULL;
  for (intptr_t i = 0; !err && i < 2; i++)
    if (!expr_is_integer(conditions[i], false))
      err = read_branch(reader, mlirOperationGetRegion(op, i), conditions[i], &sides[i]);
  if (expr_is_integer(condition, true)) sides[1] = sides[0];
  if (expr_is_integer(condition, false)) sides[0] = sides[1];
  if (err || !sides[0].count || !sides[1].count) return err;
  err = choose_each(reader, condition, sides[0], sides[1].items);
  define_results(reader, op, sides[0].items);
  return err;
}

const OpReader branch_readers[] = {
    {"cf.assert", read_assert},
    {"arith.select", read_select},
    {"scf.if", read_if},
    {0},
};
