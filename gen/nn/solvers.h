// Inverses, determinants and systems of equations. The matrices are the last two axes, and must be
// small and of a static size, since each step of an elimination is written out.
#pragma once

#include "gen/nn/tensors.h"

const Node *graph_identity(Graph *graph, DType dtype, Size order);

typedef struct {
  const Node *solution;
  const Node *sign;  // Of the determinant, like the next two.
  const Node *magnitude;
  const Node *log_magnitude;
  const Node *info;  // As LAPACK's: the first step that failed, counting from 1, or 0.
} Elimination;

// Solves a x = b, with partial pivoting. If b is NULL, it only finds the determinant.
Elimination graph_solve(Graph *graph, const Node *a, const Node *b);
Elimination graph_invert(Graph *graph, const Node *a);

// A negative exponent gives a power of the inverse.
const Node *graph_matrix_power(Graph *graph, const Node *base, int64_t exponent, DType stored);

typedef struct {
  bool is_upper;           // The other triangle is not read.
  bool is_transposed;      // Solve with the transpose of that triangle.
  bool has_unit_diagonal;  // The diagonal is not read either, and counts as ones.
} Triangle;

const Node *graph_solve_triangular(Graph *graph, const Node *a, const Node *b, Triangle triangle);

// The lower factor, from x's lower triangle. `out_info` is as in Elimination.
const Node *graph_cholesky(Graph *graph, const Node *x, const Node **out_info);
