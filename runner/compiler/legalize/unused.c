// Drops the values that nothing uses, so that a shader asks for no feature that it does not need.
#include "runner/compiler/legalize/legalize.h"

// An instruction that gives a value has no other effect.
static bool is_pure(const Instruction *instruction) { return instruction->type.width; }

// Goes backward, so that all uses of a value are seen before the value.
static void sweep(Block *block, bool *is_used) {
  size_t first = block->count;
  for (size_t i = block->count; i-- > 0;) {
    Instruction *instruction = block->items[i];
    if (is_pure(instruction) && !is_used[instruction->id]) continue;
    sweep(&instruction->body, is_used);
    for (size_t k = 0; k < COUNT_OF(instruction->args) && instruction->args[k]; k++)
      is_used[instruction->args[k]->id] = true;
    block->items[--first] = instruction;
  }
  Block old = *block;
  *block = (Block){old.arena};
  for (size_t i = first; i < old.count; i++) block_append(block, old.items[i]);
}

void kernel_remove_unused(Kernel *kernel) {
  Arena *arena = arena_create();
  sweep(&kernel->body, arena_alloc(arena, kernel_number(kernel) + 1, sizeof(bool)));
  arena_destroy(arena);
}
