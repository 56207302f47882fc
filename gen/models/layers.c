#include "gen/models/layers.h"

#include <math.h>

#include "gen/nn/norms.h"
#include "gen/nn/products.h"
#include "tank/base/rms.h"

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

// ---- How far quantizing moved the outputs

typedef struct {
  Rms differences, values;
} Drift;

static Error *add_case(const Model *baseline, const Case *item, Drift *drifts) {
  Arena *scratch = arena_create();
  Tensor *outputs;
  Error *err = graph_evaluate(baseline->graph, item->inputs, scratch, &outputs);
  for (size_t k = 0; !err && k < baseline->graph->output_count; k++) {
    for (size_t i = 0, count = shape_count(&outputs[k].shape); i < count; i++) {
      double value = tensor_f64(&outputs[k], i);
      rms_add(&drifts[k].differences, tensor_f64(&item->goldens[k], i) - value);
      rms_add(&drifts[k].values, value);
    }
  }
  arena_destroy(scratch);
  return err;
}

Error *layers_record_drift(const Model *model, Build *build, void *context) {
  if (!model->quantization) return NULL;
  const Artifact *artifact = model->artifact;
  Arena *scratch = arena_create();
  Model baseline = model_baseline(model, scratch);
  Drift *drifts = arena_alloc(scratch, artifact->output_count, sizeof *drifts);
  Error *err = build(&baseline, context) ?: model_fill_weights(&baseline);
  for (size_t i = 0; !err && i < artifact->case_count; i++)
    err = add_case(&baseline, &artifact->cases[i], drifts);

  json_t *shares = json_object();
  for (size_t k = 0; k < artifact->output_count; k++) {
    double share = rms_value(&drifts[k].differences) / rms_value(&drifts[k].values);
    if (isfinite(share))
      json_object_set_new(shares, artifact->outputs[k].name, json_real(rint(share * 1e5) / 1e5));
  }
  json_object_set_new(artifact->provenance, "quantization",
                      json_pack("{ss so}", "scheme", quantization_names[model->quantization],
                                "relative_rms", shares));
  arena_destroy(scratch);
  return err;
}
