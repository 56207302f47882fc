// Reads scf's loops. One that carries only scalars becomes part of an expression. One that carries
// a tensor becomes a loop of stages, unless it is short, or stands in scalar code, or sizes change
// from step to step. Then it is unrolled.
#include <string.h>

#include "runner/compiler/ir/loop.h"
#include "runner/compiler/read/reader.h"

enum {
  FEW_STEPS = 4,  // Unrolled, they can be fused.
  MAX_UNROLLED_STEPS = 20000,
};

// ---- Loops over scalars

static Expr *read_as_index(Reader *reader, MlirOperation op, size_t index) {
  Expr *value = read_scalar(reader, op, index);
  return operator_convert(reader->pool, value->type == TYPE_LONG ? OP_SATURATE : OP_CONVERT,
                          TYPE_INT, value);
}

static Error *read_scalar_for(Reader *reader, MlirOperation op) {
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
    define_result(reader, op, i, (Value){loop_result(pool, &loop, i)});
  return NULL;
}

// The loop carries what the test yields: whether to go on, and then the results.
static Error *read_scalar_while(Reader *reader, MlirOperation op) {
  ExprPool *pool = reader->pool;
  Expr **starts = arena_alloc(reader->arena, operand_count(op), sizeof(Expr *));
  for (size_t i = 0; i < operand_count(op); i++) starts[i] = read_scalar(reader, op, i);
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
    define_result(reader, op, i, (Value){loop_result(pool, &loop, 1 + i)});
  return NULL;
}

// ---- Loops over tensors

// The operands from `first` on, after `room` empty places.
static Values read_operands(Reader *reader, MlirOperation op, size_t first, size_t room) {
  size_t count = room + operand_count(op) - first;
  Values values = {arena_alloc(reader->arena, count, sizeof(Value)), count};
  for (size_t i = room; i < count; i++) values.items[i] = read_operand(reader, op, first++);
  return values;
}

// A loop carries a scalar as a tensor of rank 0.
static StageList stages_of(Reader *reader, MlirOperation op, Values values) {
  StageList stages = {0};
  for (size_t i = 0; i < values.count; i++) {
    Stage *stage = values.items[i].tensor;
    if (!stage) {
      stage =
          stage_create(reader->pool, STAGE_COMPUTED, dtype_holding(values.items[i].scalar->type),
                       &(Shape){0}, module_op_label(reader->arena, op));
      stage->body = values.items[i].scalar;
      program_add(reader->program, stage);
    }
    stage_list_add(reader->arena, &stages, stage);
  }
  return stages;
}

static void take_stages(Reader *reader, Stage *const *stages, Values values) {
  for (size_t i = 0; i < values.count; i++)
    values.items[i] = values.items[i].tensor ? (Value){.tensor = stages[i]}
                                             : (Value){stage_load(reader->pool, stages[i], NULL)};
}

// Each of these two replaces `state`: with the values inside the loop, and with those after it.
static Error *open_loop(Reader *reader, MlirOperation op, Values state, int64_t steps) {
  if (reader->body)
    return error_new(ERROR_COMPILE,
                     "inside scalar code, a loop over tensors needs a fixed number of steps");
  reader->has_kept_loop = true;
  take_stages(reader, program_open_loop(reader->program, stages_of(reader, op, state), steps),
              state);
  return NULL;
}

static Error *close_loop(Reader *reader, MlirOperation op, Values state, Values next) {
  for (size_t i = 0; i < state.count; i++)
    if (state.items[i].tensor &&
        !shape_equal(&state.items[i].tensor->shape, &next.items[i].tensor->shape))
      return error_new(ERROR_COMPILE, "the size of its result depends on the data");
  take_stages(reader, program_close_loop(reader->program, stages_of(reader, op, next).items),
              state);
  return NULL;
}

static Error *count_unrolled_step(Reader *reader) {
  if (reader->unrolled_steps++ < MAX_UNROLLED_STEPS) return NULL;
  return error_new(ERROR_COMPILE,
                   "loops are unrolled where sizes depend on their steps, or inside scalar code, "
                   "and these take more than the limit of %d steps",
                   MAX_UNROLLED_STEPS);
}

// In a branch that is not taken, a loop might never end.
static Expr *if_reached(Reader *reader, Expr *goes_on) {
  return operator_binary(reader->pool, OP_BOTH, reader->reached, goes_on);
}

// The variable of an scf.for in step number `number`.
static Expr *variable_at(Reader *reader, MlirOperation op, Expr *number) {
  ExprPool *pool = reader->pool;
  Expr *lower = read_scalar(reader, op, 0);
  number = operator_convert(pool, OP_CONVERT, lower->type, number);
  return operator_binary(pool, OP_ADD, lower,
                         operator_binary(pool, OP_MULTIPLY, number, read_scalar(reader, op, 2)));
}

static int64_t count_steps(Reader *reader, MlirOperation op) {
  Expr *lower = read_scalar(reader, op, 0), *upper = read_scalar(reader, op, 1),
       *step = read_scalar(reader, op, 2);
  if (!expr_is_constant(lower) || !expr_is_constant(upper) || !expr_is_constant(step) ||
      step->integer <= 0)
    return UNCOUNTED;
  if (upper->integer <= lower->integer) return 0;
  uint64_t steps =
      ((uint64_t)upper->integer - (uint64_t)lower->integer - 1) / (uint64_t)step->integer;
  return steps < INT32_MAX ? (int64_t)steps + 1 : UNCOUNTED;
}

// Reads the body once, and replaces the loop's own `values` with their next ones.
static Error *read_for_step(Reader *reader, MlirOperation op, Expr *number, Value *values) {
  Value arguments[1 + result_count(op)];
  Values yielded;
  arguments[0] = (Value){variable_at(reader, op, number)};
  memcpy(arguments + 1, values, result_count(op) * sizeof *values);
  Error *err = read_region(reader, mlirOperationGetRegion(op, 0), arguments, &yielded);
  if (!err) memcpy(values, yielded.items, result_count(op) * sizeof *values);
  return err;
}

static Error *unroll_for(Reader *reader, MlirOperation op, int64_t steps) {
  Values state = read_operands(reader, op, 3, 0);
  Error *err = NULL;
  for (int64_t i = 0; !err && i < steps; i++)
    err = count_unrolled_step(reader)
              ?: read_for_step(reader, op, expr_index(reader->pool, i), state.items);
  define_results(reader, op, state.items);
  return err;
}

// Before its own values the loop carries whether to go on, if it is not counted, and then the
// number of the step, if anything needs that.
static Error *keep_for(Reader *reader, MlirOperation op, int64_t steps) {
  ExprPool *pool = reader->pool;
  MlirValue variable =
      mlirBlockGetArgument(mlirRegionGetFirstBlock(mlirOperationGetRegion(op, 0)), 0);
  bool has_test = steps == UNCOUNTED;
  bool has_number = has_test || !mlirOpOperandIsNull(mlirValueGetFirstUse(variable));
  size_t own = (size_t)has_test + has_number;
  Values state = read_operands(reader, op, 3, own), next = read_operands(reader, op, 3, own);
  Expr *number = expr_index(pool, 0), *upper = read_scalar(reader, op, 1);
  if (has_number) state.items[own - 1].scalar = number;
  if (has_test)
    state.items[0].scalar =
        if_reached(reader, operator_binary(pool, OP_LESS, read_scalar(reader, op, 0), upper));
  Error *err = open_loop(reader, op, state, steps);
  if (err) return err;

  // Knowing its range spares checks, and lets the size of a whole tile fold.
  if (has_number)
    number = index_clamp(pool, state.items[own - 1].scalar, 0, (has_test ? INT32_MAX : steps) - 1);
  memcpy(next.items, state.items, state.count * sizeof *next.items);
  if ((err = read_for_step(reader, op, number, next.items + own))) return err;
  number = index_affine(pool, number, 1, 1);
  if (has_number) next.items[own - 1].scalar = number;
  if (has_test)
    next.items[0].scalar = operator_binary(pool, OP_LESS, variable_at(reader, op, number), upper);
  if ((err = close_loop(reader, op, state, next))) return err;
  define_results(reader, op, state.items + own);
  return NULL;
}

// `tested` is what the first region of an scf.while yields: whether to go on, and then the results.
static Error *read_while_step(Reader *reader, MlirOperation op, Values tested, Values *out_next) {
  Values stepped;
  return read_region(reader, mlirOperationGetRegion(op, 1), tested.items + 1, &stepped)
             ?: read_region(reader, mlirOperationGetRegion(op, 0), stepped.items, out_next);
}

static Error *read_tensor_while(Reader *reader, MlirOperation op) {
  Values tested, next;
  Error *err = read_region(reader, mlirOperationGetRegion(op, 0),
                           read_operands(reader, op, 0, 0).items, &tested);
  while (!err && (reader->unrolls || reader->body) && expr_is_integer(tested.items[0].scalar, true))
    err = count_unrolled_step(reader) ?: read_while_step(reader, op, tested, &tested);
  if (!err && !expr_is_integer(tested.items[0].scalar, false)) {
    tested.items[0].scalar = if_reached(reader, tested.items[0].scalar);
    err = open_loop(reader, op, tested, UNCOUNTED)
              ?: read_while_step(reader, op, tested, &next) ?: close_loop(reader, op, tested, next);
  }
  if (!err) define_results(reader, op, tested.items + 1);
  return err;
}

// ---- The ops

static bool carries_only_scalars(MlirOperation op) {
  for (size_t i = 0; i < result_count(op); i++)
    if (mlirTypeIsATensor(result_type(op, i))) return false;
  for (size_t i = 0; i < operand_count(op); i++)
    if (mlirTypeIsATensor(operand_type(op, i))) return false;
  return result_count(op) > 0;
}

static Error *read_for(Reader *reader, MlirOperation op) {
  if (!mlirAttributeIsNull(module_op_attribute(op, "unsignedCmp")))
    return error_new(ERROR_COMPILE, "a loop with unsigned bounds cannot be run");
  if (carries_only_scalars(op)) return read_scalar_for(reader, op);
  int64_t steps = count_steps(reader, op);
  bool unrolls = steps != UNCOUNTED && (steps <= FEW_STEPS || reader->unrolls || reader->body);
  return unrolls ? unroll_for(reader, op, steps) : keep_for(reader, op, steps);
}

static Error *read_while(Reader *reader, MlirOperation op) {
  return carries_only_scalars(op) ? read_scalar_while(reader, op) : read_tensor_while(reader, op);
}

const OpReader loop_readers[] = {{"scf.for", read_for}, {"scf.while", read_while}, {0}};
