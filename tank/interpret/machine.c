#include "tank/interpret/machine.h"

#include <stdlib.h>
#include <string.h>

#include "tank/parallel.h"

enum { MAX_PARTS = 32, INSTRUCTIONS_PER_PART = 50000 };

static const char undefined[] = "it reads outside a tensor, or divides an integer by zero";

static Word narrow(Word word, int spare_bits) {
  return (Word){.i = (int64_t)((uint64_t)word.i << spare_bits) >> spare_bits};
}

static Cell apply(const Instruction *at, const Cell *cells) {
  const Cell *a = &cells[at->a], *b = &cells[at->b], *c = &cells[at->c];
  if (at->op->trait == SCALAR_DIVIDES && !b->word.i) return (Cell){.is_poison = true};
  Word word = narrow(at->op->apply(a->word, b->word, c->word, &at->form), at->spare_bits);
  if (at->rounds)
    word.f = at->form.to == DTYPE_F32 ? (float)word.f : dtype_round(at->form.to, word.f);
  return (Cell){word, a->is_poison || b->is_poison || c->is_poison};
}

static Cell choose(const Instruction *at, const Cell *cells) {
  Cell chosen = cells[cells[at->a].word.i ? at->b : at->c];
  chosen.is_poison |= cells[at->a].is_poison;
  return chosen;
}

static bool locate(const Instruction *at, const Cell *cells, size_t *out_offset) {
  const Shape *shape = &at->tensor->shape;
  size_t offset = 0;
  for (size_t i = 0; i < shape->rank; i++) {
    const Cell *index = &cells[at->indices[i]];
    if (index->is_poison || (uint64_t)index->word.i >= (uint64_t)shape->dims[i]) return false;
    offset = offset * (size_t)shape->dims[i] + (size_t)index->word.i;
  }
  *out_offset = offset;
  return true;
}

static Cell load(const Instruction *at, const Cell *cells) {
  const Tensor *tensor = at->tensor;
  size_t offset;
  if (!locate(at, cells, &offset)) return (Cell){.is_poison = true};
  if (dtype_info(tensor->dtype)->is_float) return (Cell){{.f = tensor_f64(tensor, offset)}};
  return (Cell){narrow((Word){.i = tensor_i64(tensor, offset)}, at->spare_bits)};
}

static bool store(const Instruction *at, const Cell *cells) {
  void *elements = (void *)at->tensor->data;
  size_t offset;
  if (cells[at->a].is_poison || !locate(at, cells, &offset)) return false;
  if (at->tensor->dtype == DTYPE_F64)
    ((double *)elements)[offset] = cells[at->a].word.f;
  else
    dtype_store_i64(at->tensor->dtype, elements, offset, cells[at->a].word.i);
  return true;
}

static Cell measure(const Instruction *at, const Cell *cells) {
  const Shape *shape = &at->tensor->shape;
  uint64_t dim = (uint64_t)cells[at->a].word.i;
  return dim < shape->rank ? (Cell){{.i = shape->dims[dim]}} : (Cell){.is_poison = true};
}

// Gives the fault, or NULL.
static const char *run_point(const Machine *machine, Cell *cells) {
  for (size_t next = 0; next < machine->instruction_count;) {
    const Instruction *at = &machine->instructions[next++];
    switch (at->code) {
      case CODE_APPLY: cells[at->result] = apply(at, cells); break;
      case CODE_SELECT: cells[at->result] = choose(at, cells); break;
      case CODE_MOVE: cells[at->result] = cells[at->a]; break;
      case CODE_LOAD: cells[at->result] = load(at, cells); break;
      case CODE_DIM: cells[at->result] = measure(at, cells); break;
      case CODE_STORE:
        if (!store(at, cells)) return undefined;
        break;
      case CODE_JUMP_UNLESS:
        if (cells[at->a].is_poison) return undefined;
        if (!cells[at->a].word.i) next = at->target;
        break;
      case CODE_ASSERT:
        if (cells[at->a].is_poison) return undefined;
        if (!cells[at->a].word.i) return at->message;
        break;
    }
  }
  return NULL;
}

// The nest, in parts along one parallel loop.
typedef struct {
  const Machine *machine;
  const Loops *loops;
  size_t split;
  int64_t part_count;
  const char *faults[MAX_PARTS];
} Nest;

static void run_part(void *context, size_t part) {
  Nest *nest = context;
  int64_t begins[MAX_LOOPS] = {0}, ends[MAX_LOOPS];
  memcpy(ends, nest->loops->sizes, sizeof ends);
  begins[nest->split] = ends[nest->split] * (int64_t)part / nest->part_count;
  ends[nest->split] = ends[nest->split] * (int64_t)(part + 1) / nest->part_count;

  Cell *cells = memory_alloc(nest->machine->cell_count, sizeof *cells);
  memcpy(cells, nest->machine->cells, nest->machine->cell_count * sizeof *cells);
  cells[nest->split].word.i = begins[nest->split];
  const char *fault = NULL;
  for (bool has_next = true; has_next && !(fault = run_point(nest->machine, cells));) {
    has_next = false;
    for (size_t loop = nest->loops->count; loop-- && !has_next;) {
      has_next = ++cells[loop].word.i < ends[loop];
      if (!has_next) cells[loop].word.i = begins[loop];
    }
  }
  nest->faults[part] = fault;
  free(cells);
}

Error *machine_run(const Machine *machine, const Loops *loops) {
  Nest nest = {.machine = machine, .loops = loops, .part_count = 1};
  double work = (double)machine->instruction_count;
  for (size_t i = 0; i < loops->count; i++) {
    work *= (double)loops->sizes[i];
    if (!loops->is_parallel[i] || loops->sizes[i] <= nest.part_count) continue;
    if (nest.part_count == MAX_PARTS) continue;
    nest.split = i;
    nest.part_count = loops->sizes[i] < MAX_PARTS ? loops->sizes[i] : MAX_PARTS;
  }
  if (work == 0) return NULL;
  if (work < (double)nest.part_count * INSTRUCTIONS_PER_PART)
    nest.part_count = 1 + (int64_t)(work / INSTRUCTIONS_PER_PART);

  parallel_for((size_t)nest.part_count, run_part, &nest);
  for (int64_t i = 0; i < nest.part_count; i++)
    if (nest.faults[i]) return error_new(ERROR_INPUT, "%s", nest.faults[i]);
  return NULL;
}
