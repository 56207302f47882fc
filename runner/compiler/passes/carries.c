// An output that is an update in place of its carried input lies in that input's memory already.
// Any other is copied there, after all else has been computed.
#include "runner/compiler/passes/passes.h"

static bool is_carried_into(const Program *program, size_t output, const Stage *input) {
  for (size_t i = 0; i < program->carry_count; i++)
    if (program->carries[i].input == input) return program->carries[i].output == output;
  return false;
}

// The last stage that has the memory of `input`.
static Stage *find_last_reuse(const Program *program, const Stage *input) {
  size_t i = program->stages.count - 1;
  while (program->stages.items[i]->memory != input) i--;
  return program->stages.items[i];
}

void program_write_back_carries(Program *program) {
  Stage **outputs = program->outputs.items;
  // An output that lies where another is to go moves out first.
  for (size_t i = 0; i < program->outputs.count; i++) {
    const Stage *memory = outputs[i]->memory;
    if (memory->is_carried && !is_carried_into(program, i, memory))
      outputs[i] = program_add_copy(program, outputs[i]);
  }
  for (size_t i = 0; i < program->carry_count; i++) {
    StageCarry carry = program->carries[i];
    Stage *result = outputs[carry.output];
    if (result->memory == carry.input) continue;
    Stage *home = program_add_reuse(program, find_last_reuse(program, carry.input));
    home->label = result->label;
    home->is_kept = true;
    program_add_overwrite(program, home, result);
    outputs[carry.output] = home;
  }
}
