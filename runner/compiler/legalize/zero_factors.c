// Keeps a driver from seeing that a factor is zero, so that the product can still be NaN.
#include <math.h>

#include "runner/compiler/legalize/legalize.h"

static void hide(void *kernel, Block *block, Instruction *instruction) {
  bool is_product = instruction->is_exact && instruction_applies(instruction, OP_MULTIPLY);
  for (size_t i = 0; is_product && i < 2; i++) {
    const Instruction *factor = instruction->args[i];
    if (factor->opcode != KERNEL_CONSTANT || factor->real != 0 || signbit(factor->real)) continue;
    instruction->args[i] = block_convert(block, OP_CONVERT, factor->type.scalar,
                                         kernel_opaque_constant(kernel, "zero", 0));
  }
  block_append(block, instruction);
}

void kernel_hide_zero_factors(Kernel *kernel, const CompileTarget *target) {
  kernel_edit(kernel, hide, kernel);
}
