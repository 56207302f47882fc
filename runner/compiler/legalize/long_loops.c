// For a driver that silently ends long loops. Such a loop takes several steps in each pass, and any
// that might have been cut short all the same checks that it reached its end.
#include <math.h>

#include "runner/compiler/legalize/legalize.h"

enum {
  MAX_STEPS = 65535,              // Of all loops in one invocation.
  MAX_OWN_STEPS = MAX_STEPS / 2,  // The rest is left for the kernel's other loops.
  MAX_UNROLL = 64,
};

typedef struct {
  Kernel *kernel;
  double steps;  // That an invocation may have taken so far.
} Guard;

static void unroll(Instruction *loop) {
  int copies = (int)fmin(ceil(loop->steps / MAX_OWN_STEPS), MAX_UNROLL);
  if (copies <= 1) return;
  Block step = loop->body;
  for (int i = 1; i < copies; i++) {
    Instruction *goes_on = block_apply(&loop->body, OP_LESS, loop->args[0], loop->args[1]);
    block_add_copy(block_if(&loop->body, goes_on), &step);
  }
  loop->steps = ceil(loop->steps / copies);
}

// Checks that counter >= end. It is written another way, since after the loop the driver would fold
// that comparison to true.
static void check_end(Kernel *kernel, Block *block, const Instruction *loop) {
  static const CheckSite site = {ERROR_UNSUPPORTED, "the driver ended a long loop early", -1};
  Instruction *counter = loop->args[0];
  Instruction *shortfall =
      block_apply(block, OP_XOR, block_apply(block, OP_MAX, counter, loop->args[1]), counter);
  block_check(block, kernel, block_apply(block, OP_EQUAL, shortfall, kernel_index(kernel, 0)), NULL,
              site);
}

// An invocation goes through the block `repeats` times.
static void guard_block(Guard *guard, Block *block, double repeats) {
  Block old = *block;
  *block = (Block){old.arena};
  for (size_t i = 0; i < old.count; i++) {
    Instruction *instruction = old.items[i];
    block_append(block, instruction);
    if (instruction->opcode != KERNEL_LOOP) {
      guard_block(guard, &instruction->body, repeats);
      continue;
    }
    unroll(instruction);
    guard->steps += repeats * instruction->steps;
    bool may_be_cut = instruction->is_dynamic || guard->steps > MAX_STEPS;
    guard_block(guard, &instruction->body, repeats * instruction->steps);
    if (!may_be_cut) continue;
    check_end(guard->kernel, block, instruction);
    guard->steps += MAX_STEPS;  // Later loops are checked too.
  }
}

static void note_hidden_loop(void *found, Instruction *instruction) {
  if (instruction->opcode == KERNEL_APPLY) *(bool *)found |= instruction->op->has_loop;
}

// A loop inside an operator cannot be checked. But a driver that has ended one loop allows each
// later loop one step, so the kernel ends with a loop that takes two.
static void add_last_loop(Kernel *kernel) {
  Instruction *counter = block_variable(&kernel->body, "k", kernel_index(kernel, 0));
  Instruction loop = {KERNEL_LOOP, .args = {counter, kernel_opaque_constant(kernel, "two", 2)},
                      .steps = 2, .is_dynamic = true};
  Block *body = &block_add(&kernel->body, loop)->body;
  block_assign(body, counter, block_apply(body, OP_ADD, counter, kernel_index(kernel, 1)));
}

void kernel_guard_long_loops(Kernel *kernel, const CompileTarget *target) {
  bool has_hidden_loop = false;
  kernel_visit(kernel, note_hidden_loop, &has_hidden_loop);
  if (has_hidden_loop) add_last_loop(kernel);
  guard_block(&(Guard){kernel}, &kernel->body, 1);
}
