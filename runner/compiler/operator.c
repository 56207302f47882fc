// The table of scalar operators. GLSL's own %, max, min, pow, exp and tanh are avoided for floats
// and signed integers: drivers disagree on them, lose NaN, or miss the tolerance.
#include "runner/compiler/operator.h"

#include <string.h>

#define UNSIGNED .is_unsigned = true
#define TEST .is_test = true
#define COSTLY .is_costly = true
#define LOOPS .has_loop = true
#define F32_ONLY .is_costly = true, .is_f32_only = true

// clang-format off
static const Operator operators[] = {
    [OP_ADD]          = {2, "$0 + $1", {"arith.addf", "arith.addi"}},
    [OP_SUBTRACT]     = {2, "$0 - $1", {"arith.subf", "arith.subi"}},
    [OP_MULTIPLY]     = {2, "$0 * $1", {"arith.mulf", "arith.muli"}},
    [OP_DIVIDE]       = {2, "$0 / $1", {"arith.divf", "arith.divsi"}},
    [OP_REMAINDER]    = {2, "$0 - $1 * ($0 / $1)", {"arith.remsi"}},
    [OP_FLOOR_DIVIDE] = {2, "$0 / $1 - $T($0 / $1 * $1 != $0 && ($0 < 0) != ($1 < 0))", {"arith.floordivsi"}},
    [OP_CEIL_DIVIDE]  = {2, "$0 / $1 + $T($0 / $1 * $1 != $0 && ($0 < 0) == ($1 < 0))", {"arith.ceildivsi"}},
    [OP_INDEX_DIVIDE] = {2, "$0 / $1 - int($0 / $1 * $1 > $0)"},
    [OP_INDEX_MODULO] = {2, "$0 - $1 * ($0 / $1 - int($0 / $1 * $1 > $0))"},
    [OP_MIN]          = {2, "min($0, $1)", {"arith.minsi"}},
    [OP_MAX]          = {2, "max($0, $1)", {"arith.maxsi"}},
    [OP_MINIMUM]      = {2, "mix(mix(min($0, $1), $0, isnan($0)), $1, isnan($1))", {"arith.minimumf"}},
    [OP_MAXIMUM]      = {2, "mix(mix(max($0, $1), $0, isnan($0)), $1, isnan($1))", {"arith.maximumf"}},
    [OP_AND]          = {2, "$0 & $1", {"arith.andi"}},
    [OP_OR]           = {2, "$0 | $1", {"arith.ori"}},
    [OP_XOR]          = {2, "$0 ^ $1", {"arith.xori"}},
    [OP_BOTH]         = {2, "$0 && $1"},
    [OP_EITHER]       = {2, "$0 || $1"},
    [OP_NOT]          = {1, "!$0"},
    [OP_EQUAL]        = {2, "$0 == $1", TEST},
    [OP_UNEQUAL]      = {2, "$0 != $1", TEST},
    [OP_LESS]         = {2, "$0 < $1", TEST},
    [OP_AT_MOST]      = {2, "$0 <= $1", TEST},
    [OP_BELOW]        = {2, "$U($0) < $U($1)", .twin = OP_LESS, TEST, UNSIGNED},
    [OP_IS_NAN]       = {1, "isnan($0)", {"math.isnan"}, TEST},
    [OP_SELECT]       = {3, "$0 ? $1 : $2"},
    [OP_ABS]          = {1, "abs($0)", {"math.absf", "math.absi"}},
    [OP_FLOOR]        = {1, "floor($0)", {"math.floor"}},
    [OP_CEIL]         = {1, "ceil($0)", {"math.ceil"}},
    [OP_EXP]          = {1, "tank_exp_$T($0)", {"math.exp"}, COSTLY},
    [OP_POWER]        = {2, "tank_pow($0, $1)", {"math.powf", "math.fpowi"}, F32_ONLY, LOOPS},

    [OP_CONVERT]          = {1, "$T($0)"},
    [OP_CONVERT_UNSIGNED] = {1, "$T($U($0))", UNSIGNED},
    [OP_SATURATE]         = {1, "int(clamp($0, -0x7fffffff - 1, 0x7fffffff))"},
    [OP_BITCAST]          = {1, "tank_bitcast_to_$T($0)"},
    [OP_WRAP]             = {2, "bitfieldExtract($0, 0, $1)"},
    [OP_ROUND_F16]        = {1, "tank_round_f16($0)"},
    [OP_ROUND_BF16]       = {1, "tank_round_bf16($0)"},
    [OP_F16_BITS]         = {1, "int(packHalf2x16(vec2($0, 0)))"},
    [OP_F16_OF_BITS]      = {1, "tank_f16_of_bits($0)"},
    [OP_SHIFT_LEFT]       = {2, "$0 << $1", {"arith.shli"}},
    [OP_SHIFT_RIGHT]      = {2, "$0 >> $1", {"arith.shrsi"}},

    {2, "$T($U($0) >> $1)",                    {"arith.shrui"}, OP_SHIFT_RIGHT, UNSIGNED},
    {2, "$T($U($0) / $U($1))",                 {"arith.divui"}, OP_DIVIDE, UNSIGNED},
    {2, "$T($U($0) % $U($1))",                 {"arith.remui"}, OP_REMAINDER, UNSIGNED},
    {2, "$T($U($0) / $U($1)) + $T($U($0) % $U($1) != 0)", {"arith.ceildivui"}, OP_CEIL_DIVIDE, UNSIGNED},
    {2, "$T(min($U($0), $U($1)))",             {"arith.minui"}, OP_MIN, UNSIGNED},
    {2, "$T(max($U($0), $U($1)))",             {"arith.maxui"}, OP_MAX, UNSIGNED},
    {2, "tank_power_$T($0, $1)",               {"math.ipowi"}, COSTLY, LOOPS},
    {1, "tank_count_ones_$T($0)",              {"math.ctpop"}, UNSIGNED},
    {2, "mix(mix(min($0, $1), $1, isnan($0)), $0, isnan($1))", {"arith.minnumf"}},
    {2, "mix(mix(max($0, $1), $1, isnan($0)), $0, isnan($1))", {"arith.maxnumf"}},
    {3, "isnan($0) ? $0 : clamp($0, $1, $2)",  {"math.clampf"}},
    {1, "-$0",                                 {"arith.negf"}},
    {3, "fma($0, $1, $2)",                     {"math.fma"}},
    {2, "tank_is_negative(float($1)) ? -abs($0) : abs($0)", {"math.copysign"}},
    {1, "trunc($0)",                           {"math.trunc"}},
    {1, "roundEven($0)",                       {"math.roundeven"}},
    {1, "abs($0 - trunc($0)) >= 0.5 ? trunc($0) + sign($0) : trunc($0)", {"math.round"}},
    {1, "isinf($0)",                           {"math.isinf"}, TEST},
    {1, "!isinf($0) && !isnan($0)",            {"math.isfinite"}, TEST},
    {1, "$0 < 0 ? $T(tank_nan()) : sqrt($0)",        {"math.sqrt"}, COSTLY},
    {1, "$0 < 0 ? $T(tank_nan()) : 1 / sqrt($0)",    {"math.rsqrt"}, COSTLY},
    {1, "tank_log_$T($0)",                     {"math.log"}, COSTLY},
    {2, "tank_fmod($0, $1)",                   {"arith.remf"}, F32_ONLY, LOOPS},
    {1, "tank_exp2($0)",                       {"math.exp2"}, F32_ONLY},
    {1, "tank_expm1($0)",                      {"math.expm1"}, F32_ONLY},
    {1, "tank_log2($0)",                       {"math.log2"}, F32_ONLY},
    {1, "tank_log_float($0) * 0.434294482",    {"math.log10"}, F32_ONLY},
    {1, "tank_log1p($0)",                      {"math.log1p"}, F32_ONLY},
    {1, "sign($0) * tank_pow(abs($0), 1.0 / 3)", {"math.cbrt"}, F32_ONLY},
    {1, "tank_erf($0)",                        {"math.erf"}, F32_ONLY},
    {1, "tank_erfc($0)",                       {"math.erfc"}, F32_ONLY},
    {1, "tank_tanh($0)",                       {"math.tanh"}, F32_ONLY},
    {1, "tank_sinh($0)",                       {"math.sinh"}, F32_ONLY},
    {1, "0.5 * (tank_exp_float($0) + tank_exp_float(-$0))", {"math.cosh"}, F32_ONLY},
    {1, "tank_asinh($0)",                      {"math.asinh"}, F32_ONLY},
    {1, "tank_acosh($0)",                      {"math.acosh"}, F32_ONLY},
    {1, "0.5 * (tank_log1p($0) - tank_log1p(-$0))", {"math.atanh"}, F32_ONLY},
    {1, "tank_sin_cos($0).x",                  {"math.sin"}, F32_ONLY},
    {1, "tank_sin_cos($0).y",                  {"math.cos"}, F32_ONLY},
    {1, "tank_tan($0)",                        {"math.tan"}, F32_ONLY},
    {1, "tank_atan2($0, tank_cathetus($0))",   {"math.asin"}, F32_ONLY},
    {1, "tank_atan2(tank_cathetus($0), $0)",   {"math.acos"}, F32_ONLY},
    {1, "tank_atan2($0, 1.0)",                 {"math.atan"}, F32_ONLY},
    {2, "tank_atan2($0, $1)",                  {"math.atan2"}, F32_ONLY},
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
