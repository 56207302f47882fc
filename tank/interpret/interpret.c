// Chooses the operations to run, runs them in order, and frees each value after its last use.
#include "tank/interpret/interpret.h"

#include <mlir-c/BuiltinTypes.h>
#include <stdlib.h>

#include "tank/artifact/layout.h"
#include "tank/interpret/call.h"
#include "tank/mlir/specialize.h"

enum { MAX_BLOCK_RUNS = 200000 };  // Of loops over tensors, in one evaluation.

typedef struct {
  Array array;
  bool is_known;
  bool is_kept;             // The caller wants it.
  MlirOperation last_user;  // In the block that defines it.
  bool is_captured;         // The regions of its last user use it.
} Slot;

typedef struct {
  Slot **uses;  // Values of the operation's own block, which it or its regions use.
  size_t use_count;
} Step;

typedef struct Scope {
  Arena *arena;
  Arithmetic arithmetic;
  IrMap slots;  // By value.
  IrMap steps;  // By operation, for those that are to run.
  MlirBlock block;
  MlirOperation *ops;  // Those of `block` that are to run.
  size_t op_count;
  size_t block_runs;
} Scope;

static void release_slot(void *slot) { array_release(&((Slot *)slot)->array); }

static Slot *slot_of(Scope *scope, MlirValue value) {
  Slot *slot = ir_map_find(&scope->slots, value.ptr);
  if (slot) return slot;
  slot = ir_map_at(&scope->slots, value.ptr);
  arena_defer(scope->arena, release_slot, slot);
  return slot;
}

// Moves `array` into the value's slot.
static void assign(Scope *scope, MlirValue value, Array *array) {
  Slot *slot = slot_of(scope, value);
  if (slot->is_known) {
    array_release(array);
    return;
  }
  array_release(&slot->array);
  slot->array = *array;
  *array = (Array){0};
}

static void observe(const Scope *scope, MlirValue value, const Tensor *tensor) {
  if (scope->arithmetic.observe)
    scope->arithmetic.observe(scope->arithmetic.observer, value, tensor);
}

const Array *call_lookup(const Call *call, MlirValue value) {
  const Slot *slot = ir_map_find(&call->scope->slots, value.ptr);
  if (slot && slot->array.tensor.data) return &slot->array;
  for (size_t i = 0; i < ir_operand_count(call->op); i++)
    if (mlirValueEqual(ir_operand(call->op, i), value)) return &call->operands[i];
  return NULL;
}

// ---- Planning

static MlirBlock defining_block(MlirValue value) {
  return mlirValueIsAOpResult(value) ? mlirOperationGetBlock(mlirOpResultGetOwner(value))
                                     : mlirBlockArgumentGetOwner(value);
}

static void need_op(Scope *scope, MlirOperation op) {
  if (ir_map_find(&scope->steps, op.ptr)) return;
  ir_map_at(&scope->steps, op.ptr);
  if (mlirBlockEqual(mlirOperationGetBlock(op), scope->block))
    *ARENA_PUSH(scope->arena, scope->ops, scope->op_count) = op;
}

static void need_value(void *context, MlirOperation user, MlirValue value) {
  Scope *scope = context;
  if (!slot_of(scope, value)->is_known && mlirValueIsAOpResult(value))
    need_op(scope, mlirOpResultGetOwner(value));
}

static void note_use(void *context, MlirOperation user, MlirValue value) {
  Scope *scope = context;
  MlirOperation ancestor = ir_ancestor_in(defining_block(value), user);
  Slot *slot = slot_of(scope, value);
  if (!mlirOperationEqual(slot->last_user, ancestor)) {
    Step *step = ir_map_at(&scope->steps, ancestor.ptr);
    *ARENA_PUSH(scope->arena, step->uses, step->use_count) = slot;
    slot->last_user = ancestor;
    slot->is_captured = false;
  }
  slot->is_captured |= !mlirOperationEqual(ancestor, user);
}

static int by_position(const void *a, const void *b) {
  return mlirOperationIsBeforeInBlock(*(const MlirOperation *)a, *(const MlirOperation *)b) ? -1
                                                                                            : 1;
}

// Adds to the steps all that they depend on, puts them in order, and notes each value's last use.
static void plan(Scope *scope) {
  for (size_t i = 0; i < scope->op_count; i++) ir_visit_uses(scope->ops[i], need_value, scope);
  if (scope->op_count) qsort(scope->ops, scope->op_count, sizeof *scope->ops, by_position);
  for (size_t i = 0; i < scope->op_count; i++) ir_visit_uses(scope->ops[i], note_use, scope);
}

// ---- Running

// Frees the values that `op` uses last. What its regions use must wait until it has run.
static void release_uses(Scope *scope, MlirOperation op, bool has_run) {
  const Step *step = ir_map_find(&scope->steps, op.ptr);
  for (size_t i = 0; step && i < step->use_count; i++) {
    Slot *slot = step->uses[i];
    if (mlirOperationEqual(slot->last_user, op) && !slot->is_kept &&
        (has_run || !slot->is_captured))
      array_release(&slot->array);
  }
}

static void collect_operands(Scope *scope, MlirOperation op, Array *operands) {
  for (size_t i = 0; i < ir_operand_count(op); i++)
    operands[i] = array_share(&slot_of(scope, ir_operand(op, i))->array);
  release_uses(scope, op, false);
}

static Error *run_op(Scope *scope, MlirOperation op);

// Moves `arguments` into the block, runs it, and gives its terminator's operands to `yields`.
static Error *run_block(Scope *scope, MlirBlock block, Array *arguments, Array *yields) {
  if (++scope->block_runs > MAX_BLOCK_RUNS)
    return error_new(ERROR_UNSUPPORTED, "its loops take more than %d steps", MAX_BLOCK_RUNS);
  for (size_t i = 0; i < ir_argument_count(block); i++)
    assign(scope, ir_argument(block, i), &arguments[i]);
  MlirOperation terminator = mlirBlockGetTerminator(block);
  IR_FOR_EACH_OP(op, block) {
    Error *err = mlirOperationEqual(op, terminator) ? NULL : run_op(scope, op);
    if (err) return err;
  }
  collect_operands(scope, terminator, yields);
  return NULL;
}

static void move_all(Array *to, Array *from, size_t count) {
  for (size_t i = 0; i < count; i++) {
    to[i] = from[i];
    from[i] = (Array){0};
  }
}

// A size, an offset, a bound or a condition must be one number, and not an interval.
static Error *check_single_value(const Array *array) {
  return array->high ? error_new(ERROR_UNSUPPORTED, "rounding decides what it does") : NULL;
}

static Error *run_if(Call *call) {
  Error *err = check_single_value(call->operands);
  if (err) return err;
  MlirBlock block = ir_block(call->op, tensor_i64(&call->operands->tensor, 0) ? 0 : 1);
  return mlirBlockIsNull(block) ? NULL : run_block(call->scope, block, NULL, call->results);
}

static Error *run_for(Call *call) {
  int64_t bounds[3];
  for (size_t i = 0; i < 3; i++) {
    Error *err = check_single_value(&call->operands[i]);
    if (err) return err;
    bounds[i] = tensor_i64(&call->operands[i].tensor, 0);
  }
  bool is_unsigned = !mlirAttributeIsNull(module_op_attribute(call->op, "unsignedCmp"));
  if (is_unsigned && (bounds[0] | bounds[1] | bounds[2]) < 0)
    return error_new(ERROR_UNSUPPORTED, "its unsigned bounds are past the signed range");
  if (bounds[2] <= 0) return error_new(ERROR_INPUT, "its step is not positive");

  // The counter takes the place of the step, just before the carried values.
  Array *arguments = &call->operands[2];
  Tensor counter = {arguments->tensor.dtype};
  array_release(arguments);
  for (int64_t i = bounds[0]; i < bounds[1];) {
    *arguments = (Array){counter};
    Error *err = array_alloc(arguments);
    if (err) return err;
    dtype_store_i64(counter.dtype, array_elements(arguments), 0, i);
    if ((err = run_block(call->scope, ir_block(call->op, 0), arguments, arguments + 1))) return err;
    if (__builtin_add_overflow(i, bounds[2], &i)) break;
  }
  move_all(call->results, arguments + 1, ir_result_count(call->op));
  return NULL;
}

static Error *run_while(Call *call) {
  size_t count = ir_result_count(call->op);
  Array *condition = arena_alloc(call->arena, count + 1, sizeof *condition);
  for (;;) {
    Error *err = run_block(call->scope, ir_block(call->op, 0), call->operands, condition);
    if (!err) err = check_single_value(condition);
    if (err) {
      for (size_t i = 0; i <= count; i++) array_release(&condition[i]);
      return err;
    }
    bool goes_on = tensor_i64(&condition->tensor, 0);
    array_release(condition);
    move_all(call->results, condition + 1, count);
    if (!goes_on) return NULL;
    if ((err = run_block(call->scope, ir_block(call->op, 1), call->results, call->operands)))
      return err;
  }
}

// Moves the lower ends of intervals, and then the upper ones.
static Error *run_movement(Call *call) {
  CallFunction *move = call_find_movement(call->op);
  size_t count = ir_operand_count(call->op);
  bool has_intervals =
      call->arithmetic.precision == PRECISION_INTERVAL && mlirOperationGetNumRegions(call->op);
  for (size_t i = 0; i < count; i++) {
    Error *err = mlirTypeIsAIndex(ir_element_type(ir_operand(call->op, i)))
                     ? check_single_value(&call->operands[i])
                     : NULL;
    if (err) return err;
    has_intervals |= call->operands[i].high != NULL;
  }
  if (!has_intervals) return move(call);

  Array high = *call->results;
  Call upper = *call;
  upper.operands = arena_alloc(call->arena, count, sizeof(Array));
  upper.results = &high;
  upper.moves_high = true;
  for (size_t i = 0; i < count; i++) upper.operands[i] = array_split(&call->operands[i]);
  Error *err = move(call);
  if (!err) err = move(&upper);
  array_join(call->results, &high);
  for (size_t i = 0; i < count; i++) array_release(&upper.operands[i]);
  return err;
}

static CallFunction *find_function(MlirOperation op) {
  if (module_op_is(op, "scf.if")) return run_if;
  if (module_op_is(op, "scf.for")) return run_for;
  if (module_op_is(op, "scf.while")) return run_while;
  if (module_op_is(op, "linalg.softmax")) return call_softmax;
  if (ir_is_structured(op)) return call_structured;
  return call_find_movement(op) ? run_movement : call_elementwise;
}

static Error *run_op(Scope *scope, MlirOperation op) {
  size_t operand_count = ir_operand_count(op), result_count = ir_result_count(op);
  Array *arrays = memory_alloc(operand_count + result_count + 1, sizeof *arrays);
  Call call = {op,
               arrays,
               arrays + operand_count,
               scope->arithmetic,
               .arena = arena_create(),
               .scope = scope};
  if (call.arithmetic.pinned && ir_map_find(call.arithmetic.pinned, op.ptr))
    call.arithmetic.precision = PRECISION_DECLARED;
  collect_operands(scope, op, call.operands);

  Error *err = NULL;
  for (size_t i = 0; !err && i < operand_count; i++)
    if (!call.operands[i].tensor.data) err = error_new(ERROR_INPUT, "operand %zu is unknown", i);
  for (size_t i = 0; !err && i < result_count; i++) {
    err = ir_type(ir_result(op, i), &call.results[i].tensor);
    call.results[i].tensor.dtype =
        arithmetic_storage(&call.arithmetic, call.results[i].tensor.dtype);
  }
  if (!err) err = find_function(op)(&call);
  for (size_t i = 0; !err && i < result_count; i++) {
    array_drop_equal_ends(&call.results[i]);
    observe(scope, ir_result(op, i), &call.results[i].tensor);
    assign(scope, ir_result(op, i), &call.results[i]);
  }
  err = error_wrap(err, "%s", module_op_label(call.arena, op));

  release_uses(scope, op, true);
  for (size_t i = 0; i < operand_count + result_count; i++) array_release(&arrays[i]);
  arena_destroy(call.arena);
  free(arrays);
  return err;
}

static Error *bind_known(Scope *scope, const Binding *known) {
  static const max_align_t no_elements;
  Tensor type;
  Error *err = ir_type(known->value, &type);
  if (err) return err;
  const Tensor *tensor = &known->tensor;
  const DTypeInfo *declared = dtype_info(type.dtype), *given = dtype_info(tensor->dtype);
  bool fits = shape_fits(&tensor->shape, &type.shape) && declared->is_float == given->is_float &&
              (given->is_float || declared->size_bytes == given->size_bytes);
  if (!fits)
    return error_new(ERROR_INPUT, "%s cannot stand for %s",
                     shape_describe(scope->arena, &tensor->shape, tensor->dtype),
                     shape_describe(scope->arena, &type.shape, type.dtype));
  Slot *slot = slot_of(scope, known->value);
  *slot = (Slot){{*tensor}, .is_known = true};
  observe(scope, known->value, tensor);
  if (!tensor->data) slot->array.tensor.data = &no_elements;
  return NULL;
}

static Error *evaluate(Scope *scope, Arena *arena, Bindings known, Bindings wanted) {
  Error *err;
  for (size_t i = 0; i < known.count; i++)
    if ((err = bind_known(scope, &known.items[i]))) return err;
  for (size_t i = 0; i < wanted.count; i++) {
    need_value(scope, (MlirOperation){0}, wanted.items[i].value);
    slot_of(scope, wanted.items[i].value)->is_kept = true;
  }
  plan(scope);
  for (size_t i = 0; i < scope->op_count; i++)
    if ((err = run_op(scope, scope->ops[i]))) return err;
  for (size_t i = 0; i < wanted.count; i++) {
    Array array = array_share(&slot_of(scope, wanted.items[i].value)->array);
    if (!array.tensor.data) return error_new(ERROR_INPUT, "an argument is unknown");
    wanted.items[i].high = array.high;
    wanted.items[i].tensor = array_finish(&array, arena);
  }
  return NULL;
}

static Scope scope_create(Arithmetic arithmetic, MlirBlock block) {
  Arena *arena = arena_create();
  return (Scope){arena, arithmetic, {{arena}, sizeof(Slot)}, {{arena}, sizeof(Step)}, block};
}

Bindings bindings_join(Arena *arena, Bindings first, Bindings second) {
  Bindings joined = {0};
  for (size_t i = 0; i < first.count + second.count; i++)
    *ARENA_PUSH(arena, joined.items, joined.count) =
        i < first.count ? first.items[i] : second.items[i - first.count];
  return joined;
}

Bindings interpret_bind_arguments(Arena *arena, MlirBlock block, const Tensor *tensors) {
  Bindings bindings = {0};
  for (size_t i = 0; i < ir_argument_count(block); i++)
    *ARENA_PUSH(arena, bindings.items, bindings.count) =
        (Binding){ir_argument(block, i), tensors[i]};
  return bindings;
}

Error *interpret_values(Arena *arena, Bindings known, Arithmetic arithmetic, Bindings wanted) {
  if (!wanted.count) return NULL;
  Scope scope = scope_create(arithmetic, defining_block(wanted.items->value));
  Error *err = evaluate(&scope, arena, known, wanted);
  arena_destroy(scope.arena);
  return err;
}

Error *interpret_function(Arena *arena, MlirOperation function, const Tensor *arguments,
                          Arithmetic arithmetic, Tensor **out_results) {
  MlirBlock block = ir_block(function, 0);
  Scope scope = scope_create(arithmetic, block);
  MlirOperation terminator = mlirBlockGetTerminator(block);
  Bindings known = interpret_bind_arguments(scope.arena, block, arguments), wanted = {0};
  for (size_t i = 0; i < ir_operand_count(terminator); i++)
    ARENA_PUSH(scope.arena, wanted.items, wanted.count)->value = ir_operand(terminator, i);
  IR_FOR_EACH_OP(op, block) {
    if (!ir_result_count(op) && !mlirOperationEqual(op, terminator)) need_op(&scope, op);
  }

  Error *err =
      module_op_is(terminator, "func.return")
          ? evaluate(&scope, arena, known, wanted)
          : error_new(ERROR_UNSUPPORTED, "the host cannot evaluate %s", ir_op_name(terminator));
  if (!err) *out_results = arena_alloc(arena, wanted.count, sizeof(Tensor));
  for (size_t i = 0; !err && i < wanted.count; i++) (*out_results)[i] = wanted.items[i].tensor;
  arena_destroy(scope.arena);
  return err;
}

Error *interpret_round(Arena *arena, const Tensor *result, DType dtype, Tensor *out_tensor) {
  Array array = {{dtype, result->shape}};
  Error *err = array_alloc(&array);
  if (err) return err;
  Layout flat = {.strides = {1}};
  array_copy(&array, &flat, result, &flat, &SHAPE((int64_t)shape_count(&result->shape)));
  *out_tensor = array_finish(&array, arena);
  return NULL;
}

Error *interpret_open(Arena *arena, const Artifact *artifact, MlirOperation *out_function) {
  Module *module;
  Error *err = module_open(IR_PATH, artifact->ir, &module);
  if (err) return err;
  arena_adopt(arena, module->arena);
  if ((err = module_find_function(module, artifact->function, out_function)) ||
      (err = specialize_check_signature(*out_function, artifact)) ||
      (err = specialize_inline(module, *out_function)))
    return err;
  MlirOperation end = mlirBlockGetTerminator(ir_block(*out_function, 0));
  if (module_op_is(end, "func.return") && ir_operand_count(end) != artifact->output_count)
    return error_new(ERROR_INPUT, "the function does not return the artifact's outputs");
  return NULL;
}

Error *interpret_artifact(Arena *arena, const Artifact *artifact, const Tensor *inputs,
                          Tensor **out_outputs) {
  Arena *scratch = arena_create();
  MlirOperation function;
  Tensor *results = NULL, *outputs = arena_alloc(arena, artifact->output_count, sizeof *outputs);
  Error *err = interpret_open(scratch, artifact, &function);
  if (!err)
    err = interpret_function(scratch, function, artifact_arguments(scratch, artifact, inputs),
                             (Arithmetic){PRECISION_F64}, &results);
  for (size_t i = 0; !err && i < artifact->output_count; i++)
    err = interpret_round(arena, &results[i], artifact->outputs[i].dtype, &outputs[i]);
  arena_destroy(scratch);
  if (!err) *out_outputs = outputs;
  return err;
}
