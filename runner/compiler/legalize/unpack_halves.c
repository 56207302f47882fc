// For a driver whose own conversion from the bits of an f16 is exact, which Vulkan does not
// promise.
#include "runner/compiler/legalize/legalize.h"

static void replace(void *context, Instruction *instruction) {
  if (instruction_applies(instruction, OP_F16_OF_BITS))
    instruction->op = operator_named("unpack_half");
}

void kernel_unpack_halves(Kernel *kernel, const CompileTarget *target) {
  kernel_visit(kernel, replace, NULL);
}
