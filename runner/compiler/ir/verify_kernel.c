#include "runner/compiler/ir/verify.h"

typedef struct {
  const Kernel *kernel;
  PointerMap visible;  // The instructions that the next may use.
  size_t loop_depth;
} Verifier;

static bool same_type(ValueType a, ValueType b) {
  return a.scalar == b.scalar && a.width == b.width && a.matrix == b.matrix;
}

static bool is_scalar(const Instruction *value, Type type) {
  return value && same_type(value->type, scalar_type(type));
}

static bool is_kind(const Instruction *value, Opcode opcode) {
  return value && value->opcode == opcode;
}

static size_t count_args(const Instruction *instruction) {
  size_t count = 0;
  while (count < COUNT_OF(instruction->args) && instruction->args[count]) count++;
  return count;
}

static bool apply_is_sound(const Instruction *apply) {
  size_t count = count_args(apply), first = operator_id(apply->op) == OP_SELECT;
  if (count != apply->op->arity || (first && !is_scalar(apply->args[0], TYPE_BOOL))) return false;
  for (size_t i = first; i < count; i++)
    if (!same_type(apply->args[i]->type, apply->args[first]->type)) return false;
  // Only conversions, which have one argument, give a type of their own.
  if (apply->op->is_test) return is_scalar(apply, TYPE_BOOL);
  return count == 1 || same_type(apply->type, apply->args[first]->type);
}

static bool access_is_sound(const Kernel *kernel, const Instruction *access) {
  const Instruction *address = access->args[0];
  bool is_store = access->opcode == KERNEL_STORE;
  const Instruction *value = is_store ? access->args[1] : access;
  return is_kind(address, KERNEL_ADDRESS) && value && same_type(value->type, address->type) &&
         kernel->operands[address->index].is_written == is_store;
}

static bool shared_access_is_sound(const Kernel *kernel, const Instruction *access) {
  const Instruction *value = access->args[1] ?: access;
  return access->index < kernel->array_count && is_scalar(access->args[0], TYPE_INT) &&
         same_type(value->type, kernel->arrays[access->index].type);
}

static bool has_role(const Instruction *value, MatrixRole role) {
  return value && value->type.matrix == role;
}

static bool matrix_op_is_sound(const Kernel *kernel, const Instruction *op) {
  Instruction *const *args = op->args;
  if (op->opcode == KERNEL_MATRIX_ZERO) return has_role(op, MATRIX_SUM);
  if (op->opcode == KERNEL_MATRIX_MULTIPLY)
    return has_role(args[0], MATRIX_FIRST) && has_role(args[1], MATRIX_SECOND) &&
           has_role(args[2], MATRIX_SUM);
  return op->index < kernel->array_count && is_scalar(args[0], TYPE_INT) &&
         (op->opcode == KERNEL_MATRIX_LOAD || has_role(args[1], MATRIX_SUM));
}

static bool is_sound(const Verifier *verifier, const Instruction *instruction) {
  const Kernel *kernel = verifier->kernel;
  const Instruction *a = instruction->args[0], *b = instruction->args[1];
  switch (instruction->opcode) {
    case KERNEL_CONSTANT:
    case KERNEL_BUILTIN:
    case KERNEL_PARAMETER: return false;
    case KERNEL_APPLY: return apply_is_sound(instruction);
    case KERNEL_VECTOR: return count_args(instruction) == instruction->type.width;
    case KERNEL_COMPONENT: return a && instruction->integer < a->type.width;
    case KERNEL_VARIABLE: return a && same_type(a->type, instruction->type);
    case KERNEL_ASSIGN: return is_kind(a, KERNEL_VARIABLE) && b && same_type(a->type, b->type);
    case KERNEL_ADDRESS:
      return instruction->index < kernel->operand_count && is_scalar(a, TYPE_INT);
    case KERNEL_LOAD:
    case KERNEL_LOAD_LANES:
    case KERNEL_STORE: return access_is_sound(kernel, instruction);
    case KERNEL_SHARED_LOAD:
    case KERNEL_SHARED_OR:
    case KERNEL_SHARED_STORE: return shared_access_is_sound(kernel, instruction);
    case KERNEL_SUBGROUP_REDUCE: return a && same_type(a->type, instruction->type);
    case KERNEL_MATRIX_LOAD:
    case KERNEL_MATRIX_STORE:
    case KERNEL_MATRIX_ZERO:
    case KERNEL_MATRIX_MULTIPLY: return kernel->matrix && matrix_op_is_sound(kernel, instruction);
    case KERNEL_CHECK:
      return instruction->index < kernel->site_count && is_scalar(a, TYPE_BOOL) &&
             is_scalar(b, TYPE_INT);
    case KERNEL_IF: return is_scalar(a, TYPE_BOOL);
    case KERNEL_LOOP: return !a || (is_kind(a, KERNEL_VARIABLE) && is_scalar(b, TYPE_INT));
    case KERNEL_BREAK: return verifier->loop_depth > 0;
    case KERNEL_SUBGROUP_ELECT:
    case KERNEL_BARRIER:
    case KERNEL_RETURN: break;
  }
  return true;
}

static Error *verify_block(Verifier *verifier, const Block *block) {
  for (size_t i = 0; i < block->count; i++) {
    Instruction *instruction = block->items[i];
    for (size_t k = 0; k < count_args(instruction); k++) {
      const Instruction *arg = instruction->args[k];
      if (instruction_is_in_block(arg) && !pointer_map_get(&verifier->visible, arg))
        return error_new(ERROR_CRASH, "instruction %zu uses a value that does not reach it",
                         instruction->id);
    }
    if (!is_sound(verifier, instruction))
      return error_new(ERROR_CRASH, "instruction %zu has the wrong arguments, or the wrong place",
                       instruction->id);
    verifier->loop_depth += instruction->opcode == KERNEL_LOOP;
    Error *err = verify_block(verifier, &instruction->body);
    if (err) return err;
    verifier->loop_depth -= instruction->opcode == KERNEL_LOOP;
    if (instruction->type.width) pointer_map_set(&verifier->visible, instruction, instruction);
  }
  for (size_t i = 0; i < block->count; i++)
    pointer_map_set(&verifier->visible, block->items[i], NULL);
  return NULL;
}

Error *kernel_verify(const Kernel *kernel) {
  Verifier verifier = {kernel, {arena_create()}};
  kernel_number(kernel);
  Error *err = verify_block(&verifier, &kernel->body);
  arena_destroy(verifier.visible.arena);
  return err;
}
