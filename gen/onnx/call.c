#include "gen/onnx/call.h"

#include <inttypes.h>
#include <math.h>

#include "gen/nn/formula.h"
#include "tank/base/text.h"

// ---- Attributes

const AttributeProto *attribute_find(Call *call, const char *name, AttributeType type) {
  Attribute *attribute = map_get(&call->attributes, name);
  if (!attribute) return NULL;
  attribute->is_used = true;
  if (attribute->proto->type == (int32_t)type) return attribute->proto;
  graph_fail(call->graph, "its attribute %s has the wrong type", name);
  return NULL;
}

const AttributeProto *attribute_required(Call *call, const char *name, AttributeType type) {
  static const AttributeProto harmless = ATTRIBUTE_PROTO__INIT;
  const AttributeProto *proto = attribute_find(call, name, type);
  if (!proto) graph_fail(call->graph, "it lacks the attribute %s", name);
  return proto ?: &harmless;
}

int64_t attribute_int(Call *call, const char *name, int64_t fallback) {
  const AttributeProto *proto = attribute_find(call, name, ATTRIBUTE_INT);
  return proto ? size_of_number(proto->i) : fallback;
}

double attribute_real(Call *call, const char *name, double fallback) {
  const AttributeProto *proto = attribute_find(call, name, ATTRIBUTE_FLOAT);
  return proto ? proto->f : fallback;
}

SizeList attribute_ints(Call *call, const char *name) {
  const AttributeProto *proto = attribute_find(call, name, ATTRIBUTE_INTS);
  Size *items = proto ? graph_table(call->graph, proto->n_ints, sizeof *items) : NULL;
  if (!items) return (SizeList){0};
  for (size_t i = 0; i < proto->n_ints; i++) items[i] = size_of_number(proto->ints[i]);
  return (SizeList){items, proto->n_ints};
}

int64_t attribute_count(Call *call, const char *name) {
  int64_t count = attribute_required(call, name, ATTRIBUTE_INT)->i;
  if (count >= 1 && count <= INT32_MAX) return count;
  graph_fail(call->graph, "its %s is %" PRId64 ", but must be from 1 to %d", name, count,
             INT32_MAX);
  return 1;
}

int attribute_choice(Call *call, const char *name, const char *choices) {
  const AttributeProto *proto = attribute_find(call, name, ATTRIBUTE_STRING);
  int index = proto ? word_index(choices, ' ', proto->s) : 0;
  if (index >= 0) return index;
  graph_fail(call->graph, "its %s is \"%.80s\", and tank supports only: %s", name, proto->s,
             choices);
  return 0;
}

ElementType attribute_type(Call *call, const char *name, ElementType fallback) {
  int64_t code = attribute_int(call, name, 0);
  if (code) graph_accept(call->graph, element_type_of(code, &fallback));
  return fallback;
}

size_t attribute_axis(Call *call, const char *name, int64_t fallback, size_t rank) {
  return resolve_axis(call, attribute_int(call, name, fallback), rank);
}

void attribute_ignore(Call *call, const char *names) {
  for (size_t i = 0; i < call->attributes.count; i++) {
    const MapEntry *entry = &call->attributes.entries[i];
    ((Attribute *)entry->value)->is_used |= word_index(names, ' ', entry->key) >= 0;
  }
}

// ---- Inputs

const Value *input_value(Call *call, size_t index) {
  if (index >= call->input_count) return NULL;
  call->inputs[index].is_used = true;
  return call->inputs[index].value;
}

const Node *input_optional(Call *call, size_t index) {
  const Value *value = input_value(call, index);
  if (!value) return NULL;
  return value->node ?: graph_fail(call->graph, "its input %zu is a sequence", index);
}

const Node *input_tensor(Call *call, size_t index) {
  return input_optional(call, index) ?: graph_fail(call->graph, "it lacks its input %zu", index);
}

const Node *input_of_rank(Call *call, size_t index, size_t least, size_t most) {
  const Node *x = input_tensor(call, index);
  if (x->shape.rank >= least && x->shape.rank <= most) return x;
  return graph_fail(
      call->graph, "its input %zu is %s, but must have at %s %s", index,
      op_describe(call->graph, x), x->shape.rank < least ? "least" : "most",
      text_of_count(call->graph->arena, x->shape.rank < least ? least : most, "dimension"));
}

const Node *input_indices(Call *call, size_t index) {
  const Node *x = input_tensor(call, index);
  if (x->dtype == DTYPE_I32 || x->dtype == DTYPE_I64) return x;
  return graph_fail(call->graph, "%s cannot be indices", op_describe(call->graph, x));
}

const Node *input_wide(Call *call, size_t index) {
  return graph_widen(call->graph, input_tensor(call, index));
}

const Node *input_optional_wide(Call *call, size_t index) {
  return input_value(call, index) ? input_wide(call, index) : NULL;
}

NodeList input_list(Call *call, size_t first) {
  size_t count = call->input_count > first ? call->input_count - first : 1;
  NodeList list = {arena_alloc(call->graph->arena, count, sizeof *list.items), count};
  for (size_t i = 0; i < count; i++) {
    list.items[i] = input_tensor(call, first + i);
    if (list.items[i]->dtype != list.items[0]->dtype)
      graph_fail(call->graph, "its inputs %s and %s must have one type",
                 op_describe(call->graph, list.items[0]), op_describe(call->graph, list.items[i]));
  }
  return list;
}

// ---- Inputs that decide a shape

const Folded *call_evaluate(Call *call, const Node *node) {
  static const Folded empty;
  Translator *translator = call->translator;
  if (call->graph->error) return NULL;
  if (node->shape.rank == 1 && node->shape.dims[0] == 0) return &empty;
  const Folded *folded = folding_evaluate(translator->folding, node);
  bool reads_inputs = folding_reads_inputs(translator->folding, node);
  if (folded)
    folding_mark_inputs(translator->folding, node, translator->is_fixed);
  else if (reads_inputs && !translator->has_samples)
    graph_fail(call->graph, "an input's value decides its shape, so give each input with --input");
  else
    graph_fail(call->graph, "%s decides its shape, but cannot be worked out before the run%s",
               node->name, reads_inputs ? ", as it depends on the data" : "");
  return folded;
}

SizeList input_sizes(Call *call, size_t index) {
  const Node *node = input_optional(call, index);
  if (node && dtype_info(node->dtype)->is_float)
    graph_fail(call->graph, "its input %zu must hold integers", index);
  const Folded *folded = node ? call_evaluate(call, node) : NULL;
  Size *items = folded ? graph_table(call->graph, folded->count, sizeof *items) : NULL;
  if (!items) return (SizeList){0};
  for (size_t i = 0; i < folded->count; i++)
    items[i] =
        folded->has_sizes ? folded->cells[i].integer : size_of_number(folded->cells[i].integer);
  return (SizeList){items, folded->count};
}

RealList input_reals(Call *call, size_t index) {
  const Node *node = input_optional(call, index);
  const Folded *folded =
      node ? call_evaluate(call, graph_cast(call->graph, node, DTYPE_F64)) : NULL;
  return folded ? (RealList){(const double *)folded->cells, folded->count} : (RealList){0};
}

Shape input_shape(Call *call, size_t index) {
  input_of_rank(call, index, 0, 1);
  SizeList sizes = input_sizes(call, index);
  Shape shape = {0};
  for (size_t i = 0; i < sizes.count; i++) shape_append(call->graph, &shape, sizes.items[i]);
  return shape;
}

Size input_size(Call *call, size_t index, Size fallback) {
  SizeList sizes = input_sizes(call, index);
  if (sizes.count == 1) return sizes.items[0];
  if (input_value(call, index)) graph_fail(call->graph, "its input %zu must be one number", index);
  return fallback;
}

int64_t input_int(Call *call, size_t index, int64_t fallback) {
  return size_require_static(call->graph, input_size(call, index, fallback), "one of its inputs");
}

SizeList call_sizes(Call *call, const char *name, size_t index) {
  return map_find(&call->attributes, name) ? attribute_ints(call, name) : input_sizes(call, index);
}

size_t resolve_axis(Call *call, Size axis, size_t rank) {
  int64_t count = (int64_t)rank;
  axis = size_require_static(call->graph, axis, "its axis");
  if (axis >= -count && axis < count) return (size_t)(axis < 0 ? axis + count : axis);
  graph_fail(call->graph, "there is no axis %" PRId64 " among %zu", axis, rank);
  return 0;
}

unsigned resolve_axes(Call *call, SizeList axes, size_t rank) {
  unsigned mask = 0;
  for (size_t i = 0; i < axes.count; i++) {
    unsigned bit = 1U << resolve_axis(call, axes.items[i], rank);
    if (mask & bit) graph_fail(call->graph, "it names an axis twice");
    mask |= bit;
  }
  return mask;
}

// ---- Outputs

const Node *output_add_value(Call *call, Value value) {
  *ARENA_PUSH(call->graph->arena, call->outputs, call->output_count) = value;
  return NULL;
}

// As a runtime does, the reference rounds each output to its type.
const Node *output_add(Call *call, const Node *node) {
  Graph *graph = call->graph;
  const Value *first = call->input_count && !call->op->sets_types ? call->inputs[0].value : NULL;
  Value value = {graph_round(graph, node)};
  if (first && first->node) {
    DType dtype = first->node->dtype;
    if (node->dtype == op_compute_dtype(dtype))
      value = (Value){graph_cast(graph, node, dtype), first->bits};
  }
  return output_add_value(call, value);
}

bool output_is_wanted(const Call *call, size_t index) {
  return index < call->node->n_output && *call->node->output[index];
}

typedef struct {
  Call *call;
  DType dtype;
} FormulaCall;

static Term look_up(void *owner, const char *name, const double *fallback) {
  const FormulaCall *formula = owner;
  Call *call = formula->call;
  double number = attribute_real(call, name, *fallback);
  if (number != *fallback && number != floor(number) && op_is_integer(formula->dtype))
    graph_fail(call->graph, "on integers, tank supports only a whole number as its %s", name);
  return (Term){.real = number};
}

const Node *call_formula(Call *call, const char *formula, const Node *const *nodes) {
  DType dtype = nodes[0]->dtype;
  FormulaContext context = {call->graph, dtype, dtype, nodes, look_up, &(FormulaCall){call, dtype}};
  return formula_parse(&context, formula);
}

void call_run(Call *call) {
  const Node *last = call->op->translate(call);
  if (last) output_add(call, last);
  for (size_t i = 0; i < call->attributes.count; i++) {
    const MapEntry *entry = &call->attributes.entries[i];
    if (!((const Attribute *)entry->value)->is_used)
      graph_fail(call->graph, "tank does not support its attribute %.80s", entry->key);
  }
  for (size_t i = 0; i < call->input_count; i++)
    if (call->inputs[i].value && !call->inputs[i].is_used)
      graph_fail(call->graph, "tank does not support its input %zu", i);
}
