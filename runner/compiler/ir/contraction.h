// Finds a matrix product by its structure, whichever ops and views it was written with.
#pragma once

#include "runner/compiler/ir/axis_group.h"
#include "runner/compiler/ir/program.h"

typedef struct {
  Expr *value;
  AxisGroup own;  // The axes that only this factor depends on.
} Factor;

// A body whose only loop is the sum, over `counter`, of factors[0] * factors[1].
typedef struct {
  Expr *sum;
  Expr *counter;
  int64_t depth;
  Factor factors[2];
  AxisGroup batch;  // The other axes.
} Contraction;

// A matmul with no more rows than this, or no more columns, is *thin*.
enum { MAX_THIN_SIDE = 8 };

bool contraction_find(const Stage *stage, Expr *body, Contraction *out_contraction);
