#include "tank/interpret/body.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <string.h>

enum { PREDICATE_SIGNED_LESS = 2, PREDICATE_UNSIGNED_LESS = 6 };

struct Body {
  const Call *call;
  Arena *arena;
  Machine machine;
  IrMap registers;    // By value.
  size_t loop_depth;  // Of the reductions and loops around the next instruction.
  size_t scan_top;    // The first instruction of a scan's step.
  Error *err;
};

void body_fail(Body *body, Error *err) {
  if (body->err)
    error_free(err);
  else
    body->err = err;
}

static Register new_register(Body *body, Word initial) {
  *ARENA_PUSH(body->arena, body->machine.registers, body->machine.register_count) = initial;
  return body->machine.register_count - 1;
}

static Register constant(Body *body, int64_t value) {
  return new_register(body, (Word){.i = value});
}

// Gives the instruction's position.
static size_t emit(Body *body, Instruction instruction) {
  Machine *machine = &body->machine;
  Operation *operation = &instruction.operation;
  if (machine->arithmetic.builtin_math)
    operation->builtin = builtin_find(operation->op, operation->form.to);
  *ARENA_PUSH(body->arena, machine->instructions, machine->instruction_count) = instruction;
  return machine->instruction_count - 1;
}

static Register emit_value(Body *body, Instruction instruction) {
  instruction.result = constant(body, 0);
  emit(body, instruction);
  return instruction.result;
}

static void emit_move(Body *body, Register to, Register from) {
  emit(body, (Instruction){CODE_MOVE, .result = to, .a = from});
}

Register body_apply(Body *body, const char *name, DType dtype, Register a, Register b) {
  Operation operation = {
      scalar_find(name), {dtype, dtype}, dtype_info(dtype)->is_float ? 1 + (b != 0) : 0};
  return emit_value(body, (Instruction){CODE_APPLY, .a = a, .b = b, .operation = operation});
}

static Register emit_index_op(Body *body, const char *name, Register a, Register b) {
  return body_apply(body, name, DTYPE_I64, a, b);
}

static Register emit_loop_index(Body *body, size_t loop) {
  return emit_value(body, (Instruction){CODE_INDEX, .target = loop});
}

static size_t emit_jump_unless(Body *body, Register condition, size_t target) {
  return emit(body, (Instruction){CODE_JUMP_UNLESS, .a = condition, .target = target});
}

// Sets the target of the jump at position `jump` to the next instruction to be emitted.
static void patch_jump(Body *body, size_t jump) {
  body->machine.instructions[jump].target = body->machine.instruction_count;
}

Body *body_create(const Call *call) {
  Body *body = arena_alloc(call->arena, 1, sizeof *body);
  *body = (Body){call, call->arena, {call->arithmetic}, {{call->arena}, sizeof(Register)}};
  constant(body, 0);
  return body;
}

const Register *body_loop_indices(Body *body, size_t count) {
  Register *indices = arena_alloc(body->arena, count, sizeof *indices);
  for (size_t i = 0; i < count; i++) indices[i] = emit_loop_index(body, i);
  return indices;
}

void body_enter_reduction(Body *body) { body->loop_depth++; }

void body_bind(Body *body, MlirValue value, Register source) {
  *(Register *)ir_map_at(&body->registers, value.ptr) = source;
}

static DType dtype_of(Body *body, MlirValue value) {
  Tensor type = {0};
  body_fail(body, ir_type(value, &type));
  return type.dtype;
}

static Register number(Body *body, DType dtype, Word word) {
  scalar_narrow(dtype, &word, 1);
  return new_register(body, word);
}

static const Array *find_outside(Body *body, MlirValue value) {
  static const int64_t zero;
  static const Array placeholder = {{DTYPE_I64, .data = &zero}};
  const Array *array = call_lookup(body->call, value);
  if (!array) body_fail(body, error_new(ERROR_UNSUPPORTED, "its body makes tensors"));
  return array ? array : &placeholder;
}

Register body_find(Body *body, MlirValue value) {
  const Register *found = ir_map_find(&body->registers, value.ptr);
  if (found) return *found;
  const Array *array = find_outside(body, value);
  const Tensor *scalar = &array->tensor;
  if (scalar->shape.rank) {
    body_fail(body, error_new(ERROR_UNSUPPORTED, "its body computes on whole tensors"));
    return 0;
  }
  if (array->high) return body_read(body, array, dtype_of(body, value), &(Layout){0});
  return number(body, scalar->dtype,
                dtype_info(scalar->dtype)->is_float ? (Word){.f = tensor_f64(scalar, 0)}
                                                    : (Word){.i = tensor_i64(scalar, 0)});
}

// The registers of the operands from `first` on.
static Register *find_operands(Body *body, MlirOperation op, size_t first) {
  Register *found = arena_alloc(body->arena, ir_operand_count(op) + 3, sizeof *found);
  for (size_t i = first; i < ir_operand_count(op); i++)
    found[i - first] = body_find(body, ir_operand(op, i));
  return found;
}

static Register apply_expression(Body *body, MlirAffineExpr expression, const Register *dims,
                                 const Register *symbols) {
  if (mlirAffineExprIsADim(expression)) return dims[mlirAffineDimExprGetPosition(expression)];
  if (mlirAffineExprIsASymbol(expression))
    return symbols[mlirAffineSymbolExprGetPosition(expression)];
  if (mlirAffineExprIsAConstant(expression))
    return constant(body, mlirAffineConstantExprGetValue(expression));
  Register a = apply_expression(body, mlirAffineBinaryOpExprGetLHS(expression), dims, symbols);
  Register b = apply_expression(body, mlirAffineBinaryOpExprGetRHS(expression), dims, symbols);
  if (mlirAffineExprIsAAdd(expression)) return emit_index_op(body, "arith.addi", a, b);
  if (mlirAffineExprIsAMul(expression)) return emit_index_op(body, "arith.muli", a, b);
  if (mlirAffineExprIsACeilDiv(expression)) return emit_index_op(body, "arith.ceildivsi", a, b);
  Register floor = emit_index_op(body, "arith.floordivsi", a, b);
  if (mlirAffineExprIsAFloorDiv(expression)) return floor;
  return emit_index_op(body, "arith.subi", a, emit_index_op(body, "arith.muli", floor, b));
}

const Register *body_apply_map(Body *body, MlirAffineMap map, const Register *operands) {
  intptr_t count = mlirAffineMapGetNumResults(map);
  Register *results = arena_alloc(body->arena, (size_t)count, sizeof *results);
  for (intptr_t i = 0; i < count; i++)
    results[i] = apply_expression(body, mlirAffineMapGetResult(map, i), operands,
                                  operands + mlirAffineMapGetNumDims(map));
  return results;
}

Register body_read(Body *body, const Array *array, DType dtype, const Layout *layout) {
  return emit_value(body, (Instruction){CODE_READ, .operation.form.to = dtype, .array = array,
                                        .layout = *layout});
}

Register body_load(Body *body, const Array *array, DType dtype, const Register *indices) {
  return emit_value(body, (Instruction){CODE_LOAD, .operation.form.to = dtype, .array = array,
                                        .indices = indices});
}

void body_write(Body *body, const Array *array, DType dtype, const Layout *layout,
                Register source) {
  emit(body, (Instruction){CODE_WRITE, .a = source, .operation.form.to = dtype, .array = array,
                           .layout = *layout});
}

void body_reduce(Body *body, const char *name, const Array *array, DType dtype,
                 const Layout *layout, Register term) {
  emit(body, (Instruction){CODE_REDUCE, .a = term, .operation = {scalar_find(name), {dtype, dtype}},
                           .array = array, .layout = *layout});
}

// ---- Operations with one result.

static bool feeds_sum(MlirOperation op) {
  MlirOperation user = ir_only_user(ir_result(op, 0));
  return module_op_is(op, "arith.mulf") && !mlirOperationIsNull(user) &&
         !ir_is_tensor(ir_result(op, 0)) &&
         (module_op_is(user, "arith.addf") || module_op_is(user, "arith.subf"));
}

static Register compile_scalar(Body *body, MlirOperation op, const ScalarOp *scalar) {
  const Register *operands = find_operands(body, op, 0);
  MlirAttribute predicate = module_op_attribute(op, "predicate");
  ScalarForm form = {dtype_of(body, ir_operand(op, 0)), dtype_of(body, ir_result(op, 0)),
                     mlirAttributeIsNull(predicate) ? 0 : mlirIntegerAttrGetValueInt(predicate)};
  Operation operation = {scalar, form, 0, feeds_sum(op), body->loop_depth > 0};
  for (size_t i = 0; i < ir_operand_count(op); i++)
    operation.float_count += mlirTypeIsAFloat(ir_element_type(ir_operand(op, i)));
  return emit_value(body, (Instruction){CODE_APPLY, .a = operands[0], .b = operands[1],
                                        .c = operands[2], .operation = operation});
}

static Register compile_constant(Body *body, MlirOperation op) {
  MlirAttribute value = module_op_attribute(op, "value");
  DType dtype = dtype_of(body, ir_result(op, 0));
  if (mlirAttributeIsAFloat(value))
    return number(body, dtype, (Word){.f = mlirFloatAttrGetValueDouble(value)});
  if (mlirAttributeIsAInteger(value))
    return number(body, dtype, (Word){.i = mlirIntegerAttrGetValueInt(value)});
  body_fail(body, error_new(ERROR_UNSUPPORTED, "its body makes tensors"));
  return 0;
}

static Register compile_select(Body *body, MlirOperation op) {
  const Register *operands = find_operands(body, op, 0);
  return emit_value(body,
                    (Instruction){CODE_SELECT, .a = operands[0], .b = operands[1], .c = operands[2],
                                  .operation.form.to = dtype_of(body, ir_result(op, 0))});
}

static Register compile_index(Body *body, MlirOperation op) {
  return emit_loop_index(body, (size_t)mlirIntegerAttrGetValueInt(module_op_attribute(op, "dim")));
}

// JAX wraps scalars in tensors of rank 0, which fit a register.
static Register compile_wrapper(Body *body, MlirOperation op) {
  if (mlirShapedTypeGetRank(mlirValueGetType(ir_result(op, 0))) != 0)
    body_fail(body, error_new(ERROR_UNSUPPORTED, "its body makes tensors"));
  return find_operands(body, op, 0)[0];
}

static Register compile_extract(Body *body, MlirOperation op) {
  if (ir_operand_count(op) == 1) return body_find(body, ir_operand(op, 0));
  return body_load(body, find_outside(body, ir_operand(op, 0)), dtype_of(body, ir_result(op, 0)),
                   find_operands(body, op, 1));
}

static Register compile_dim(Body *body, MlirOperation op) {
  return emit_value(body, (Instruction){CODE_DIM, .a = body_find(body, ir_operand(op, 1)),
                                        .array = find_outside(body, ir_operand(op, 0))});
}

// The map of an affine.apply has one result. affine.min and affine.max take the least or greatest
// of several.
static Register compile_affine(Body *body, MlirOperation op) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(module_op_attribute(op, "map"));
  const Register *results = body_apply_map(body, map, find_operands(body, op, 0));
  const char *choice = module_op_is(op, "affine.min") ? "arith.minsi" : "arith.maxsi";
  Register chosen = results[0];
  for (intptr_t i = 1; i < mlirAffineMapGetNumResults(map); i++)
    chosen = emit_index_op(body, choice, chosen, results[i]);
  return chosen;
}

// ---- Control flow.

// Gives each result a new register.
static Register *bind_results(Body *body, MlirOperation op) {
  Register *results = arena_alloc(body->arena, ir_result_count(op), sizeof *results);
  for (size_t i = 0; i < ir_result_count(op); i++)
    body_bind(body, ir_result(op, i), results[i] = constant(body, 0));
  return results;
}

static void bind_arguments(Body *body, MlirBlock block, size_t first, const Register *sources) {
  for (size_t i = first; i < ir_argument_count(block); i++)
    body_bind(body, ir_argument(block, i), sources[i - first]);
}

// Moves the operands from `first` on into `targets`, all at once: a loop may swap what it carries.
static void move_operands(Body *body, MlirOperation op, size_t first, const Register *targets) {
  Register *sources = find_operands(body, op, first);
  size_t count = ir_operand_count(op) - first;
  for (size_t i = 0; i < count && count > 1; i++)
    sources[i] = emit_value(body, (Instruction){CODE_MOVE, .a = sources[i]});
  for (size_t i = 0; i < count; i++) emit_move(body, targets[i], sources[i]);
}

static void compile_if(Body *body, MlirOperation op) {
  const Register *results = bind_results(body, op);
  size_t to_else = emit_jump_unless(body, body_find(body, ir_operand(op, 0)), 0);
  move_operands(body, body_compile_block(body, ir_block(op, 0)), 0, results);
  size_t to_end = emit_jump_unless(body, constant(body, 0), 0);
  patch_jump(body, to_else);
  if (!mlirBlockIsNull(ir_block(op, 1)))
    move_operands(body, body_compile_block(body, ir_block(op, 1)), 0, results);
  patch_jump(body, to_end);
}

static MlirWalkResult find_branch(MlirOperation op, void *has_branch) {
  bool is_branch = module_op_is(op, "scf.for") || module_op_is(op, "scf.while") ||
                   module_op_is(op, "scf.if") || module_op_is(op, "cf.assert");
  *(bool *)has_branch |= is_branch;
  return MlirWalkResultAdvance;
}

// Whether the block can neither branch nor fail, so that it may run in lanes that do not need it.
static bool is_branch_free(MlirBlock block) {
  bool has_branch = false;
  IR_FOR_EACH_OP(op, block) mlirOperationWalk(op, find_branch, &has_branch, MlirWalkPreOrder);
  return !has_branch;
}

// The registers of an scf.for.
typedef struct {
  MlirOperation op;
  Register counter;
  const Register *carried;
} ForLoop;

static ForLoop begin_for(Body *body, MlirOperation op) {
  ForLoop loop = {op, .carried = bind_results(body, op)};
  loop.counter =
      emit_value(body, (Instruction){CODE_MOVE, .a = body_find(body, ir_operand(op, 0))});
  move_operands(body, op, 3, loop.carried);
  body_bind(body, ir_argument(ir_block(op, 0), 0), loop.counter);
  bind_arguments(body, ir_block(op, 0), 1, loop.carried);
  return loop;
}

// A copy of `source`. With a `mask`, it has `old` in the lanes where that is false.
static Register masked_copy(Body *body, Register mask, DType dtype, Register source, Register old) {
  return emit_value(body, mask ? (Instruction){CODE_SELECT, .a = mask, .b = source, .c = old,
                                               .operation.form.to = dtype}
                               : (Instruction){CODE_MOVE, .a = source});
}

// One step of the loop. With a `mask`, the lanes where that is false keep what they had.
static void compile_step(Body *body, const ForLoop *loop, Register mask) {
  body->loop_depth++;
  MlirOperation yield = body_compile_block(body, ir_block(loop->op, 0));
  body->loop_depth--;
  Register *next = find_operands(body, yield, 0);
  size_t count = ir_operand_count(yield);
  for (size_t i = 0; i < count; i++)
    next[i] =
        masked_copy(body, mask, dtype_of(body, ir_operand(yield, i)), next[i], loop->carried[i]);
  for (size_t i = 0; i < count; i++) emit_move(body, loop->carried[i], next[i]);
  Register counter =
      emit_index_op(body, "arith.addi", loop->counter, body_find(body, ir_operand(loop->op, 2)));
  emit_move(body, loop->counter,
            mask ? masked_copy(body, mask, DTYPE_I64, counter, loop->counter) : counter);
}

// Lanes may take different numbers of steps. If the body has no branches, they still run together,
// with the finished lanes masked.
static void compile_for(Body *body, MlirOperation op) {
  Register end = body_find(body, ir_operand(op, 1));
  ForLoop loop = begin_for(body, op);
  size_t top = body->machine.instruction_count;
  Register goes_on = emit_index_op(body, "arith.cmpi", loop.counter, end);
  ScalarForm *comparison = &body->machine.instructions[top].operation.form;
  comparison->to = DTYPE_BOOL;
  comparison->predicate = mlirAttributeIsNull(module_op_attribute(op, "unsignedCmp"))
                              ? PREDICATE_SIGNED_LESS
                              : PREDICATE_UNSIGNED_LESS;
  bool masks = is_branch_free(ir_block(op, 0));
  size_t to_end =
      emit(body, (Instruction){masks ? CODE_JUMP_IF_NONE : CODE_JUMP_UNLESS, .a = goes_on});
  compile_step(body, &loop, masks ? goes_on : 0);
  emit_jump_unless(body, constant(body, 0), top);
  patch_jump(body, to_end);
}

void body_begin_scan(Body *body, MlirOperation op, size_t loop, int64_t length) {
  ForLoop registers = begin_for(body, op);
  body->machine.scan_loop = loop;
  body->machine.scan_length = length;
  body->scan_top = body->machine.instruction_count;
  compile_step(body, &registers, 0);
}

static void compile_while(Body *body, MlirOperation op) {
  const Register *results = bind_results(body, op);
  Register *carried = arena_alloc(body->arena, ir_operand_count(op), sizeof *carried);
  for (size_t i = 0; i < ir_operand_count(op); i++) carried[i] = constant(body, 0);
  move_operands(body, op, 0, carried);
  bind_arguments(body, ir_block(op, 0), 0, carried);
  bind_arguments(body, ir_block(op, 1), 0, results);

  size_t top = body->machine.instruction_count;
  MlirOperation condition = body_compile_block(body, ir_block(op, 0));
  move_operands(body, condition, 1, results);
  size_t to_end = emit_jump_unless(body, body_find(body, ir_operand(condition, 0)), 0);
  move_operands(body, body_compile_block(body, ir_block(op, 1)), 0, carried);
  emit_jump_unless(body, constant(body, 0), top);
  patch_jump(body, to_end);
}

// A nested linalg.generic without loops, which JAX uses for scalars that it wraps in tensors of
// rank 0.
static void compile_generic(Body *body, MlirOperation op) {
  if (mlirAffineMapGetNumDims(ir_indexing_map(op, 0)) != 0)
    body_fail(body, error_new(ERROR_UNSUPPORTED, "its body computes on whole tensors"));
  bind_arguments(body, ir_block(op, 0), 0, find_operands(body, op, 0));
  move_operands(body, body_compile_block(body, ir_block(op, 0)), 0, bind_results(body, op));
}

static void compile_assert(Body *body, MlirOperation op) {
  MlirStringRef message = mlirStringAttrGetValue(module_op_attribute(op, "msg"));
  emit(body, (Instruction){CODE_ASSERT, .a = body_find(body, ir_operand(op, 0)),
                           .message = arena_strndup(body->arena, message.data, message.length)});
}

static const struct {
  const char *name;
  Register (*value)(Body *body, MlirOperation op);
  void (*statement)(Body *body, MlirOperation op);
} compilers[] = {
    {"affine.apply", compile_affine},
    {"affine.max", compile_affine},
    {"affine.min", compile_affine},
    {"arith.constant", compile_constant},
    {"arith.select", compile_select},
    {"cf.assert", .statement = compile_assert},
    {"linalg.generic", .statement = compile_generic},
    {"linalg.index", compile_index},
    {"scf.for", .statement = compile_for},
    {"scf.if", .statement = compile_if},
    {"scf.while", .statement = compile_while},
    {"tensor.dim", compile_dim},
    {"tensor.empty", compile_wrapper},
    {"tensor.extract", compile_extract},
    {"tensor.from_elements", compile_wrapper},
};

void body_compile_op(Body *body, MlirOperation op) {
  const char *name = ir_op_name(op);
  for (size_t i = 0; i < COUNT_OF(compilers); i++) {
    if (strcmp(compilers[i].name, name) != 0) continue;
    if (compilers[i].value)
      body_bind(body, ir_result(op, 0), compilers[i].value(body, op));
    else
      compilers[i].statement(body, op);
    return;
  }
  const ScalarOp *scalar = scalar_find(name);
  if (scalar && ir_operand_count(op) && ir_result_count(op) == 1)
    body_bind(body, ir_result(op, 0), compile_scalar(body, op, scalar));
  else
    body_fail(body, error_new(ERROR_UNSUPPORTED, "the host cannot evaluate %s", name));
}

MlirOperation body_compile_block(Body *body, MlirBlock block) {
  MlirOperation terminator = mlirBlockGetTerminator(block);
  IR_FOR_EACH_OP(op, block) {
    if (!mlirOperationEqual(op, terminator)) body_compile_op(body, op);
  }
  return terminator;
}

Error *body_run(Body *body, const Loops *loops) {
  if (body->err) return body->err;
  Loops nest = *loops;
  if (body->machine.scan_length) {
    emit(body, (Instruction){CODE_SCAN_NEXT, .target = body->scan_top});
    nest.sizes[body->machine.scan_loop] = 1;
  }
  return machine_run(&body->machine, &nest);
}
