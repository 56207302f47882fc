// The table of scalar operators. For floats, GLSL's own are trusted only to add, subtract and
// multiply: with the rest, drivers may lose NaN or denormals, or miss the tolerance. They also
// disagree on % for signed integers.
#include "runner/compiler/operator.h"

#include <string.h>

#define UNSIGNED .is_unsigned = true
#define TEST .is_test = true
#define COSTLY .is_costly = true
#define LOOPS .has_loop = true
#define REAL(text) .real_glsl = (text)

// clang-format off
static const Operator operators[] = {
    [OP_ADD]          = {2, "$0 + $1", {"arith.addf", "arith.addi"}},
    [OP_SUBTRACT]     = {2, "$0 - $1", {"arith.subf", "arith.subi"}},
    [OP_MULTIPLY]     = {2, "$0 * $1", {"arith.mulf", "arith.muli"}},
    [OP_DIVIDE]       = {2, "$0 / $1", {"arith.divf", "arith.divsi"}, REAL("tank_divide($0, $1)")},
    [OP_REMAINDER]    = {2, "$0 - $1 * ($0 / $1)", {"arith.remsi"}},
    [OP_FLOOR_DIVIDE] = {2, "$0 / $1 - $T($0 / $1 * $1 != $0 && ($0 < 0) != ($1 < 0))", {"arith.floordivsi"}},
    [OP_CEIL_DIVIDE]  = {2, "$0 / $1 + $T($0 / $1 * $1 != $0 && ($0 < 0) == ($1 < 0))", {"arith.ceildivsi"}},
    [OP_INDEX_DIVIDE] = {2, "$0 / $1 - int($0 / $1 * $1 > $0)"},
    [OP_INDEX_MODULO] = {2, "$0 - $1 * ($0 / $1 - int($0 / $1 * $1 > $0))"},
    [OP_MIN]          = {2, "min($0, $1)", {"arith.minsi"}},
    [OP_MAX]          = {2, "max($0, $1)", {"arith.maxsi"}},
    [OP_MINIMUM]      = {2, "mix(mix(tank_min($0, $1), $0, isnan($0)), $1, isnan($1))", {"arith.minimumf"}},
    [OP_MAXIMUM]      = {2, "mix(mix(tank_max($0, $1), $0, isnan($0)), $1, isnan($1))", {"arith.maximumf"}},
    [OP_AND]          = {2, "$0 & $1", {"arith.andi"}},
    [OP_OR]           = {2, "$0 | $1", {"arith.ori"}},
    [OP_XOR]          = {2, "$0 ^ $1", {"arith.xori"}},
    [OP_BOTH]         = {2, "$0 && $1"},
    [OP_EITHER]       = {2, "$0 || $1"},
    [OP_NOT]          = {1, "!$0"},
    [OP_EQUAL]        = {2, "$0 == $1", REAL("tank_less($0, $1) == tank_less($1, $0)"), TEST},
    [OP_UNEQUAL]      = {2, "$0 != $1", REAL("tank_less($0, $1) != tank_less($1, $0)"), TEST},
    [OP_LESS]         = {2, "$0 < $1", REAL("tank_less($0, $1)"), TEST},
    [OP_AT_MOST]      = {2, "$0 <= $1", REAL("!tank_less($1, $0)"), TEST},
    [OP_BELOW]        = {2, "$U($0) < $U($1)", .twin = OP_LESS, TEST, UNSIGNED},
    [OP_IS_NAN]       = {1, "isnan($0)", {"math.isnan"}, TEST},
    [OP_SELECT]       = {3, "$0 ? $1 : $2"},
    [OP_ABS]          = {1, "abs($0)", {"math.absf", "math.absi"}, REAL("tank_magnitude($0)")},
    [OP_FLOOR]        = {1, "tank_floor($0)", {"math.floor"}},
    [OP_CEIL]         = {1, "tank_ceil($0)", {"math.ceil"}},
    [OP_EXP]          = {1, "tank_exp($0)", {"math.exp"}, COSTLY},
    [OP_POWER]        = {2, "tank_pow($0, $1)", {"math.powf", "math.fpowi"}, COSTLY, LOOPS},
    [OP_BALANCE]      = {1, "tank_balance($0)"},
    [OP_SHARE]        = {3, "tank_share($0, $1, $2)"},

    [OP_CONVERT]          = {1, "$T($0)", REAL("tank_to_$T($0)")},
    [OP_CONVERT_UNSIGNED] = {1, "$T($U($0))", REAL("tank_to_unsigned_$T($0)"), UNSIGNED},
    [OP_ROUND_TO_ODD]     = {1, "tank_round_to_odd($0)"},
    [OP_ROUND_TO_ODD_UNSIGNED] = {1, "tank_round_to_odd($U($0))", UNSIGNED},
    [OP_SATURATE]         = {1, "int(clamp($0, -0x7fffffff - 1, 0x7fffffff))"},
    [OP_BITCAST]          = {1, "tank_bitcast_to_$T($0)"},
    [OP_WRAP]             = {2, "bitfieldExtract($0, 0, $1)"},
    [OP_ROUND_F16]        = {1, "tank_round_f16($0)"},
    [OP_ROUND_BF16]       = {1, "tank_round_bf16($0)"},
    [OP_F16_BITS]         = {1, "tank_f16_bits($0)"},
    [OP_F16_OF_BITS]      = {1, "tank_f16_of_bits($0)"},
    [OP_SHIFT_LEFT]       = {2, "$U($1) < $W ? $0 << $1 : $T(0)", {"arith.shli"}},
    [OP_SHIFT_RIGHT]      = {2, "$0 >> min($U($1), $W - 1u)", {"arith.shrsi"}},
    [OP_LEADING_ZEROS]    = {1, "tank_leading_zeros($0)", UNSIGNED},
    [OP_TRAILING_ZEROS]   = {1, "tank_trailing_zeros($0)", UNSIGNED},

    {2, "$U($1) < $W ? $T($U($0) >> $1) : $T(0)", {"arith.shrui"}, OP_SHIFT_RIGHT, UNSIGNED},
    {2, "$T($U($0) / $U($1))",                 {"arith.divui"}, OP_DIVIDE, UNSIGNED},
    {2, "$T($U($0) % $U($1))",                 {"arith.remui"}, OP_REMAINDER, UNSIGNED},
    {2, "$T($U($0) / $U($1)) + $T($U($0) % $U($1) != 0)", {"arith.ceildivui"}, OP_CEIL_DIVIDE, UNSIGNED},
    {2, "$T(min($U($0), $U($1)))",             {"arith.minui"}, OP_MIN, UNSIGNED},
    {2, "$T(max($U($0), $U($1)))",             {"arith.maxui"}, OP_MAX, UNSIGNED},
    {2, "tank_integer_power($0, $1)",          {"math.ipowi"}, COSTLY, LOOPS},
    {1, "tank_count_ones($0)",                 {"math.ctpop"}, UNSIGNED},
    {2, "mix(mix(tank_min($0, $1), $1, isnan($0)), $0, isnan($1))", {"arith.minnumf"}},
    {2, "mix(mix(tank_max($0, $1), $1, isnan($0)), $0, isnan($1))", {"arith.maxnumf"}},
    {3, "isnan($0) ? $0 : tank_max(tank_min($0, $2), $1)", {"math.clampf"}},
    {1, "tank_negate($0)",                     {"arith.negf"}},
    {3, "tank_fma($0, $1, $2)",                {"math.fma"}},
    {2, "tank_copy_sign($0, $1)",              {"math.copysign"}},
    {1, "trunc($0)",                           {"math.trunc"}},
    {1, "roundEven($0)",                       {"math.roundeven"}},
    {1, "tank_round($0)",                      {"math.round"}},
    {1, "isinf($0)",                           {"math.isinf"}, TEST},
    {1, "!isinf($0) && !isnan($0)",            {"math.isfinite"}, TEST},
    {2, "tank_fmod($0, $1)",                   {"arith.remf"}, COSTLY, LOOPS},
    {1, "tank_divide($T(1), tank_sqrt($0))",   {"math.rsqrt"}, COSTLY},
    {1, "tank_sqrt($0)",                       {"math.sqrt"}, COSTLY},
    {1, "tank_cbrt($0)",                       {"math.cbrt"}, COSTLY},
    {1, "tank_exp2($0)",                       {"math.exp2"}, COSTLY},
    {1, "tank_expm1($0)",                      {"math.expm1"}, COSTLY},
    {1, "tank_log($0)",                        {"math.log"}, COSTLY},
    {1, "tank_log2($0)",                       {"math.log2"}, COSTLY},
    {1, "tank_log10($0)",                      {"math.log10"}, COSTLY},
    {1, "tank_log1p($0)",                      {"math.log1p"}, COSTLY},
    {1, "tank_erf($0)",                        {"math.erf"}, COSTLY},
    {1, "tank_erfc($0)",                       {"math.erfc"}, COSTLY},
    {1, "tank_sinh($0)",                       {"math.sinh"}, COSTLY},
    {1, "tank_cosh($0)",                       {"math.cosh"}, COSTLY},
    {1, "tank_tanh($0)",                       {"math.tanh"}, COSTLY},
    {1, "tank_asinh($0)",                      {"math.asinh"}, COSTLY},
    {1, "tank_acosh($0)",                      {"math.acosh"}, COSTLY},
    {1, "tank_atanh($0)",                      {"math.atanh"}, COSTLY},
    {1, "tank_sin_cos($0).x",                  {"math.sin"}, COSTLY},
    {1, "tank_sin_cos($0).y",                  {"math.cos"}, COSTLY},
    {1, "tank_tan($0)",                        {"math.tan"}, COSTLY},
    {1, "tank_atan2($0, tank_cathetus($0))",   {"math.asin"}, COSTLY},
    {1, "tank_atan2(tank_cathetus($0), $0)",   {"math.acos"}, COSTLY},
    {1, "tank_atan2($0, $T(1))",               {"math.atan"}, COSTLY},
    {2, "tank_atan2($0, $1)",                  {"math.atan2"}, COSTLY},
};
// clang-format on

const Operator *operator_get(OperatorId id) { return &operators[id]; }

size_t operator_id(const Operator *op) { return (size_t)(op - operators); }

const Operator *operator_find(const char *mlir_name) {
  for (const Operator *op = operators; op < operators + COUNT_OF(operators); op++)
    for (size_t i = 0; i < COUNT_OF(op->mlir); i++)
      if (op->mlir[i] && strcmp(op->mlir[i], mlir_name) == 0) return op;
  return NULL;
}
