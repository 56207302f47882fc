// pad and window, of which convolution and pooling are made.
#include <inttypes.h>

#include "gen/ops/primitive.h"

// ---- pad. Its operands are the tensor and the fill.

typedef struct {
  Margin margins[MAX_RANK];
} Pad;

const Node *graph_pad(Graph *graph, const Node *x, const Margin *margins, const Node *fill) {
  if (fill->dtype != x->dtype || fill->shape.rank != 0)
    return graph_fail(graph, "%s cannot pad %s", op_describe(graph, fill), op_describe(graph, x));
  Pad pad = {0};
  Shape shape = x->shape;
  bool grows = false;
  for (size_t i = 0; i < shape.rank; i++) {
    Margin *margin = &pad.margins[i];
    *margin = (Margin){size_max(graph, margins[i].low, 0), size_max(graph, margins[i].high, 0)};
    grows |= margin->low != 0 || margin->high != 0;
    Size added = size_add(graph, margin->low, margin->high);
    shape.dims[i] =
        size_add(graph, shape.dims[i], size_add(graph, margins[i].low, margins[i].high));
    x = graph_slice(graph, x, i, size_subtract(graph, margin->low, margins[i].low),
                    size_subtract(graph, shape.dims[i], added), 1);
  }
  if (!grows) return x;
  return graph_add(graph, (Node){&pad_op, x->dtype, shape, (const Node *[]){x, fill}, 2, &pad},
                   sizeof pad);
}

static Error *evaluate_pad(Evaluation *evaluation) {
  const Pad *pad = evaluation->node->attributes;
  const View *x = &evaluation->operands[0];
  Cell *result;
  Error *err = evaluation_allocate(evaluation, &result);
  if (err) return err;
  Cell fill = view_load(&evaluation->operands[1], 0);
  for (size_t i = 0, count = shape_count(&evaluation->shape); i < count; i++) result[i] = fill;

  size_t last = x->shape.rank - 1, length = (size_t)x->shape.dims[last];
  for (size_t first = 0, count = shape_count(&x->shape); first < count; first += length) {
    int64_t offset = 0, rest = (int64_t)first;
    for (size_t axis = last + 1; axis-- > 0; rest /= x->shape.dims[axis])
      offset += (rest % x->shape.dims[axis] + evaluation_size(evaluation, pad->margins[axis].low)) *
                evaluation->result.strides[axis];
    view_read(x, first, length, result + offset);
  }
  return NULL;
}

// A fill that is no constant is read from its tensor.
static const char *lower_fill(Lowering *lowering, const Node *node) {
  const Node *fill = node->operands[1];
  if (fill->op == &scalar_op)
    return lowering_cell(lowering, fill->dtype, *(const Cell *)fill->attributes);
  return lowering_emit(lowering, node, "fill", "tensor.extract %s[] : %s",
                       lowering_value(lowering, fill), lowering_type_of(lowering, fill));
}

static const char *lower_pad(Lowering *lowering, const Node *node) {
  Arena *arena = lowering_graph(lowering)->arena;
  const Pad *pad = node->attributes;
  const Node *x = node->operands[0];
  Text low = {0}, high = {0}, indices = {0};
  for (size_t i = 0; i < x->shape.rank; i++) {
    const char *comma = i ? ", " : "";
    text_printf(&low, "%s%s", comma, lowering_size_list(lowering, &pad->margins[i].low, 1));
    text_printf(&high, "%s%s", comma, lowering_size_list(lowering, &pad->margins[i].high, 1));
    text_printf(&indices, "%s%%in%zu: index", comma, i);
  }
  const char *source = lowering_value(lowering, x), *fill = lower_fill(lowering, node);
  return lowering_emit(lowering, node, NULL,
                       "tensor.pad %s low[%s] high[%s] {\n  ^bb0(%s):\n    tensor.yield %s : %s\n"
                       "  } : %s to %s",
                       source, text_finish(&low, arena), text_finish(&high, arena),
                       text_finish(&indices, arena), fill, dtype_info(x->dtype)->mlir,
                       lowering_type_of(lowering, x), lowering_type_of(lowering, node));
}

const Op pad_op = {"pad", evaluate_pad, lower_pad};

// ---- window

typedef struct {
  size_t first;
  size_t count;
  Window windows[MAX_RANK / 2];
} Windows;

const Node *graph_window(Graph *graph, const Node *x, size_t first, const Window *windows,
                         size_t count) {
  Shape shape = x->shape;
  if (first > shape.rank || count > shape.rank - first || shape.rank + count > MAX_RANK)
    return graph_fail(graph, "%s cannot have windows along %zu dimensions", op_describe(graph, x),
                      count);
  Windows attributes = {first, count};
  for (size_t i = 0; i < count; i++) {
    const Window *window = &windows[i];
    if (window->size < 1 || window->step < 1 || window->dilation < 1)
      return graph_fail(graph, "a window's size, step and dilation must be positive");
    attributes.windows[i] = *window;
    shape.dims[first + i] = window->count;
    shape.dims[shape.rank++] = window->size;
  }
  return graph_add(graph, (Node){&window_op, x->dtype, shape, &x, 1, &attributes},
                   sizeof attributes);
}

static Error *evaluate_window(Evaluation *evaluation) {
  const Windows *attributes = evaluation->node->attributes;
  const View *x = &evaluation->operands[0];
  View view = *x;
  view.shape = evaluation->shape;
  for (size_t i = 0; i < attributes->count; i++) {
    const Window *window = &attributes->windows[i];
    size_t axis = attributes->first + i;
    __int128 last = (__int128)(view.shape.dims[axis] - 1) * window->step +
                    (__int128)(window->size - 1) * window->dilation;
    if (view.shape.dims[axis] > 0 && last >= x->shape.dims[axis])
      return error_new(ERROR_INPUT, "the windows do not fit in a dimension of %" PRId64,
                       x->shape.dims[axis]);
    view.strides[axis] = view.shape.dims[axis] > 1 ? x->strides[axis] * window->step : 0;
    view.strides[x->shape.rank + i] = window->size > 1 ? x->strides[axis] * window->dilation : 0;
  }
  evaluation->result = view;
  return NULL;
}

static const char *lower_window(Lowering *lowering, const Node *node) {
  const Windows *attributes = node->attributes;
  const Node *x = node->operands[0];
  Text map = {0};
  for (size_t axis = 0; axis < x->shape.rank; axis++) {
    text_printf(&map, "%sd%zu", axis ? ", " : "", axis);
    size_t i = axis - attributes->first;
    if (i < attributes->count)
      text_printf(&map, " * %" PRId64 " + d%zu * %" PRId64, attributes->windows[i].step,
                  x->shape.rank + i, attributes->windows[i].dilation);
  }
  Generic generic = {lowering, node};
  const char *element = generic_operand_at(&generic, x, text_string(&map));
  text_free(&map);
  return generic_finish(&generic, NULL, element);
}

const Op window_op = {"window", evaluate_window, lower_window};
