// Elementwise operations with two results.
#include <inttypes.h>

#include "tank/mlir/expansion.h"

void expand_sincos(Expansion *expansion) {
  const char *type = expansion_type(expansion, expansion_operand(expansion, 0));
  expansion_line(expansion, "%%out0 = math.sin %%in0 : %s", type);
  expansion_line(expansion, "%%out1 = math.cos %%in0 : %s", type);
}

void expand_wide_sum(Expansion *expansion) {
  const char *type = expansion_type(expansion, expansion_operand(expansion, 0));
  expansion_line(expansion, "%%out0 = arith.addi %%in0, %%in1 : %s", type);
  expansion_line(expansion, "%%out1 = arith.cmpi ult, %%out0, %%in0 : %s", type);
}

static MlirType element_of(MlirType type) {
  return mlirTypeIsARankedTensor(type) ? mlirShapedTypeGetElementType(type) : type;
}

// `value` in the type of the operands.
static const char *constant(Expansion *expansion, int64_t value) {
  MlirType type = expansion_operand(expansion, 0);
  const char *scalar = expansion_value(expansion, "arith.constant %" PRId64 " : %s", value,
                                       expansion_type(expansion, element_of(type)));
  if (!mlirTypeIsARankedTensor(type)) return scalar;
  const char *sizes = expansion_open_sizes(expansion, type, expansion_sizes(expansion, 0));
  return expansion_value(expansion, *sizes ? "tensor.splat %s[%s] : %s" : "tensor.splat %s%s : %s",
                         scalar, sizes, expansion_type(expansion, type));
}

static const char *apply(Expansion *expansion, const char *op, const char *a, const char *b) {
  return expansion_value(expansion, "arith.%s %s, %s : %s", op, a, b,
                         expansion_type(expansion, expansion_operand(expansion, 0)));
}

static const char *multiply_add(Expansion *expansion, const char *a, const char *b, const char *c) {
  return apply(expansion, "addi", apply(expansion, "muli", a, b), c);
}

// The high word comes from long multiplication of half words, which needs no wider type.
void expand_wide_product(Expansion *expansion) {
  MlirType element = element_of(expansion_operand(expansion, 0));
  unsigned width = mlirTypeIsAInteger(element) ? mlirIntegerTypeGetWidth(element) : 0;
  if (!width || width % 2 || width > 64) return;
  const char *operands[] = {"%in0", "%in1"}, *low[2], *high[2];
  const char *half = constant(expansion, width / 2);
  const char *mask = constant(expansion, (INT64_C(1) << width / 2) - 1);
  for (size_t i = 0; i < 2; i++) {
    low[i] = apply(expansion, "andi", operands[i], mask);
    high[i] = apply(expansion, "shrui", operands[i], half);
  }
  const char *carry = apply(expansion, "shrui", apply(expansion, "muli", low[0], low[1]), half);
  const char *first = multiply_add(expansion, high[0], low[1], carry);
  const char *second =
      multiply_add(expansion, low[0], high[1], apply(expansion, "andi", first, mask));
  const char *upper =
      multiply_add(expansion, high[0], high[1], apply(expansion, "shrui", first, half));
  // Taken without its sign, a negative operand is 2^width too large.
  for (size_t i = 0; module_op_is(expansion->op, "arith.mulsi_extended") && i < 2; i++) {
    const char *sign = apply(expansion, "shrsi", operands[i], constant(expansion, width - 1));
    upper = multiply_add(expansion, sign, operands[!i], upper);
  }
  const char *type = expansion_type(expansion, expansion_operand(expansion, 0));
  carry = apply(expansion, "shrui", second, half);
  expansion_line(expansion, "%%out0 = arith.muli %%in0, %%in1 : %s", type);
  expansion_line(expansion, "%%out1 = arith.addi %s, %s : %s", upper, carry, type);
}
