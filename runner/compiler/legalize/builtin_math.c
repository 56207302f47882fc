// For math=builtin: replaces each f32 function NAME with builtin_NAME, if there is one. That
// calls the driver's own (glsl/library/builtin.glsl). f64 keeps the library's functions.
#include <stdio.h>

#include "runner/compiler/legalize/legalize.h"

static void replace(void *context, Instruction *instruction) {
  if (instruction->opcode != KERNEL_APPLY || instruction->type.scalar != TYPE_FLOAT) return;
  char name[64];
  snprintf(name, sizeof name, "builtin_%s", instruction->op->name);
  instruction->op = operator_named(name) ?: instruction->op;
}

void kernel_use_builtin_math(Kernel *kernel) { kernel_visit(kernel, replace, NULL); }
