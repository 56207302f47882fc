// Reads scf and assertions. One command buffer cannot branch, so loops over tensors are unrolled,
// and both sides of a branch on the data are computed. Loops over scalars stay loops.
#include "runner/compiler/loop.h"
#include "runner/compiler/reader.h"

static Meanings read_operands(Reader *reader, MlirOperation op, size_t first) {
  Meanings meanings = {0};
  for (size_t i = first; i < operand_count(op); i++)
    *ARENA_PUSH(reader->arena, meanings.items, meanings.count) = read_operand(reader, op, i);
  return meanings;
}

static void define_results(Reader *reader, MlirOperation op, const Meaning *meanings) {
  for (size_t i = 0; i < result_count(op); i++) define_result(reader, op, i, meanings[i]);
}

static bool gives_only_scalars(MlirOperation op) {
  for (size_t i = 0; i < result_count(op); i++)
    if (mlirTypeIsATensor(result_type(op, i))) return false;
  return result_count(op) > 0;
}

static Error *read_assert(Reader *reader, MlirOperation op) {
  MlirStringRef text = mlirStringAttrGetValue(module_op_attribute(op, "msg"));
  Assertion assertion = {read_scalar(reader, op, 0),
                         arena_strndup(reader->arena, text.data, text.length)};
  if (reader->body) {
    *ARENA_PUSH(reader->arena, reader->body->assertions, reader->body->assertion_count) = assertion;
    return NULL;
  }
  Expr *holds =
      operator_binary(reader->pool, OP_EITHER,
                      operator_unary(reader->pool, OP_NOT, reader->reached), assertion.condition);
  if (expr_is_constant(holds))
    return holds->integer ? NULL : error_new(ERROR_INPUT, "%s", assertion.message);
  Stage *check = stage_create(reader->pool, STAGE_COMPUTED, DTYPE_BOOL, &(Shape){0},
                              module_op_label(reader->arena, op));
  check->is_kept = true;
  return define_tensor(reader, check, expr_assert(reader->pool, holds, holds, assertion.message));
}

// ---- Branches

Error *define_choice(Reader *reader, MlirOperation op, size_t index, Expr *condition,
                     Meaning if_true, Meaning if_false) {
  if (if_true.scalar) {
    define_result(
        reader, op, index,
        (Meaning){operator_select(reader->pool, condition, if_true.scalar, if_false.scalar)});
    return NULL;
  }
  if (expr_is_constant(condition)) {
    define_result(reader, op, index, condition->integer ? if_true : if_false);
    return NULL;
  }
  if (!shape_equal(&if_true.tensor->shape, &if_false.tensor->shape))
    return error_new(ERROR_COMPILE, "the size of its result depends on the data");
  Stage *stage;
  Error *err = begin_tensor(reader, op, index, &if_true.tensor->shape, &stage);
  if (err) return err;
  Expr *first = stage_element(reader->pool, if_true.tensor, stage->axes);
  Expr *second = stage_element(reader->pool, if_false.tensor, stage->axes);
  return define_tensor(reader, stage, operator_select(reader->pool, condition, first, second));
}

// Reads a branch that is taken when `condition` holds. Its assertions count only then.
static Error *read_branch(Reader *reader, MlirRegion region, Expr *condition,
                          Meanings *out_yielded) {
  if (mlirBlockIsNull(mlirRegionGetFirstBlock(region))) return NULL;
  Expr *reached = reader->reached;
  size_t first_assertion = reader->body ? reader->body->assertion_count : 0;
  reader->reached = operator_binary(reader->pool, OP_BOTH, reached, condition);
  Error *err = read_region(reader, region, NULL, out_yielded);
  reader->reached = reached;
  for (size_t i = first_assertion; reader->body && i < reader->body->assertion_count; i++) {
    Expr **holds = &reader->body->assertions[i].condition;
    *holds = operator_select(reader->pool, condition, *holds,
                             expr_integer(reader->pool, TYPE_BOOL, true));
  }
  return err;
}

static Error *read_if(Reader *reader, MlirOperation op) {
  Expr *condition = read_scalar(reader, op, 0);
  Expr *conditions[] = {condition, operator_unary(reader->pool, OP_NOT, condition)};
  Meanings sides[2] = {0};
  Error *err = NULL;
  for (intptr_t i = 0; !err && i < 2; i++)
    if (!expr_is_integer(conditions[i], false))
      err = read_branch(reader, mlirOperationGetRegion(op, i), conditions[i], &sides[i]);
  if (expr_is_constant(condition)) sides[condition->integer] = sides[!condition->integer];
  for (size_t i = 0; !err && i < sides[0].count; i++)
    err = define_choice(reader, op, i, condition, sides[0].items[i], sides[1].items[i]);
  return err;
}

// ---- Loops

static Error *take_step(Reader *reader) {
  if (reader->steps_left-- > 0) return NULL;
  return error_new(ERROR_COMPILE, "loops over tensors are unrolled, and these take too many steps");
}

static Error *depends_on_data(void) {
  return error_new(
      ERROR_COMPILE,
      "a loop over tensors must take a number of steps that does not depend on the data");
}

static Error *unroll_for(Reader *reader, MlirOperation op) {
  Meanings state = read_operands(reader, op, 2);  // The step's place holds the induction variable.
  Expr *lower = read_scalar(reader, op, 0), *upper = read_scalar(reader, op, 1),
       *step = read_scalar(reader, op, 2);
  if (!expr_is_constant(lower) || !expr_is_constant(upper) || !expr_is_constant(step))
    return depends_on_data();
  for (__int128 at = lower->integer; at < upper->integer; at += step->integer) {
    state.items[0].scalar = expr_integer(reader->pool, lower->type, (int64_t)at);
    Meanings yielded;
    Error *err = take_step(reader);
    if (!err) err = read_region(reader, mlirOperationGetRegion(op, 0), state.items, &yielded);
    if (err) return err;
    for (size_t i = 0; i < yielded.count; i++) state.items[1 + i] = yielded.items[i];
  }
  define_results(reader, op, state.items + 1);
  return NULL;
}

static Expr *read_as_index(Reader *reader, MlirOperation op, size_t index) {
  Expr *value = read_scalar(reader, op, index);
  return operator_convert(reader->pool, value->type == TYPE_LONG ? OP_SATURATE : OP_CONVERT,
                          TYPE_INT, value);
}

static Error *read_for(Reader *reader, MlirOperation op) {
  if (!gives_only_scalars(op)) return unroll_for(reader, op);
  ExprPool *pool = reader->pool;
  Expr *lower = read_as_index(reader, op, 0), *upper = read_as_index(reader, op, 1),
       *step = read_as_index(reader, op, 2);
  bool is_unit = expr_is_integer(step, 1);
  Loop loop = {.lower = is_unit ? lower : expr_index(pool, 0), .carry_count = result_count(op)};
  loop.upper =
      is_unit ? upper
              : operator_binary(pool, OP_CEIL_DIVIDE, index_step(pool, lower, -1, upper), step);
  loop.counter = loop_counter(pool, loop.lower, loop.upper);
  loop.inits = arena_alloc(reader->arena, loop.carry_count, sizeof(Expr *));

  Expr **arguments = arena_alloc(reader->arena, 1 + loop.carry_count, sizeof(Expr *));
  Expr *at =
      is_unit ? loop.counter
              : index_step(pool, lower, 1, operator_binary(pool, OP_MULTIPLY, loop.counter, step));
  arguments[0] = operator_convert(pool, OP_CONVERT, read_scalar(reader, op, 0)->type, at);
  for (size_t i = 0; i < loop.carry_count; i++) {
    loop.inits[i] = read_scalar(reader, op, 3 + i);
    arguments[1 + i] = loop_carry(pool, loop.counter, i, loop.inits[i]->type);
  }
  ExprList yielded;
  Error *err = read_body(reader, mlirOperationGetRegion(op, 0), arguments, NULL, &yielded);
  if (err) return err;
  loop.nexts = yielded.items;
  for (size_t i = 0; i < loop.carry_count; i++)
    define_result(reader, op, i, (Meaning){loop_result(pool, &loop, i)});
  return NULL;
}

static Error *read_while(Reader *reader, MlirOperation op) {
  Meanings state = read_operands(reader, op, 0);
  for (;;) {
    Meanings tested;  // The condition, then what goes on.
    Error *err = take_step(reader);
    if (!err) err = read_region(reader, mlirOperationGetRegion(op, 0), state.items, &tested);
    if (err) return err;
    if (!expr_is_constant(tested.items[0].scalar)) return depends_on_data();
    if (!tested.items[0].scalar->integer) {
      define_results(reader, op, tested.items + 1);
      return NULL;
    }
    if ((err = read_region(reader, mlirOperationGetRegion(op, 1), tested.items + 1, &state)))
      return err;
  }
}

const OpReader control_readers[] = {
    {"cf.assert", read_assert},
    {"scf.if", read_if},
    {"scf.for", read_for},
    {"scf.while", read_while},
    {0},
};
