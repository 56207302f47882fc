// Elementwise ops and casts.
#include "gen/nn/arithmetic.h"

#include <float.h>
#include <string.h>

#include "gen/onnx/operators.h"

const Node *onnx_formula(Call *call) {
  size_t count = strstr(call->op->formula, "$1") ? 2 : 1;
  if (input_list(call, 0).count != count)
    return graph_fail(call->graph, "it takes %s", count == 2 ? "two inputs" : "one input");
  const Node *nodes[2];
  for (size_t i = 0; i < count; i++) nodes[i] = input_wide(call, i);
  return call_formula(call, call->op->formula, nodes);
}

const Node *onnx_combine(Call *call) {
  size_t count = input_list(call, 0).count;
  const Node *result = input_wide(call, 0);
  for (size_t i = 1; i < count; i++)
    result = graph_binary(call->graph, (Scalar)call->op->variant, result, input_wide(call, i));
  return result;
}

const Node *onnx_mean(Call *call) {
  return graph_binary_number(call->graph, SCALAR_DIV, onnx_combine(call),
                             (double)call->input_count);
}

const Node *onnx_mod(Call *call) {
  Scalar scalar = attribute_int(call, "fmod", false) ? SCALAR_FMOD : SCALAR_REMAINDER;
  return graph_binary(call->graph, scalar, input_tensor(call, 0), input_tensor(call, 1));
}

const Node *onnx_pow(Call *call) {
  Graph *graph = call->graph;
  Folding *folding = call->translator->folding;
  const Node *base = input_wide(call, 0), *exponent = input_wide(call, 1);
  DType dtype = base->dtype;
  if (op_is_integer(dtype) && !op_is_integer(exponent->dtype)) {
    const Node *real_exponent = graph_cast(graph, exponent, DTYPE_F64);
    const Node *power = graph_power(graph, graph_cast(graph, base, DTYPE_F64), real_exponent);
    return graph_cast(graph, power, dtype);
  }
  const Folded *known =
      exponent->shape.rank <= base->shape.rank && !folding_reads_inputs(folding, exponent)
          ? folding_evaluate(folding, graph_cast(graph, exponent, DTYPE_F64))
          : NULL;
  const Node *simple =
      known && known->count == 1 ? graph_simple_power(graph, base, known->cells->real) : NULL;
  return simple ?: graph_power(graph, base, graph_cast(graph, exponent, dtype));
}

const Node *onnx_clip(Call *call) {
  const Node *x = input_wide(call, 0);
  if (call->opset < 11) {
    x = graph_binary_number(call->graph, SCALAR_MAX, x, attribute_real(call, "min", -FLT_MAX));
    return graph_binary_number(call->graph, SCALAR_MIN, x, attribute_real(call, "max", FLT_MAX));
  }
  const Node *least = input_optional_wide(call, 1), *most = input_optional_wide(call, 2);
  if (least)
    x = graph_binary(call->graph, SCALAR_MAX, x, graph_reshape(call->graph, least, (Shape){0}));
  return most ? graph_binary(call->graph, SCALAR_MIN, x,
                             graph_reshape(call->graph, most, (Shape){0}))
              : x;
}

const Node *onnx_where(Call *call) {
  return graph_select(call->graph, input_tensor(call, 0), input_tensor(call, 1),
                      input_tensor(call, 2));
}

// The variant says that a second input multiplies the result.
const Node *onnx_gelu(Call *call) {
  Scalar gelu = attribute_choice(call, "approximate", "none tanh") ? SCALAR_GELU_TANH : SCALAR_GELU;
  const Node *y = graph_unary(call->graph, gelu, input_wide(call, 0));
  return call->op->variant ? graph_binary(call->graph, SCALAR_MUL, y, input_wide(call, 1)) : y;
}

const Node *onnx_dropout(Call *call) {
  const Node *x = input_tensor(call, 0);
  attribute_ignore(call, "ratio seed");
  input_value(call, 1);
  if (input_int(call, 2, false)) {
    RealList ratio = input_reals(call, 1);
    if (ratio.count != 1 || ratio.items[0] != 0)
      return graph_fail(call->graph, "it drops elements at random, as it is in training mode");
  }
  output_add(call, x);
  return graph_filled(call->graph, call->opset < 10 ? x->dtype : DTYPE_BOOL, 1, x->shape);
}

const Node *onnx_is_inf(Call *call) {
  static const char *const formulas[2][2] = {{"$0 > inf", "$0 == inf"},
                                             {"-$0 == inf", "abs($0) == inf"}};
  bool negative = attribute_int(call, "detect_negative", true);
  bool positive = attribute_int(call, "detect_positive", true);
  return COMPUTE(call->graph, formulas[negative][positive], input_wide(call, 0));
}

const Node *onnx_bit_shift(Call *call) {
  attribute_required(call, "direction", ATTRIBUTE_STRING);
  bool is_right = attribute_choice(call, "direction", "LEFT RIGHT");
  input_list(call, 0);
  return graph_shift(call->graph, is_right ? SCALAR_SHIFT_RIGHT : SCALAR_SHIFT_LEFT,
                     input_tensor(call, 0), input_tensor(call, 1));
}

// ---- Casts

static const Node *cast_to(Call *call, ElementType type) {
  Graph *graph = call->graph;
  attribute_ignore(call, "saturate round_mode");  // They are for 8-bit floats.
  const Node *y = graph_cast(graph, input_tensor(call, 0), type.dtype);
  if (type.bits)
    y = COMPUTE(graph, "shift_right(shift_left($0, $1), $1)", y,
                graph_integer(graph, type.dtype, 8 - type.bits));
  return output_add_value(call, (Value){y, type.bits});
}

static ElementType target_type(Call *call) {
  ElementType type = {DTYPE_F32};
  graph_accept(call->graph,
               element_type_of(attribute_required(call, "to", ATTRIBUTE_INT)->i, &type));
  return type;
}

const Node *onnx_cast(Call *call) { return cast_to(call, target_type(call)); }

const Node *onnx_cast_like(Call *call) {
  DType dtype = input_tensor(call, 1)->dtype;
  return cast_to(call, (ElementType){dtype, call->graph->error ? 0 : input_value(call, 1)->bits});
}

const Node *onnx_bit_cast(Call *call) {
  const Node *x = input_tensor(call, 0);
  ElementType type = target_type(call);
  if (call->graph->error || type.bits || input_value(call, 0)->bits)
    return graph_fail(call->graph, "tank does not support it on integers of under 8 bits");
  if (x->dtype == DTYPE_BOOL) x = graph_cast(call->graph, x, DTYPE_U8);
  return graph_bitcast(call->graph, x, type.dtype);
}
