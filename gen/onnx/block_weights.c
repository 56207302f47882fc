// MatMulNBits. Its weight is [rows, blocks, bytes of a block], with a scale for each block.
#include "gen/nn/products.h"
#include "gen/onnx/constant.h"
#include "gen/onnx/operators.h"

// The bytes as the i32 words that graph_dequantize takes, whose nibbles have the zero point 8. NULL
// if the bytes are no weight, or are not aligned for that.
static const Node *as_words(Call *call, const Node *bytes, Shape shape) {
  const Tensor *tensor = bytes->attributes;
  if (bytes->op != &weight_op || (uintptr_t)tensor->data % sizeof(int32_t) || shape.dims[2] % 4)
    return NULL;
  shape.dims[2] /= 4;
  return constant_of_tensor(call->translator, (Tensor){DTYPE_I32, shape, tensor->data},
                            arena_printf(call->graph->arena, "%s.words", bytes->name));
}

// [rows, blocks, 1]. They are packed as the weight is, unless they are floats.
static const Node *read_block_zeros(Call *call, int bits, Size rows, Size blocks) {
  Graph *graph = call->graph;
  const Node *zeros = input_optional(call, 3);
  if (!zeros) return graph_integer(graph, DTYPE_U8, 1 << (bits - 1));
  if (zeros->dtype == DTYPE_U8) {
    zeros = graph_reshape(graph, zeros, SHAPE(rows, (blocks * bits + 7) / 8));
    zeros = graph_narrow(graph, graph_unpack_bits(graph, zeros, bits, DTYPE_U8), 1, 0, blocks);
  }
  return graph_reshape(graph, zeros, SHAPE(rows, blocks, 1));
}

const Node *onnx_matmul_n_bits(Call *call) {
  Graph *graph = call->graph;
  int64_t depth = attribute_count(call, "K"), rows = attribute_count(call, "N");
  int64_t block = attribute_count(call, "block_size"), bits = attribute_int(call, "bits", 4);
  attribute_ignore(call, "accuracy_level");  // It allows less precision, and asks for none.
  const Node *x = input_of_rank(call, 0, 1, MAX_RANK), *given = input_tensor(call, 1);
  if ((bits != 2 && bits != 4 && bits != 8) || given->dtype != DTYPE_U8)
    return graph_fail(graph, "tank supports weights of 2, 4 and 8 bits, in bytes");
  int64_t blocks = (depth + block - 1) / block;
  const Node *bytes = graph_reshape(graph, given, SHAPE(rows, blocks, block * bits / 8));
  const Node *scales = graph_reshape(graph, input_tensor(call, 2), SHAPE(rows, blocks));
  const Node *words = !graph->error && bits == 4 && !input_value(call, 3)
                          ? as_words(call, given, bytes->shape)
                          : NULL;
  const Node *weight =
      words ? graph_dequantize(graph, words, scales)
            : graph_dequantize_affine(graph,
                                      (Affine){graph_unpack_bits(graph, bytes, (int)bits, DTYPE_U8),
                                               graph_unsqueeze(graph, scales, 2),
                                               read_block_zeros(call, (int)bits, rows, blocks)});
  weight = graph_narrow(graph, graph_flatten(graph, weight, 1, MAX_RANK), 1, 0, depth);
  return graph_linear(graph, x, graph_cast(graph, weight, x->dtype), input_optional(call, 5));
}
