// Matrix products, and what is made of them. Their operands take the result's dtype, which is also
// what autocast does.
#include <math.h>
#include <string.h>

#include "gen/nn/attention.h"
#include "gen/nn/einsum.h"
#include "gen/nn/products.h"
#include "gen/nn/rearrange.h"
#include "gen/pt2/aten.h"

static const Node *factor(Call *call, const char *name) {
  return arg_as(call, name, call->result_dtype);
}

const Node *aten_einsum(Call *call) {
  const Value *equation = arg_required(call, "equation");
  arg_ignore(call, "path");
  NodeList operands = arg_tensors(call, "tensors");
  for (size_t i = 0; i < operands.count; i++)
    if (operands.items[i])
      operands.items[i] = graph_cast(call->graph, operands.items[i], call->result_dtype);
  return graph_einsum(call->graph, equation->kind == VALUE_STRING ? equation->string : "",
                      operands);
}

const Node *aten_matmul(Call *call) {
  const Node *right = factor(call, "other|mat2|vec|tensor");
  return graph_matmul(call->graph, factor(call, "self"), right);
}

const Node *aten_linear(Call *call) {
  const Node *x = factor(call, "input"), *weight = factor(call, "weight");
  const Node *bias = arg_optional(call, "bias", call->result_dtype);
  if (weight->shape.rank == 2) return graph_linear(call->graph, x, weight, bias);
  const Node *product = graph_matmul(call->graph, x, weight);
  return bias ? FORMULA(call, "stored($0) + bias", product) : product;
}

// The formula is the product's equation. A term whose factor is 0 is left out, even if it has a
// NaN.
const Node *aten_addmm(Call *call) {
  const Node *right = factor(call, "mat2|batch2|vec");
  const Node *product =
      graph_einsum_two(call->graph, call->op->formula, factor(call, "mat1|batch1|mat"), right);
  if (arg_real(call, "alpha", 1) == 0)
    product = graph_filled(call->graph, product->dtype, 0, product->shape);
  arg_ignore(call, "self");
  return FORMULA(call,
                 arg_real(call, "beta", 1) == 0 ? "$0 * alpha=1" : "$0 * alpha=1 + self * beta=1",
                 product);
}

// In f16 and bf16, the sum is rounded after each product.
const Node *aten_addbmm(Call *call) {
  Graph *graph = call->graph;
  const Node *a = factor(call, "batch1");
  if (call->dtype == call->result_dtype || dim(a, 0) == 0) return aten_addmm(call);
  const Node *products = graph_matmul(graph, a, factor(call, "batch2"));
  const Node *sum = FORMULA(call, "where(beta=1 == 0, 0, self * beta=1)", NULL);
  for (int64_t i = 0; i < size_require_static(graph, dim(a, 0), "its batch") && !graph->error; i++)
    sum = FORMULA(call, "stored($0 + $1 * alpha=1)", sum, graph_pick(graph, products, 0, i));
  return sum;
}

const Node *aten_addr(Call *call) {
  if (call->dtype == DTYPE_BOOL) call->dtype = DTYPE_I32;
  return FORMULA(call,
                 "outer := stored(stored($0 * stored(alpha=1)) * vec2); "
                 "where(beta=1 == 0, outer, stored(self * stored(beta=1)) + outer)",
                 graph_unsqueeze(call->graph, arg_as(call, "vec1", call->dtype), 1));
}

const Node *aten_outer(Call *call) {
  return FORMULA(call, "$0 * vec2", graph_unsqueeze(call->graph, arg_operand(call), 1));
}

const Node *aten_inner(Call *call) {
  const Node *a = factor(call, "self"), *b = factor(call, "other");
  if (a->shape.rank == 0 || b->shape.rank == 0) return FORMULA(call, "self * other", NULL);
  const char *equation = arena_printf(call->graph->arena, "%.*sz,%.*sz", (int)a->shape.rank - 1,
                                      "abcdefgh", (int)b->shape.rank - 1, "ijklmnop");
  return graph_einsum_two(call->graph, equation, a, b);
}

const Node *aten_vector_dot(Call *call) {
  const Node *products = FORMULA(call, "stored(x * y)", NULL);
  size_t rank = products->shape.rank;
  return graph_reduce(call->graph, SCALAR_ADD, products,
                      1U << arg_axis(call, "dim", -1, rank) & axes_between(0, rank));
}

const Node *aten_chain(Call *call) {
  Graph *graph = call->graph;
  const Value *matrices = arg_first(call);
  if (matrices->count == 0) return graph_fail(graph, "it has no operands");
  const Node *product = value_read(graph, matrices->items[0]);
  for (size_t i = 1; i < matrices->count; i++)
    product = graph_cast(graph, graph_matmul(graph, product, value_read(graph, matrices->items[i])),
                         product->dtype);
  return product;
}

const Node *aten_kronecker(Call *call) {
  Graph *graph = call->graph;
  const Node *a = arg_operand(call), *b = FORMULA(call, "other", NULL);
  return graph_kronecker(graph, a, b);
}

// Without `dim`, torch.cross takes the first axis of 3.
const Node *aten_cross(Call *call) {
  Graph *graph = call->graph;
  const Node *a = arg_operand(call), *b = FORMULA(call, "other", NULL);
  int64_t usual = call_is(call, "cross") ? 0 : -1;
  while (usual >= 0 && usual < MAX_RANK && dim(a, usual) != 3) usual++;
  size_t axis = arg_axis(call, "dim", usual, a->shape.rank);
  return graph_cross(graph, a, b, axis, call->result_dtype);
}

const Node *aten_tensordot(Call *call) {
  const Node *a = factor(call, "self"), *b = factor(call, "other");
  char left[] = "abcdefgh", right[] = "ijklmnop";
  SizeList left_axes = arg_sizes(call, "dims_self"), right_axes = arg_sizes(call, "dims_other");
  for (size_t i = 0; i < left_axes.count && i < right_axes.count; i++)
    right[call_axis(call, right_axes.items[i], b->shape.rank)] =
        left[call_axis(call, left_axes.items[i], a->shape.rank)];
  return graph_einsum_two(call->graph,
                          arena_printf(call->graph->arena, "%.*s,%.*s", (int)a->shape.rank, left,
                                       (int)b->shape.rank, right),
                          a, b);
}

const Node *aten_bilinear(Call *call) {
  const Node *operands[] = {factor(call, "input1"), factor(call, "weight"), factor(call, "input2")};
  const Node *product = graph_einsum(call->graph, "...i,oij,...j->...o", (NodeList){operands, 3});
  return arg(call, "bias") ? FORMULA(call, "stored($0) + bias", product) : product;
}

// Three operands and the result each lack some of one list of axes.
const Node *aten_trilinear(Call *call) {
  static const char *const lacking[] = {"expand1", "expand2", "expand3", "sumdim"};
  arg_ignore(call, "unroll_dim");
  const Node *operands[] = {factor(call, "i1"), factor(call, "i2"), factor(call, "i3")};
  size_t rank = operands[0]->shape.rank + arg_sizes(call, "expand1").count;
  char labels[COUNT_OF(lacking)][MAX_RANK + 1] = {0};
  for (size_t i = 0; i < COUNT_OF(lacking); i++) {
    unsigned axes = arg_sizes(call, lacking[i]).count ? arg_axes(call, lacking[i], rank) : 0;
    for (size_t axis = 0; axis < rank && axis < MAX_RANK; axis++)
      if (!(axes >> axis & 1)) labels[i][strlen(labels[i])] = (char)('a' + axis);
  }
  const char *terms[] = {labels[0], labels[1], labels[2], labels[3]};
  return graph_einsum_terms(call->graph, terms, (NodeList){operands, COUNT_OF(operands)});
}

const Node *aten_cosine_similarity(Call *call) {
  Graph *graph = call->graph;
  const Node *both[] = {arg_as(call, "x1", call->dtype), arg_as(call, "x2", call->dtype)};
  Shape shape = graph_broadcast_shape(graph, both, 2);
  unsigned axes = 1U << arg_axis(call, "dim", 1, shape.rank) & axes_between(0, shape.rank);
  return graph_cosine_similarity(graph, both[0], both[1], axes, arg_real(call, "eps", 1e-8));
}

// The variant is set for pdist: the upper triangle of the distances among one tensor's rows.
const Node *aten_distances(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "compute_mode");
  const Node *a = arg_operand(call), *b = call->op->variant ? a : arg_as(call, "x2", call->dtype);
  const Node *distances = graph_distances(graph, a, b, arg_real(call, "p", 2));
  if (!call->op->variant) return distances;
  int64_t rows = size_require_static(graph, dim(a, 0), "its number of rows");
  const Node *pairs = graph_triangle_indices(graph, rows, rows, 1, true);
  const Node *indices[] = {graph_pick(graph, pairs, 0, 0), graph_pick(graph, pairs, 0, 1)};
  return graph_gather(graph, distances, indices, COUNT_OF(indices), SHAPE(dim(pairs, 1)));
}

const Node *aten_attention(Call *call) {
  Graph *graph = call->graph;
  if (arg_real(call, "dropout_p", 0) != 0)
    return graph_fail(graph, "it drops weights at random; call model.eval() before exporting");
  Attention attention = {factor(call, "query"), factor(call, "key"), factor(call, "value"),
                         arg(call, "attn_mask") ? arg_tensor(call, "attn_mask") : NULL};
  // The flash op has no such option. It groups wherever the heads do not simply broadcast.
  bool broadcasts = dim(attention.query, -3) == 1 || dim(attention.key, -3) <= 1;
  attention.is_grouped = arg_int(call, "enable_gqa", !broadcasts);
  attention.is_causal = arg_int(call, "is_causal", false);
  attention.scale = arg(call, "scale")
                        ? arg_real(call, "scale", 1)
                        : 1 / sqrt((double)size_require_static(graph, dim(attention.query, -1),
                                                               "the size of a head"));
  call_yield(call, graph_attention(graph, attention));
  return call_withhold_rest(call, "it reads attention's logsumexp, which is not supported");
}
