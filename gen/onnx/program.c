#include "gen/onnx/program.h"

#include <inttypes.h>
#include <string.h>

#include "gen/onnx/constant.h"
#include "gen/onnx/operators.h"
#include "tank/base/text.h"

// A few bytes of loops and calls can ask for any amount of work. A step is one use of a name.
enum { MAX_STEPS = 1 << 20, NAME_BYTES_PER_STEP = 256, MAX_SCOPE_BYTES = 200 };

// The names of one graph, or of one call of a function.
struct Frame {
  Translator *translator;
  Opsets opsets;
  const Frame *outer;     // A subgraph also sees the names around it.
  const Map *attributes;  // Those that the enclosing function was called with.
  size_t depth;
  Map values;
};

// ---- Missing ops

static Error *check_opset(PlacedNode placed) {
  const char *domain = domain_name(placed.node->domain);
  int64_t opset = opset_version(placed.opsets, domain);
  if (!opset)
    return error_new(ERROR_INPUT, "it uses %s, but imports no opset of its domain",
                     placed.node->op_type);
  if (*domain || (opset >= FIRST_OPSET && opset <= LAST_OPSET)) return NULL;
  return error_new(ERROR_INPUT,
                   "it is of opset %" PRId64
                   ", and tank supports opsets %d to %d; "
                   "onnx.version_converter can change a model's opset",
                   opset, FIRST_OPSET, LAST_OPSET);
}

Error *program_check_operators(const OnnxModel *model) {
  Arena *arena = arena_create();
  Map missing = {arena};
  Error *err = NULL;
  for (size_t i = 0; !err && i < model->node_count; i++) {
    const NodeProto *node = model->nodes[i].node;
    const char *domain = domain_name(node->domain);
    if (model_function(model, node) || (err = check_opset(model->nodes[i])) ||
        onnx_find_operator(domain, node->op_type))
      continue;
    const char *key = arena_printf(arena, "%s%s%s of opset %" PRId64, domain, *domain ? "." : "",
                                   node->op_type, opset_version(model->nodes[i].opsets, domain));
    map_entry(&missing, key)->number++;
  }
  Text list = {0};
  for (size_t i = 0; i < missing.count; i++)
    text_printf(&list, "%s%s (%s)", i ? ", " : "", missing.entries[i].key,
                text_of_count(arena, missing.entries[i].number, "node"));
  if (!err && missing.count)
    err = error_new(ERROR_INPUT, "it uses %s that tank does not support: %s",
                    text_of_count(arena, missing.count, "op"), text_string(&list));
  text_free(&list);
  arena_destroy(arena);
  return err;
}

// ---- Names

static bool take_step(Translator *translator, const char *name) {
  translator->steps += 1 + strlen(name) / NAME_BYTES_PER_STEP;
  if (translator->steps > MAX_STEPS)
    graph_fail(translator->graph,
               "with its loops and functions written out, the model uses names over the limit of "
               "%d times",
               MAX_STEPS);
  return !translator->graph->error;
}

// A function's input that its caller left out is bound to NULL.
static void define(Frame *frame, const char *name, const Value *value) {
  if (!take_step(frame->translator, name) || !*name) return;
  map_set(&frame->values, name,
          value ? arena_copy(frame->values.arena, value, 1, sizeof *value) : NULL);
}

static const Value *look_up(const Frame *frame, const char *name) {
  Translator *translator = frame->translator;
  if (!take_step(translator, name) || !*name) return NULL;
  for (; frame; frame = frame->outer) {
    const MapEntry *entry = map_find(&frame->values, name);
    if (entry) return entry->value;
  }
  graph_fail(translator->graph, "it reads %.200s, which nothing before it defines", name);
  return NULL;
}

static Value look_up_output(const Frame *frame, const char *name) {
  const Value *value = look_up(frame, name);
  return value ? *value : (Value){graph_fail(frame->translator->graph, "an output has no value")};
}

// PyTorch's exporter numbers its nodes, and lists the modules that each came from beside it:
// "['', 'layer1', 'layer1.0.conv1', 'conv2d']". The last but one is the innermost.
static const char *module_of(Arena *arena, const NodeProto *node) {
  const char *scopes = message_find_entry(node->metadata_props, node->n_metadata_props,
                                          "pkg.torch.onnx.name_scopes");
  const char *end = scopes ? memrchr(scopes, ',', strnlen(scopes, 1 << 12)) : NULL;
  const char *start = end && end > scopes ? memrchr(scopes, '\'', (size_t)(--end - scopes)) : NULL;
  return start ? arena_strndup(arena, start + 1, (size_t)(end - start - 1)) : "";
}

static const char *enter_node(Graph *graph, const NodeProto *node) {
  const char *module = module_of(graph->arena, node);
  const char *name = *node->name ? node->name : node->n_output ? node->output[0] : "";
  return graph_enter(graph, "%.*s%s%.*s", MAX_SCOPE_BYTES, module, *module ? "." : "",
                     MAX_SCOPE_BYTES, *name ? name : node->op_type);
}

// ---- Nodes

static void run_nodes(Frame *frame, NodeProto *const *nodes, size_t count);

static Frame open_frame(const Frame *outer) {
  Graph *graph = outer->translator->graph;
  if (outer->depth == MAX_NESTING)
    graph_fail(graph, "its subgraphs and functions lie deeper than the limit of %d", MAX_NESTING);
  return (Frame){outer->translator, outer->opsets,    outer,
                 outer->attributes, outer->depth + 1, {graph->arena}};
}

static void add_attribute(Call *call, const char *name, const AttributeProto *proto) {
  if (!take_step(call->translator, name)) return;
  map_set(&call->attributes, name,
          arena_copy(call->graph->arena, &(Attribute){proto}, 1, sizeof(Attribute)));
}

static Call open_call(const Frame *frame, const NodeProto *node) {
  Graph *graph = frame->translator->graph;
  Call call = {graph,
               frame->translator,
               frame,
               node,
               .attributes = {graph->arena},
               .opset = opset_version(frame->opsets, node->domain)};
  for (size_t i = 0; i < node->n_attribute; i++) {
    const AttributeProto *proto = node->attribute[i];
    const char *reference = proto->ref_attr_name;
    if (!*reference) {
      add_attribute(&call, proto->name, proto);
    } else if (take_step(call.translator, reference) && frame->attributes) {
      const Attribute *given = map_get(frame->attributes, reference);
      if (given) add_attribute(&call, proto->name, given->proto);
    }
  }
  for (size_t i = 0; i < node->n_input; i++)
    ARENA_PUSH(graph->arena, call.inputs, call.input_count)->value = look_up(frame, node->input[i]);
  return call;
}

static void run_function(Call *call, const FunctionProto *function) {
  for (size_t i = 0; i < function->n_attribute_proto; i++) {
    const AttributeProto *fallback = function->attribute_proto[i];
    if (take_step(call->translator, fallback->name) && !map_find(&call->attributes, fallback->name))
      add_attribute(call, fallback->name, fallback);
  }
  Frame frame = open_frame(call->frame);
  frame.opsets = (Opsets){function->opset_import, function->n_opset_import};
  frame.outer = NULL;
  frame.attributes = &call->attributes;
  if (call->input_count > function->n_input)
    graph_fail(call->graph, "it has more inputs than its function takes");
  for (size_t i = 0; i < function->n_input; i++)
    define(&frame, function->input[i], input_value(call, i));
  run_nodes(&frame, function->node, function->n_node);
  for (size_t i = 0; i < function->n_output && i < call->node->n_output; i++)
    output_add_value(call, look_up_output(&frame, function->output[i]));
}

static void bind_output(Frame *frame, const char *name, Value value) {
  Graph *graph = frame->translator->graph;
  if (value.node) value.node = folding_simplify(frame->translator->folding, value.node);
  for (size_t axis = 0; value.node && axis < value.node->shape.rank; axis++)
    if (!size_at_most(graph, 0, value.node->shape.dims[axis]))
      graph_fail(graph, "%s may have a negative size", op_describe(graph, value.node));
  frame->translator->steps += value.items.count;
  define(frame, name, &value);
}

static void run_node(Frame *frame, const NodeProto *node) {
  Graph *graph = frame->translator->graph;
  const char *outer = enter_node(graph, node);
  Call call = open_call(frame, node);
  const FunctionProto *function = model_function(frame->translator->model, node);
  call.op = onnx_find_operator(domain_name(node->domain), node->op_type);
  take_step(frame->translator, node->op_type);
  take_step(frame->translator, node->domain);
  if (function)
    run_function(&call, function);
  else if (!graph->error)
    call_run(&call);
  for (size_t i = 0; i < node->n_output && take_step(frame->translator, ""); i++) {
    if (!output_is_wanted(&call, i)) continue;
    if (i < call.output_count)
      bind_output(frame, node->output[i], call.outputs[i]);
    else
      graph_fail(graph, "tank does not support its output %zu", i);
  }
  graph->error = error_wrap(graph->error, "%.80s", node->op_type);
  graph_leave(graph, outer);
}

static void run_nodes(Frame *frame, NodeProto *const *nodes, size_t count) {
  for (size_t i = 0; i < count && !frame->translator->graph->error; i++) run_node(frame, nodes[i]);
}

// ---- Graphs

static void bind_initializers(Frame *frame, const GraphProto *proto) {
  Graph *graph = frame->translator->graph;
  for (size_t i = 0; i < proto->n_initializer && !graph->error; i++) {
    const TensorProto *tensor = proto->initializer[i];
    const char *outer = graph_enter(graph, "%.*s", MAX_SCOPE_BYTES, tensor->name);
    Value value = constant_of_proto(frame->translator, tensor, graph->scope);
    define(frame, tensor->name, &value);
    graph_leave(graph, outer);
  }
}

const GraphProto *program_subgraph(Call *call, const char *attribute) {
  static const GraphProto empty = GRAPH_PROTO__INIT;
  const GraphProto *subgraph =
      model_subgraph(call->translator->model, attribute_required(call, attribute, ATTRIBUTE_GRAPH));
  if (!subgraph) graph_fail(call->graph, "its %s is empty", attribute);
  return subgraph ?: &empty;
}

Value *program_run(Call *call, const GraphProto *subgraph, const Value *inputs, size_t count) {
  Frame frame = open_frame(call->frame);
  take_step(call->translator, "");
  if (subgraph->n_input != count)
    graph_fail(call->graph, "its subgraph takes %s, but is given %zu",
               text_of_count(call->graph->arena, subgraph->n_input, "input"), count);
  bind_initializers(&frame, subgraph);
  for (size_t i = 0; i < count && !call->graph->error; i++)
    define(&frame, subgraph->input[i]->name, &inputs[i]);
  run_nodes(&frame, subgraph->node, subgraph->n_node);
  Value *outputs = arena_alloc(call->graph->arena, subgraph->n_output, sizeof *outputs);
  for (size_t i = 0; i < subgraph->n_output; i++)
    outputs[i] = look_up_output(&frame, subgraph->output[i]->name);
  return outputs;
}

static void add_input(Frame *frame, const Inputs *inputs, const Port *port) {
  Graph *graph = frame->translator->graph;
  Shape shape = port->shape;
  for (size_t axis = 0; axis < shape.rank; axis++) {
    if (!port->rules[axis].symbol) continue;
    const Dimension *own = map_get(&inputs->dimensions, port->rules[axis].symbol);
    const Dimension *dimension = own->tied_to ?: own;
    shape.dims[axis] = dimension->min == dimension->max
                           ? dimension->min
                           : size_symbol(graph, dimension->name, dimension->min, dimension->max);
  }
  map_add(&frame->translator->weight_names, port->name);
  define(frame, port->name, &(Value){graph_input(graph, port->name, port->dtype, shape)});
}

static void add_output(const Frame *frame, const ValueInfoProto *info) {
  Graph *graph = frame->translator->graph;
  const char *outer = graph_enter(graph, "the output %.*s", MAX_SCOPE_BYTES, info->name);
  const Node *node =
      look_up_output(frame, info->name).node ?: graph_fail(graph, "it is a sequence");
  DType dtype = node->dtype;
  if (info->type && graph_accept(graph, declared_dtype(info, &dtype)) && dtype != node->dtype)
    graph_fail(graph, "it is declared as %s, but is %s", dtype_info(dtype)->name,
               op_describe(graph, node));
  graph_output(graph, info->name, node);
  graph_leave(graph, outer);
}

Translator program_translate(const Program *program, Graph *graph) {
  const ModelProto *model = program->model->proto;
  Arena *arena = graph->arena;
  Translator translator = {graph,
                           program->model,
                           folding_create(graph, program->samples),
                           program->samples != NULL,
                           arena_alloc(arena, program->inputs.count, sizeof(bool)),
                           .constants = {arena},
                           .weight_names = {arena}};
  Frame frame = {&translator, {model->opset_import, model->n_opset_import}, .values = {arena}};
  for (size_t i = 0; i < program->inputs.count; i++)
    add_input(&frame, &program->inputs, &program->inputs.ports[i]);
  bind_initializers(&frame, model->graph);
  run_nodes(&frame, model->graph->node, model->graph->n_node);
  for (size_t i = 0; i < model->graph->n_output && !graph->error; i++)
    add_output(&frame, model->graph->output[i]);
  return translator;
}
