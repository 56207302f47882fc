// Elementwise ops that need more than a formula, and the ways of choosing a formula's dtype.
#include "gen/nn/arithmetic.h"

#include <float.h>
#include <math.h>

#include "gen/nn/sorting.h"
#include "gen/pt2/aten.h"
#include "tank/base/portable_math.h"

const Node *aten_formula(Call *call) { return formula_build(call, call->op->formula, NULL); }

// The variant says that integers are converted to floats first.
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

// In a product or a quotient, a second operand of one element is not rounded to f16 or bf16.
static bool other_stays_wide(Call *call) {
  const Shape *shape = &arg_tensor(call, "other")->shape;
  return size_total(call->graph, shape) == 1;
}

static const Node *second_factor(Call *call) {
  return other_stays_wide(call) ? arg_as(call, "other", call->dtype) : FORMULA(call, "other", NULL);
}

const Node *aten_multiply(Call *call) { return FORMULA(call, "self * $0", second_factor(call)); }

// trunc sees the quotient after rounding, which may be a whole number. Python's floor division,
// which PyTorch follows, takes the remainder off first. The variant is set for floor_divide.
const Node *aten_divide(Call *call) {
  static const char floored[] =
      "rest := fmod($0, $1); exact := stored(stored($0 - rest) / $1); "
      "q := where(rest != 0 & ($1 < 0) != (rest < 0), stored(exact - 1), exact); "
      "whole := where(q - floor(q) > 0.5, ceil(q), floor(q)); "
      "where($1 == 0, $0 / $1, where(q == 0, $0 / $1 * 0, whole))";
  const Node *a = arg_operand(call), *b = second_factor(call);
  bool floors = call->op->variant || arg_is(call, "rounding_mode", "floor");
  if (!dtype_info(call->dtype)->is_float)
    return FORMULA(call, floors ? "floor_div($0, $1)" : "$0 / $1", a, b);
  Call steps = *call;
  if (other_stays_wide(call)) steps.result_dtype = call->dtype;
  return FORMULA(&steps,
                 floors                       ? floored
                 : arg(call, "rounding_mode") ? "trunc(stored($0 / $1))"
                                              : "$0 / $1",
                 a, b);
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
  double greatest = dtype_info(dtype)->greatest;
  const Node *nan = graph_scalar(graph, call->dtype, arg_real(call, "nan", 0));
  const Node *high = graph_scalar(graph, call->dtype, arg_real(call, "posinf", greatest));
  const Node *low = graph_scalar(graph, call->dtype, arg_real(call, "neginf", -greatest));
  if (!dtype_info(dtype)->is_float) return arg_operand(call);
  return FORMULA(call,
                 "where(self != self, $0, where(self == inf, $1, where(-self == inf, $2, self)))",
                 nan, high, low);
}

const Node *aten_pow(Call *call) {
  Value *exponent = arg_required(call, "exponent");
  if (call->dtype == DTYPE_BOOL) call->dtype = DTYPE_I32;
  const Node *base = FORMULA(call, "self", NULL);
  const Node *simple = value_is_constant(exponent)
                           ? graph_simple_power(call->graph, base, value_constant(exponent))
                           : NULL;
  return simple ?: graph_power(call->graph, base, call_operand(call, exponent));
}

const Node *aten_shift(Call *call) {
  const Node *x = FORMULA(call, "self", NULL);
  return graph_shift(call->graph, (Scalar)call->op->variant, x, FORMULA(call, "other", NULL));
}

// With an eps above one half, the lower bound wins.
const Node *aten_logit(Call *call) {
  const Node *x = arg_operand(call);
  if (arg_real(call, "eps", -1) >= 0)
    x = FORMULA(call, "low := stored(eps); where($0 < low, low, min($0, stored(1 - low)))", x);
  return FORMULA(call, "log(stored($0 / stored(1 - $0)))", x);
}

// Adding 1 to a float's bits, or taking 1 away, gives its neighbour.
const Node *aten_next_after(Call *call) {
  Graph *graph = call->graph;
  DType dtype = call->result_dtype;
  const Node *x = arg_as(call, "self", dtype), *goal = arg_as(call, "other", dtype);
  const Node *bits =
      graph_bitcast(graph, FORMULA(call, "where($0 == 0, copysign($0, $1), $0)", x, goal),
                    dtype_signed_like(dtype));
  bits = FORMULA(call, "where($0 == 0 | ($0 < $1) == ($0 > 0), $2 + 1, $2 - 1)", x, goal, bits);
  return FORMULA(call, "where($0 != $0, $0, where($0 < $1 | $0 > $1, $2, $1))", x, goal,
                 graph_bitcast(graph, bits, dtype));
}

// The exponent is read from the bits, of a number that is first scaled if it might be denormal.
const Node *aten_frexp(Call *call) {
  Graph *graph = call->graph;
  DType integer = dtype_signed_like(call->dtype);
  int fraction_bits = (call->dtype == DTYPE_F64 ? DBL_MANT_DIG : FLT_MANT_DIG) - 1;
  const Node *half = graph_bitcast(graph, graph_scalar(graph, call->dtype, 0.5), integer);
  const Node *field = graph_bitcast(graph, graph_scalar(graph, call->dtype, INFINITY), integer);
  const Node *is_small = FORMULA(call, "abs(self) < 1", NULL),
             *is_plain = FORMULA(call, "self != 0 & abs(self) < inf", NULL);
  const Node *bits =
      graph_bitcast(graph, FORMULA(call, "where($0, self * 0x1p64, self)", is_small), integer);
  call_yield(call, FORMULA(call, "where($0, $1, self)", is_plain,
                           graph_bitcast(graph, FORMULA(call, "$0 & !$1 | $2", bits, field, half),
                                         call->dtype)));
  return FORMULA(
      call,
      "scaled := shift_right(($0 & $1) - $2, $3); where($4, where($5, scaled - 64, scaled), 0)",
      bits, field, half, graph_integer(graph, integer, fraction_bits), is_plain, is_small);
}

const Node *aten_is_in(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "assume_unique");
  Value *members = arg_required(call, "test_elements|test_element");
  DType dtype = value_common_dtype(graph, arg_first(call), members);
  const Node *x = value_read_as(graph, arg_first(call), dtype);
  const Node *found = graph_is_in(graph, x, value_read_as(graph, members, dtype));
  return arg_int(call, "invert", false) ? FORMULA(call, "!$0", found) : found;
}

const Node *aten_is_close(Call *call) {
  DType dtype = value_common_dtype(call->graph, arg_first(call), arg_required(call, "other"));
  call->result_dtype = dtype_info(dtype)->is_float ? dtype : DTYPE_F32;
  call->dtype = op_compute_dtype(call->result_dtype);
  const Node *close = FORMULA(call,
                              "gap := abs(stored(self - other)); "
                              "self == other | gap < inf & gap <= stored(stored(atol=1e-8) + "
                              "abs(stored(other * rtol=1e-5)))",
                              NULL);
  if (!arg_int(call, "equal_nan", false)) return close;
  return FORMULA(call, "$0 | self != self & other != other", close);
}

const Node *aten_fake_quantize(Call *call) {
  const Node *x = arg_operand(call);
  const Node *options[] = {arg_as(call, "scale", call->dtype),
                           arg_as(call, "zero_point", call->dtype)};
  for (size_t i = 0; i < 2 && arg(call, "axis"); i++)
    options[i] =
        graph_place(call->graph, options[i], x->shape, arg_axis(call, "axis", 0, x->shape.rank));
  call->result_dtype = call->dtype;
  call_yield(call, FORMULA(call,
                           "level := round(stored($0 * stored(1 / $1))) + $2; "
                           "(min(max(level, quant_min), quant_max) - $2) * $1",
                           x, options[0], options[1]));
  return call_withhold_rest(call, "it reads fake_quantize's mask, which is only for gradients");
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
