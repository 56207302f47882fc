// Random steps that are layers of real networks, which compilers recognise and fuse.
#include <math.h>

#include "gen/nn/attention.h"
#include "gen/nn/convolution.h"
#include "gen/nn/einsum.h"
#include "gen/nn/formula.h"
#include "gen/nn/norms.h"
#include "gen/nn/pooling.h"
#include "gen/nn/products.h"
#include "gen/nn/recurrent.h"
#include "gen/nn/resize.h"
#include "gen/nn/softmax.h"
#include "gen/random/steps.h"

enum { MAX_ACTIVATION = 8 };

// With a smaller one, a row of equal values would magnify its rounding errors a hundredfold.
#define EPSILON 0.01

static const Node *activations(Draft *draft, size_t min_rank, size_t max_rank) {
  const Value *x = draft_operand(draft, (Needs){min_rank, max_rank, .is_float = true});
  return draft_limit(draft, x, MAX_ACTIVATION);
}

// Of a size that keeps the result near that of x. A result sums over all dimensions but the first.
static const Node *new_weight(Draft *draft, const Node *x, Shape shape) {
  int64_t terms = draft_number_of(draft, size_product(draft->graph, &shape, 1, shape.rank));
  return draft_new_normal(draft, x->dtype, shape, 1 / sqrt((double)terms + 1));
}

static const Node *optional_vector(Draft *draft, const Node *x, Size length) {
  return draft_one_in(draft, 3) ? NULL : draft_new_normal(draft, x->dtype, SHAPE(length), 1);
}

static const Node *activate(Draft *draft, const Node *x) {
  const char *formula =
      ONE_OF(draft, const char *, "$0", "$0", "relu($0)", "gelu($0)", "gelu_tanh($0)", "tanh($0)",
             "$0 * sigmoid($0)", "where($0 > 0, $0, 0.125 * $0)", "min(max($0, 0), 6)");
  return COMPUTE(draft->graph, formula, x);
}

// ---- Products

static const Node *project(Draft *draft, const Node *x, Size width) {
  const Node *weight = new_weight(draft, x, SHAPE(width, dim(x, -1)));
  return graph_linear(draft->graph, x, weight, optional_vector(draft, x, width));
}

static Step linear(Draft *draft) {
  const Node *x = activations(draft, 1, 3);
  return (Step){activate(draft, project(draft, x, draft_size(draft)))};
}

// A transformer's, with its residual connection, and sometimes a gate.
static Step feed_forward(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *x = activations(draft, 2, 3);
  int64_t width = draft_size(draft);
  const Node *hidden = activate(draft, project(draft, x, width));
  if (draft_one_in(draft, 2))
    hidden = graph_binary(graph, SCALAR_MUL, hidden, project(draft, x, width));
  return (Step){graph_binary(graph, SCALAR_ADD, x, project(draft, hidden, dim(x, -1)))};
}

// Weights of 8 or 4 bits, with a scale for each row.
static Step quantized_linear(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *x = graph_cast(graph, activations(draft, 1, 3), DTYPE_F32);
  Size width = draft_size(draft), depth = dim(x, -1);
  bool has_nibbles = size_is_static(depth) && depth % NIBBLES_PER_I32 == 0;
  const Node *values =
      has_nibbles ? draft_new_between(draft, DTYPE_I32, SHAPE(width, depth / NIBBLES_PER_I32),
                                      INT32_MIN, INT32_MAX)
                  : draft_new_between(draft, DTYPE_I8, SHAPE(width, depth), INT8_MIN, INT8_MAX);
  const Node *scales = draft_new_normal(draft, DTYPE_F32, SHAPE(width), 1.0 / 64);
  const Node *weight =
      graph_reshape(graph, graph_dequantize(graph, values, scales), SHAPE(width, depth));
  return (Step){graph_linear(graph, x, weight, NULL)};
}

// Of the types and sizes that matrix units take: bytes into i32, or 16-bit floats into f32.
static Step narrow_matmul(Draft *draft) {
  Graph *graph = draft->graph;
  DType dtype =
      ONE_OF(draft, DType, DTYPE_I8, DTYPE_I8, DTYPE_U8, DTYPE_F16, DTYPE_F16, DTYPE_BF16);
  int64_t depth = draft_tile_size(draft);
  const Node *factors[2];
  for (size_t i = 0; i < COUNT_OF(factors); i++) {
    const Node *factor = draft_new(draft, dtype, SHAPE(draft_tile_size(draft), depth))->node;
    factors[i] = is_float(dtype) ? factor : graph_cast(graph, factor, DTYPE_I32);
  }
  return (Step){graph_contract_wide(graph, "mk,nk->mn", factors[0], factors[1])};
}

// DLRM's: the dot product of each pair of features.
static Step interaction(Draft *draft) {
  const Node *x = activations(draft, 2, 3);
  return (Step){graph_matmul(draft->graph, x, graph_swap_last_axes(draft->graph, x))};
}

static Step recurrent_cell(Draft *draft) {
  const Node *x = activations(draft, 2, 2);
  RecurrentLayer layer = {ONE_OF(draft, RecurrentCell, CELL_TANH, CELL_GRU, CELL_LSTM)};
  int64_t width = draft_size(draft);
  int64_t gates = width * (layer.cell == CELL_LSTM ? 4 : layer.cell == CELL_GRU ? 3 : 1);
  layer.input_weight = new_weight(draft, x, SHAPE(gates, dim(x, 1)));
  layer.hidden_weight = new_weight(draft, x, SHAPE(gates, width));
  layer.input_bias = optional_vector(draft, x, gates);
  RecurrentState state = {draft_new_normal(draft, x->dtype, SHAPE(dim(x, 0), width), 1)};
  state.memory = state.hidden;
  return (Step){graph_recurrent_step(draft->graph, &layer, x, &state)};
}

// ---- Rows

static Step softmax(Draft *draft) {
  const Node *x = activations(draft, 1, 0);
  size_t axis = draft_one_in(draft, 3) ? draft_below(draft, x->shape.rank) : x->shape.rank - 1;
  return (Step){draft_one_in(draft, 3) ? graph_log_softmax(draft->graph, x, axis)
                                       : graph_softmax(draft->graph, x, axis)};
}

static Step row_norm(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *x = activations(draft, 1, 0), *gain = optional_vector(draft, x, dim(x, -1));
  size_t first = draft_one_in(draft, 4) ? draft_below(draft, x->shape.rank) : x->shape.rank - 1;
  unsigned axes = axes_between(first, x->shape.rank);
  if (draft_one_in(draft, 2)) return (Step){graph_rms_norm(graph, x, axes, gain, EPSILON)};
  return (Step){
      graph_layer_norm(graph, x, axes, gain, optional_vector(draft, x, dim(x, -1)), EPSILON)};
}

// Turns the two halves of each row by angles that grow with its position.
static Step rotary_embedding(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *x = activations(draft, 2, 4);
  if (graph->error) return (Step){x};
  size_t last = x->shape.rank - 1;
  Size half = size_divide(graph, dim(x, -1), 2);
  const Node *a = graph_narrow(graph, x, last, 0, half),
             *b = graph_narrow(graph, x, last, half, half);
  const Node *rates = draft_new_normal(draft, x->dtype, SHAPE(half), 1.0 / 32);
  const Node *angles =
      COMPUTE(graph, "$0 * $1",
              graph_cast(graph, graph_positions(graph, SHAPE(dim(x, -2), 1), 0), x->dtype), rates);
  const Node *halves[2];
  halves[0] = COMPUTE(graph, "$0 * cos($2) - $1 * sin($2)", a, b, angles);
  halves[1] = COMPUTE(graph, "$1 * cos($2) + $0 * sin($2)", a, b, angles);
  return (Step){graph_concat(graph, halves, COUNT_OF(halves), last)};
}

static Step attention(Draft *draft) {
  Attention attention = {activations(draft, 2, 4)};
  if (draft->graph->error) return (Step){attention.query};
  DType dtype = attention.query->dtype;
  Shape shape = attention.query->shape, scores = shape;
  size_t rank = shape.rank;
  attention.scale = 1 / sqrt((double)draft_number_of(draft, shape.dims[rank - 1]) + 1);
  if (!draft_one_in(draft, 3)) shape.dims[rank - 2] = draft_size(draft);
  scores.dims[rank - 1] = shape.dims[rank - 2];
  Size heads = rank > 2 ? shape.dims[rank - 3] : 0;
  attention.is_grouped = heads > 0 && heads % 2 == 0 && draft_one_in(draft, 2);
  if (attention.is_grouped) shape.dims[rank - 3] /= 2;
  attention.key = draft_new_normal(draft, dtype, shape, 1);
  if (draft_one_in(draft, 3)) shape.dims[rank - 1] = draft_size(draft);
  attention.value = draft_new_normal(draft, dtype, shape, 1);
  attention.is_causal = draft_one_in(draft, 3);
  if (draft_one_in(draft, 2))
    attention.mask = draft_new(draft, draft_one_in(draft, 2) ? DTYPE_BOOL : dtype, scores)->node;
  return (Step){graph_attention(draft->graph, attention)};
}

// ---- Images, as [batch, channels, spatial...]

static const Node *images(Draft *draft) { return activations(draft, 3, 2 + MAX_SPATIAL); }

static Sliding draw_sliding(Draft *draft, const Node *x) {
  Sliding sliding = {x->shape.rank > 2 ? x->shape.rank - 2 : 1};
  for (SlidingAxis *axis = sliding.axes; axis < sliding.axes + sliding.count; axis++) {
    axis->size = ONE_OF(draft, int64_t, 1, 2, 3, 3, 3, 5);
    axis->step = ONE_OF(draft, int64_t, 1, 1, 2, 3);
    axis->dilation = 1;
    axis->low = axis->high = draft_one_in(draft, 4) ? 0 : axis->size / 2;
  }
  return sliding;
}

static Step convolution(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *x = images(draft);
  Convolution layer = {.sliding = draw_sliding(draft, x), .groups = 1};
  Size channels = dim(x, 1), filters = draft_size(draft);
  if (channels > 1 && draft_one_in(draft, 3)) {
    layer.groups = channels % 2 == 0 && draft_one_in(draft, 2) ? 2 : channels;
    filters = layer.groups * draft_between(draft, 1, 3);
  }
  layer.is_transposed = draft_one_in(draft, 6);
  Shape taps = layer.is_transposed ? SHAPE(channels, filters / layer.groups)
                                   : SHAPE(filters, size_divide(graph, channels, layer.groups));
  for (size_t i = 0; i < layer.sliding.count; i++) {
    layer.sliding.axes[i].dilation += draft_one_in(draft, 5);
    taps.dims[taps.rank++] = layer.sliding.axes[i].size;
  }
  layer.weight = new_weight(draft, x, taps);
  layer.bias = optional_vector(draft, x, filters);
  return (Step){graph_cast(graph, activate(draft, graph_convolution(graph, x, layer)), x->dtype)};
}

static Step pool(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *x = images(draft);
  Sliding sliding = draw_sliding(draft, x);
  sliding.rounds_up = draft_one_in(draft, 4);
  if (draft_one_in(draft, 2)) return (Step){graph_max_pool(graph, x, &sliding).values};
  return (Step){graph_average_pool(graph, x, &sliding, draft_one_in(draft, 2))};
}

static Step channel_norm(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *x = images(draft);
  Size channels = dim(x, 1);
  Moments moments;
  if (draft_one_in(draft, 2)) {
    x = graph_group_norm(graph, x, channels > 0 && channels % 2 == 0 ? 2 : 1, EPSILON, &moments);
  } else {
    moments.mean = draft_new_normal(draft, x->dtype, SHAPE(channels), 1);
    moments.variance = draft_new_between(draft, x->dtype, SHAPE(channels), 1, 24);
    x = graph_batch_norm(graph, x, moments, EPSILON);
  }
  const Node *gain = optional_vector(draft, x, channels);
  return (Step){graph_scale_channels(graph, x, gain, optional_vector(draft, x, channels))};
}

static Step resize(Draft *draft) {
  const Node *x = images(draft);
  Sampling sampling = {ONE_OF(draft, SampleFilter, SAMPLE_NEAREST, SAMPLE_LINEAR, SAMPLE_CUBIC),
                       .precision = DTYPE_F32, .weight_dtype = x->dtype};
  if (x->shape.rank == 0 || dim(x, -1) <= 0) return (Step){x};
  return (Step){
      graph_resize(draft->graph, x, x->shape.rank - 1, 1 + draft_size(draft), 0, sampling)};
}

StepMaker *const layer_steps[] = {
    linear,      linear,         feed_forward, quantized_linear, narrow_matmul, narrow_matmul,
    interaction, recurrent_cell, softmax,      row_norm,         row_norm,      rotary_embedding,
    attention,   attention,      convolution,  convolution,      pool,          channel_norm,
    resize,      NULL,
};
