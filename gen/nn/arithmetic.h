// Elementwise functions that frameworks share, beyond the scalars of gen/ops/scalar.h.
#pragma once

#include "gen/nn/formula.h"

// Formulas, of the term x.
#define COSINE_OF_ARCSINE(x) "sqrt((1 - " x ") * (1 + " x "))"
#define TAN(x) "sin(" x ") / cos(" x ")"
#define ASIN(x) "atan2(" x ", " COSINE_OF_ARCSINE(x) ")"
#define ACOS(x) "atan2(" COSINE_OF_ARCSINE(x) ", " x ")"
#define SINH(x)                                                                   \
  "root := exp(abs(" x ") / 2); where(abs(" x ") < 40, (expm1(" x ") - expm1(-" x \
  ")) * 0.5, "                                                                    \
  "sign(" x ") * 0.5 * root * root)"
#define COSH(x) "root := exp(abs(" x ") / 2); 0.5 * root * root + 0.5 / root / root"
#define ASINH(x)                                     \
  "sign(" x ") * where(abs(" x ") > 1e9, log(abs(" x \
  ")) + 0.6931471805599453, "                        \
  "log1p(abs(" x ") + " x " * " x " / (1 + sqrt(1 + " x " * " x "))))"
#define ACOSH(x)              \
  "where(" x " > 1e9, log(" x \
  ") + 0.6931471805599453, "  \
  "log1p(" x " - 1 + sqrt(" x " - 1) * sqrt(" x " + 1)))"
#define ATANH(x) "(log1p(" x ") - log1p(-" x ")) * 0.5"
#define ELU(x, alpha, input_scale) \
  "where(" x " > 0, " x ", expm1(" x " * " input_scale ") * " alpha ")"
#define MISH(x) x " * tanh" SOFTPLUS(x)
#define HARD_SWISH(x) x " * min(relu(" x " + 3), 6) / 6"

// x to the power of a number, by multiplications or a square root. NULL if that will not do.
const Node *graph_simple_power(Graph *graph, const Node *x, double exponent);

// For floats or integers. An integer's power wraps, and a negative one is rounded toward zero.
const Node *graph_power(Graph *graph, const Node *base, const Node *exponent);

// By SCALAR_SHIFT_LEFT or SCALAR_SHIFT_RIGHT. An amount that is negative, or not less than the
// width, shifts all bits out.
const Node *graph_shift(Graph *graph, Scalar direction, const Node *x, const Node *amount);
