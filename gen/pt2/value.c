#include "gen/pt2/value.h"

#include "gen/nn/scatter.h"

enum { MAX_VIEW_DEPTH = 1000 };

static const char lost[] =
    "it reads a tensor that was changed in place through an alias that tank cannot follow; call "
    "run_decompositions({}) on the exported program before saving it";

Value *value_new(Graph *graph, Value value) {
  return arena_copy(graph->arena, &value, 1, sizeof value);
}

Value *value_of_size(Graph *graph, Size size) {
  return value_new(graph, (Value){size_is_static(size) ? VALUE_INTEGER : VALUE_SIZE, size});
}

Value *value_of_node(Graph *graph, const Node *node) {
  return value_new(graph, (Value){VALUE_TENSOR, .node = node});
}

Value *value_of_number(Graph *graph, const Node *node) {
  return value_new(graph, (Value){VALUE_NUMBER, .node = node});
}

Value *value_of_piece(Graph *graph, Piece piece) {
  return value_new(graph,
                   (Value){VALUE_TENSOR, .piece = arena_copy(graph->arena, &piece, 1, sizeof piece),
                           .string = "it reads a tensor whose length depends on the data, which "
                                     "only embedding_bag may do"});
}

Value *value_of_selection(Graph *graph, Selection selection) {
  return value_new(
      graph,
      (Value){
          VALUE_TENSOR, .selection = arena_copy(graph->arena, &selection, 1, sizeof selection),
          .string = "indexing by a mask gives a shape that depends on the data; use torch.where"});
}

Value *value_of_pairs(Graph *graph, Value *pairs) {
  return value_new(graph, (Value){VALUE_TENSOR, .pairs = pairs,
                                  .string = "it does not support a complex tensor there"});
}

// ---- Views

// NULL if the view cannot be taken again.
static const Node *take_view(Graph *graph, const Alias *alias, const Node *base) {
  const Span *span = &alias->span;
  switch (alias->kind) {
    case ALIAS_RESHAPE: return graph_reshape(graph, base, alias->shape);
    case ALIAS_SLICE:
      return graph_reshape(
          graph, graph_slice(graph, base, span->axis, span->start, span->count, span->step),
          alias->shape);
    case ALIAS_SELECT: return graph_take(graph, base, span->axis, alias->index);
    case ALIAS_TRANSPOSE: return graph_transpose(graph, base, alias->order);
    case ALIAS_GATHER: return graph_take(graph, graph_ravel(graph, base), 0, alias->places);
    case ALIAS_OPAQUE: break;
  }
  return NULL;
}

// What `base` becomes when its view becomes `view`, or NULL if that is not known.
static const Node *put_view(Graph *graph, const Alias *alias, const Node *base, const Node *view) {
  switch (alias->kind) {
    case ALIAS_RESHAPE: return graph_reshape(graph, view, base->shape);
    case ALIAS_SLICE: return graph_overwrite(graph, base, alias->span, view);
    case ALIAS_SELECT: return graph_overwrite_at(graph, base, alias->span.axis, alias->index, view);
    case ALIAS_TRANSPOSE: return graph_untranspose(graph, view, alias->order);
    case ALIAS_GATHER: return graph_put(graph, base, alias->places, view);
    case ALIAS_OPAQUE: break;
  }
  return NULL;
}

static Value *link_view(Graph *graph, Value *base, const Alias *alias, const Node *node) {
  if (base->depth == MAX_VIEW_DEPTH)
    return value_of_node(graph, graph_fail(graph, "views lie over %d deep", MAX_VIEW_DEPTH));
  return value_new(graph, (Value){VALUE_TENSOR, .node = node, .base = base,
                                  .alias = arena_copy(graph->arena, alias, 1, sizeof *alias),
                                  .depth = base->depth + 1, .base_version = base->version});
}

Value *value_view(Graph *graph, Value *base, Alias alias) {
  return link_view(graph, base, &alias, take_view(graph, &alias, value_read(graph, base)));
}

Value *value_opaque_view(Graph *graph, Value *base, const Node *node) {
  return link_view(graph, base, &(Alias){ALIAS_OPAQUE}, node);
}

Value *value_gathered_view(Graph *graph, Value *base, const Node *node, const Node *places) {
  return link_view(graph, base, &(Alias){ALIAS_GATHER, .places = places}, node);
}

static void replace_node(Value *tensor, const Node *node) {
  tensor->node = node;
  tensor->version++;
  if (tensor->base) tensor->base_version = tensor->base->version;
}

static void refresh(Graph *graph, Value *tensor) {
  Value *base = tensor->base;
  if (!base) return;
  refresh(graph, base);
  if (tensor->base_version != base->version)
    replace_node(tensor, base->node ? take_view(graph, tensor->alias, base->node) : NULL);
}

void value_write(Graph *graph, Value *tensor, const Node *node) {
  Value *base = tensor->base;
  if (base) {
    refresh(graph, base);
    value_write(graph, base,
                node && base->node ? put_view(graph, tensor->alias, base->node, node) : NULL);
  }
  replace_node(tensor, node);
}

// ---- Reading

bool value_is_constant(const Value *value) {
  return value->kind == VALUE_BOOL || value->kind == VALUE_INTEGER || value->kind == VALUE_REAL;
}

double value_constant(const Value *value) {
  return value->kind == VALUE_REAL ? value->real : (double)value->integer;
}

const Node *value_read(Graph *graph, Value *value) {
  switch (value->kind) {
    case VALUE_BOOL: return graph_integer(graph, DTYPE_BOOL, value->integer);
    case VALUE_INTEGER: return graph_integer(graph, DTYPE_I64, value->integer);
    case VALUE_SIZE: return graph_size(graph, value->integer);
    case VALUE_REAL: return graph_scalar(graph, DTYPE_F32, value->real);
    case VALUE_NUMBER:
    case VALUE_TENSOR:
      refresh(graph, value);
      return value->node ? value->node
                         : graph_fail(graph, "%s", value->string ? value->string : lost);
    case VALUE_COMPLEX: return graph_fail(graph, "it does not support a complex number there");
    case VALUE_NONE:
    case VALUE_STRING:
    case VALUE_LIST:
    case VALUE_GRAPH: break;
  }
  return graph_fail(graph, "an operand is neither a tensor nor a number");
}

Value *value_copy(Graph *graph, Value *tensor) {
  if (tensor->pairs) return value_of_pairs(graph, value_copy(graph, tensor->pairs));
  return value_of_node(graph, value_read(graph, tensor));
}

const Node *value_read_as(Graph *graph, Value *value, DType dtype) {
  if (value->kind == VALUE_REAL) return graph_scalar(graph, dtype, value->real);
  if (value_is_constant(value)) return graph_integer(graph, dtype, value->integer);
  return graph_cast(graph, value_read(graph, value), dtype);
}

// ---- Promotion

static int category(DType dtype) { return dtype_info(dtype)->is_float ? 2 : dtype != DTYPE_BOOL; }

static int precedence(const Value *value, const Node *node) {
  return value->kind != VALUE_TENSOR ? 0 : node->shape.rank == 0 ? 1 : 2;
}

// The higher category wins; within one, tensors beat those of rank 0, which beat numbers.
DType value_common_dtype(Graph *graph, Value *a, Value *b) {
  const Node *x = value_read(graph, a);
  const Node *y = value_read(graph, b);
  int lead = category(x->dtype) - category(y->dtype);
  if (lead == 0) lead = precedence(a, x) - precedence(b, y);
  if (lead != 0 || x->dtype == y->dtype) return lead > 0 ? x->dtype : y->dtype;

  const DTypeInfo *p = dtype_info(x->dtype);
  const DTypeInfo *q = dtype_info(y->dtype);
  if (p->size_bytes != q->size_bytes) return p->size_bytes > q->size_bytes ? x->dtype : y->dtype;
  return p->is_float ? DTYPE_F32 : p->size_bytes == 1 ? DTYPE_I16 : DTYPE_I64;
}
