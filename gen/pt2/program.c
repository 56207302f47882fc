#include "gen/pt2/program.h"

#include <stdlib.h>
#include <string.h>

#include "gen/ops/fold.h"
#include "gen/pt2/aten.h"
#include "gen/pt2/complex.h"
#include "gen/pt2/selection.h"
#include "gen/pt2/target.h"
#include "tank/base/text.h"

enum { MAX_LABEL_BYTES = 500 };  // Of each part of a scope, which every node in it repeats.

// The variables of one graph, or of a subgraph in it.
typedef struct {
  Graph *graph;
  const json_t *body;
  bool at_export_sizes;
  Map variables;
} Frame;

// ---- Variables and arguments

// The variable that an argument stands for, or NULL if it is a constant or a list.
static const char *variable_name(const json_t *argument) {
  static const char *const paths[] = {"name",
                                      "as_name",
                                      "as_tensor.name",
                                      "as_sym_int.as_name",
                                      "as_sym_float.as_name",
                                      "as_sym_bool.as_name"};
  for (size_t i = 0; i < COUNT_OF(paths); i++)
    if (json_is_string(json_at(argument, paths[i]))) return json_text_at(argument, paths[i]);
  return NULL;
}

// An argument is a union, {"as_<kind>": contents}, and what the contents look like tells enough.
static Value *decode(Frame *frame, const char *kind, const json_t *json) {
  Graph *graph = frame->graph;
  Value value = {VALUE_NONE};
  const char *name = variable_name(json);
  if (strcmp(kind, "as_none") == 0 || strcmp(kind, "as_device") == 0) {
    // One device is like another.
  } else if (strcmp(kind, "as_graph") == 0) {
    value = (Value){VALUE_GRAPH, .json = json_at(json, "graph")};
  } else if (name) {
    Value *variable = map_get(&frame->variables, name);
    // A subgraph runs only where it is written, so that none can call itself.
    if (variable && variable->kind != VALUE_GRAPH) return variable;
    graph_fail(graph, "%s is used before it is computed", name);
  } else if (strcmp(kind, "as_complex") == 0) {
    Value *parts[] = {decode(frame, "as_float", json_at(json, "real")),
                      decode(frame, "as_float", json_at(json, "imag"))};
    value = (Value){VALUE_COMPLEX, .items = arena_copy(graph->arena, parts, 2, sizeof *parts),
                    .count = 2};
  } else if (json_object_size(json) == 1) {
    void *member = json_object_iter((json_t *)json);
    return decode(frame, json_object_iter_key(member), json_object_iter_value(member));
  } else if (json_is_array(json)) {
    value.kind = VALUE_LIST;
    for (size_t i = 0; i < json_array_size(json); i++) {
      Value *item = decode(frame, kind, json_array_get(json, i));
      *ARENA_PUSH(graph->arena, value.items, value.count) = item;
    }
  } else if (strncmp(kind, "as_float", strlen("as_float")) == 0) {
    // It may be the string "Infinity" or "NaN".
    const char *text = json_string_value(json);
    value = (Value){VALUE_REAL, .real = text ? strtod(text, NULL) : json_number_value(json)};
  } else if (json_is_string(json)) {
    value = (Value){VALUE_STRING, .string = json_string_value(json)};
  } else if (json_is_boolean(json)) {
    value = (Value){VALUE_BOOL, json_is_true(json)};
  } else if (json_is_integer(json)) {
    value = (Value){VALUE_INTEGER, json_integer_value(json)};
  } else {
    graph_fail(graph, "it has an argument of a kind that tank does not read, %s", kind);
  }
  return value_new(graph, value);
}

// ---- Results

// The names of a node's results, with lists flattened. An unused result has an empty name.
static const char **result_names(Frame *frame, const json_t *node, size_t *out_count) {
  const char **names = NULL;
  size_t i;
  const json_t *output;
  *out_count = 0;
  json_array_foreach (json_at(node, "outputs"), i, output) {
    const json_t *list = json_at(output, "as_tensors");
    for (size_t k = 0; k < (list ? json_array_size(list) : 1); k++) {
      const char *name = variable_name(list ? json_array_get(list, k) : output);
      *ARENA_PUSH(frame->graph->arena, names, *out_count) = name ? name : "";
    }
  }
  return names;
}

static bool read_declared(Frame *frame, const json_t *declared, StorageView *out_view) {
  Error *err = declared_view(declared, out_view);
  bool ok = !err;
  if (err) graph_fail(frame->graph, "a result cannot be held: %s", err->message);
  error_free(err);
  return ok;
}

static void check_result(Frame *frame, const Value *value, const StorageView *view) {
  Graph *graph = frame->graph;
  const Node *node = value->node;
  bool agrees = node->dtype == view->dtype && node->shape.rank == view->shape.rank;
  for (size_t i = 0; agrees && i < view->shape.rank; i++) {
    bool known = frame->at_export_sizes ||
                 json_at(json_array_get(json_at(value->json, "sizes"), i), "as_int");
    agrees = !known || view->shape.dims[i] < 0 || node->shape.dims[i] == view->shape.dims[i];
  }
  if (!agrees)
    graph_fail(graph, "tank makes its result %s, but the archive declares %s",
               size_describe_shape(graph, &node->shape, node->dtype),
               shape_describe(graph->arena, &view->shape, view->dtype));
}

// Gives a new result its declared dtype, and writes it to `destination` if there is one. A view is
// not written: after transpose_ or the like, the program goes on with the result alone.
static Value *finish_result(Frame *frame, const json_t *declared, Value *result,
                            Value *destination) {
  Graph *graph = frame->graph;
  StorageView view;
  if (result->pairs) {
    Value *pairs =
        finish_result(frame, declared, result->pairs, destination ? destination->pairs : NULL);
    return destination && pairs == destination->pairs ? destination : result;
  }
  if (result->kind != VALUE_TENSOR || !result->node || !declared ||
      !read_declared(frame, declared, &view))
    return result;
  if (!result->base && !result->json)
    result->node =
        graph_round(graph, graph_cast(graph, graph_round(graph, result->node), view.dtype));
  if (destination && !result->base && result != destination) {
    value_write(graph, destination, result->node);
    result = destination;
  }
  result->json = declared;
  check_result(frame, result, &view);
  return result;
}

// ---- Nodes

static Value *run_body(Frame *frame);

static Value *run_subgraph(Frame *outer, const Value *subgraph, Value *const *operands,
                           size_t count) {
  Graph *graph = outer->graph;
  Frame frame = {graph, subgraph->json, outer->at_export_sizes, {graph->arena}};
  const json_t *inputs = json_at(frame.body, "inputs");
  if (subgraph->kind != VALUE_GRAPH || json_array_size(inputs) != count)
    graph_fail(graph, "its subgraph does not fit its operands");
  for (size_t i = 0; i < count; i++) {
    const char *name = variable_name(json_array_get(inputs, i));
    if (name) map_set(&frame.variables, name, operands[i]);
  }
  return run_body(&frame);
}

// (settings..., subgraph, operands...). The declared dtypes already show what autocast does.
static void run_wrapper(Frame *frame, Call *call) {
  const Value *subgraph = NULL;
  Value **operands = NULL;
  size_t count = 0;
  for (size_t i = 0; i < call->argument_count; i++) {
    Value *value = call->arguments[i].value;
    if (subgraph) *ARENA_PUSH(frame->graph->arena, operands, count) = value;
    if (!subgraph && value->kind == VALUE_GRAPH) subgraph = value;
  }
  const Value *results = subgraph ? run_subgraph(frame, subgraph, operands, count) : NULL;
  for (size_t i = 0; results && i < results->count; i++) call_yield_value(call, results->items[i]);
}

// (predicate, if true, if false, operands). Both branches are computed.
static void run_cond(Frame *frame, Call *call) {
  Graph *graph = frame->graph;
  if (call->argument_count != 4) return;
  const Argument *arguments = call->arguments;
  const Value *operands = arguments[3].value;
  const Node *predicate =
      graph_reshape(graph, value_read_as(graph, arguments[0].value, DTYPE_BOOL), (Shape){0});
  const Value *yes = run_subgraph(frame, arguments[1].value, operands->items, operands->count);
  const Value *no = run_subgraph(frame, arguments[2].value, operands->items, operands->count);
  for (size_t i = 0; i < yes->count && i < no->count; i++) {
    const Node *otherwise = value_read(graph, no->items[i]);
    call_yield(call, graph_select(graph, predicate, value_read(graph, yes->items[i]), otherwise));
  }
}

// Returns the tensor that the op writes to, if any.
static Value *run_op(Call *call, OpTarget target) {
  if (!target.op) {
    graph_fail(call->graph, "tank does not support %s", target.name);
    return NULL;
  }
  call->op = target.op;
  call->name = target.name;
  Value *destination = target.in_place ? arg_first(call) : arg(call, "out");
  if (!complex_translate(call) && !selection_translate(call, destination)) call_translate(call);
  for (size_t i = 0; target.copies && i < call->result_count; i++)
    call->results[i] = value_copy(call->graph, call->results[i]);
  arg_ignore(call, "dtype|layout|pin_memory|memory_format|non_blocking");
  for (const Argument *a = call->arguments; a < call->arguments + call->argument_count; a++)
    if (!a->used && a->value->kind != VALUE_NONE)
      graph_fail(call->graph, "its argument %s is not supported", a->name);
  return destination;
}

static void run_node(Frame *frame, const json_t *node) {
  Graph *graph = frame->graph;
  const char *target = json_text_at(node, "target");
  const char *module = target_module_of(graph->arena, node);
  Call call = {graph};
  const char **names = result_names(frame, node, &call.expected_count);
  if (names && target_is_ordered_check(graph->arena, node)) {
    map_set(&frame->variables, names[0], value_new(graph, (Value){VALUE_NONE}));  // The token.
    return;
  }
  const char *label = json_text_at(node, "name");
  if (!*label && names) label = names[0];
  graph->scope = arena_printf(graph->arena, "%.*s%s%.*s", MAX_LABEL_BYTES, module,
                              *module ? "." : "", MAX_LABEL_BYTES, label);

  size_t i;
  const json_t *input;
  json_array_foreach (json_at(node, "inputs"), i, input) {
    Argument argument = {json_text_at(input, "name"), decode(frame, "", json_at(input, "arg"))};
    *ARENA_PUSH(graph->arena, call.arguments, call.argument_count) = argument;
  }
  StorageView view = {DTYPE_F32};
  const json_t *first = names ? declared_tensor(frame->body, names[0]) : NULL;
  if (first) read_declared(frame, first, &view);
  call.result_dtype = view.dtype;
  call.result_is_complex = view.is_complex;
  call.dtype = op_compute_dtype(call.result_dtype);

  Value *destination = NULL;
  if (target_is_higher_order(target, GRAPH_WRAPPERS))
    run_wrapper(frame, &call);
  else if (target_is_higher_order(target, "cond"))
    run_cond(frame, &call);
  else
    destination = run_op(&call, target_find(graph->arena, target));

  for (i = 0; i < call.expected_count && !graph->error; i++) {
    if (!*names[i]) continue;
    if (i >= call.result_count) graph_fail(graph, "it has more results than tank expects");
    if (graph->error) break;
    const json_t *declared = declared_tensor(frame->body, names[i]);
    map_set(&frame->variables, names[i],
            finish_result(frame, declared, call.results[i], i == 0 ? destination : NULL));
  }
}

// Returns the list of the graph's outputs.
static Value *run_body(Frame *frame) {
  const json_t *nodes = json_at(frame->body, "nodes");
  for (size_t i = 0; i < json_array_size(nodes) && !frame->graph->error; i++)
    run_node(frame, json_array_get(nodes, i));
  return decode(frame, "", json_at(frame->body, "outputs"));
}

// ---- The program

static const Node *make_weight(Graph *graph, const Slot *slot) {
  Tensor tensor = slot->weight.tensor;
  if (slot->is_carried) return graph_input(graph, slot->weight.name, tensor.dtype, tensor.shape);
  bool is_small = slot->kind == SLOT_CONSTANT && shape_count(&tensor.shape) <= MAX_INLINE_ELEMENTS;
  return is_small ? graph_constant(graph, tensor) : graph_weight(graph, slot->weight.name, tensor);
}

// Returns each slot's tensor. Of tied weights, only the first has one.
static Value **bind_inputs(Frame *frame, const Export *export, const InputType *type) {
  Graph *graph = frame->graph;
  Value **tensors = arena_alloc(graph->arena, export->slot_count, sizeof *tensors);
  for (size_t i = 0; i < export->slot_count; i++) {
    if (export->slots[i].kind != SLOT_INPUT) continue;
    Shape shape = input_type_shape(graph, type);
    tensors[i] =
        value_of_node(graph, graph_input(graph, export->slots[i].name, (type++)->dtype, shape));
  }
  Map weights = {graph->arena};
  for (size_t i = 0; i < export->slot_count; i++) {
    const Slot *slot = &export->slots[i];
    if (slot->kind == SLOT_UNUSED) continue;
    Value *value = tensors[i] ?: map_get(&weights, slot->weight.name);
    if (!value) {
      value = tensors[i] = value_of_node(graph, make_weight(graph, slot));
      map_set(&weights, slot->weight.name, value);
    }
    value->json = declared_tensor(frame->body, slot->name);
    StorageView view = {0};
    error_free(declared_view(value->json, &view));
    map_set(&frame->variables, slot->name, view.is_complex ? value_of_pairs(graph, value) : value);
  }
  return tensors;
}

static Value *real_tensor(Value *value) { return value->pairs ?: value; }

// NULL if it is no object or list.
static const json_t *nested_json(Arena *arena, const json_t *value, const char *path) {
  json_t *nested = NULL;
  error_free(json_parse(arena, path, bytes_of_string(json_text_at(value, path)), &nested));
  return nested;
}

// The keys of the dictionary that the model returns, if it is a flat one. The archive nests JSON
// in strings, twice.
static const json_t *output_keys(Arena *arena, const Export *export) {
  const json_t *entry =
      json_array_get(json_at(export->program, "graph_module.module_call_graph"), 0);
  const json_t *tree = json_array_get(nested_json(arena, entry, "signature.out_spec"), 1);
  size_t i;
  const json_t *child;
  json_array_foreach (json_at(tree, "children_spec"), i, child) {
    if (!json_is_null(json_at(child, "type"))) return NULL;
  }
  return nested_json(arena, tree, "context");
}

static void add_outputs(Graph *graph, const Export *export, const Value *outputs) {
  const json_t *keys = output_keys(graph->arena, export);
  const json_t *specs = json_at(export->signature, "output_specs");
  for (size_t i = 0, leaf = 0; i < outputs->count; i++) {
    if (!json_at(json_array_get(specs, i), "user_output")) continue;
    const char *name = json_string_value(json_array_get(keys, leaf++));
    if (outputs->items[i]->kind == VALUE_NONE || outputs->items[i]->kind == VALUE_STRING) continue;
    graph->scope = name =
        name ? name : arena_printf(graph->arena, "output_%zu", graph->output_count);
    graph_output(graph, name, value_read(graph, real_tensor(outputs->items[i])));
  }
}

// A decomposed program changes nothing in place, but returns what is to be written. Gives each such
// output by the name that its spec has at `path`.
static Map find_mutations(Arena *arena, const Export *export, const Value *outputs,
                          const char *path) {
  Map mutations = {arena};
  const json_t *specs = json_at(export->signature, "output_specs");
  for (size_t i = 0; i < outputs->count; i++) {
    const char *name = json_string_value(json_at(json_array_get(specs, i), path));
    if (name) map_set(&mutations, name, outputs->items[i]);
  }
  return mutations;
}

static void add_carried_outputs(Graph *graph, const Export *export, Value *const *tensors,
                                const Value *outputs) {
  Map buffers = find_mutations(graph->arena, export, outputs, "buffer_mutation.buffer_name");
  Map inputs = find_mutations(graph->arena, export, outputs, "user_input_mutation.user_input_name");
  for (size_t i = 0; i < export->slot_count; i++) {
    Slot *slot = &export->slots[i];
    if (!tensors[i]) continue;
    Value *returned = map_get(slot->kind == SLOT_INPUT ? &inputs : &buffers, slot_name(slot));
    slot->is_written = returned || tensors[i]->version;
    if (!slot->is_carried) continue;
    graph->scope = arena_printf(graph->arena, "next.%s", slot_name(slot));
    graph_output(graph, graph->scope, value_read(graph, real_tensor(returned ?: tensors[i])));
  }
}

void program_build(const Export *export, const InputTypes *types, Graph *graph) {
  Frame frame = {graph, export->graph, true, {graph->arena}};
  for (size_t i = 0; i < types->symbol_count; i++)
    frame.at_export_sizes &= types->symbols[i]->fixed;
  Value **tensors = bind_inputs(&frame, export, types->inputs);
  const Value *outputs = run_body(&frame);
  add_outputs(graph, export, outputs);
  add_carried_outputs(graph, export, tensors, outputs);
  graph->scope = "";
  if (graph->output_count == 0) graph_fail(graph, "the model returns no tensor");
}
