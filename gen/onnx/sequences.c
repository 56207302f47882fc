// Sequences of tensors inside a model. How many a sequence holds is known before the run.
#include <inttypes.h>

#include "gen/onnx/operators.h"

static NodeList input_sequence(Call *call) {
  const Value *value = input_value(call, 0);
  if (value && !value->node) return value->items;
  graph_fail(call->graph, "its first input is no sequence");
  return (NodeList){0};
}

static void append(Call *call, NodeList *list, const Node *item) {
  *ARENA_PUSH(call->graph->arena, list->items, list->count) = item;
}

static const Node *output_sequence(Call *call, NodeList items) {
  return output_add_value(call, (Value){.items = items});
}

// A position among `count` items, from their end if it is negative. It must be less than `end`.
static size_t input_position(Call *call, size_t index, int64_t fallback, size_t count, size_t end) {
  int64_t given = input_int(call, index, fallback),
          position = given < 0 ? given + (int64_t)count : given;
  if (position >= 0 && position < (int64_t)end) return (size_t)position;
  graph_fail(call->graph, "there is no position %" PRId64 " among %zu", given, count);
  return 0;
}

const Node *onnx_sequence_construct(Call *call) {
  attribute_ignore(call, "dtype");
  return output_sequence(call, call->input_count ? input_list(call, 0) : (NodeList){0});
}

const Node *onnx_sequence_length(Call *call) {
  return graph_size(call->graph, (Size)input_sequence(call).count);
}

const Node *onnx_sequence_at(Call *call) {
  NodeList list = input_sequence(call);
  size_t position = input_position(call, 1, SIZE_LIMIT, list.count, list.count);
  return position < list.count ? list.items[position] : NULL;
}

const Node *onnx_sequence_insert(Call *call) {
  NodeList list = input_sequence(call), longer = {0};
  size_t position = input_position(call, 2, (int64_t)list.count, list.count, list.count + 1);
  for (size_t i = 0; i <= list.count; i++)
    append(call, &longer, i == position ? input_tensor(call, 1) : list.items[i - (i > position)]);
  return output_sequence(call, longer);
}

const Node *onnx_sequence_erase(Call *call) {
  NodeList list = input_sequence(call), shorter = {0};
  size_t position = input_position(call, 1, -1, list.count, list.count);
  for (size_t i = 0; i < list.count; i++)
    if (i != position) append(call, &shorter, list.items[i]);
  return output_sequence(call, shorter);
}

// The second input lists the parts' sizes, or is one size for all of them.
const Node *onnx_split_to_sequence(Call *call) {
  Graph *graph = call->graph;
  const Node *x = input_tensor(call, 0), *split = input_optional(call, 1);
  size_t axis = attribute_axis(call, "axis", 0, x->shape.rank);
  bool keeps_axis = attribute_int(call, "keepdims", true) || split;
  NodeList parts = {0};
  Size length = dim(x, (int64_t)axis), start = 0;
  if (split && split->shape.rank) {
    SizeList sizes = input_sizes(call, 1);
    for (size_t i = 0; i < sizes.count; start = size_add(graph, start, sizes.items[i++]))
      append(call, &parts, graph_narrow(graph, x, axis, start, sizes.items[i]));
    return start == length ? output_sequence(call, parts)
                           : graph_fail(graph, "its parts do not add up to its axis");
  }
  int64_t share = input_int(call, 1, 1),
          end = size_require_static(graph, length, "the size of its axis");
  if (share < 1) return graph_fail(graph, "its parts are empty");
  for (; start < end && !graph->error; start += share)
    append(call, &parts,
           keeps_axis ? graph_narrow(graph, x, axis, start, size_min(graph, share, end - start))
                      : graph_pick(graph, x, axis, start));
  return output_sequence(call, parts);
}

const Node *onnx_concat_from_sequence(Call *call) {
  NodeList list = input_sequence(call);
  bool is_new = attribute_int(call, "new_axis", false);
  if (!list.count) return graph_fail(call->graph, "its sequence is empty");
  size_t axis = attribute_axis(call, "axis", 0, list.items[0]->shape.rank + is_new);
  return is_new ? graph_stack(call->graph, list, axis)
                : graph_concat(call->graph, list.items, list.count, axis);
}

const Node *onnx_has_element(Call *call) {
  return graph_scalar(call->graph, DTYPE_BOOL, input_value(call, 0) != NULL);
}
