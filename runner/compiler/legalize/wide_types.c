// i64 and f64, which a device may lack.
#include "runner/compiler/legalize/legalize.h"

static Error *lack(const char *feature, const char *use) {
  return error_new(ERROR_UNSUPPORTED, "the device lacks %s, which %s needs", feature, use);
}

Error *kernel_check_doubles(Kernel *kernel, const Capabilities *device) {
  static const CheckSite site = {ERROR_UNSUPPORTED,
                                 "the device computes f64 with less than f64's precision", -1};
  if (!device->has_float64) return lack("shaderFloat64", "f64");
  Instruction *one = kernel_opaque_constant(kernel, "one", 1);
  block_check(&kernel->body, kernel, block_apply(&kernel->body, OP_CAN_JUDGE_DOUBLES, one, NULL),
              NULL, site);
  return NULL;
}

typedef struct {
  Kernel *kernel;
  const char *impossible;  // The first thing that cannot be done in 32 bits.
} Narrower;

// In memory an i64 keeps its size, and is a pair of words.
static const ValueType pair = {TYPE_INT, 2};

static bool is_long(const Instruction *value) {
  return value->type.width && value->type.scalar == TYPE_LONG;
}

static Instruction *as_float(Block *block, Instruction *value) {
  return value->type.scalar == TYPE_FLOAT ? value
                                          : block_convert(block, OP_CONVERT, TYPE_FLOAT, value);
}

// f32 is close enough to tell whether the true result fits in 32 bits.
static void check_overflow(Kernel *kernel, Block *block, const Instruction *apply) {
  static const CheckSite site = {
      ERROR_UNSUPPORTED, "a value needs more than 32 bits, and the device lacks shaderInt64", -1};
  Instruction *estimate = as_float(block, apply->args[0]);
  if (apply->args[1])
    estimate =
        block_apply(block, operator_id(apply->op), estimate, as_float(block, apply->args[1]));
  block_check(block, kernel, block_apply(block, OP_FITS_INT, estimate, NULL), NULL, site);
}

static void narrow_apply(Narrower *narrower, Block *block, const Instruction *apply) {
  const Operator *op = apply->op;
  const Instruction *last = apply->args[op->arity - 1];
  OperatorId id = operator_id(op);
  if (!is_long(apply) && !is_long(last)) return;
  bool sees_high_bits = (op->is_unsigned && id != OP_BELOW) || op->is_costly ||
                        id == OP_SHIFT_LEFT || id == OP_BITCAST;
  if (operator_is_basic(op) || (id == OP_CONVERT && type_is_real(last->type.scalar)))
    check_overflow(narrower->kernel, block, apply);
  else if (sees_high_bits && !narrower->impossible)
    narrower->impossible = op->mlir[0] ?: op->name;
}

static void narrow(void *context, Block *block, Instruction *instruction) {
  Narrower *narrower = context;
  Instruction **args = instruction->args;
  if (instruction->opcode == KERNEL_APPLY) narrow_apply(narrower, block, instruction);
  if (instruction->opcode == KERNEL_LOAD && is_long(instruction)) {
    Instruction *words = block_add(block, *instruction);
    words->type = pair;
    *instruction = (Instruction){KERNEL_COMPONENT, instruction->type, {words}, .body = words->body};
  }
  if (instruction->opcode == KERNEL_STORE && is_long(args[1])) {
    Instruction *sign =
        block_apply(block, OP_SHIFT_RIGHT, args[1], kernel_index(narrower->kernel, 31));
    args[1] = block_add(block, (Instruction){KERNEL_VECTOR, pair, {args[1], sign}});
  }
  block_append(block, instruction);
}

static void retype(void *context, Instruction *instruction) {
  Narrower *narrower = context;
  if (!is_long(instruction)) return;
  instruction->type = instruction->opcode == KERNEL_ADDRESS ? pair : scalar_type(TYPE_INT);
  if (instruction->opcode != KERNEL_CONSTANT ||
      instruction->integer == (int32_t)instruction->integer)
    return;
  if (!instruction->may_saturate && !narrower->impossible)
    narrower->impossible = "a constant beyond 32 bits";
  instruction->integer = instruction->integer < 0 ? INT32_MIN : INT32_MAX;
}

Error *kernel_narrow_longs(Kernel *kernel) {
  Narrower narrower = {kernel};
  kernel_edit(kernel, narrow, &narrower);
  kernel_visit(kernel, retype, &narrower);
  for (size_t i = 0; i < kernel->operand_count; i++)
    if (kernel->operands[i].word.scalar == TYPE_LONG) kernel->operands[i].word = pair;
  for (size_t i = 0; i < kernel->array_count; i++)
    if (kernel->arrays[i].type.scalar == TYPE_LONG) kernel->arrays[i].type.scalar = TYPE_INT;
  return narrower.impossible ? lack("shaderInt64", narrower.impossible) : NULL;
}
