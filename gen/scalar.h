// The functions that graph_map applies to each element. gen/ops/scalar.c has a row for each.
#pragma once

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
  SCALAR_TANH,
  SCALAR_ERF,
  SCALAR_SIGMOID,
  SCALAR_GELU,
  SCALAR_GELU_TANH,

  // Integers and bool.
  SCALAR_NOT,
  SCALAR_AND,
  SCALAR_OR,
  SCALAR_XOR,

  SCALAR_COUNT,
} Scalar;
