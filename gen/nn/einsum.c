#include "gen/nn/einsum.h"

#include <string.h>

#include "gen/nn/rearrange.h"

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
    const char *repeat = strchr(factor.labels + i + 1, label);
    if (!repeat) {
      i++;
      continue;
    }
    factor.node = graph_diagonal(graph, factor.node, i, (size_t)(repeat - factor.labels), 0);
    remove_label(&factor, (size_t)(repeat - factor.labels));
    remove_label(&factor, i);
    factor.labels[strlen(factor.labels)] = label;
  }
  return factor;
}

// Drops each axis of 1 that broadcasts against a longer one of the other factor.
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

const Node *graph_einsum_terms(Graph *graph, const char *const *terms, NodeList operands) {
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

const Node *graph_einsum(Graph *graph, const char *given, NodeList operands) {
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
  return graph_einsum_terms(graph, terms, operands);
}

const Node *graph_einsum_two(Graph *graph, const char *equation, const Node *a, const Node *b) {
  return graph_einsum(graph, equation, (NodeList){(const Node *[]){a, b}, 2});
}

const Node *graph_matmul(Graph *graph, const Node *a, const Node *b) {
  static const char *const equations[2][2] = {{"...ik,...kj->...ij", "...ik,k->...i"},
                                              {"k,...kj->...j", "k,k->"}};
  return graph_einsum_two(graph, equations[a->shape.rank == 1][b->shape.rank == 1], a, b);
}
