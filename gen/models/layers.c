#include "gen/models/layers.h"

#include "gen/nn/norms.h"
#include "gen/nn/products.h"

Error *layers_read_precision(Model *model) {
  Error *err = model_read_precision(model, KEYS("none", "int8"));
  if (err || !model->quantization || model->dtype == DTYPE_F32) return err;
  return document_error(document_get(model->spec, "dtype"),
                        "an int8 model computes in integers, so its dtype must be f32");
}

Layers layers_of(Model *model) {
  return (Layers){model, model->quantization == QUANTIZATION_INT8, {model->graph}};
}

const Node *layers_from_floats(const Layers *layers, const Node *x) {
  return layers->is_fixed ? graph_to_fixed(layers->model->graph, x) : x;
}

const Node *layers_to_floats(const Layers *layers, const Node *x) {
  return layers->is_fixed ? graph_from_fixed(layers->model->graph, x) : x;
}

const Node *layers_vector(const Layers *layers, const char *name, int64_t size,
                          Distribution distribution) {
  return layers_from_floats(layers,
                            model_parameter(layers->model, name, SHAPE(size), distribution));
}

Matrix layers_matrix(const Layers *layers, const char *name, int64_t rows, int64_t columns,
                     Distribution distribution) {
  Model *model = layers->model;
  if (layers->is_fixed) return model_matrix(model, name, rows, columns, distribution);
  return (Matrix){.values = model_parameter(model, name, SHAPE(rows, columns), distribution)};
}

const Node *layers_rows(const Layers *layers, Matrix table, const Node *ids) {
  Graph *graph = layers->model->graph;
  const Node *rows = graph_take(graph, table.values, 0, ids);
  if (!layers->is_fixed) return rows;
  return fixed_expand(graph, (Quantized){rows, graph_take(graph, table.scales, 0, ids)});
}

const Node *layers_first_rows(const Layers *layers, Matrix table, Size count) {
  Graph *graph = layers->model->graph;
  const Node *rows = graph_narrow(graph, table.values, 0, 0, count);
  if (!layers->is_fixed) return rows;
  return fixed_expand(graph, (Quantized){rows, graph_narrow(graph, table.scales, 0, 0, count)});
}

const Node *layers_linear(Layers *layers, const Node *x, Matrix weight, const Node *bias) {
  if (!layers->is_fixed) return graph_linear(layers->model->graph, x, weight.values, bias);
  return fixed_linear(&layers->fixed, x, (Quantized){weight.values, weight.scales}, bias);
}

const Node *layers_multiply(const Layers *layers, const Node *a, const Node *b) {
  Graph *graph = layers->model->graph;
  return layers->is_fixed ? fixed_multiply(graph, a, b) : graph_binary(graph, SCALAR_MUL, a, b);
}

const Node *layers_activation(Layers *layers, Scalar activation, const Node *x) {
  return layers->is_fixed ? fixed_activation(&layers->fixed, activation, x)
                          : graph_unary(layers->model->graph, activation, x);
}

const Node *layers_attention(Layers *layers, Attention attention) {
  return layers->is_fixed ? fixed_attention(&layers->fixed, attention)
                          : graph_attention(layers->model->graph, attention);
}

const Node *layers_dot_products(const Layers *layers, const Node *a, const Node *b) {
  Graph *graph = layers->model->graph;
  return layers->is_fixed ? fixed_dot_products(graph, a, b)
                          : graph_contract(graph, "bid,bjd->bij", a, b);
}

const Node *layers_matmul(const Layers *layers, const Node *a, const Node *b) {
  Graph *graph = layers->model->graph;
  return layers->is_fixed ? fixed_dot_products(graph, a, graph_swap_last_axes(graph, b))
                          : graph_contract(graph, "bid,bdj->bij", a, b);
}

const Node *layers_norm(const Layers *layers, const Node *x, const Node *weight, const Node *bias,
                        double epsilon) {
  Graph *graph = layers->model->graph;
  if (layers->is_fixed) return fixed_layer_norm(graph, x, weight, bias, epsilon);
  return graph_layer_norm(graph, x, axes_between(x->shape.rank - 1, x->shape.rank), weight, bias,
                          epsilon);
}
