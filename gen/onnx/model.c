#include "gen/onnx/model.h"

#include <string.h>

#include "tank/base/text.h"
#include "tank/os/file.h"

enum { MAX_OPSETS = 1000, LEAST_TRANSPOSED = 1 << 14 };

const char *domain_name(const char *domain) { return strcmp(domain, "ai.onnx") == 0 ? "" : domain; }

int64_t opset_version(Opsets opsets, const char *domain) {
  for (size_t i = 0; i < opsets.count && i < MAX_OPSETS; i++)
    if (strcmp(domain_name(opsets.items[i]->domain), domain_name(domain)) == 0)
      return opsets.items[i]->version;
  return 0;
}

static char *function_key(Arena *arena, const char *domain, const char *name,
                          const char *overload) {
  return arena_printf(arena, "%s\n%s\n%s", domain_name(domain), name, overload);
}

const FunctionProto *model_function(const OnnxModel *model, const NodeProto *node) {
  if (!model->functions.count) return NULL;
  Arena *scratch = arena_create();
  const FunctionProto *function = map_get(
      &model->functions, function_key(scratch, node->domain, node->op_type, node->overload));
  arena_destroy(scratch);
  return function;
}

const GraphProto *model_subgraph(const OnnxModel *model, const AttributeProto *attribute) {
  return pointer_map_get(&model->subgraphs, attribute);
}

Error *model_tensor(OnnxModel *model, const TensorProto *proto, const StoredTensor **out_stored) {
  if ((*out_stored = pointer_map_get(&model->tensors, proto))) return NULL;
  StoredTensor *stored = arena_alloc(model->arena, 1, sizeof *stored);
  Error *err = stored_tensor_read(model->arena, &model->external, proto, stored);
  if (!err && stored->shape.rank == 2 && !stored->type.bits &&
      shape_count(&stored->shape) >= LEAST_TRANSPOSED &&
      map_find(&model->right_factors, proto->name))
    err = stored_tensor_transpose(model->arena, &model->external, proto, stored);
  if (!err) pointer_map_set(&model->tensors, proto, stored);
  *out_stored = stored;
  return err;
}

// ---- One walk parses the subgraphs, and lists the nodes, the right factors and the external
// files.

static Error *visit_graph(OnnxModel *model, const GraphProto *graph, Opsets opsets, size_t depth);

static Error *visit_tensor(OnnxModel *model, const TensorProto *tensor) {
  return tensor && tensor_is_external(tensor) ? external_note(&model->external, tensor) : NULL;
}

static Error *visit_attribute(OnnxModel *model, const AttributeProto *attribute, Opsets opsets,
                              size_t depth) {
  Error *err = visit_tensor(model, attribute->t);
  if (err || !attribute->g.len) return err;
  if (depth == MAX_NESTING)
    return error_new(ERROR_INPUT, "its subgraphs lie deeper than the limit of %d", MAX_NESTING);
  GraphProto *subgraph;
  err = message_parse(&model->reader, &graph_proto__descriptor,
                      (Bytes){attribute->g.data, attribute->g.len}, (void **)&subgraph);
  if (err) return err;
  pointer_map_set(&model->subgraphs, attribute, subgraph);
  return visit_graph(model, subgraph, opsets, depth + 1);
}

static bool sums_over_columns(const NodeProto *node) {
  for (size_t i = 0; i < node->n_attribute; i++)
    if (strcmp(node->attribute[i]->name, "transB") == 0 && node->attribute[i]->i) return false;
  return node->n_input > 1 && word_index("MatMul Gemm", ' ', node->op_type) >= 0;
}

static Error *visit_node(OnnxModel *model, const NodeProto *node, Opsets opsets, size_t depth) {
  *ARENA_PUSH(model->arena, model->nodes, model->node_count) = (PlacedNode){node, opsets};
  if (sums_over_columns(node)) map_add(&model->right_factors, node->input[1]);
  Error *err = NULL;
  for (size_t i = 0; !err && i < node->n_attribute; i++)
    err = visit_attribute(model, node->attribute[i], opsets, depth);
  return err;
}

static Error *visit_graph(OnnxModel *model, const GraphProto *graph, Opsets opsets, size_t depth) {
  if (graph->n_sparse_initializer)
    return error_new(ERROR_INPUT, "tank does not support sparse initializers");
  Error *err = NULL;
  for (size_t i = 0; !err && i < graph->n_initializer; i++)
    err = visit_tensor(model, graph->initializer[i]);
  for (size_t i = 0; !err && i < graph->n_node; i++)
    err = visit_node(model, graph->node[i], opsets, depth);
  return err;
}

static Error *visit_function(OnnxModel *model, const FunctionProto *function) {
  map_set(&model->functions,
          function_key(model->arena, function->domain, function->name, function->overload),
          function);
  Opsets opsets = {function->opset_import, function->n_opset_import};
  Error *err = NULL;
  for (size_t i = 0; !err && i < function->n_attribute_proto; i++)
    err = visit_attribute(model, function->attribute_proto[i], opsets, 0);
  for (size_t i = 0; !err && i < function->n_node; i++)
    err = visit_node(model, function->node[i], opsets, 0);
  return err;
}

Error *model_parse(Arena *arena, const char *path, OnnxModel *out_model) {
  OnnxModel model = {arena,
                     .external = {path_parent(arena, path), {arena}},
                     .functions = {arena},
                     .right_factors = {arena},
                     .subgraphs = {arena},
                     .tensors = {arena}};
  ModelProto *proto;
  Error *err = message_open(arena, path, &model.reader)
                   ?: message_parse(&model.reader, &model_proto__descriptor, model.reader.file,
                                    (void **)&proto);
  if (err) return err;
  // The opsets come after the graph, so this is how a file looks that was cut between fields.
  if (!proto->graph || !proto->n_opset_import)
    return error_new(ERROR_INPUT, "it has no %s, so it is cut short or is no ONNX model",
                     proto->graph ? "opset" : "graph");
  model.proto = proto;
  err = visit_graph(&model, proto->graph, (Opsets){proto->opset_import, proto->n_opset_import}, 0);
  for (size_t i = 0; !err && i < proto->n_functions; i++)
    err = visit_function(&model, proto->functions[i]);
  *out_model = model;
  return err;
}
