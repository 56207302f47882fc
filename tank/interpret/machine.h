// A small register machine, which runs the same instructions at each point of a loop nest. A
// register holds a value for each lane of a run of points, so one instruction does much work.
//
// A read out of bounds or a division by zero gives poison, as in MLIR: it spreads through
// arithmetic, a select may drop it, and only storing it or branching on it is a fault.
#pragma once

#include "tank/interpret/nest.h"

// Register 0 is always zero.
typedef size_t Register;

typedef enum {
  CODE_APPLY,         // result = operation(a, b, c)
  CODE_SELECT,        // result = a ? b : c
  CODE_MOVE,          // result = a
  CODE_INDEX,         // result = the point's index in the loop `target`
  CODE_READ,          // result = array[layout at the point]
  CODE_LOAD,          // result = array[indices]
  CODE_DIM,           // result = the size of the array's dimension a
  CODE_JUMP_UNLESS,   // to `target`, unless a
  CODE_JUMP_IF_NONE,  // to `target`, if a holds in no lane
  CODE_SCAN_NEXT,     // to `target`, with the next index in the scanned loop, if there is one
  CODE_ASSERT,        // Fails with `message`, unless a.

  // These come after all branches but CODE_SCAN_NEXT. There is at most one reduction, and then no
  // write.
  CODE_WRITE,   // array[layout at the point] = a
  CODE_REDUCE,  // array[layout at the point] = operation(itself, a): a sum or a maximum of floats
} Code;

typedef struct {
  Code code;
  Register result, a, b, c;
  Operation operation;  // Of the other codes, only `form.to`: the declared type of the value.
  const Array *array;   // At PRECISION_INTERVAL, one that is written has upper ends.
  Layout layout;
  const Register *indices;
  size_t target;
  const char *message;
} Instruction;

typedef struct {
  Arithmetic arithmetic;
  Instruction *instructions;
  size_t instruction_count;
  Word *registers;  // What each holds at the start.
  size_t register_count;

  // For instructions that end with CODE_SCAN_NEXT: which loop that walks, and its size.
  size_t scan_loop;
  int64_t scan_length;
} Machine;

MUST_CHECK Error *machine_run(const Machine *machine, const Loops *loops);
