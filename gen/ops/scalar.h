// The functions that graph_map applies to each element. gen/ops/scalar.c has a row for each.
#pragma once

#include "gen/graph/reference.h"

typedef enum {
  // Floats and integers. Integers wrap.
  SCALAR_NEG,
  SCALAR_ABS,
  SCALAR_SIGN,
  SCALAR_RELU,
  SCALAR_ADD,
  SCALAR_SUB,
  SCALAR_MUL,
  SCALAR_DIV,        // Integers round toward zero.
  SCALAR_FLOOR_DIV,  // Rounds down.
  SCALAR_REMAINDER,  // Has the divisor's sign.
  SCALAR_FMOD,       // Has the dividend's sign.
  SCALAR_MAX,        // These two keep NaN.
  SCALAR_MIN,
  SCALAR_SELECT,  // (bool condition, if true, if false)

  // The same, giving bool.
  SCALAR_EQ,
  SCALAR_NE,
  SCALAR_LT,
  SCALAR_LE,
  SCALAR_GT,
  SCALAR_GE,

  // Floats.
  SCALAR_FLOOR,
  SCALAR_CEIL,
  SCALAR_TRUNC,
  SCALAR_ROUND,  // Ties to even.
  SCALAR_SQRT,
  SCALAR_RSQRT,
  SCALAR_EXP,
  SCALAR_EXPM1,
  SCALAR_LOG,
  SCALAR_LOG1P,
  SCALAR_POW,
  SCALAR_SIN,
  SCALAR_COS,
  SCALAR_ATAN2,
  SCALAR_TANH,
  SCALAR_ERF,
  SCALAR_ERFC,
  SCALAR_SIGMOID,
  SCALAR_GELU,
  SCALAR_GELU_TANH,

  // Integers and bool.
  SCALAR_NOT,
  SCALAR_AND,
  SCALAR_OR,
  SCALAR_XOR,
  SCALAR_SHIFT_LEFT,  // By less than the width, and not by less than 0.
  SCALAR_SHIFT_RIGHT,

  SCALAR_COUNT,
} Scalar;

enum { MAX_ARITY = 3 };

// Sets result[i] from operands[k][i], for each i below `count`.
typedef void ScalarLoop(const Cell *const *operands, size_t count, Cell *result);

// How a function is computed on floats, or on integers and bool: by the reference, and in the IR
// (as generic_formula reads it). Both are NULL where it is not defined.
typedef struct {
  ScalarLoop *loop;
  const char *formula;
} ScalarForm;

typedef struct {
  const char *name;
  size_t arity;
  ScalarForm real;
  ScalarForm integer;
  bool gives_bool;
  bool divides;  // An integer second operand must not be 0.
} ScalarInfo;

const ScalarInfo *scalar_info(Scalar scalar);
const ScalarForm *scalar_form(Scalar scalar, DType dtype);
