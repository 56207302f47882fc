// Keeps a driver from seeing that an i64 is a widened i32, by adding a zero that it cannot fold.
#include "runner/compiler/legalize/legalize.h"

// Besides conversions, the library's counts of bits widen an i32. All these have one argument.
static void hide(void *kernel, Block *block, Instruction *instruction) {
  if (instruction->opcode == KERNEL_APPLY && instruction->op->arity == 1 &&
      instruction->type.scalar == TYPE_LONG) {
    Instruction *widened = block_add(block, *instruction);
    Instruction *zero = kernel_opaque_constant(kernel, "zero", 0);
    instruction->op = operator_get(OP_ADD);
    instruction->args[0] = widened;
    instruction->args[1] = block_convert(block, OP_CONVERT, TYPE_LONG, zero);
  }
  block_append(block, instruction);
}

void kernel_hide_widenings(Kernel *kernel, const CompileTarget *target) {
  kernel_edit(kernel, hide, kernel);
}
