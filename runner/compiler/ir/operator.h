// Scalar operators: one row each, with its names in MLIR and what the compiler may assume of it.
#pragma once

#include "runner/compiler/ir/expr.h"

// Those that the compiler reasons about. The table has more rows, which it only passes through.
typedef enum {
  OP_ADD,
  OP_SUBTRACT,
  OP_MULTIPLY,
  OP_DIVIDE,
  OP_REMAINDER,
  OP_DIVIDE_UNSIGNED,
  OP_REMAINDER_UNSIGNED,
  OP_FLOOR_DIVIDE,
  OP_CEIL_DIVIDE,
  OP_INDEX_DIVIDE,  // Made by index.h alone, like the next.
  OP_INDEX_MODULO,
  OP_MIN,
  OP_MAX,
  OP_MINIMUM,  // Of floats, keeping NaN, like the next.
  OP_MAXIMUM,
  OP_AND,
  OP_OR,
  OP_XOR,
  OP_BOTH,
  OP_EITHER,
  OP_NOT,
  OP_EQUAL,  // What this and the next three say of NaN means nothing.
  OP_UNEQUAL,
  OP_LESS,
  OP_AT_MOST,
  OP_BELOW,  // Less, without sign.
  OP_IS_NAN,
  OP_SELECT,
  OP_ABS,
  OP_FLOOR,
  OP_CEIL,
  OP_EXP,
  OP_POWER,
  OP_BALANCE,           // A scale at which a float has a normal inverse.
  OP_SHARE,             // args[0] / args[1], by way of args[2], which is 1 / args[1].
  OP_MULTIPLY_ADD,      // args[0] * args[1] + args[2], fused or not as the device likes.
  OP_CONVERT,           // By value, as tank/base/dtype.h converts.
  OP_CONVERT_UNSIGNED,  // Likewise, with the integer side unsigned.
  OP_ROUND_TO_ODD,      // To TYPE_FLOAT, for a value that is then rounded to f16 or bf16.
  OP_ROUND_TO_ODD_UNSIGNED,
  OP_SATURATE,  // TYPE_LONG to TYPE_INT, so that an index out of range stays out of range.
  OP_BITCAST,
  OP_WRAP,          // To the low args[1] bits, sign-extended.
  OP_BIT_FIELD,     // The args[2] bits from bit args[1] on, sign-extended.
  OP_INSERT_FIELD,  // args[0], with args[1] in the args[3] bits from bit args[2] on.
  OP_ROUND_F16,
  OP_ROUND_BF16,
  OP_F16_BITS,
  OP_F16_OF_BITS,
  OP_TO_HALF,  // These four are the device's own, on TYPE_HALF.
  OP_FROM_HALF,
  OP_HALF_BITS,
  OP_HALF_OF_BITS,
  OP_DOT_SIGNED,  // Of two words of four bytes each, like the next two.
  OP_DOT_UNSIGNED,
  OP_DOT_MIXED,  // The first has the signed ones.
  OP_SHIFT_LEFT,
  OP_SHIFT_RIGHT,
  OP_LEADING_ZEROS,  // In all the bits of its type, like the next.
  OP_TRAILING_ZEROS,
  OP_FITS_INT,           // Whether a float is NaN or safely inside the range of TYPE_INT.
  OP_CAN_JUDGE_DOUBLES,  // Tests f64 arithmetic. Its argument is a 1 that the driver cannot fold.
} OperatorId;

struct Operator {
  const char *name;
  size_t arity;
  const char *mlir[2];

  // If not 0: the signed operator that replaces it where no argument is negative, since more rules
  // simplify that one.
  OperatorId signed_form;

  bool is_unsigned;  // Narrow arguments are zero-extended.
  bool is_test;      // The result is TYPE_BOOL.
  bool is_costly;    // Not worth computing twice.
  bool has_loop;     // On the device, for a number of steps that depends on the arguments.
};

const Operator *operator_get(OperatorId id);
const Operator *operator_find(const char *mlir_name);  // NULL if there is none.
const Operator *operator_named(const char *name);      // Likewise.

// For a row that has no OperatorId, it is a number beyond them all.
OperatorId operator_id(const Operator *op);

// Whether it adds, subtracts or multiplies.
static inline bool operator_is_basic(const Operator *op) { return operator_id(op) <= OP_MULTIPLY; }

static inline bool operator_is(const Expr *expr, OperatorId id) {
  return expr->kind == EXPR_APPLY && expr->op == operator_get(id);
}
