#include "runner/compiler/schedule/pack.h"

static bool is_narrow(DType dtype) { return dtype_is_half(dtype) || dtype == DTYPE_I8; }

static bool is_zero(const Expr *value) { return expr_is_constant(value) && !value->integer; }

DType pack_find_dtype(const Expr *value) {
  if (value->kind == EXPR_LOAD && is_narrow(value->stage->dtype)) return value->stage->dtype;
  if (operator_is(value, OP_ROUND_F16) || operator_is(value, OP_F16_OF_BITS)) return DTYPE_F16;
  if (operator_is(value, OP_ROUND_BF16)) return DTYPE_BF16;
  if (operator_is(value, OP_WRAP) && value->args[1]->integer <= 8) return DTYPE_I8;
  if (operator_is(value, OP_SELECT) && (is_zero(value->args[1]) || is_zero(value->args[2])))
    return pack_find_dtype(value->args[is_zero(value->args[1]) ? 2 : 1]);  // Padding, say.
  if (value->type == TYPE_INT && value->low >= INT8_MIN && value->high <= INT8_MAX) return DTYPE_I8;
  if (value->type == TYPE_INT && index_is_within(value, UINT8_MAX + 1)) return DTYPE_U8;
  return dtype_holding(value->type);
}

static bool is_integer(const Instruction *value, int64_t integer) {
  return value->opcode == KERNEL_CONSTANT && value->integer == integer;
}

// The word from which `value` was unpacked as field number `field`, or NULL.
static Instruction *find_source(const Instruction *value, DType dtype, int64_t field) {
  int64_t bits = 32 / pack_count(dtype);
  if (dtype == DTYPE_F16 && instruction_applies(value, OP_F16_OF_BITS)) value = value->args[0];
  if (dtype == DTYPE_U8 && instruction_applies(value, OP_AND) &&
      is_integer(value->args[1], UINT8_MAX))
    value = value->args[0];
  if (dtype == DTYPE_BF16 && instruction_applies(value, OP_BITCAST) &&
      instruction_applies(value->args[0], OP_SHIFT_LEFT) &&
      is_integer(value->args[0]->args[1], bits))
    value = value->args[0]->args[0];
  bool is_field = instruction_applies(value, OP_BIT_FIELD) &&
                  is_integer(value->args[1], field * bits) && is_integer(value->args[2], bits);
  return is_field ? value->args[0] : NULL;
}

static Instruction *bits_of(Builder *builder, DType dtype, Instruction *value) {
  Block *block = builder_block(builder);
  if (dtype == DTYPE_F16) return block_convert(block, OP_F16_BITS, TYPE_INT, value);
  if (dtype != DTYPE_BF16) return value;
  return block_apply(block, OP_SHIFT_RIGHT, block_convert(block, OP_BITCAST, TYPE_INT, value),
                     kernel_index(builder->kernel, 16));
}

Instruction *pack_word(Builder *builder, DType dtype, Instruction *const *values) {
  int64_t count = pack_count(dtype), bits = 32 / count;
  if (count == 1) return values[0];
  Instruction *word = find_source(values[0], dtype, 0);
  for (int64_t i = 1; i < count; i++)
    if (find_source(values[i], dtype, i) != word) word = NULL;
  if (word) return word;

  Kernel *kernel = builder->kernel;
  word = bits_of(builder, dtype, values[0]);
  for (int64_t i = 1; i < count; i++) {
    Instruction *field = bits_of(builder, dtype, values[i]);
    word = block_add(
        builder_block(builder),
        (Instruction){KERNEL_APPLY,
                      word->type,
                      {word, field, kernel_index(kernel, i * bits), kernel_index(kernel, bits)},
                      .op = operator_get(OP_INSERT_FIELD)});
  }
  return word;
}

Packing pack_for_products(const Problem *problem) {
  const Contraction *product = problem->product;
  Packing bytes = {
      {pack_find_dtype(product->factors[0].value), pack_find_dtype(product->factors[1].value)}};
  if (problem->target->choices.dot && pack_count(bytes.dtypes[0]) == 4 &&
      pack_count(bytes.dtypes[1]) == 4)
    return bytes;
  DType wide = dtype_holding(product->sum->type);
  return (Packing){{wide, wide}};
}

Instruction *pack_multiply(Block *block, Packing packing, Instruction *const words[2],
                           Instruction *sum) {
  if (pack_count(packing.dtypes[0]) == 1) return block_multiply_add(block, words[0], words[1], sum);
  bool first = packing.dtypes[0] == DTYPE_U8;  // The signed word of a mixed product stands first.
  OperatorId id = packing.dtypes[0] != packing.dtypes[1] ? OP_DOT_MIXED
                  : packing.dtypes[0] == DTYPE_U8        ? OP_DOT_UNSIGNED
                                                         : OP_DOT_SIGNED;
  Instruction *dot = block_apply(block, id, words[first], words[!first]);
  return block_apply(block, OP_ADD, dot, sum);
}
