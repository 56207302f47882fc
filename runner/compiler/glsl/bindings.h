// Where a printed shader expects its operands and its arguments.
#pragma once

#include "runner/compiler/ir/kernel.h"

// Each operand has two binding numbers: this one for a storage buffer, and the next for texels.
static inline uint32_t glsl_binding(size_t operand) {
  return (uint32_t)(FIRST_OPERAND_BINDING + 2 * operand);
}

// An instance's arguments are its parameters and then, with pointers, two words for each operand.
static inline size_t glsl_argument_count(const Kernel *kernel, bool uses_pointers) {
  return kernel->parameter_count + (uses_pointers ? 2 * kernel->operand_count : 0);
}
