#include "gen/models/encoder.h"

#include <float.h>
#include <math.h>

#include "gen/models/layers.h"
#include "gen/nn/reductions.h"

typedef struct {
  Layers *layers;
  Graph *graph;
  const Encoder *encoder;
  Size batch, length;
} Builder;

// Seeded weights are large enough for attention to prefer some keys, and for each bias to matter.
static const Distribution EMBEDDING = {0, 1, true}, BIAS = {0, 0.1, true}, GAIN = {1, 0.5};

static const Node *linear(const Builder *builder, const char *name, const Node *x, int64_t width) {
  Layers *layers = builder->layers;
  const char *outer = graph_enter(builder->graph, "%s", name);
  Distribution seeded = {0, 1 / sqrt((double)dim(x, -1)), true};
  Matrix matrix = layers_matrix(layers, "weight", width, dim(x, -1), seeded);
  x = layers_linear(layers, x, matrix, layers_vector(layers, "bias", width, BIAS));
  graph_leave(builder->graph, outer);
  return x;
}

static const Node *add_and_normalize(const Builder *builder, const Node *a, const Node *b) {
  const Node *sum = graph_binary(builder->graph, SCALAR_ADD, a, b);
  const char *outer = graph_enter(builder->graph, "LayerNorm");
  const Node *gain = layers_vector(builder->layers, "weight", builder->encoder->hidden, GAIN);
  const Node *bias = layers_vector(builder->layers, "bias", builder->encoder->hidden, BIAS);
  sum = layers_norm(builder->layers, sum, gain, bias, builder->encoder->epsilon);
  graph_leave(builder->graph, outer);
  return sum;
}

// Without `ids`, the table's first rows, one for each position.
static const Node *look_up(const Builder *builder, const char *name, int64_t rows,
                           const Node *ids) {
  const Layers *layers = builder->layers;
  const char *outer = graph_enter(builder->graph, "%s_embeddings", name);
  Matrix table = layers_matrix(layers, "weight", rows, builder->encoder->hidden, EMBEDDING);
  const Node *x =
      ids ? layers_rows(layers, table, ids) : layers_first_rows(layers, table, builder->length);
  graph_leave(builder->graph, outer);
  return x;
}

static const Node *embed(const Builder *builder, const Node *ids, const Node *types) {
  const Encoder *encoder = builder->encoder;
  const char *outer = graph_enter(builder->graph, "embeddings");
  const Node *x = look_up(builder, "word", encoder->vocabulary, ids);
  x = graph_binary(builder->graph, SCALAR_ADD, x,
                   look_up(builder, "token_type", encoder->token_types, types));
  x = add_and_normalize(builder, x, look_up(builder, "position", encoder->positions, NULL));
  graph_leave(builder->graph, outer);
  return x;
}

// What is added to the scores: 0 for a key that is visible, and the lowest float for the rest.
// In fixed point, whether each key is visible.
static const Node *score_mask(const Builder *builder, const Node *mask) {
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "mask");
  if (builder->layers->is_fixed) {
    mask = graph_cast(graph, mask, DTYPE_BOOL);
  } else {
    const Node *is_hidden = graph_binary_number(graph, SCALAR_EQ, mask, 0);
    const Node *lowest = graph_scalar(graph, DTYPE_F32, -FLT_MAX);
    mask = graph_select(graph, is_hidden, lowest, graph_scalar(graph, DTYPE_F32, 0));
  }
  Shape scores = SHAPE(builder->batch, builder->encoder->heads, builder->length, builder->length);
  mask = graph_spread(graph, mask, scores, (size_t[]){0, 3});
  graph_leave(graph, outer);
  return mask;
}

static const size_t SWAP_HEADS[] = {0, 2, 1, 3};

// [batch, heads, length, hidden / heads].
static const Node *project_heads(const Builder *builder, const char *name, const Node *x) {
  const Encoder *encoder = builder->encoder;
  Graph *graph = builder->graph;
  x = linear(builder, name, x, encoder->hidden);
  const char *outer = graph_enter(graph, "%s", name);
  x = graph_reshape(
      graph, x,
      SHAPE(builder->batch, builder->length, encoder->heads, encoder->hidden / encoder->heads));
  x = graph_transpose(graph, x, SWAP_HEADS);
  graph_leave(graph, outer);
  return x;
}

static const Node *attend(const Builder *builder, const Node *x, const Node *mask) {
  Graph *graph = builder->graph;
  int64_t head_size = builder->encoder->hidden / builder->encoder->heads;
  Attention attention = {
      .mask = mask, .scale = 1 / sqrt((double)head_size), .mask_is_finite = true};
  attention.query = project_heads(builder, "self.query", x);
  attention.key = project_heads(builder, "self.key", x);
  attention.value = project_heads(builder, "self.value", x);
  const Node *context = layers_attention(builder->layers, attention);
  return graph_reshape(graph, graph_transpose(graph, context, SWAP_HEADS), x->shape);
}

static const Node *output(const Builder *builder, const Node *x, const Node *residual) {
  const char *outer = graph_enter(builder->graph, "output");
  x = add_and_normalize(builder, linear(builder, "dense", x, builder->encoder->hidden), residual);
  graph_leave(builder->graph, outer);
  return x;
}

static const Node *layer(const Builder *builder, const Node *x, const Node *mask) {
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "attention");
  x = output(builder, attend(builder, x, mask), x);
  graph_leave(graph, outer);
  graph_enter(graph, "intermediate");
  const Node *wide = linear(builder, "dense", x, builder->encoder->intermediate);
  wide = layers_activation(builder->layers, builder->encoder->activation, wide);
  graph_leave(graph, outer);
  return output(builder, wide, x);
}

static const Node *pool_first(const Builder *builder, const Node *x) {
  Graph *graph = builder->graph;
  int64_t hidden = builder->encoder->hidden;
  const char *outer = graph_enter(graph, "pooler");
  x = graph_reshape(graph, graph_slice(graph, x, 1, 0, 1, 1), SHAPE(builder->batch, hidden));
  x = graph_unary(graph, SCALAR_TANH, linear(builder, "dense", x, hidden));
  graph_leave(graph, outer);
  return x;
}

// x / max(divisor, floor), row by row.
static const Node *divide_rows(Graph *graph, const Node *x, const Node *divisor, double floor) {
  divisor = graph_binary_number(graph, SCALAR_MAX, divisor, floor);
  return graph_binary(graph, SCALAR_DIV, x, graph_unreduce(graph, divisor, x, 1u << 1));
}

// sentence-transformers' Pooling and Normalize.
static const Node *pool_mean(const Builder *builder, const Node *x, const Node *mask) {
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "pooling");
  mask = graph_cast(graph, mask, DTYPE_F32);
  x = graph_widen(graph, x);
  x = graph_binary(graph, SCALAR_MUL, x, graph_unreduce(graph, mask, x, 1u << 2));
  x = graph_reduce(graph, SCALAR_ADD, x, 1u << 1);
  x = divide_rows(graph, x, graph_reduce(graph, SCALAR_ADD, mask, 1u << 1), 1e-9);
  graph_leave(graph, outer);
  graph_enter(graph, "normalize");
  const Node *squares =
      graph_reduce(graph, SCALAR_ADD, graph_binary(graph, SCALAR_MUL, x, x), 1u << 1);
  x = divide_rows(graph, x, graph_unary(graph, SCALAR_SQRT, squares), 1e-12);
  x = graph_cast(graph, x, builder->layers->model->dtype);
  graph_leave(graph, outer);
  return x;
}

void encoder_build(Model *model, const Encoder *encoder) {
  Graph *graph = model->graph;
  Layers layers = layers_of(model);
  Builder builder = {&layers, graph, encoder, size_symbol(graph, "batch", 0, SIZE_LIMIT)};
  builder.length = size_symbol(graph, "length", 1, encoder->positions);
  Shape shape = SHAPE(builder.batch, builder.length);
  const Node *ids = graph_input(graph, "input_ids", DTYPE_I64, shape);
  const Node *mask = graph_input(graph, "attention_mask", DTYPE_I64, shape);
  const Node *types = graph_input(graph, "token_type_ids", DTYPE_I64, shape);
  graph_require_range(graph, mask, 0, 1);

  const Node *x = embed(&builder, ids, types), *scores = score_mask(&builder, mask);
  for (int i = 0; i < encoder->layers && !graph->error; i++) {
    const char *outer = graph_enter(graph, "encoder.layer.%d", i);
    x = layer(&builder, x, scores);
    graph_leave(graph, outer);
  }

  // The heads are small, and keep their floats in an int8 model too.
  x = layers_to_floats(&layers, x);
  layers.is_fixed = false;
  if (encoder->head != HEAD_CLASSIFIER) graph_output(graph, "last_hidden_state", x);
  switch (encoder->head) {
    case HEAD_POOLER: graph_output(graph, "pooler_output", pool_first(&builder, x)); break;
    case HEAD_MEAN: graph_output(graph, "sentence_embedding", pool_mean(&builder, x, mask)); break;
    case HEAD_CLASSIFIER:
      graph_output(graph, "logits",
                   linear(&builder, "classifier", pool_first(&builder, x), encoder->labels));
      break;
    case HEAD_NONE: break;
  }
}
