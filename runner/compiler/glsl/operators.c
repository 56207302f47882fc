// How each operator is printed. One that has no row calls the function of library/ that is named
// tank_ and its own name.
//
// For floats, GLSL's own operators are trusted only to add, subtract and multiply: with the rest,
// drivers may lose NaN or denormals, or miss the tolerance. They also disagree on % for signed
// integers.
#include <string.h>

#include "runner/compiler/glsl/printer.h"

typedef struct {
  const char *any;
  const char *real;  // If not NULL: takes the place of `any` where the arguments are floats.
} Templates;

// clang-format off
static const Templates by_id[] = {
    [OP_ADD]                = {"$0 + $1"},
    [OP_SUBTRACT]           = {"$0 - $1"},
    [OP_MULTIPLY]           = {"$0 * $1"},
    [OP_DIVIDE]             = {"$0 / $1", "tank_divide($0, $1)"},
    [OP_REMAINDER]          = {"$0 - $1 * ($0 / $1)"},
    [OP_DIVIDE_UNSIGNED]    = {"$T($U($0) / $U($1))"},
    [OP_REMAINDER_UNSIGNED] = {"$T($U($0) % $U($1))"},
    [OP_FLOOR_DIVIDE]       = {"$0 / $1 - $T($0 / $1 * $1 != $0 && ($0 < 0) != ($1 < 0))"},
    [OP_CEIL_DIVIDE]        = {"$0 / $1 + $T($0 / $1 * $1 != $0 && ($0 < 0) == ($1 < 0))"},
    [OP_INDEX_DIVIDE]       = {"$0 / $1 - int($0 / $1 * $1 > $0)"},
    [OP_INDEX_MODULO]       = {"$0 - $1 * ($0 / $1 - int($0 / $1 * $1 > $0))"},
    [OP_MIN]                = {"min($0, $1)"},
    [OP_MAX]                = {"max($0, $1)"},
    [OP_MINIMUM]            = {"mix(mix(tank_min($0, $1), $0, isnan($0)), $1, isnan($1))"},
    [OP_MAXIMUM]            = {"mix(mix(tank_max($0, $1), $0, isnan($0)), $1, isnan($1))"},
    [OP_AND]                = {"$0 & $1"},
    [OP_OR]                 = {"$0 | $1"},
    [OP_XOR]                = {"$0 ^ $1"},
    [OP_BOTH]               = {"$0 && $1"},
    [OP_EITHER]             = {"$0 || $1"},
    [OP_NOT]                = {"!$0"},
    [OP_EQUAL]              = {"$0 == $1", "tank_less($0, $1) == tank_less($1, $0)"},
    [OP_UNEQUAL]            = {"$0 != $1", "tank_less($0, $1) != tank_less($1, $0)"},
    [OP_LESS]               = {"$0 < $1", "tank_less($0, $1)"},
    [OP_AT_MOST]            = {"$0 <= $1", "!tank_less($1, $0)"},
    [OP_BELOW]              = {"$U($0) < $U($1)"},
    [OP_IS_NAN]             = {"isnan($0)"},
    [OP_SELECT]             = {"mix($2, $1, $B($0))"},
    [OP_ABS]                = {"abs($0)", "tank_magnitude($0)"},
    [OP_MULTIPLY_ADD]       = {"$0 * $1 + $2", "fma($0, $1, $2)"},

    [OP_CONVERT]               = {"$T($0)", "tank_to_$T($0)"},
    [OP_CONVERT_UNSIGNED]      = {"$T($U($0))", "tank_to_unsigned_$T($0)"},
    [OP_ROUND_TO_ODD_UNSIGNED] = {"tank_round_to_odd($U($0))"},
    [OP_SATURATE]              = {"int(clamp($0, -0x7fffffff - 1, 0x7fffffff))"},
    [OP_BITCAST]               = {"tank_bitcast_to_$T($0)"},
    [OP_WRAP]                  = {"bitfieldExtract($0, 0, $1)"},
    [OP_BIT_FIELD]             = {"bitfieldExtract($0, $1, $2)"},
    [OP_INSERT_FIELD]          = {"bitfieldInsert($0, $1, $2, $3)"},
    [OP_TO_HALF]               = {"float16_t($0)"},
    [OP_FROM_HALF]             = {"float($0)"},
    [OP_HALF_BITS]             = {"int(packFloat2x16(f16vec2($0, 0)))"},
    [OP_HALF_OF_BITS]          = {"unpackFloat2x16(uint($0)).x"},
    [OP_DOT_SIGNED]            = {"tank_signed_dot($0, $1, 0)"},
    [OP_DOT_UNSIGNED]          = {"int(tank_unsigned_dot(uint($0), uint($1), 0))"},
    [OP_DOT_MIXED]             = {"tank_mixed_dot($0, uint($1), 0)"},
    [OP_SHIFT_LEFT]            = {"$U($1) < $W ? $0 << $1 : $T(0)"},
    [OP_SHIFT_RIGHT]           = {"$0 >> min($U($1), $W - 1u)"},
    [OP_FITS_INT]              = {"isnan($0) || abs($0) < 2147483000.0"},
};

static const struct {
  const char *name;
  const char *template;
} by_name[] = {
    {"shift_right_unsigned", "$U($1) < $W ? $T($U($0) >> $1) : $T(0)"},
    {"ceil_divide_unsigned", "$T($U($0) / $U($1)) + $T($U($0) % $U($1) != 0)"},
    {"least_unsigned",       "$T(min($U($0), $U($1)))"},
    {"greatest_unsigned",    "$T(max($U($0), $U($1)))"},
    {"minimum_number",       "mix(mix(tank_min($0, $1), $1, isnan($0)), $0, isnan($1))"},
    {"maximum_number",       "mix(mix(tank_max($0, $1), $1, isnan($0)), $0, isnan($1))"},
    {"clamp",                "isnan($0) ? $0 : tank_max(tank_min($0, $2), $1)"},
    {"unpack_half",          "unpackHalf2x16(uint($0)).x"},
    {"is_infinite",          "isinf($0)"},
    {"is_finite",            "!isinf($0) && !isnan($0)"},
    {"rsqrt",                "tank_divide($T(1), tank_sqrt($0))"},
    {"sin",                  "tank_sin_cos($0).x"},
    {"cos",                  "tank_sin_cos($0).y"},
    {"asin",                 "tank_atan2($0, tank_cathetus($0))"},
    {"acos",                 "tank_atan2(tank_cathetus($0), $0)"},
    {"atan",                 "tank_atan2($0, $T(1))"},
};
// clang-format on

const char *glsl_template(const Operator *op, Type from) {
  static const char *const calls[] = {"tank_$N($0)", "tank_$N($0, $1)", "tank_$N($0, $1, $2)"};
  OperatorId id = operator_id(op);
  if (id < COUNT_OF(by_id) && by_id[id].any)
    return type_is_real(from) && by_id[id].real ? by_id[id].real : by_id[id].any;
  for (size_t i = 0; i < COUNT_OF(by_name); i++)
    if (strcmp(by_name[i].name, op->name) == 0) return by_name[i].template;
  return calls[op->arity - 1];
}

const char *glsl_subgroup_template(const Operator *op) {
  static const char *const templates[] = {[OP_ADD] = "subgroupAdd($0)",
                                          [OP_MULTIPLY] = "subgroupMul($0)",
                                          [OP_MIN] = "subgroupMin($0)",
                                          [OP_MAX] = "subgroupMax($0)",
                                          [OP_MINIMUM] = "tank_subgroup_minimum($0)",
                                          [OP_MAXIMUM] = "tank_subgroup_maximum($0)",
                                          [OP_AND] = "subgroupAnd($0)",
                                          [OP_OR] = "subgroupOr($0)",
                                          [OP_BOTH] = "subgroupAnd($0)",
                                          [OP_EITHER] = "subgroupOr($0)"};
  return templates[operator_id(op)];
}
