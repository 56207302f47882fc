// The table of scalar functions. Integers are computed in 64 bits and wrapped afterwards.
#include "gen/ops/scalar.h"

#include <math.h>

#include "tank/base/portable_math.h"

// Defines a ScalarLoop from an expression in a and b. It reads both, even if it uses only a.
#define LOOP(name, type, from, to, expression)                                       \
  static void name(const Cell *const *operands, size_t count, Cell *result) {        \
    for (size_t i = 0; i < count; i++) {                                             \
      __attribute__((unused)) type a = operands[0][i].from, b = operands[1][i].from; \
      result[i].to = (expression);                                                   \
    }                                                                                \
  }
#define REAL(name, expression) LOOP(real_##name, double, real, real, expression)
#define INTEGER(name, expression) LOOP(integer_##name, int64_t, integer, integer, expression)
#define WRAPPING(name, expression) INTEGER(name, (int64_t)(expression))
#define COMPARISON(name, expression)                   \
  LOOP(real_##name, double, real, integer, expression) \
  INTEGER(name, expression)

// Dividing the least integer by -1 traps.
static int64_t quotient(int64_t a, int64_t b) { return b == -1 ? (int64_t)-(uint64_t)a : a / b; }
static int64_t rest(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }
static bool rounds_up(int64_t a, int64_t b) { return rest(a, b) && (a < 0) != (b < 0); }

static double floored_remainder(double a, double b) {
  double r = fmod(a, b);
  return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}

// floor(a / b) would be one too many where the quotient rounds up to a whole number.
static double floored_quotient(double a, double b) {
  return b == 0 ? a / b : rint((a - fmod(a, b)) / b) - (floored_remainder(a, b) != fmod(a, b));
}

static void choose(const Cell *const *operands, size_t count, Cell *result) {
  for (size_t i = 0; i < count; i++) result[i] = operands[operands[0][i].integer ? 1 : 2][i];
}

// clang-format off
REAL(neg, -a)                              WRAPPING(neg, -(uint64_t)a)
REAL(abs, fabs(a))                         WRAPPING(abs, a < 0 ? -(uint64_t)a : (uint64_t)a)
REAL(sign, (a > 0) - (a < 0))              INTEGER(sign, (a > 0) - (a < 0))
REAL(relu, a < 0 ? 0 : a)                  INTEGER(relu, a < 0 ? 0 : a)
REAL(add, a + b)                           WRAPPING(add, (uint64_t)a + (uint64_t)b)
REAL(sub, a - b)                           WRAPPING(sub, (uint64_t)a - (uint64_t)b)
REAL(mul, a * b)                           WRAPPING(mul, (uint64_t)a * (uint64_t)b)
REAL(div, a / b)                           INTEGER(div, quotient(a, b))
REAL(floor_div, floored_quotient(a, b))    INTEGER(floor_div, quotient(a, b) - rounds_up(a, b))
REAL(remainder, floored_remainder(a, b))   INTEGER(remainder, rest(a, b) + rounds_up(a, b) * b)
REAL(fmod, fmod(a, b))                     INTEGER(fmod, rest(a, b))
REAL(max, a > b || isnan(a) ? a : b)       INTEGER(max, a > b ? a : b)
REAL(min, a < b || isnan(a) ? a : b)       INTEGER(min, a < b ? a : b)
COMPARISON(eq, a == b)
COMPARISON(ne, a != b)
COMPARISON(lt, a < b)
COMPARISON(le, a <= b)
COMPARISON(gt, a > b)
COMPARISON(ge, a >= b)
REAL(floor, floor(a))
REAL(ceil, ceil(a))
REAL(trunc, trunc(a))
REAL(round, rint(a))
REAL(sqrt, sqrt(a))
REAL(rsqrt, 1 / sqrt(a))
REAL(exp, portable_exp(a))
REAL(expm1, portable_expm1(a))
REAL(log, portable_log(a))
REAL(log1p, portable_log1p(a))
REAL(pow, portable_pow(a, b))
REAL(sin, portable_sin(a))
REAL(cos, portable_cos(a))
REAL(atan2, portable_atan2(a, b))
REAL(tanh, portable_tanh(a))
REAL(erf, portable_erf(a))
REAL(erfc, portable_erfc(a))
REAL(sigmoid, 1 / (1 + portable_exp(-a)))
REAL(gelu, a / 2 * (1 + portable_erf(a * M_SQRT1_2)))
REAL(gelu_tanh, a / 2 * (1 + portable_tanh(M_2_SQRTPI * M_SQRT1_2 * (a + 0.044715 * a * a * a))))
INTEGER(not, ~a)
INTEGER(and, a & b)
INTEGER(or, a | b)
INTEGER(xor, a ^ b)
WRAPPING(shift_left, (uint64_t)a << (b & 63))
INTEGER(shift_right, a >> (b & 63))

// Step a is the truncated remainder. Step d (for integers, c and d) says that its sign is wrong.
#define REAL_FLOORING \
  "arith.remf $0, $1; math.copysign #1, $1; arith.mulf $a, $b; arith.cmpf olt, $c, #0; "
#define INTEGER_FLOORING \
  "arith.rem~i $0, $1; arith.xori $a, $1; arith.cmpi ~lt, $b, #0; arith.cmpi ne, $a, #0; "

static const ScalarInfo scalars[SCALAR_COUNT] = {
  [SCALAR_NEG] = {"neg", 1, {real_neg, "arith.negf $0"}, {integer_neg, "arith.subi #0, $0"}},
  [SCALAR_ABS] = {"abs", 1, {real_abs, "math.absf $0"},
    {integer_abs, "arith.subi #0, $0; arith.cmpi ~lt, $0, #0; arith.select $b, $a, $0"}},
  [SCALAR_SIGN] = {"sign", 1,
    {real_sign, "arith.cmpf ogt, $0, #0; arith.cmpf olt, $0, #0; arith.select $a, #1, #0;"
                "arith.select $b, #-1, $c"},
    {integer_sign, "arith.cmpi ~lt, $0, #0; arith.min~i $0, #1; arith.select $a, #-1, $b"}},
  [SCALAR_RELU] = {"relu", 1, {real_relu, "arith.maximumf $0, #0"},
    {integer_relu, "arith.max~i $0, #0"}},
  [SCALAR_ADD] = {"add", 2, {real_add, "arith.addf $0, $1"}, {integer_add, "arith.addi $0, $1"}},
  [SCALAR_SUB] = {"sub", 2, {real_sub, "arith.subf $0, $1"}, {integer_sub, "arith.subi $0, $1"}},
  [SCALAR_MUL] = {"mul", 2, {real_mul, "arith.mulf $0, $1"}, {integer_mul, "arith.muli $0, $1"}},
  [SCALAR_DIV] = {"div", 2, {real_div, "arith.divf $0, $1"}, {integer_div, "arith.div~i $0, $1"},
    .divides = true},
  [SCALAR_FLOOR_DIV] = {"floor_div", 2,
    {real_floor_div, REAL_FLOORING "arith.subf $0, $a; arith.divf $e, $1; math.roundeven $f;"
                     "arith.subf $g, #1; arith.select $d, $h, $g; arith.cmpf oeq, $1, #0;"
                     "arith.divf $0, $1; arith.select $j, $k, $i"},
    {integer_floor_div, INTEGER_FLOORING "arith.div~i $0, $1; arith.subi $e, #1;"
                        "arith.select $c, $f, $e; arith.select $d, $g, $e"},
    .divides = true},
  [SCALAR_REMAINDER] = {"remainder", 2,
    {real_remainder, REAL_FLOORING "arith.addf $a, $1; arith.select $d, $e, $a"},
    {integer_remainder, INTEGER_FLOORING "arith.addi $a, $1; arith.select $c, $e, $a;"
                        "arith.select $d, $f, $a"},
    .divides = true},
  [SCALAR_FMOD] = {"fmod", 2, {real_fmod, "arith.remf $0, $1"},
    {integer_fmod, "arith.rem~i $0, $1"}, .divides = true},
  [SCALAR_MAX] = {"max", 2, {real_max, "arith.maximumf $0, $1"},
    {integer_max, "arith.max~i $0, $1"}},
  [SCALAR_MIN] = {"min", 2, {real_min, "arith.minimumf $0, $1"},
    {integer_min, "arith.min~i $0, $1"}},
  [SCALAR_SELECT] = {"select", 3, {choose, "arith.select $0, $1, $2"},
    {choose, "arith.select $0, $1, $2"}},

  [SCALAR_EQ] = {"eq", 2, {real_eq, "arith.cmpf oeq, $0, $1"},
    {integer_eq, "arith.cmpi eq, $0, $1"}, .gives_bool = true},
  [SCALAR_NE] = {"ne", 2, {real_ne, "arith.cmpf une, $0, $1"},
    {integer_ne, "arith.cmpi ne, $0, $1"}, .gives_bool = true},
  [SCALAR_LT] = {"lt", 2, {real_lt, "arith.cmpf olt, $0, $1"},
    {integer_lt, "arith.cmpi ~lt, $0, $1"}, .gives_bool = true},
  [SCALAR_LE] = {"le", 2, {real_le, "arith.cmpf ole, $0, $1"},
    {integer_le, "arith.cmpi ~le, $0, $1"}, .gives_bool = true},
  [SCALAR_GT] = {"gt", 2, {real_gt, "arith.cmpf ogt, $0, $1"},
    {integer_gt, "arith.cmpi ~gt, $0, $1"}, .gives_bool = true},
  [SCALAR_GE] = {"ge", 2, {real_ge, "arith.cmpf oge, $0, $1"},
    {integer_ge, "arith.cmpi ~ge, $0, $1"}, .gives_bool = true},

  [SCALAR_FLOOR] = {"floor", 1, {real_floor, "math.floor $0"}},
  [SCALAR_CEIL] = {"ceil", 1, {real_ceil, "math.ceil $0"}},
  [SCALAR_TRUNC] = {"trunc", 1, {real_trunc, "math.trunc $0"}},
  [SCALAR_ROUND] = {"round", 1, {real_round, "math.roundeven $0"}},
  [SCALAR_SQRT] = {"sqrt", 1, {real_sqrt, "math.sqrt $0"}},
  [SCALAR_RSQRT] = {"rsqrt", 1, {real_rsqrt, "math.rsqrt $0"}},
  [SCALAR_EXP] = {"exp", 1, {real_exp, "math.exp $0"}},
  [SCALAR_EXPM1] = {"expm1", 1, {real_expm1, "math.expm1 $0"}},
  [SCALAR_LOG] = {"log", 1, {real_log, "math.log $0"}},
  [SCALAR_LOG1P] = {"log1p", 1, {real_log1p, "math.log1p $0"}},
  [SCALAR_POW] = {"pow", 2, {real_pow, "math.powf $0, $1"}},
  [SCALAR_SIN] = {"sin", 1, {real_sin, "math.sin $0"}},
  [SCALAR_COS] = {"cos", 1, {real_cos, "math.cos $0"}},
  [SCALAR_ATAN2] = {"atan2", 2, {real_atan2, "math.atan2 $0, $1"}},
  [SCALAR_TANH] = {"tanh", 1, {real_tanh, "math.tanh $0"}},
  [SCALAR_ERF] = {"erf", 1, {real_erf, "math.erf $0"}},
  [SCALAR_ERFC] = {"erfc", 1, {real_erfc, "math.erfc $0"}},
  [SCALAR_SIGMOID] = {"sigmoid", 1,
    {real_sigmoid, "arith.negf $0; math.exp $a; arith.addf $b, #1; arith.divf #1, $c"}},
  [SCALAR_GELU] = {"gelu", 1,
    {real_gelu, "arith.mulf $0, #0.7071067811865476; math.erf $a; arith.addf $b, #1;"
                "arith.mulf $0, #0.5; arith.mulf $d, $c"}},
  [SCALAR_GELU_TANH] = {"gelu_tanh", 1,
    {real_gelu_tanh, "arith.mulf $0, $0; arith.mulf $a, $0; arith.mulf $b, #0.044715;"
                     "arith.addf $0, $c; arith.mulf $d, #0.7978845608028654; math.tanh $e;"
                     "arith.addf $f, #1; arith.mulf $0, #0.5; arith.mulf $h, $g"}},

  [SCALAR_NOT] = {"not", 1, .integer = {integer_not, "arith.xori $0, #-1"}},
  [SCALAR_AND] = {"and", 2, .integer = {integer_and, "arith.andi $0, $1"}},
  [SCALAR_OR] = {"or", 2, .integer = {integer_or, "arith.ori $0, $1"}},
  [SCALAR_XOR] = {"xor", 2, .integer = {integer_xor, "arith.xori $0, $1"}},
  [SCALAR_SHIFT_LEFT] = {"shift_left", 2, .integer = {integer_shift_left, "arith.shli $0, $1"}},
  [SCALAR_SHIFT_RIGHT] = {"shift_right", 2,
    .integer = {integer_shift_right, "arith.shr~i $0, $1"}},
};
// clang-format on

const ScalarInfo *scalar_info(Scalar scalar) { return &scalars[scalar]; }

const ScalarForm *scalar_form(Scalar scalar, DType dtype) {
  return dtype_info(dtype)->is_float ? &scalars[scalar].real : &scalars[scalar].integer;
}
