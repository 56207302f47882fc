// Reads scf and assertions. One command buffer cannot branch, so loops over tensors are unrolled,
// and both sides of a branch on the data are computed. Loops over scalars stay loops.
#include "runner/compiler/loop.h"
#include "runner/compiler/reader.h"

static Meanings read_operands(Reader *reader, MlirOperation op, size_t first) {
  size_t count = operand_count(op) - first;
  Meanings meanings = {arena_alloc(reader->arena, count, sizeof(Meaning)), count};
  for (size_t i = 0; i < count; i++) meanings.items[i] = read_operand(reader, op, first + i);
  return meanings;
}

static void define_results(Reader *reader, MlirOperation op, const Meaning *meanings) {
  for (size_t i = 0; i < result_count(op); i++) {
    Stage *stage = meanings[i].tensor;
    if (stage && mlirValueIsNull(stage->origin))
      stage->origin = mlirOperationGetResult(op, (intptr_t)i);
    define_result(reader, op, i, meanings[i]);
  }
}

static bool gives_only_scalars(MlirOperation op) {
  for (size_t i = 0; i < result_count(op); i++)
    if (mlirTypeIsATensor(result_type(op, i))) return false;
  return result_count(op) > 0;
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
static Error *choose(Reader *reader, Expr *condition, Meaning *value, Meaning other) {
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

static Error *choose_each(Reader *reader, Expr *condition, Meanings values, const Meaning *others) {
  Error *err = NULL;
  for (size_t i = 0; !err && i < values.count; i++)
    err = choose(reader, condition, &values.items[i], others[i]);
  return err;
}

static Error *read_select(Reader *reader, MlirOperation op) {
  Meaning value = read_operand(reader, op, 1);
  Error *err = choose(reader, read_scalar(reader, op, 0), &value, read_operand(reader, op, 2));
  define_results(reader, op, &value);
  return err;
}

// Reads a region that runs when `condition` holds. Its assertions count only then.
static Error *read_branch(Reader *reader, MlirRegion region, Expr *condition,
                          const Meaning *arguments, Meanings *out_yielded) {
  if (mlirBlockIsNull(mlirRegionGetFirstBlock(region))) return NULL;
  Expr *reached = reader->reached;
  reader->reached = operator_binary(reader->pool, OP_BOTH, reached, condition);
  Error *err = read_region(reader, region, arguments, out_yielded);
  reader->reached = reached;
  return err;
}

static Error *read_if(Reader *reader, MlirOperation op) {
  Expr *condition = read_scalar(reader, op, 0);
  Expr *conditions[] = {condition, operator_unary(reader->pool, OP_NOT, condition)};
  Meanings sides[2] = {0};
  Error *err = NULL;
  for (intptr_t i = 0; !err && i < 2; i++)
    if (!expr_is_integer(conditions[i], false))
      err = read_branch(reader, mlirOperationGetRegion(op, i), conditions[i], NULL, &sides[i]);
  if (expr_is_integer(condition, true)) sides[1] = sides[0];
  if (expr_is_integer(condition, false)) sides[0] = sides[1];
  if (err || !sides[0].count || !sides[1].count) return err;
  err = choose_each(reader, condition, sides[0], sides[1].items);
  define_results(reader, op, sides[0].items);
  return err;
}

// ---- Loops

// Decides whether to unroll one more step of a loop that goes on while `goes_on` holds.
static Error *take_step(Reader *reader, MlirOperation op, Expr *goes_on, size_t *guesses,
                        bool *out_is_taken) {
  bool is_guess = !expr_is_constant(goes_on);
  reader->program->has_guess |= is_guess;
  *out_is_taken = is_guess ? (*guesses)++ < reader->request->guessed_steps : goes_on->integer;
  if (*out_is_taken && reader->steps_left-- == 0)
    return error_new(ERROR_COMPILE,
                     "loops over tensors are unrolled, and these take too many steps");
  if (*out_is_taken) return NULL;
  return require(reader, op,
                 (Assertion){operator_unary(reader->pool, OP_NOT, goes_on), ERROR_CONFLICT,
                             "the loop takes more steps"});
}

static Error *unroll_for(Reader *reader, MlirOperation op) {
  Meanings state = read_operands(reader, op, 2), next = {0};  // The step's place holds the counter.
  Expr **counter = &state.items[0].scalar;
  *counter = read_scalar(reader, op, 0);
  Error *err;
  bool is_taken;
  for (size_t guesses = 0;;) {
    Expr *goes_on = operator_binary(reader->pool, OP_LESS, *counter, read_scalar(reader, op, 1));
    if ((err = take_step(reader, op, goes_on, &guesses, &is_taken)) || !is_taken) break;
    if ((err = read_branch(reader, mlirOperationGetRegion(op, 0), goes_on, state.items, &next)))
      break;
    if ((err = choose_each(reader, goes_on, next, state.items + 1))) break;
    for (size_t i = 0; i < next.count; i++) state.items[1 + i] = next.items[i];
    *counter = operator_binary(reader->pool, OP_ADD, *counter, read_scalar(reader, op, 2));
  }
  define_results(reader, op, state.items + 1);
  return err;
}

static Expr *read_as_index(Reader *reader, MlirOperation op, size_t index) {
  Expr *value = read_scalar(reader, op, index);
  return operator_convert(reader->pool, value->type == TYPE_LONG ? OP_SATURATE : OP_CONVERT,
                          TYPE_INT, value);
}

static Error *read_for(Reader *reader, MlirOperation op) {
  if (!mlirAttributeIsNull(module_op_attribute(op, "unsignedCmp")))
    return error_new(ERROR_COMPILE, "a loop with unsigned bounds cannot be run");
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

// A spare step leaves the state as it is, so the test fails again.
static Error *unroll_while(Reader *reader, MlirOperation op) {
  Meanings state = read_operands(reader, op, 0), tested,
           next = {0};  // `tested` starts with the condition.
  Error *err;
  bool is_taken;
  for (size_t guesses = 0;; state = next) {
    if ((err = read_region(reader, mlirOperationGetRegion(op, 0), state.items, &tested)))
      return err;
    Expr *goes_on = tested.items[0].scalar;
    if ((err = take_step(reader, op, goes_on, &guesses, &is_taken)) || !is_taken) break;
    if ((err =
             read_branch(reader, mlirOperationGetRegion(op, 1), goes_on, tested.items + 1, &next)))
      return err;
    if ((err = choose_each(reader, goes_on, next, state.items))) return err;
  }
  define_results(reader, op, tested.items + 1);
  return err;
}

// The loop carries what the test yields: whether to go on, and then the results.
static Error *read_while(Reader *reader, MlirOperation op) {
  ExprPool *pool = reader->pool;
  bool is_scalar = gives_only_scalars(op);
  Expr **starts = arena_alloc(reader->arena, operand_count(op), sizeof(Expr *));
  for (size_t i = 0; i < operand_count(op); i++)
    is_scalar &= (starts[i] = read_operand(reader, op, i).scalar) != NULL;
  if (!is_scalar) return unroll_while(reader, op);

  MlirRegion test = mlirOperationGetRegion(op, 0), step = mlirOperationGetRegion(op, 1);
  ExprList inits, stepped, nexts;
  Error *err = read_body(reader, test, starts, NULL, &inits);
  if (err) return err;
  Loop loop = {.upper = expr_index(pool, INT32_MAX),
               .inits = inits.items,
               .carry_count = inits.count,
               .can_stop = true};
  loop.lower = operator_select(pool, inits.items[0], expr_index(pool, 0), loop.upper);
  loop.counter = loop_counter(pool, expr_index(pool, 0), loop.upper);
  Expr **carries = arena_alloc(reader->arena, inits.count, sizeof(Expr *));
  for (size_t i = 0; i < inits.count; i++)
    carries[i] = loop_carry(pool, loop.counter, i, inits.items[i]->type);
  if ((err = read_body(reader, step, carries + 1, NULL, &stepped)) ||
      (err = read_body(reader, test, stepped.items, NULL, &nexts)))
    return err;
  loop.nexts = nexts.items;
  for (size_t i = 0; i < result_count(op); i++)
    define_result(reader, op, i, (Meaning){loop_result(pool, &loop, 1 + i)});
  return NULL;
}

const OpReader control_readers[] = {
    {"cf.assert", read_assert}, {"arith.select", read_select}, {"scf.if", read_if},
    {"scf.for", read_for},      {"scf.while", read_while},     {0},
};
