// A small register machine, which runs the same instructions at each point of a loop nest.
//
// A read out of bounds or a division by zero gives poison, as in MLIR: it spreads through
// arithmetic, a select may drop it, and only storing it or branching on it is a fault.
#pragma once

#include "tank/interpret/array.h"
#include "tank/interpret/scalar.h"

// Registers 0 to MAX_LOOPS - 1 hold the point's indices.
typedef size_t Register;

typedef struct {
  Word word;
  bool is_poison;
} Cell;

typedef enum {
  CODE_APPLY,        // result = op(a, b, c)
  CODE_SELECT,       // result = a ? b : c
  CODE_MOVE,         // result = a
  CODE_LOAD,         // result = tensor[indices]
  CODE_STORE,        // tensor[indices] = a
  CODE_DIM,          // result = the size of the tensor's dimension a
  CODE_JUMP_UNLESS,  // to `target`, unless a
  CODE_ASSERT,       // Fails with `message`, unless a.
} Code;

typedef struct {
  Code code;
  Register result, a, b, c;
  int spare_bits;  // Of the result.
  bool rounds;     // The result is rounded to `form.to`.
  const ScalarOp *op;
  ScalarForm form;
  const Tensor *tensor;
  const Register *indices;
  size_t target;
  const char *message;
} Instruction;

typedef struct {
  Instruction *instructions;
  size_t instruction_count;
  Cell *cells;  // What each register holds at the start.
  size_t cell_count;
} Machine;

typedef struct {
  size_t count;
  int64_t sizes[MAX_LOOPS];
  bool is_parallel[MAX_LOOPS];  // Points that differ in this loop store to different elements.
} Loops;

MUST_CHECK Error *machine_run(const Machine *machine, const Loops *loops);
