// The table of scalar operators. glsl/operators.c says how each is printed.
#include "runner/compiler/ir/operator.h"

#include <string.h>

#define UNSIGNED .is_unsigned = true
#define TEST .is_test = true
#define COSTLY .is_costly = true
#define LOOPS .has_loop = true

// clang-format off
static const Operator operators[] = {
    [OP_ADD]                = {"add",                2, {"arith.addf", "arith.addi"}},
    [OP_SUBTRACT]           = {"subtract",           2, {"arith.subf", "arith.subi"}},
    [OP_MULTIPLY]           = {"multiply",           2, {"arith.mulf", "arith.muli"}},
    [OP_DIVIDE]             = {"divide",             2, {"arith.divf", "arith.divsi"}},
    [OP_REMAINDER]          = {"remainder",          2, {"arith.remsi"}},
    [OP_DIVIDE_UNSIGNED]    = {"divide_unsigned",    2, {"arith.divui"}, OP_DIVIDE, UNSIGNED},
    [OP_REMAINDER_UNSIGNED] = {"remainder_unsigned", 2, {"arith.remui"}, OP_REMAINDER, UNSIGNED},
    [OP_FLOOR_DIVIDE]       = {"floor_divide",       2, {"arith.floordivsi"}},
    [OP_CEIL_DIVIDE]        = {"ceil_divide",        2, {"arith.ceildivsi"}},
    [OP_INDEX_DIVIDE]       = {"div",                2},
    [OP_INDEX_MODULO]       = {"mod",                2},
    [OP_MIN]                = {"least",              2, {"arith.minsi"}},
    [OP_MAX]                = {"greatest",           2, {"arith.maxsi"}},
    [OP_MINIMUM]            = {"minimum",            2, {"arith.minimumf"}},
    [OP_MAXIMUM]            = {"maximum",            2, {"arith.maximumf"}},
    [OP_AND]                = {"and",                2, {"arith.andi"}},
    [OP_OR]                 = {"or",                 2, {"arith.ori"}},
    [OP_XOR]                = {"xor",                2, {"arith.xori"}},
    [OP_BOTH]               = {"both",               2},
    [OP_EITHER]             = {"either",             2},
    [OP_NOT]                = {"not",                1},
    [OP_EQUAL]              = {"equal",              2, TEST},
    [OP_UNEQUAL]            = {"unequal",            2, TEST},
    [OP_LESS]               = {"less",               2, TEST},
    [OP_AT_MOST]            = {"at_most",            2, TEST},
    [OP_BELOW]              = {"less_unsigned",      2, .signed_form = OP_LESS, TEST, UNSIGNED},
    [OP_IS_NAN]             = {"is_nan",             1, {"math.isnan"}, TEST},
    [OP_SELECT]             = {"select",             3},
    [OP_ABS]                = {"abs",                1, {"math.absf", "math.absi"}},
    [OP_FLOOR]              = {"floor",              1, {"math.floor"}},
    [OP_CEIL]               = {"ceil",               1, {"math.ceil"}},
    [OP_EXP]                = {"exp",                1, {"math.exp"}, COSTLY},
    [OP_POWER]              = {"pow",                2, {"math.powf", "math.fpowi"}, COSTLY, LOOPS},
    [OP_BALANCE]            = {"balance",            1},
    [OP_SHARE]              = {"share",              3},
    [OP_MULTIPLY_ADD]       = {"multiply_add",       3},

    [OP_CONVERT]               = {"convert",               1},
    [OP_CONVERT_UNSIGNED]      = {"convert_unsigned",      1, UNSIGNED},
    [OP_ROUND_TO_ODD]          = {"round_to_odd",          1},
    [OP_ROUND_TO_ODD_UNSIGNED] = {"round_to_odd_unsigned", 1, UNSIGNED},
    [OP_SATURATE]              = {"saturate",              1},
    [OP_BITCAST]               = {"bitcast",               1},
    [OP_WRAP]                  = {"wrap",                  2},
    [OP_BIT_FIELD]             = {"bit_field",             3},
    [OP_INSERT_FIELD]          = {"insert_field",          4},
    [OP_ROUND_F16]             = {"round_f16",             1},
    [OP_ROUND_BF16]            = {"round_bf16",            1},
    [OP_F16_BITS]              = {"f16_bits",              1},
    [OP_F16_OF_BITS]           = {"f16_of_bits",           1},
    [OP_TO_HALF]               = {"to_half",               1},
    [OP_FROM_HALF]             = {"from_half",             1},
    [OP_HALF_BITS]             = {"half_bits",             1},
    [OP_HALF_OF_BITS]          = {"half_of_bits",          1},
    [OP_DOT_SIGNED]            = {"dot_signed",            2},
    [OP_DOT_UNSIGNED]          = {"dot_unsigned",          2},
    [OP_DOT_MIXED]             = {"dot_mixed",             2},
    [OP_SHIFT_LEFT]            = {"shift_left",            2, {"arith.shli"}},
    [OP_SHIFT_RIGHT]           = {"shift_right",           2, {"arith.shrsi"}},
    [OP_LEADING_ZEROS]         = {"leading_zeros",         1, UNSIGNED},
    [OP_TRAILING_ZEROS]        = {"trailing_zeros",        1, UNSIGNED},
    [OP_FITS_INT]              = {"fits_int",              1, TEST},
    [OP_CAN_JUDGE_DOUBLES]     = {"can_judge_doubles",     1, TEST},

    {"shift_right_unsigned", 2, {"arith.shrui"},     OP_SHIFT_RIGHT, UNSIGNED},
    {"ceil_divide_unsigned", 2, {"arith.ceildivui"}, OP_CEIL_DIVIDE, UNSIGNED},
    {"least_unsigned",       2, {"arith.minui"},     OP_MIN, UNSIGNED},
    {"greatest_unsigned",    2, {"arith.maxui"},     OP_MAX, UNSIGNED},
    {"integer_power",        2, {"math.ipowi"},      COSTLY, LOOPS},
    {"count_ones",           1, {"math.ctpop"},      UNSIGNED},
    {"minimum_number",       2, {"arith.minnumf"}},
    {"maximum_number",       2, {"arith.maxnumf"}},
    {"clamp",                3, {"math.clampf"}},
    {"negate",               1, {"arith.negf"}},
    {"fma",                  3, {"math.fma"}},
    {"copy_sign",            2, {"math.copysign"}},
    {"trunc",                1, {"math.trunc"}},
    {"round_even",           1, {"math.roundeven"}},
    {"round",                1, {"math.round"}},
    {"is_infinite",          1, {"math.isinf"},      TEST},
    {"is_finite",            1, {"math.isfinite"},   TEST},
    {"fmod",                 2, {"arith.remf"},      COSTLY, LOOPS},
    {"rsqrt",                1, {"math.rsqrt"},      COSTLY},
    {"sqrt",                 1, {"math.sqrt"},       COSTLY},
    {"cbrt",                 1, {"math.cbrt"},       COSTLY},
    {"exp2",                 1, {"math.exp2"},       COSTLY},
    {"expm1",                1, {"math.expm1"},      COSTLY},
    {"log",                  1, {"math.log"},        COSTLY},
    {"log2",                 1, {"math.log2"},       COSTLY},
    {"log10",                1, {"math.log10"},      COSTLY},
    {"log1p",                1, {"math.log1p"},      COSTLY},
    {"erf",                  1, {"math.erf"},        COSTLY},
    {"erfc",                 1, {"math.erfc"},       COSTLY},
    {"sinh",                 1, {"math.sinh"},       COSTLY},
    {"cosh",                 1, {"math.cosh"},       COSTLY},
    {"tanh",                 1, {"math.tanh"},       COSTLY},
    {"asinh",                1, {"math.asinh"},      COSTLY},
    {"acosh",                1, {"math.acosh"},      COSTLY},
    {"atanh",                1, {"math.atanh"},      COSTLY},
    {"sin",                  1, {"math.sin"},        COSTLY},
    {"cos",                  1, {"math.cos"},        COSTLY},
    {"tan",                  1, {"math.tan"},        COSTLY},
    {"asin",                 1, {"math.asin"},       COSTLY},
    {"acos",                 1, {"math.acos"},       COSTLY},
    {"atan",                 1, {"math.atan"},       COSTLY},
    {"atan2",                2, {"math.atan2"},      COSTLY},

    {"unpack_half", 1},  // Made by legalize/unpack_halves.c alone.

    // Made by legalize/builtin_math.c alone.
    {"builtin_exp", 1},    {"builtin_exp2", 1},   {"builtin_log", 1},    {"builtin_log2", 1},
    {"builtin_pow", 2, LOOPS},    {"builtin_sqrt", 1},   {"builtin_rsqrt", 1},  {"builtin_erf", 1},
    {"builtin_sinh", 1},   {"builtin_cosh", 1},   {"builtin_tanh", 1},   {"builtin_asinh", 1},
    {"builtin_acosh", 1},  {"builtin_atanh", 1},  {"builtin_sin", 1},    {"builtin_cos", 1},
    {"builtin_tan", 1},    {"builtin_asin", 1},   {"builtin_acos", 1},   {"builtin_atan", 1},
    {"builtin_atan2", 2},
};
// clang-format on

const Operator *operator_get(OperatorId id) { return &operators[id]; }

OperatorId operator_id(const Operator *op) { return (OperatorId)(op - operators); }

const Operator *operator_named(const char *name) {
  for (const Operator *op = operators; op < operators + COUNT_OF(operators); op++)
    if (strcmp(op->name, name) == 0) return op;
  return NULL;
}

const Operator *operator_find(const char *mlir_name) {
  for (const Operator *op = operators; op < operators + COUNT_OF(operators); op++)
    for (size_t i = 0; i < COUNT_OF(op->mlir); i++)
      if (op->mlir[i] && strcmp(op->mlir[i], mlir_name) == 0) return op;
  return NULL;
}
