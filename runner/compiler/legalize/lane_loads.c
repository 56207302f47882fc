// For a driver that gathers whatever differs from lane to lane. If instead all lanes load all the
// elements, and each then chooses its own, lavapipe's LLVM makes one vector load of that.
#include "runner/compiler/legalize/legalize.h"

enum { MAX_LANE_BITS = 6 };

typedef struct {
  Kernel *kernel;
  int64_t lanes;
  bool uses_lanes;
  PointerMap quad_addresses;  // For each address that lanes load from.
  Instruction *has_bit[MAX_LANE_BITS];
  Instruction *zero;  // The driver takes it to differ among the lanes.
} Joiner;

static void find_lane_loads(void *context, Instruction *instruction) {
  Joiner *joiner = context;
  joiner->uses_lanes |=
      instruction->opcode == KERNEL_BUILTIN && instruction->integer == BUILTIN_LANE;
  Instruction *address = instruction->args[0];
  if (instruction->opcode != KERNEL_LOAD_LANES || instruction->index != 1 ||
      pointer_map_get(&joiner->quad_addresses, address))
    return;
  Instruction *wide = arena_copy(joiner->kernel->body.arena, address, 1, sizeof *wide);
  wide->type.width = QUAD;
  pointer_map_set(&joiner->quad_addresses, address, wide);
}

// These stand at the kernel's top, where the driver folds them to constant vectors. In a loop it
// would not.
static Block test_lane_bits(Joiner *joiner) {
  Kernel *kernel = joiner->kernel;
  Block top = {kernel->body.arena};
  Instruction *lane = kernel_builtin(kernel, BUILTIN_LANE);
  for (int bit = 0; 1 << bit < joiner->lanes; bit++) {
    Instruction *masked = block_apply(&top, OP_AND, lane, kernel_index(kernel, 1 << bit));
    joiner->has_bit[bit] = block_apply(&top, OP_UNEQUAL, masked, kernel_index(kernel, 0));
  }
  joiner->zero = block_apply(&top, OP_SHIFT_RIGHT, lane, kernel_index(kernel, MAX_LANE_BITS + 2));
  return top;
}

// Of `count` quads from number `first`, the one that holds this lane's element.
static Instruction *choose_quad(const Joiner *joiner, Block *block, Instruction *address,
                                int64_t first, int64_t count) {
  if (count == 1)
    return block_add(block, (Instruction){KERNEL_LOAD, address->type, {address}, .integer = first});
  Instruction *low = choose_quad(joiner, block, address, first, count / 2);
  Instruction *high = choose_quad(joiner, block, address, first + count / 2, count / 2);
  return block_select(block, joiner->has_bit[1 + __builtin_ctzll((uint64_t)count)], high, low);
}

// The same among the words of `count` lanes from number `first`, which are not neighbours.
static Instruction *choose_word(const Joiner *joiner, Block *block, const Instruction *load,
                                int64_t first, int64_t count) {
  if (count == 1)
    return block_add(block, (Instruction){KERNEL_LOAD,
                                          load->type,
                                          {load->args[0]},
                                          .integer = load->integer + first * (int64_t)load->index});
  Instruction *low = choose_word(joiner, block, load, first, count / 2);
  Instruction *high = choose_word(joiner, block, load, first + count / 2, count / 2);
  return block_select(block, joiner->has_bit[__builtin_ctzll((uint64_t)count) - 1], high, low);
}

static void join_spaced_load(const Joiner *joiner, Block *block, Instruction *load) {
  Instruction *chosen = choose_word(joiner, block, load, 0, joiner->lanes);
  block->count--;
  *load = *chosen;
}

static void join_load(const Joiner *joiner, Block *block, Instruction *load) {
  Instruction *address = pointer_map_get(&joiner->quad_addresses, load->args[0]);
  Instruction *quad =
      choose_quad(joiner, block, address, load->integer / QUAD, joiner->lanes / QUAD);
  Instruction *halves[2];
  for (int64_t i = 0; i < 2; i++) {
    Instruction *even = block_component(block, quad, 2 * i);
    halves[i] =
        block_select(block, joiner->has_bit[0], block_component(block, quad, 2 * i + 1), even);
  }
  *load = (Instruction){KERNEL_APPLY,
                        load->type,
                        {joiner->has_bit[1], halves[1], halves[0]},
                        .op = operator_get(OP_SELECT),
                        .body = load->body};
}

// The end is made to look as if it differed among the lanes. Otherwise lavapipe branches between a
// pass's loads and its arithmetic, and spills all that was loaded. And the test stands last, since
// lavapipe runs what follows it once more, loads and all, with no lane on.
static void move_test_to_end(const Joiner *joiner, Instruction *loop) {
  Instruction *counter = loop->args[0], *start = counter->args[0], *end = loop->args[1];
  bool is_constant = start->opcode == KERNEL_CONSTANT && end->opcode == KERNEL_CONSTANT;
  if (is_constant ? start->integer >= end->integer : !loop->takes_a_step) return;
  Block *body = &loop->body;
  end = block_apply(body, OP_ADD, end, joiner->zero);
  block_add(block_if(body, block_apply(body, OP_AT_MOST, end, counter)),
            (Instruction){KERNEL_BREAK});
  loop->args[0] = loop->args[1] = NULL;
}

static void join(void *context, Block *block, Instruction *instruction) {
  const Joiner *joiner = context;
  if (instruction->opcode == KERNEL_LOAD_LANES)
    (instruction->index == 1 ? join_load : join_spaced_load)(joiner, block, instruction);
  if (instruction->opcode == KERNEL_LOOP) move_test_to_end(joiner, instruction);
  block_append(block, instruction);
  Instruction *wide = pointer_map_get(&joiner->quad_addresses, instruction);
  if (wide) block_append(block, wide);
}

void kernel_join_lane_loads(Kernel *kernel, const CompileTarget *target) {
  Joiner joiner = {kernel, target->device.lanes, .quad_addresses = {arena_create()}};
  kernel_visit(kernel, find_lane_loads, &joiner);
  if (joiner.uses_lanes) {
    Block top = test_lane_bits(&joiner);
    kernel_edit(kernel, join, &joiner);
    for (size_t i = 0; i < kernel->body.count; i++) block_append(&top, kernel->body.items[i]);
    kernel->body = top;
  }
  arena_destroy(joiner.quad_addresses.arena);
}
