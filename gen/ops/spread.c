// spread: broadcasts and transposes, as one rearrangement of dimensions.
#include "gen/ops/primitive.h"

// For each of the operand's dimensions, the result's dimension that runs over it; or LOOP_NONE for
// a 1 that is stretched.
typedef struct {
  int axes[MAX_RANK];
} Spread;

// Says whether nothing is repeated, and then gives the order as graph_transpose takes it.
static bool is_transpose(const Spread *spread, const Node *x, size_t rank, size_t *out_order) {
  for (size_t i = 0; i < x->shape.rank; i++) {
    if (spread->axes[i] == LOOP_NONE) return false;
    out_order[spread->axes[i]] = i;
  }
  return x->shape.rank == rank;
}

static void compose(const Spread *spread, size_t rank, const int *outer, int *out_axes) {
  for (size_t i = 0; i < rank; i++)
    out_axes[i] = spread->axes[i] == LOOP_NONE ? LOOP_NONE : outer[spread->axes[i]];
}

const Node *graph_spread(Graph *graph, const Node *x, Shape shape, const size_t *axes) {
  if (graph->error) return x;
  Spread spread = {0};
  unsigned taken = 0;
  for (size_t i = 0; i < x->shape.rank; i++) {
    Size size = x->shape.dims[i];
    if (axes[i] >= shape.rank || taken >> axes[i] & 1 || (size != 1 && size != shape.dims[axes[i]]))
      return graph_fail(graph, "%s cannot be broadcast to %s", op_describe(graph, x),
                        size_describe_shape(graph, &shape, x->dtype));
    taken |= 1u << axes[i];
    spread.axes[i] = size == shape.dims[axes[i]] ? (int)axes[i] : LOOP_NONE;
  }
  if (x->op == &spread_op) {
    Spread outer = spread;
    compose(x->attributes, x->operands[0]->shape.rank, outer.axes, spread.axes);
    x = x->operands[0];
  }

  size_t order[MAX_RANK];
  bool transposes = is_transpose(&spread, x, shape.rank, order), moves = !transposes;
  for (size_t i = 0; !moves && i < shape.rank; i++) moves = order[i] != i;
  if (!moves) return x;
  const char *kind = transposes ? "transpose" : "broadcast";
  return graph_add(graph, (Node){&spread_op, x->dtype, shape, &x, 1, &spread, kind}, sizeof spread);
}

const Node *graph_broadcast(Graph *graph, const Node *x, Shape shape) {
  size_t axes[MAX_RANK];
  for (size_t i = 0; i < MAX_RANK; i++) axes[i] = shape.rank - x->shape.rank + i;
  return graph_spread(graph, x, shape, axes);
}

Shape graph_broadcast_shape(Graph *graph, const Node *const *operands, size_t count) {
  Shape shape = {0};
  for (size_t k = 0; k < count; k++)
    while (shape.rank < operands[k]->shape.rank) shape.dims[shape.rank++] = 1;
  for (size_t k = 0; k < count; k++) {
    const Shape *own = &operands[k]->shape;
    Size *dims = shape.dims + shape.rank - own->rank;
    for (size_t i = 0; i < own->rank; i++) {
      if (dims[i] == 1) dims[i] = own->dims[i];
      if (own->dims[i] != 1 && own->dims[i] != dims[i])
        graph_fail(graph, "%s and %s do not broadcast together", op_describe(graph, operands[0]),
                   op_describe(graph, operands[k]));
    }
  }
  return shape;
}

const Node *graph_distinct_lines(Graph *graph, const Node *x, size_t axis) {
  if (x->op != &spread_op) return x;
  const Spread *spread = x->attributes;
  unsigned varies = 1U << axis;
  for (size_t i = 0; i < x->operands[0]->shape.rank; i++)
    if (spread->axes[i] != LOOP_NONE) varies |= 1U << spread->axes[i];
  Shape shape = x->shape;
  for (size_t i = 0; i < shape.rank; i++)
    if (!(varies >> i & 1)) shape.dims[i] = 1;
  if (shape_equal(&shape, &x->shape)) return x;
  return graph_add(graph, (Node){&spread_op, x->dtype, shape, x->operands, 1, spread, x->kind},
                   sizeof *spread);
}

const Node *graph_transpose(Graph *graph, const Node *x, const size_t *order) {
  if (graph->error) return x;
  Shape shape = x->shape;
  size_t axes[MAX_RANK] = {0};
  unsigned taken = 0;
  for (size_t i = 0; i < shape.rank; i++) {
    if (order[i] >= shape.rank || taken >> order[i] & 1)
      return graph_fail(graph, "that is no order of the dimensions of %s", op_describe(graph, x));
    taken |= 1u << order[i];
    shape.dims[i] = x->shape.dims[order[i]];
    axes[order[i]] = i;
  }
  return graph_spread(graph, x, shape, axes);
}

static Error *evaluate(Evaluation *evaluation) {
  const Spread *spread = evaluation->node->attributes;
  const View *x = &evaluation->operands[0];
  evaluation->result = (View){x->dtype, evaluation->shape, .data = x->data};
  for (size_t i = 0; i < x->shape.rank; i++)
    if (spread->axes[i] != LOOP_NONE) evaluation->result.strides[spread->axes[i]] = x->strides[i];
  return NULL;
}

static const char *element(Generic *generic, const Node *node, const int *loops) {
  const Node *x = node->operands[0];
  int inner[MAX_RANK];
  compose(node->attributes, x->shape.rank, loops, inner);
  return generic_read(generic, x, inner);
}

static const char *lower(Lowering *lowering, const Node *node) {
  const Node *x = node->operands[0];
  size_t order[MAX_RANK] = {0};
  if (!is_transpose(node->attributes, x, node->shape.rank, order))
    return lowering_by_element(lowering, node);
  Text list = {0};
  for (size_t i = 0; i < node->shape.rank; i++)
    text_printf(&list, "%s%zu", i ? ", " : "", order[i]);
  const char *source = lowering_value(lowering, x), *empty = lowering_empty(lowering, node);
  return lowering_emit(lowering, node, NULL,
                       "linalg.transpose ins(%s : %s) outs(%s : %s) permutation = [%s]", source,
                       lowering_type_of(lowering, x), empty, lowering_type_of(lowering, node),
                       text_finish(&list, lowering_graph(lowering)->arena));
}

const Op spread_op = {"spread", evaluate, lower, element};
