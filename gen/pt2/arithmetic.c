// Elementwise ops that need more than a formula, and the ways of choosing a formula's dtype.
#include <float.h>
#include <math.h>

#include "gen/op.h"
#include "gen/pt2/aten.h"
#include "tank/portable_math.h"

const Node *aten_formula(Call *call) { return formula_build(call, call->op->formula, NULL); }

// The variant says that it asks about floats, whatever it is given.
const Node *aten_compare(Call *call) {
  Value *self = arg_first(call);
  Value *other = arg(call, "other");
  call->dtype = value_common_dtype(call->graph, self, other ? other : self);
  if (call->op->variant && !dtype_info(call->dtype)->is_float) call->dtype = DTYPE_F32;
  return aten_formula(call);
}

const Node *aten_logical(Call *call) {
  call->dtype = DTYPE_BOOL;
  return aten_formula(call);
}

// The sum of two bools saturates.
const Node *aten_add(Call *call) {
  if (call->dtype == DTYPE_BOOL) call->dtype = DTYPE_I32;
  return aten_formula(call);
}

const Node *aten_divide(Call *call) {
  if (arg_is(call, "rounding_mode", "floor")) return FORMULA(call, "floor_div(self, other)", NULL);
  bool truncates = arg(call, "rounding_mode") && dtype_info(call->dtype)->is_float;
  return FORMULA(call, truncates ? "trunc(self / other)" : "self / other", NULL);
}

const Node *aten_clamp(Call *call) {
  const Node *x = arg_operand(call);
  if (arg(call, "min")) x = FORMULA(call, "max($0, min)", x);
  return arg(call, "max") ? FORMULA(call, "min($0, max)", x) : x;
}

const Node *aten_round(Call *call) {
  if (!dtype_info(call->dtype)->is_float) return arg_operand(call);
  int64_t decimals = arg_int(call, "decimals", 0);
  if (decimals == 0) return aten_formula(call);
  const Node *unit =
      graph_scalar(call->graph, call->dtype, portable_pow(10, fabs((double)decimals)));
  const Node *scaled = FORMULA(call, decimals > 0 ? "self * $0" : "self / $0", unit);
  return FORMULA(call, decimals > 0 ? "round($0) / $1" : "round($0) * $1",
                 graph_round(call->graph, scaled), unit);
}

const Node *aten_nan_to_num(Call *call) {
  Graph *graph = call->graph;
  DType dtype = call->result_dtype;
  double greatest = dtype == DTYPE_F16    ? 0x1.FFCp15
                    : dtype == DTYPE_BF16 ? 0x1.FEp127
                    : dtype == DTYPE_F32  ? FLT_MAX
                                          : DBL_MAX;
  const Node *nan = graph_scalar(graph, call->dtype, arg_real(call, "nan", 0));
  const Node *high = graph_scalar(graph, call->dtype, arg_real(call, "posinf", greatest));
  const Node *low = graph_scalar(graph, call->dtype, arg_real(call, "neginf", -greatest));
  if (!dtype_info(dtype)->is_float) return arg_operand(call);
  return FORMULA(call,
                 "where(self != self, $0, where(self == inf, $1, where(-self == inf, $2, self)))",
                 nan, high, low);
}

static const Node *whole_power(Call *call, const Node *x, int exponent) {
  if (exponent == 1) return x;
  const Node *root = whole_power(call, x, exponent / 2);
  return FORMULA(call, exponent % 2 ? "$0 * $0 * $1" : "$0 * $0", root, x);
}

// Squares and multiplies. Beyond 64, only an exponent's parity matters to a result that fits.
static const Node *integer_power(Call *call) {
  const Node *base = arg_operand(call);
  const Node *bits =
      FORMULA(call, "where(exponent < 0 | exponent > 64, 64 + (exponent & 1), exponent)", NULL);
  const Node *power = graph_scalar(call->graph, call->dtype, 1);
  for (int i = 0; i < 7; i++) {
    power = FORMULA(call, "where(($0 & 1) == 1, $1 * $2, $1)", bits, power, base);
    base = FORMULA(call, "$0 * $0", base);
    bits = FORMULA(call, "shift_right($0, 1)", bits);
  }
  return FORMULA(call, "where(exponent < 0 & abs(self) != 1, 0, $0)", power);
}

const Node *aten_pow(Call *call) {
  enum { MAX_UNROLLED = 8 };
  const Value *given = arg_required(call, "exponent");
  double exponent = value_is_constant(given) ? value_constant(given) : NAN;
  if (fabs(exponent) == 0.5)
    return FORMULA(call, exponent > 0 ? "sqrt(self)" : "rsqrt(self)", NULL);
  bool is_float = dtype_info(call->dtype)->is_float;
  if (exponent == floor(exponent) && exponent != 0 && fabs(exponent) <= MAX_UNROLLED &&
      (is_float || exponent > 0)) {
    const Node *power = whole_power(call, arg_operand(call), (int)fabs(exponent));
    return exponent > 0 ? power : FORMULA(call, "1 / $0", power);
  }
  return is_float ? FORMULA(call, "pow(self, exponent)", NULL) : integer_power(call);
}

// PyTorch defines shifts by any amount; MLIR does not.
const Node *aten_shift(Call *call) {
  const Node *width =
      graph_integer(call->graph, call->dtype, 8 * (int64_t)dtype_info(call->dtype)->size_bytes);
  const Node *fits = FORMULA(call, "other >= 0 & other < $0", width);
  return FORMULA(call, call->op->formula, fits, FORMULA(call, "where($0, other, 0)", fits));
}

const Node *aten_logit(Call *call) {
  const Node *x =
      arg(call, "eps") ? FORMULA(call, "min(max(self, eps), 1 - eps)", NULL) : arg_operand(call);
  return FORMULA(call, "log($0 / (1 - $0))", x);
}

const Node *aten_gelu(Call *call) {
  bool is_tanh = arg_choice(call, "approximate", "none tanh");
  return FORMULA(call, is_tanh ? "gelu_tanh(self)" : "gelu(self)", NULL);
}

const Node *aten_glu(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  size_t axis = arg_axis(call, "dim", -1, x->shape.rank);
  Size half = size_divide(graph, x->shape.dims[axis], 2);
  return FORMULA(call, "$0 * sigmoid($1)", graph_narrow(graph, x, axis, 0, half),
                 graph_narrow(graph, x, axis, half, half));
}

const Node *aten_prelu(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_operand(call);
  const Node *slope = arg_as(call, "weight", call->dtype);
  slope = dim(slope, 0) == 1 ? graph_reshape(graph, slope, (Shape){0})
                             : graph_place(graph, slope, x->shape, 1);
  return FORMULA(call, "where($0 > 0, $0, $0 * $1)", x, slope);
}
