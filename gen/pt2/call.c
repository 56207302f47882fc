#include "gen/pt2/call.h"

#include <inttypes.h>
#include <string.h>

#include "gen/nn/formula.h"

Value *arg(Call *call, const char *name) {
  for (size_t i = 0; i < call->argument_count; i++) {
    Argument *argument = &call->arguments[i];
    if (word_index(name, '|', argument->name) < 0) continue;
    argument->used = true;
    if (argument->value->kind != VALUE_NONE) return argument->value;
  }
  return NULL;
}

void arg_ignore(Call *call, const char *names) {
  for (size_t i = 0; i < call->argument_count; i++)
    if (word_index(names, '|', call->arguments[i].name) >= 0) call->arguments[i].used = true;
}

Value *arg_required(Call *call, const char *name) {
  Value *value = arg(call, name);
  if (value) return value;
  return value_of_node(call->graph, graph_fail(call->graph, "its argument %s is missing", name));
}

bool arg_is_runtime(Call *call, const char *name) {
  const Value *value = arg(call, name);
  for (size_t i = 0; value && i < value->count; i++)
    if (value->items[i]->kind == VALUE_NUMBER) return true;
  return value && value->kind == VALUE_NUMBER;
}

Value *arg_first(Call *call) {
  return arg_required(call, call->argument_count ? call->arguments[0].name : "self");
}

const Node *arg_self(Call *call) { return value_read(call->graph, arg_first(call)); }

const Node *call_stored(Call *call, const Node *x) {
  return graph_stored(call->graph, x, call->result_dtype);
}

const Node *call_operand(Call *call, Value *value) {
  Graph *graph = call->graph;
  DType dtype = call->result_dtype;
  if (op_compute_dtype(dtype) != call->dtype) dtype = call->dtype;
  if (value_is_constant(value) && dtype != call->dtype)
    return graph_scalar(graph, call->dtype, dtype_round(dtype, (float)value_constant(value)));
  return graph_cast(graph, value_read_as(graph, value, dtype), call->dtype);
}

const Node *arg_operand(Call *call) { return call_operand(call, arg_first(call)); }

const Node *arg_tensor(Call *call, const char *name) {
  return value_read(call->graph, arg_required(call, name));
}

const Node *arg_as(Call *call, const char *name, DType dtype) {
  return value_read_as(call->graph, arg_required(call, name), dtype);
}

const Node *arg_optional(Call *call, const char *name, DType dtype) {
  return arg(call, name) ? arg_as(call, name, dtype) : NULL;
}

NodeList arg_tensors(Call *call, const char *name) {
  const Value *list = arg_required(call, name);
  NodeList nodes = {arena_alloc(call->graph->arena, list->count, sizeof(Node *)), list->count};
  for (size_t i = 0; i < list->count; i++)
    if (list->items[i]->kind != VALUE_NONE)
      nodes.items[i] = value_read(call->graph, list->items[i]);
  return nodes;
}

// Which of the alternatives in `name` the call has.
static const char *given_name(const Call *call, const char *name) {
  for (size_t i = 0; i < call->argument_count; i++)
    if (word_index(name, '|', call->arguments[i].name) >= 0) return call->arguments[i].name;
  return name;
}

static Size size_of(Call *call, const char *name, const Value *value) {
  if (value->kind == VALUE_SIZE) return value->integer;
  if (value->kind == VALUE_INTEGER || value->kind == VALUE_BOOL)
    return size_of_number(value->integer);
  bool is_runtime = value->kind == VALUE_NUMBER || value->kind == VALUE_TENSOR;
  graph_fail(call->graph, "its %s %s", given_name(call, name),
             is_runtime
                 ? "is computed at run time, but tank's shapes follow from the inputs' shapes alone"
                 : "is not an integer");
  return 1;
}

Size arg_size(Call *call, const char *name, Size fallback) {
  const Value *value = arg(call, name);
  return value ? size_of(call, name, value) : fallback;
}

// Options are kept small, so that translations may add and multiply a few of them freely.
static int64_t option_of(Call *call, const char *name, Size size) {
  name = given_name(call, name);
  int64_t number = size_require_static(call->graph, size, name);
  if (number >= -INT32_MAX && number <= INT32_MAX) return number;
  graph_fail(call->graph, "its %s of %" PRId64 " is too large", name, number);
  return 1;
}

int64_t arg_int(Call *call, const char *name, int64_t fallback) {
  return arg(call, name) ? option_of(call, name, arg_size(call, name, 0)) : fallback;
}

double arg_real(Call *call, const char *name, double fallback) {
  const Value *value = arg(call, name);
  if (value && value_is_constant(value)) return value_constant(value);
  if (value) graph_fail(call->graph, "its %s must be a plain number", given_name(call, name));
  return fallback;
}

bool arg_is(Call *call, const char *name, const char *string) {
  const Value *value = arg(call, name);
  return value && value->kind == VALUE_STRING && strcmp(value->string, string) == 0;
}

int arg_choice(Call *call, const char *name, const char *choices) {
  const Value *value = arg(call, name);
  if (!value) return 0;
  int index = value->kind == VALUE_STRING ? word_index(choices, ' ', value->string) : -1;
  if (index < 0) graph_fail(call->graph, "its %s must be one of: %s", name, choices);
  return index < 0 ? 0 : index;
}

SizeList arg_sizes(Call *call, const char *name) {
  Value *value = arg(call, name);
  if (!value) return (SizeList){0};
  if (value->sizes) return (SizeList){value->sizes, value->count};
  bool lone = value->kind != VALUE_LIST;
  size_t count = lone ? 1 : value->count;
  Size *sizes = arena_alloc(call->graph->arena, count, sizeof *sizes);
  for (size_t i = 0; i < count; i++) sizes[i] = size_of(call, name, lone ? value : value->items[i]);
  if (!lone) value->sizes = sizes;
  return (SizeList){sizes, count};
}

Shape arg_shape(Call *call, const char *name) {
  SizeList sizes = arg_sizes(call, name);
  Shape shape = {0};
  for (size_t i = 0; i < sizes.count; i++) shape_append(call->graph, &shape, sizes.items[i]);
  return shape;
}

int64_t arg_int_at(Call *call, const char *name, size_t index, int64_t fallback) {
  SizeList sizes = arg_sizes(call, name);
  if (sizes.count == 0) return fallback;
  return option_of(call, name, sizes.items[index < sizes.count ? index : 0]);
}

// A tensor of rank 0 accepts the axes 0 and -1, as in PyTorch.
size_t call_axis(Call *call, Size axis, size_t rank) {
  int64_t count = rank ? (int64_t)rank : 1;
  if (axis >= -count && axis < count && count <= MAX_RANK)
    return (size_t)(axis < 0 ? axis + count : axis);
  graph_fail(call->graph, "there is no axis %s among %zu", size_describe(call->graph, axis), rank);
  return 0;
}

size_t arg_axis(Call *call, const char *name, int64_t fallback, size_t rank) {
  return call_axis(call, arg_int_at(call, name, 0, fallback), rank);
}

unsigned arg_axes(Call *call, const char *name, size_t rank) {
  SizeList list = arg_sizes(call, name);
  unsigned axes = list.count ? 0 : ~0U;
  for (size_t i = 0; i < list.count; i++) axes |= 1U << call_axis(call, list.items[i], rank);
  return axes & axes_between(0, rank);
}

const Node *call_yield_value(Call *call, Value *value) {
  *ARENA_PUSH(call->graph->arena, call->results, call->result_count) = value;
  return NULL;
}

const Node *call_yield(Call *call, const Node *node) {
  return call_yield_value(call, value_of_node(call->graph, node));
}

const Node *call_withhold_rest(Call *call, const char *reason) {
  while (call->result_count < call->expected_count)
    call_yield_value(call, value_new(call->graph, (Value){VALUE_TENSOR, .string = reason}));
  return NULL;
}

void call_translate(Call *call) {
  const Node *last = call->op->translate(call);
  if (last) call_yield(call, last);
}

static Value *replace_all(Call *call, const Argument *argument, Replacement *replace,
                          void *context) {
  const Value *list = argument->value;
  if (list->kind != VALUE_LIST) return replace(call, argument->name, argument->value, context);
  Value **items = arena_alloc(call->graph->arena, list->count, sizeof *items);
  for (size_t i = 0; i < list->count; i++)
    items[i] = replace(call, argument->name, list->items[i], context);
  return value_new(call->graph, (Value){VALUE_LIST, .items = items, .count = list->count});
}

Value *call_translate_with(Call *call, Replacement *replace, void *context) {
  Graph *graph = call->graph;
  Call inner = *call;
  inner.arguments =
      arena_copy(graph->arena, call->arguments, call->argument_count, sizeof(Argument));
  inner.results = NULL;
  inner.result_count = 0;
  for (size_t i = 0; i < call->argument_count; i++)
    inner.arguments[i].value = replace_all(call, &call->arguments[i], replace, context);
  call_translate(&inner);
  for (size_t i = 0; i < call->argument_count; i++)
    call->arguments[i].used |= inner.arguments[i].used;
  return value_new(graph, (Value){VALUE_LIST, .items = inner.results, .count = inner.result_count});
}

Value *call_find(const Call *call, bool (*test)(const Value *value)) {
  for (size_t i = 0; i < call->argument_count; i++) {
    Value *value = call->arguments[i].value;
    if (test(value)) return value;
    for (size_t k = 0; k < value->count; k++)
      if (test(value->items[k])) return value->items[k];
  }
  return NULL;
}

bool call_is(const Call *call, const char *names) {
  return word_index(names, ' ', call->name) >= 0;
}
