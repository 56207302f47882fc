// A *form* is one way to lay out a kernel's loops, such as a matmul in shared-memory tiles. Its
// *schedule* is the numbers that it leaves open, such as the size of those tiles. Choosing both
// comes before building, so that a choice can be printed, forced and tested.
#pragma once

#include "runner/compiler/ir/fusion.h"
#include "runner/compiler/ir/kernel.h"
#include "runner/compiler/ir/target.h"

typedef struct Form Form;
typedef struct Builder Builder;

typedef struct {
  const Form *form;
  int64_t workgroup_size;
  int64_t rows, columns;  // Of the elements that one invocation computes side by side.
  int64_t unroll;         // The steps of its main loop that one pass takes.
  size_t lane_factor;     // Of a matmul: the factor along which neighbouring lanes lie.
  bool has_quads;         // An invocation's columns are neighbours, to be loaded four at a time.
  int64_t teams;  // Into which a workgroup divides, each with results of its own. 0 if it does not.
  const MatrixShape *matrix;
} Schedule;

// What a form decides on.
typedef struct {
  ExprPool *pool;
  const Fusion *fusion;
  const CompileTarget *target;
  const Contraction *product;  // If the fusion is a matmul, and otherwise NULL.
} Problem;

struct Form {
  const char *name;  // In dumps, counters and demands, and for --flag form=NAME.
  unsigned tilings;  // Those in which it is taken without being asked for.
  bool (*applies)(const Problem *problem);
  Schedule (*choose)(const Problem *problem);
  void (*build)(Builder *builder, const Schedule *schedule);
};
