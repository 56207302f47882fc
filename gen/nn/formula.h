// Elementwise arithmetic, written as text:
//
//     COMPUTE(graph, "gap := $0 - $1; where(gap > 0, gap * gap, 0)", x, y)
//
// $0, $1... are the nodes, which broadcast together, and `:=` names a step. A number takes the
// dtype of the node that it meets, or else that of $0. From loose to tight, the operators are | ^
// &, the comparisons, + -, * / %, and the prefixes - !. The constants are `inf`, `nan` and `pi`.
// Functions are the scalars of gen/ops/scalar.h, `where`, `signbit`, `copysign` and `stored`.
#pragma once

#include "gen/nn/tensors.h"

#define COMPUTE(graph, formula, ...) COMPUTE_STORED(graph, DTYPE_F64, formula, __VA_ARGS__)

// For a formula that calls `stored(x)`, which is graph_stored with the dtype `stored`.
#define COMPUTE_STORED(graph, stored, formula, ...) \
  graph_formula(graph, stored, formula, (const Node *[]){__VA_ARGS__})

const Node *graph_formula(Graph *graph, DType stored, const char *formula,
                          const Node *const *nodes);

// x, rounded as if it had been written to a tensor of `dtype` and read back, in the reference too.
// Frameworks round so between the steps of some ops. That matters before a jump, such as trunc, and
// where f16 or bf16 cancels or overflows.
const Node *graph_stored(Graph *graph, const Node *x, DType dtype);

// Parts of formulas. Each guards against overflow on the way.
#define SOFTPLUS(x) "(max(" x ", 0) + log1p(exp(-abs(" x "))))"
#define LOG_ADD_EXP(a, b) \
  "max(" a ", " b ") + log1p(where(" a " == " b ", 1, exp(-abs(" a " - " b "))))"
#define HYPOT(a, b)                                                       \
  "large := max(abs(" a "), abs(" b ")); ratio := min(abs(" a "), abs(" b \
  ")) / large; "                                                          \
  "where(abs(" a ") == inf | abs(" b                                      \
  ") == inf, inf, where(large == 0, 0, large * sqrt(1 + ratio * ratio)))"

// ---- For importers, whose formulas also name an op's arguments

// A node, or else a number that has no dtype yet.
typedef struct {
  const Node *node;
  double real;
  bool is_integer;  // Then `integer` is the exact value.
  int64_t integer;
} Term;

typedef struct {
  Graph *graph;
  DType dtype;  // Of a number that meets no node.
  DType stored;
  const Node *const *nodes;

  // Gives the value of a name. `fallback` is the 2 of `name=2`, or NULL.
  Term (*look_up)(void *owner, const char *name, const double *fallback);
  void *owner;
} FormulaContext;

const Node *formula_parse(const FormulaContext *context, const char *formula);
