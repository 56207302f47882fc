// Matrix products, and what is made of them. Their operands take the result's dtype, which is also
// what autocast does.
#include <math.h>
#include <string.h>

#include "gen/nn/layers.h"
#include "gen/pt2/aten.h"

// ---- Einstein's notation, with PyTorch's broadcasting

// Labels for the axes of an ellipsis, counted from its end.
static const char ELLIPSIS[MAX_RANK + 1] = "76543210";

typedef struct {
  const Node *node;
  char labels[MAX_RANK + 1];
} Factor;

static void remove_label(Factor *factor, size_t axis) {
  memmove(factor->labels + axis, factor->labels + axis + 1, MAX_RANK - axis);
}

// A label that stands twice means a diagonal.
static Factor make_factor(Graph *graph, const Node *node, const char *labels) {
  Factor factor = {node};
  if (strlen(labels) != node->shape.rank)
    return (Factor){graph_fail(graph, "its operands have the wrong ranks")};
  strcpy(factor.labels, labels);
  for (size_t i = 0; factor.labels[i];) {
    char label = factor.labels[i];
    const char *twin = strchr(factor.labels + i + 1, label);
    if (!twin) {
      i++;
      continue;
    }
    factor.node = graph_diagonal(graph, factor.node, i, (size_t)(twin - factor.labels), 0);
    remove_label(&factor, (size_t)(twin - factor.labels));
    remove_label(&factor, i);
    factor.labels[strlen(factor.labels)] = label;
  }
  return factor;
}

// Drops each axis of 1 that the other factor stretches.
static void drop_stretched(Graph *graph, Factor *factor, const Factor *other) {
  for (size_t i = strlen(factor->labels); i-- > 0;) {
    const char *shared = strchr(other->labels, factor->labels[i]);
    if (!shared || dim(factor->node, (int64_t)i) != 1 ||
        dim(other->node, shared - other->labels) == 1)
      continue;
    factor->node = graph_pick(graph, factor->node, i, 0);
    remove_label(factor, i);
  }
}

static void sum_unwanted(Graph *graph, Factor *factor, const char *wanted,
                         const char *also_wanted) {
  unsigned axes = 0;
  for (size_t i = strlen(factor->labels); i-- > 0;) {
    if (strchr(wanted, factor->labels[i]) || strchr(also_wanted, factor->labels[i])) continue;
    axes |= 1U << i;
    remove_label(factor, i);
  }
  factor->node = graph_reduce(graph, SCALAR_ADD, factor->node, axes);
}

// The product keeps the labels in `wanted`, in that order.
static Factor multiply(Graph *graph, Factor a, Factor b, const char *wanted) {
  drop_stretched(graph, &a, &b);
  drop_stretched(graph, &b, &a);
  sum_unwanted(graph, &a, wanted, b.labels);
  sum_unwanted(graph, &b, wanted, a.labels);
  Factor product = {0};
  for (size_t count = 0; *wanted; wanted++) {
    if (strchr(product.labels, *wanted) ||
        (!strchr(a.labels, *wanted) && !strchr(b.labels, *wanted)))
      continue;
    if (count == MAX_RANK)
      return (Factor){graph_fail(graph, "a product has over %d dimensions", MAX_RANK)};
    product.labels[count++] = *wanted;
  }
  const char *equation =
      arena_printf(graph->arena, "%s,%s->%s", a.labels, b.labels, product.labels);
  product.node =
      graph_contract_wide(graph, equation, graph_cast(graph, a.node, b.node->dtype), b.node);
  return product;
}

// Multiplies from the left, and leaves the last product unrounded. `terms` are the operands'
// labels, and then the result's.
static const Node *einsum(Graph *graph, const char *const *terms, NodeList operands) {
  const char *result = terms[operands.count];
  Factor product = make_factor(graph, operands.items[0], terms[0]);
  for (size_t i = 1; i < operands.count; i++) {
    const char *wanted = result;
    for (size_t k = i + 1; k < operands.count; k++)
      wanted = arena_printf(graph->arena, "%s%s", wanted, terms[k]);
    product = multiply(graph, product, make_factor(graph, operands.items[i], terms[i]), wanted);
  }
  sum_unwanted(graph, &product, result, "");
  size_t order[MAX_RANK] = {0};
  for (size_t i = 0; i < MAX_RANK && result[i]; i++)
    order[i] = (size_t)(strchrnul(product.labels, result[i]) - product.labels);
  return graph_transpose(graph, product.node, order);
}

static const char *with_ellipsis(Graph *graph, const char *term, size_t rank) {
  const char *dots = strstr(term, "...");
  if (!dots) return term;
  size_t named = strlen(term) - 3, covered = rank > named ? rank - named : 0;
  if (covered > MAX_RANK) covered = MAX_RANK;
  return arena_printf(graph->arena, "%.*s%s%s", (int)(dots - term), term,
                      ELLIPSIS + MAX_RANK - covered, dots + 3);
}

// Without "->": the ellipsis, then the letters that stand once, in the order of ASCII.
static const char *implied_result(Graph *graph, const char *operands) {
  const char *result = "...";
  for (int c = 'A'; c <= 'z'; c++)
    if (strchr(operands, c) && strchr(operands, c) == strrchr(operands, c))
      result = arena_printf(graph->arena, "%s%c", result, c);
  return result;
}

static const Node *solve(Graph *graph, const char *given, NodeList operands) {
  enum { MAX_EQUATION = 1000 };
  char *equation = arena_strndup(graph->arena, given, strnlen(given, MAX_EQUATION)),
       *end = equation;
  for (const char *c = equation; *c; c++)
    if (*c != ' ') *end++ = *c;
  *end = '\0';
  char *arrow = strstr(equation, "->");
  if (arrow) *arrow = '\0';
  const char *result = arrow ? arrow + 2 : implied_result(graph, equation);

  const char **terms = arena_alloc(graph->arena, operands.count + 1, sizeof *terms);
  size_t widest = 0;
  for (size_t i = 0; i < operands.count; i++) {
    if (!equation || !operands.items[i])
      return graph_fail(graph, "its equation does not fit its operands");
    terms[i] = with_ellipsis(graph, strsep(&equation, ","), operands.items[i]->shape.rank);
    size_t covered = 0;
    for (const char *c = terms[i]; *c; c++) covered += strchr(ELLIPSIS, *c) != NULL;
    if (covered > widest) widest = covered;
  }
  if (equation) return graph_fail(graph, "its equation does not fit its operands");
  terms[operands.count] = with_ellipsis(graph, result, strlen(result) - 3 + widest);
  return einsum(graph, terms, operands);
}

static const Node *solve_two(Graph *graph, const char *equation, const Node *a, const Node *b) {
  return solve(graph, equation, (NodeList){(const Node *[]){a, b}, 2});
}

const Node *matmul(Graph *graph, const Node *a, const Node *b) {
  static const char *const equations[2][2] = {{"...ik,...kj->...ij", "...ik,k->...i"},
                                              {"k,...kj->...j", "k,k->"}};
  return solve_two(graph, equations[a->shape.rank == 1][b->shape.rank == 1], a, b);
}

// ---- The ops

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
  return solve(call->graph, equation->kind == VALUE_STRING ? equation->string : "", operands);
}

const Node *aten_matmul(Call *call) {
  return matmul(call->graph, factor(call, "self"), factor(call, "other|mat2|vec|tensor"));
}

const Node *aten_linear(Call *call) {
  const Node *x = factor(call, "input"), *weight = factor(call, "weight");
  const Node *bias = arg_optional(call, "bias", call->result_dtype);
  if (weight->shape.rank == 2) return graph_linear(call->graph, x, weight, bias);
  const Node *product = matmul(call->graph, x, weight);
  return bias ? FORMULA(call, "stored($0) + bias", product) : product;
}

// The weights are int8, with a scale for each of their rows.
const Node *aten_quantized_linear(Call *call) {
  return FORMULA(call, "$0 * scales",
                 solve_two(call->graph, "ik,jk->ij", factor(call, "self"), factor(call, "mat2")));
}

// The formula is the product's equation. Not even a NaN counts in a term whose factor is 0.
const Node *aten_addmm(Call *call) {
  const Node *product = solve_two(call->graph, call->op->formula, factor(call, "mat1|batch1|mat"),
                                  factor(call, "mat2|batch2|vec"));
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
  const Node *products = matmul(graph, a, factor(call, "batch2"));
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
  return solve_two(call->graph, equation, a, b);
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
    product = graph_cast(graph, matmul(graph, product, value_read(graph, matrices->items[i])),
                         product->dtype);
  return product;
}

// Each element of the first operand becomes a block, of the second's shape.
const Node *aten_kronecker(Call *call) {
  Graph *graph = call->graph;
  const Node *a = arg_operand(call), *b = FORMULA(call, "other", NULL);
  while (a->shape.rank < b->shape.rank && !graph->error) a = graph_unsqueeze(graph, a, 0);
  while (b->shape.rank < a->shape.rank && !graph->error) b = graph_unsqueeze(graph, b, 0);
  for (size_t axis = 0; axis < a->shape.rank; axis++) {
    Size blocks = a->shape.dims[axis];
    a = graph_repeat(graph, a, axis, dim(b, (int64_t)axis), true);
    b = graph_repeat(graph, b, axis, blocks, false);
  }
  return FORMULA(call, "$0 * $1", a, b);
}

// Without `dim`, torch.cross takes the first axis of 3.
const Node *aten_cross(Call *call) {
  Graph *graph = call->graph;
  const Node *a = arg_operand(call), *b = FORMULA(call, "other", NULL);
  int64_t usual = call_is(call, "cross") ? 0 : -1;
  while (usual >= 0 && usual < MAX_RANK && dim(a, usual) != 3) usual++;
  size_t axis = arg_axis(call, "dim", usual, a->shape.rank);
  const Node *next = FORMULA(call, "($0 + 1) % 3", graph_iota(graph, 3));
  const Node *turned = FORMULA(call, "stored($0 * $3) - stored($2 * $1)", a, b,
                               graph_take(graph, a, axis, next), graph_take(graph, b, axis, next));
  return graph_take(graph, turned, axis, next);
}

const Node *aten_tensordot(Call *call) {
  const Node *a = factor(call, "self"), *b = factor(call, "other");
  char left[] = "abcdefgh", right[] = "ijklmnop";
  SizeList left_axes = arg_sizes(call, "dims_self"), right_axes = arg_sizes(call, "dims_other");
  for (size_t i = 0; i < left_axes.count && i < right_axes.count; i++)
    right[call_axis(call, right_axes.items[i], b->shape.rank)] =
        left[call_axis(call, left_axes.items[i], a->shape.rank)];
  return solve_two(call->graph,
                   arena_printf(call->graph->arena, "%.*s,%.*s", (int)a->shape.rank, left,
                                (int)b->shape.rank, right),
                   a, b);
}

const Node *aten_bilinear(Call *call) {
  const Node *operands[] = {factor(call, "input1"), factor(call, "weight"), factor(call, "input2")};
  const Node *product = solve(call->graph, "...i,oij,...j->...o", (NodeList){operands, 3});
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
  return einsum(call->graph, terms, (NodeList){operands, COUNT_OF(operands)});
}

const Node *aten_cosine_similarity(Call *call) {
  Graph *graph = call->graph;
  const Node *both[] = {arg_as(call, "x1", call->dtype), arg_as(call, "x2", call->dtype)};
  Shape shape = graph_broadcast_shape(graph, both, 2);
  unsigned axes = 1U << arg_axis(call, "dim", 1, shape.rank) & axes_between(0, shape.rank);
  for (size_t i = 0; i < 2; i++) {
    const Node *x = graph_broadcast(graph, both[i], shape);
    both[i] = FORMULA(call, "$0 / max($1, eps=1e-8)", x,
                      graph_unreduce(graph, vector_norm(call, x, 2, axes), x, axes));
  }
  return graph_reduce(graph, SCALAR_ADD, FORMULA(call, "$0 * $1", both[0], both[1]), axes);
}

// The variant says pdist: the upper triangle of the distances among one tensor's rows.
const Node *aten_distances(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "compute_mode");
  const Node *a = arg_operand(call), *b = call->op->variant ? a : arg_as(call, "x2", call->dtype);
  const Node *gaps = FORMULA(call, "$0 - $1", graph_unsqueeze(graph, a, a->shape.rank - 1),
                             graph_unsqueeze(graph, b, b->shape.rank - 2));
  const Node *distances = vector_norm(call, gaps, arg_real(call, "p", 2),
                                      axes_between(gaps->shape.rank - 1, gaps->shape.rank));
  if (!call->op->variant) return distances;
  int64_t rows = size_require_static(graph, dim(a, 0), "its number of rows");
  const Node *pairs = graph_triangle_indices(graph, rows, rows, 1, true);
  const Node *indices[] = {graph_pick(graph, pairs, 0, 0), graph_pick(graph, pairs, 0, 1)};
  return graph_gather(graph, distances, indices, COUNT_OF(indices), SHAPE(dim(pairs, 1)));
}

// Gives the three the same leading dimensions, with each head of keys and values serving a group.
static void align_heads(Graph *graph, const Node *all[3], bool is_grouped) {
  const Node *leading[3];
  for (size_t i = 0; i < 3; i++) {
    size_t rank = all[i]->shape.rank;
    if (is_grouped && i > 0)
      all[i] = graph_repeat(graph, all[i], rank - 3,
                            size_divide(graph, dim(all[0], -3), dim(all[i], -3)), true);
    leading[i] = graph_filled(graph, DTYPE_BOOL, 0,
                              shape_splice(graph, &all[i]->shape, rank - 2, rank, (Shape){0}));
  }
  Shape common = graph_broadcast_shape(graph, leading, 3);
  for (size_t i = 0; i < 3; i++)
    all[i] = graph_broadcast(
        graph, all[i], shape_splice(graph, &all[i]->shape, 0, all[i]->shape.rank - 2, common));
}

const Node *aten_attention(Call *call) {
  Graph *graph = call->graph;
  if (arg_real(call, "dropout_p", 0) != 0)
    return graph_fail(graph, "it drops weights at random; call model.eval() before exporting");
  const Node *all[] = {factor(call, "query"), factor(call, "key"), factor(call, "value")};
  align_heads(graph, all, arg_int(call, "enable_gqa", dim(all[1], -3) > 1));
  Attention attention = {all[0], all[1], all[2],
                         arg(call, "attn_mask") ? arg_tensor(call, "attn_mask") : NULL};
  attention.scale =
      arg(call, "scale")
          ? arg_real(call, "scale", 1)
          : 1 / sqrt((double)size_require_static(graph, dim(all[0], -1), "the size of a head"));
  if (arg_int(call, "is_causal", false)) {
    Shape scores = SHAPE(dim(all[0], -2), dim(all[1], -2));
    const Node *visible = FORMULA(call, "$0 >= $1", graph_positions(graph, scores, 0),
                                  graph_positions(graph, scores, 1));
    const Node *mask = attention.mask;
    attention.mask =
        mask ? FORMULA(call, mask->dtype == DTYPE_BOOL ? "$0 & $1" : "where($0, $1, -inf)", visible,
                       mask)
             : visible;
  }
  call_yield(call, graph_attention(graph, attention));
  return call_withhold_rest(call, "it reads attention's logsumexp, which is not supported");
}
