// Has the device's own f16 do what the library would do on the bits of an f32. A sum, a difference
// or a product of two f16 is the same either way.
#include "runner/compiler/legalize/legalize.h"

// Whether an f32 is known to be an f16. A zero is left for hide_zero_factors to see.
static bool is_half(const Instruction *value) {
  if (value->opcode != KERNEL_CONSTANT) return instruction_applies(value, OP_FROM_HALF);
  return value->real != 0 && dtype_round(DTYPE_F16, value->real) == value->real;
}

static Instruction *to_half(Block *block, Instruction *value) {
  return instruction_applies(value, OP_FROM_HALF)
             ? value->args[0]
             : block_convert(block, OP_TO_HALF, TYPE_HALF, value);
}

static Instruction *round_to_half(Block *block, Instruction *value) {
  if (value->opcode != KERNEL_APPLY || !operator_is_basic(value->op) || !is_half(value->args[0]) ||
      !is_half(value->args[1]))
    return to_half(block, value);
  Instruction *first = to_half(block, value->args[0]), *second = to_half(block, value->args[1]);
  Instruction *result = block_apply(block, operator_id(value->op), first, second);
  result->is_exact = true;
  return result;
}

static void become(Instruction *instruction, OperatorId id, Instruction *argument) {
  instruction->op = operator_get(id);
  instruction->args[0] = argument;
}

// A driver may drop a conversion to f16 that is followed by the one back, and `precise` does not
// cover conversions. So between them stands a sum with -0, a value that the driver cannot see.
static Instruction *keep_rounding(Kernel *kernel, Block *block, Instruction *half) {
  if (!instruction_applies(half, OP_TO_HALF)) return half;
  Instruction *bits = kernel_opaque_constant(kernel, "minus_zero", 0x8000);
  Instruction *zero = block_convert(block, OP_HALF_OF_BITS, TYPE_HALF, bits);
  Instruction *sum = block_apply(block, OP_ADD, half, zero);
  sum->is_exact = true;
  return sum;
}

static void keep_roundings(void *kernel, Block *block, Instruction *instruction) {
  if (instruction_applies(instruction, OP_FROM_HALF))
    instruction->args[0] = keep_rounding(kernel, block, instruction->args[0]);
  block_append(block, instruction);
}

static void use_half(void *context, Block *block, Instruction *instruction) {
  Instruction **args = instruction->args;
  if (instruction_applies(instruction, OP_ROUND_F16))
    become(instruction, OP_FROM_HALF, round_to_half(block, args[0]));
  else if (instruction_applies(instruction, OP_F16_OF_BITS))
    become(instruction, OP_FROM_HALF, block_convert(block, OP_HALF_OF_BITS, TYPE_HALF, args[0]));
  else if (instruction_applies(instruction, OP_F16_BITS))
    become(instruction, OP_HALF_BITS, to_half(block, args[0]));
  else if (instruction->opcode == KERNEL_STORE && instruction_applies(args[1], OP_TO_HALF) &&
           instruction_applies(args[1]->args[0], OP_FROM_HALF))
    args[1] = args[1]->args[0]->args[0];
  block_append(block, instruction);
}

void kernel_use_half(Kernel *kernel) {
  kernel_edit(kernel, use_half, NULL);
  kernel_remove_unused(kernel);
  kernel_edit(kernel, keep_roundings, kernel);
}
