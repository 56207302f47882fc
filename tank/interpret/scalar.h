// The scalar operations of arith and math.
#pragma once

#include "tank/dtype.h"

// An integer of any width is kept sign-extended, so that true is -1.
typedef union {
  double f;
  int64_t i;
} Word;

// What an operation may need to know besides its operands.
typedef struct {
  DType from;  // Of its first operand.
  DType to;
  int64_t predicate;
} ScalarForm;

typedef enum {
  SCALAR_PLAIN,
  SCALAR_CONVERTS,  // It rounds to its type at any precision.
  SCALAR_DIVIDES,   // It must not be applied to a second operand of zero.
} ScalarTrait;

typedef struct {
  const char *name;
  // The caller narrows or rounds the result to its type.
  Word (*apply)(Word a, Word b, Word c, const ScalarForm *form);
  ScalarTrait trait;
} ScalarOp;

// NULL if there is none of that name.
const ScalarOp *scalar_find(const char *name);

// How many of a word's high bits only repeat the sign of an element of `dtype`.
int scalar_spare_bits(DType dtype);
