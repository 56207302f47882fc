// Products of matrices, and determinants.
#include "gen/nn/einsum.h"
#include "gen/nn/formula.h"
#include "gen/nn/solvers.h"
#include "gen/onnx/operators.h"

const Node *onnx_matmul(Call *call) {
  const Node *a = input_of_rank(call, 0, 1, MAX_RANK), *b = input_of_rank(call, 1, 1, MAX_RANK);
  input_list(call, 0);
  if (dim(a, -1) != dim(b, b->shape.rank == 1 ? -1 : -2))
    return graph_fail(call->graph, "%s cannot be multiplied by %s", op_describe(call->graph, a),
                      op_describe(call->graph, b));
  return quantized_matmul(call, false, false) ?: graph_matmul(call->graph, a, b);
}

const Node *onnx_gemm(Call *call) {
  Graph *graph = call->graph;
  const Node *a = input_of_rank(call, 0, 1, MAX_RANK), *b = input_of_rank(call, 1, 2, 2);
  bool transposes_a = attribute_int(call, "transA", false) && a->shape.rank > 1;
  bool transposes_b = attribute_int(call, "transB", false);
  if (transposes_a) a = graph_swap_last_axes(graph, a);
  if (a->dtype != b->dtype || dim(a, -1) != dim(b, transposes_b))
    return graph_fail(graph, "%s cannot be multiplied by %s", op_describe(graph, a),
                      op_describe(graph, b));
  const Node *y =
      quantized_matmul(call, transposes_a, transposes_b)
          ?: graph_einsum_two(graph, transposes_b ? "...k,nk->...n" : "...k,kn->...n", a, b);
  y = call_formula(call, "$0 * alpha=1", &y);
  const Node *c = input_optional_wide(call, 2);
  if (attribute_real(call, "beta", 1) == 0 || !c) return y;
  return call_formula(call, "$0 + $1 * beta=1",
                      (const Node *[]){y, graph_broadcast(graph, c, y->shape)});
}

const Node *onnx_grouped_matmul(Call *call) {
  Graph *graph = call->graph;
  const Node *groups = input_indices(call, 2), *bias = input_optional_wide(call, 3);
  const Node *y = graph_contract_wide(
      graph, attribute_int(call, "transB", false) ? "mk,msnk->msn" : "mk,mskn->msn",
      input_tensor(call, 0), graph_take(graph, input_tensor(call, 1), 0, groups));
  return bias ? graph_binary(graph, SCALAR_ADD, y, graph_take(graph, bias, 0, groups)) : y;
}

const Node *onnx_einsum(Call *call) {
  const char *equation = attribute_required(call, "equation", ATTRIBUTE_STRING)->s;
  NodeList operands = input_list(call, 0);
  return call->graph->error ? NULL : graph_einsum(call->graph, equation, operands);
}

const Node *onnx_det(Call *call) {
  const Node *x = graph_widen(call->graph, input_of_rank(call, 0, 2, MAX_RANK));
  Elimination elimination = graph_solve(call->graph, x, NULL);
  return COMPUTE(call->graph, "$0 * $1", elimination.sign, elimination.magnitude);
}
