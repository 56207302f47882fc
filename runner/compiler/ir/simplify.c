#include "runner/compiler/ir/simplify.h"

#include <float.h>
#include <math.h>
#include <sys/param.h>

#include "runner/compiler/ir/index.h"
#include "tank/base/dtype.h"

// ---- Constants. These give NULL for what they leave to the device.

static Expr *fold_integers(ExprPool *pool, OperatorId id, Type type, int64_t a, int64_t b) {
  uint64_t x = (uint64_t)a, y = (uint64_t)b;
  bool divisible = b != 0 && !(a == INT64_MIN && b == -1);
  bool inexact = divisible && a % b != 0, negative = (a < 0) != (b < 0);
  int64_t result;
  switch (id) {
    case OP_ADD: result = (int64_t)(x + y); break;
    case OP_SUBTRACT: result = (int64_t)(x - y); break;
    case OP_MULTIPLY: result = (int64_t)(x * y); break;
    case OP_DIVIDE: result = divisible ? a / b : 0; break;
    case OP_REMAINDER: result = divisible ? a % b : 0; break;
    case OP_FLOOR_DIVIDE: result = divisible ? a / b - (inexact && negative) : 0; break;
    case OP_CEIL_DIVIDE: result = divisible ? a / b + (inexact && !negative) : 0; break;
    case OP_MIN: result = MIN(a, b); break;
    case OP_MAX: result = MAX(a, b); break;
    case OP_AND: result = a & b; break;
    case OP_OR: result = a | b; break;
    case OP_XOR: result = a ^ b; break;
    case OP_NOT: result = !a; break;
    case OP_EQUAL: result = a == b; break;
    case OP_UNEQUAL: result = a != b; break;
    case OP_LESS: result = a < b; break;
    case OP_AT_MOST: result = a <= b; break;
    case OP_BELOW: result = x < y; break;
    case OP_ABS: result = a < 0 ? (int64_t)-x : a; break;
    case OP_CONVERT: result = a; break;
    case OP_SATURATE: result = MAX(INT32_MIN, MIN(a, INT32_MAX)); break;
    case OP_WRAP: result = (int64_t)(x << (-y & 63)) >> (-y & 63); break;
    case OP_SHIFT_LEFT: result = y < 64 ? (int64_t)(x << y) : 0; break;
    case OP_SHIFT_RIGHT: result = a >> MIN(y, 63); break;
    case OP_LEADING_ZEROS:
      if (type != TYPE_LONG) return NULL;
      result = x ? __builtin_clzll(x) : 64;
      break;
    default: return NULL;
  }
  return expr_integer(pool, type, result);
}

static Expr *fold_reals(ExprPool *pool, OperatorId id, Type type, double a, double b) {
  switch (id) {
    case OP_ADD: return expr_real(pool, type, a + b);
    case OP_SUBTRACT: return expr_real(pool, type, a - b);
    case OP_MULTIPLY: return expr_real(pool, type, a * b);
    case OP_DIVIDE: return expr_real(pool, type, a / b);
    case OP_ABS: return expr_real(pool, type, fabs(a));
    case OP_FLOOR: return expr_real(pool, type, floor(a));
    case OP_CEIL: return expr_real(pool, type, ceil(a));
    case OP_ROUND_F16: return expr_real(pool, type, dtype_round(DTYPE_F16, a));
    case OP_ROUND_BF16: return expr_real(pool, type, dtype_round(DTYPE_BF16, a));
    case OP_EQUAL: return expr_integer(pool, type, a == b);
    case OP_UNEQUAL: return expr_integer(pool, type, a != b);
    case OP_LESS: return expr_integer(pool, type, a < b);
    case OP_AT_MOST: return expr_integer(pool, type, a <= b);
    case OP_IS_NAN: return expr_integer(pool, type, isnan(a) != 0);
    case OP_CONVERT:
      return type_is_real(type) ? expr_real(pool, type, a)
                                : expr_integer(pool, type, dtype_load_i64(DTYPE_F64, &a, 0));
    default: return NULL;
  }
}

// ---- Partly known arguments. `a` is the first and `b` the last.

static Expr *simplify_logic(ExprPool *pool, OperatorId id, Expr *a, Expr *b) {
  if (id == OP_UNEQUAL && expr_is_constant(b))
    return b->integer ? operator_unary(pool, OP_NOT, a) : a;
  if (id == OP_NOT && operator_is(a, OP_NOT)) return a->args[0];
  if (id != OP_BOTH && id != OP_EITHER) return NULL;
  bool decisive = id == OP_EITHER;
  if (a == b || expr_is_integer(a, decisive) || expr_is_integer(b, !decisive)) return a;
  if (expr_is_integer(b, decisive) || expr_is_integer(a, !decisive)) return b;

  // x < y || x == y, which is how torch-mlir writes the start of a bag.
  if (id == OP_EITHER && operator_is(a, OP_LESS) && operator_is(b, OP_EQUAL) &&
      a->args[0] == b->args[0] && a->args[1] == b->args[1])
    return operator_binary(pool, OP_AT_MOST, a->args[0], a->args[1]);
  return NULL;
}

static Expr *verdict(ExprPool *pool, bool always, bool never) {
  return always || never ? expr_integer(pool, TYPE_BOOL, always) : NULL;
}

static Expr *simplify_index(ExprPool *pool, OperatorId id, Expr *a, Expr *b) {
  bool by_positive = expr_is_constant(b) && b->integer > 0;
  bool apart = a->high < b->low || b->high < a->low;
  switch (id) {
    case OP_ADD: return index_step(pool, a, 1, b);
    case OP_SUBTRACT: return index_step(pool, b, -1, a);
    case OP_MULTIPLY:
      if (expr_is_constant(a)) return index_affine(pool, b, a->integer, 0);
      return expr_is_constant(b) ? index_affine(pool, a, b->integer, 0) : NULL;
    case OP_DIVIDE: return by_positive && a->low >= 0 ? index_divide(pool, a, b->integer) : NULL;
    case OP_REMAINDER: return by_positive && a->low >= 0 ? index_modulo(pool, a, b->integer) : NULL;
    case OP_FLOOR_DIVIDE:
    case OP_INDEX_DIVIDE: return by_positive ? index_divide(pool, a, b->integer) : NULL;
    case OP_INDEX_MODULO: return index_modulo(pool, a, b->integer);
    case OP_MIN: return a == b || a->high <= b->low ? a : b->high <= a->low ? b : NULL;
    case OP_MAX: return a == b || a->high <= b->low ? b : b->high <= a->low ? a : NULL;
    case OP_EQUAL: return verdict(pool, a == b, apart);
    case OP_UNEQUAL: return verdict(pool, apart, a == b);
    case OP_LESS: return verdict(pool, a->high < b->low, a == b || a->low >= b->high);
    case OP_AT_MOST: return verdict(pool, a == b || a->high <= b->low, a->low > b->high);
    case OP_ABS: return a->low >= 0 ? a : NULL;
    case OP_WRAP:
      return a->low >= -(1 << (b->integer - 1)) && a->high < 1 << (b->integer - 1) ? a : NULL;
    default: return NULL;
  }
}

// The TYPE_INT with the same value as a TYPE_LONG, if one is known.
static Expr *narrowed(ExprPool *pool, Expr *wide) {
  if (operator_is(wide, OP_CONVERT) && wide->args[0]->type == TYPE_INT) return wide->args[0];
  bool fits = expr_is_constant(wide) && wide->integer == (int32_t)wide->integer;
  return fits ? expr_index(pool, wide->integer) : NULL;
}

static int64_t magnitude(const Expr *index) { return MAX(index->high, -index->low); }

// Frameworks compute indices in i64. Where i32 provably gives the same, they join index.h's sums.
static Expr *simplify_long(ExprPool *pool, OperatorId id, Expr *wide_a, Expr *wide_b) {
  Expr *a = narrowed(pool, wide_a), *b = narrowed(pool, wide_b);
  if (!a || !b) return NULL;
  switch (id) {
    case OP_SATURATE: return a;
    case OP_EQUAL:
    case OP_UNEQUAL:
    case OP_LESS:
    case OP_AT_MOST:
    case OP_BELOW: return operator_binary(pool, id, a, b);
    case OP_MIN:
    case OP_MAX: break;
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_DIVIDE:
    case OP_REMAINDER:
    case OP_FLOOR_DIVIDE:
    case OP_CEIL_DIVIDE:
      if (magnitude(a) + magnitude(b) > INT32_MAX) return NULL;
      break;
    case OP_MULTIPLY:
      if (magnitude(a) * magnitude(b) > INT32_MAX) return NULL;
      break;
    default: return NULL;
  }
  return operator_convert(pool, OP_CONVERT, TYPE_LONG, operator_binary(pool, id, a, b));
}

// An exact division for each element would double the cost of softmax, and gain nothing, since
// its dividends are not exact. So their common divisor is inverted once. It is scaled first, so
// that its inverse is no denormal, which a device may flush.
static Expr *share_of(ExprPool *pool, Expr *part, Expr *total) {
  Expr *scale = operator_unary(pool, OP_BALANCE, total);
  part = operator_binary(pool, OP_MULTIPLY, part, scale);
  total = operator_binary(pool, OP_MULTIPLY, total, scale);
  Expr *inverse = operator_binary(pool, OP_DIVIDE, expr_real(pool, TYPE_FLOAT, 1), total);
  return operator_apply(pool, operator_get(OP_SHARE), TYPE_FLOAT, (Expr *[]){part, total, inverse});
}

static Expr *simplify_real(ExprPool *pool, OperatorId id, Expr *a, Expr *b) {
  if ((id == OP_ROUND_F16 || id == OP_ROUND_BF16) && operator_is(a, id)) return a;
  if (id == OP_DIVIDE && a->type == TYPE_FLOAT && operator_is(a, OP_EXP) &&
      b->free.count < a->free.count)
    return share_of(pool, a, b);
  if (id != OP_POWER || !expr_is_constant(b)) return NULL;
  if (b->real == 1) return a;
  if (b->real != 2 && b->real != 3 && b->real != 4) return NULL;
  Expr *lower = operator_binary(pool, OP_POWER, a, expr_real(pool, a->type, b->real - 1));
  return operator_binary(pool, OP_MULTIPLY, lower, a);
}

static Expr *simplify_select(ExprPool *pool, Expr *condition, Expr *a, Expr *b) {
  if (expr_is_constant(condition) || a == b) return expr_is_integer(condition, true) ? a : b;
  if (a->type != TYPE_LONG || !narrowed(pool, a) || !narrowed(pool, b)) return NULL;
  Expr *narrow = operator_select(pool, condition, narrowed(pool, a), narrowed(pool, b));
  return operator_convert(pool, OP_CONVERT, TYPE_LONG, narrow);
}

static Expr *simplify_conversion(ExprPool *pool, OperatorId id, Type type, Expr *a) {
  if (a->type == type) return a;
  if (id == OP_CONVERT_UNSIGNED && a->type == TYPE_INT && a->low >= 0)
    return operator_convert(pool, OP_CONVERT, type, a);
  bool was_widened =
      operator_is(a, OP_CONVERT) && ((a->type == TYPE_LONG && a->args[0]->type == TYPE_INT) ||
                                     (a->type == TYPE_DOUBLE && a->args[0]->type == TYPE_FLOAT));
  return id == OP_CONVERT && was_widened ? operator_convert(pool, OP_CONVERT, type, a->args[0])
                                         : NULL;
}

bool operator_fits_float(const Expr *a) {
  if (a->type == TYPE_INT) return magnitude(a) <= 1 << FLT_MANT_DIG;
  return a->type == TYPE_DOUBLE && operator_is(a, OP_CONVERT) && a->args[0]->type == TYPE_FLOAT;
}

static bool is_natural(ExprPool *pool, Expr *integer) {
  if (expr_is_constant(integer)) return integer->integer >= 0;
  if (integer->type == TYPE_LONG) integer = narrowed(pool, integer);
  return integer && integer->low >= 0;
}

static Expr *simplify(ExprPool *pool, const Operator *op, Type type, Expr **args) {
  OperatorId id = operator_id(op);
  Expr *a = args[0], *b = args[op->arity - 1], *folded = NULL;
  if (id == OP_SELECT) return simplify_select(pool, a, args[1], b);
  if (op->arity <= 2 && expr_is_constant(a) && expr_is_constant(b))
    folded = type_is_real(a->type) ? fold_reals(pool, id, type, a->real, b->real)
                                   : fold_integers(pool, id, type, a->integer, b->integer);
  if (folded) return folded;
  if (op->signed_form && is_natural(pool, a) && is_natural(pool, b))
    return operator_binary(pool, op->signed_form, a, b);
  if (id == OP_ROUND_TO_ODD && operator_fits_float(a))
    return operator_convert(pool, OP_CONVERT, type, a);
  if (id == OP_CONVERT || id == OP_CONVERT_UNSIGNED) return simplify_conversion(pool, id, type, a);
  switch (a->type) {
    case TYPE_BOOL: return simplify_logic(pool, id, a, b);
    case TYPE_INT: return simplify_index(pool, id, a, b);
    case TYPE_LONG: return simplify_long(pool, id, a, b);
    case TYPE_HALF:
    case TYPE_FLOAT:
    case TYPE_DOUBLE: break;
  }
  return simplify_real(pool, id, a, b);
}

static void find_range(Expr *expr) {
  OperatorId id = operator_id(expr->op);
  const Expr *a = expr->args[id == OP_SELECT], *b = expr->args[expr->arg_count - 1];
  bool is_mask = id == OP_AND && expr_is_constant(b) && b->integer >= 0;
  bool is_flag = id == OP_CONVERT && a->type == TYPE_BOOL;
  expr->low = id == OP_MIN || id == OP_SELECT ? MIN(a->low, b->low)
              : id == OP_MAX                  ? MAX(a->low, b->low)
              : is_mask || is_flag            ? 0
                                              : INT32_MIN;
  expr->high = id == OP_MAX || id == OP_SELECT ? MAX(a->high, b->high)
               : id == OP_MIN                  ? MIN(a->high, b->high)
               : is_mask                       ? b->integer
               : is_flag                       ? 1
                                               : INT32_MAX;
}

Expr *operator_apply(ExprPool *pool, const Operator *op, Type type, Expr **args) {
  Expr *simpler = simplify(pool, op, type, args);
  if (simpler) return simpler;
  Expr draft = {EXPR_APPLY, type, .op = op, .args = args, .arg_count = op->arity};
  find_range(&draft);
  return expr_intern(pool, &draft);
}

Expr *operator_unary(ExprPool *pool, OperatorId id, Expr *a) {
  return operator_binary(pool, id, a, a);
}

Expr *operator_binary(ExprPool *pool, OperatorId id, Expr *a, Expr *b) {
  const Operator *op = operator_get(id);
  return operator_apply(pool, op, op->is_test ? TYPE_BOOL : a->type, (Expr *[]){a, b});
}

Expr *operator_select(ExprPool *pool, Expr *condition, Expr *if_true, Expr *if_false) {
  return operator_apply(pool, operator_get(OP_SELECT), if_true->type,
                        (Expr *[]){condition, if_true, if_false});
}

Expr *operator_convert(ExprPool *pool, OperatorId id, Type type, Expr *a) {
  return operator_apply(pool, operator_get(id), type, &a);
}

Expr *index_cap(ExprPool *pool, Expr *index, int64_t extent) {
  return operator_binary(pool, OP_MIN, index, expr_index(pool, MAX(extent - 1, 0)));
}

Expr *index_clamp(ExprPool *pool, Expr *index, int64_t low, int64_t high) {
  return operator_binary(pool, OP_MAX, operator_binary(pool, OP_MIN, index, expr_index(pool, high)),
                         expr_index(pool, low));
}
