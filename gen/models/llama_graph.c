// One step of a Llama: some tokens at a position, with the keys and values of those before them.
//
// The model's dtype is that of the weights, the cache, and what a weight is multiplied by. Sums and
// all that lies between are f32.
#include <math.h>

#include "gen/models/llama.h"
#include "gen/nn/formula.h"
#include "gen/nn/norms.h"
#include "gen/nn/rotary.h"
#include "gen/nn/softmax.h"
#include "tank/base/portable_math.h"

typedef struct {
  Model *model;
  Graph *graph;
  const Llama *llama;
  Size length;
  const Node *position;
  const Node *cos, *sin;   // [length, head_size / 2]
  const Node *is_visible;  // [length, capacity]: whether a token attends to a place in the cache.
  const Node *is_filled;   // [capacity]: whether this step or an earlier one wrote the place.
} Builder;

// ---- Layers with weights

// Seeded weights keep the size of what they multiply, and each bias and gain matters.
static const Distribution BIAS = {0, 0.2}, GAIN = {1, 0.5};

static Matrix matrix(const Builder *builder, int64_t rows, int64_t columns) {
  return model_matrix(builder->model, "weight", rows, columns,
                      (Distribution){0, sqrt(3 / (double)columns)});
}

static const Node *multiply(const Builder *builder, const Node *x, Matrix weight) {
  Graph *graph = builder->graph;
  DType dtype = builder->model->dtype;
  x = graph_cast(graph, x, dtype);
  return graph_contract_wide(graph, "tk,nk->tn", x, matrix_expand(graph, weight, dtype));
}

static const Node *linear(const Builder *builder, const char *name, const Node *x, int64_t width,
                          bool has_bias) {
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "%s", name);
  x = multiply(builder, x, matrix(builder, width, dim(x, 1)));
  if (has_bias) {
    const Node *bias = model_parameter(builder->model, "bias", SHAPE(width), BIAS);
    x = COMPUTE(graph, "$0 + $1", x, graph_widen(graph, bias));
  }
  graph_leave(graph, outer);
  return x;
}

static const Node *normalize(const Builder *builder, const char *name, const Node *x,
                             const Node *gain) {
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "%s", name);
  x = graph_rms_norm(graph, x, 1u << 1, gain, builder->llama->epsilon);
  x = graph_cast(graph, x, builder->model->dtype);
  graph_leave(graph, outer);
  return x;
}

static const Node *gain_of(const Builder *builder, const char *norm) {
  return model_parameter(builder->model, arena_printf(builder->graph->arena, "%s.weight", norm),
                         SHAPE(builder->llama->hidden), GAIN);
}

// ---- Positions

// How far a pair of a head's elements turns from one token to the next. transformers keeps this and
// the angle in f32, which at late positions matters more than any other rounding.
static float rope_frequency(const Rope *rope, int64_t pair, int64_t head_size) {
  float frequency = 1 / (float)portable_pow(rope->theta, (float)(2 * pair) / (float)head_size);
  if (rope->type == ROPE_DEFAULT) return frequency;
  if (rope->type == ROPE_LINEAR) return frequency / (float)rope->factor;
  // Slow pairs are slowed by the factor, fast ones not at all, and those between in part.
  double turns = rope->original_positions * frequency / (2 * M_PI);
  double kept = (turns - rope->low_frequency_factor) /
                (rope->high_frequency_factor - rope->low_frequency_factor);
  kept = fmin(fmax(kept, 0), 1);
  return (float)(frequency * (kept + (1 - kept) / rope->factor));
}

// The table has a row for each place in the cache, so looking a token up in it also refuses one
// that does not fit.
static const Node *look_up_angles(const Builder *builder, const char *name,
                                  double (*function)(double), const Node *places) {
  Graph *graph = builder->graph;
  const Llama *llama = builder->llama;
  int64_t pairs = llama->head_size / 2;
  float *table = graph_table(graph, (size_t)(llama->capacity * pairs), sizeof *table);
  for (int64_t pair = 0; table && pair < pairs; pair++) {
    float frequency = rope_frequency(&llama->rope, pair, llama->head_size);
    for (int64_t place = 0; place < llama->capacity; place++)
      table[place * pairs + pair] = (float)function((float)place * frequency);
  }
  Tensor tensor = {DTYPE_F32, SHAPE(llama->capacity, pairs), table};
  return graph_take(graph, graph_weight(graph, graph_qualify(graph, name), tensor), 0, places);
}

static void place_tokens(Builder *builder) {
  Graph *graph = builder->graph;
  int64_t capacity = builder->llama->capacity;
  const char *outer = graph_enter(graph, "rotary_emb");
  const Node *places =
      COMPUTE(graph, "$0 + $1", graph_iota(graph, builder->length), builder->position);
  builder->cos = look_up_angles(builder, "cos", portable_cos, places);
  builder->sin = look_up_angles(builder, "sin", portable_sin, places);
  graph_leave(graph, outer);

  graph_enter(graph, "mask");
  Shape pairs = SHAPE(builder->length, capacity);
  builder->is_visible = COMPUTE(graph, "$0 <= $1", graph_positions(graph, pairs, 1),
                                graph_place(graph, places, pairs, 0));
  builder->is_filled = COMPUTE(graph, "$0 < $1 + $2", graph_iota(graph, capacity),
                               builder->position, graph_size(graph, builder->length));
  graph_leave(graph, outer);
}

// Turns each element of the first half of a head together with its partner in the second.
static const Node *rotate(const Builder *builder, const Node *x) {
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "rope");
  x = graph_rotate_pairs(graph, x, builder->cos, builder->sin, false);
  graph_leave(graph, outer);
  return x;
}

// ---- Attention

// [heads, length, head_size].
static const Node *project_heads(const Builder *builder, const char *name, const Node *x,
                                 int64_t heads) {
  Graph *graph = builder->graph;
  int64_t head_size = builder->llama->head_size;
  x = linear(builder, name, x, heads * head_size, builder->llama->has_qkv_bias);
  const char *outer = graph_enter(graph, "%s", name);
  x = graph_swap_axes(graph, graph_reshape(graph, x, SHAPE(builder->length, heads, head_size)), 0,
                      1);
  graph_leave(graph, outer);
  return x;
}

// Declares a cache as an input and, with `x` written into it, as an output. Returns that in f32.
static const Node *append(const Builder *builder, const char *name, int layer, const Node *x) {
  Graph *graph = builder->graph;
  const Llama *llama = builder->llama;
  const char *outer = graph_enter(graph, "%s_cache", name);
  const Node *cache = graph_input(graph, arena_printf(graph->arena, "past_%s.%d", name, layer),
                                  builder->model->dtype,
                                  SHAPE(llama->key_heads, llama->capacity, llama->head_size));
  cache = graph_insert_from(graph, cache, 1, builder->position, graph_cast(graph, x, cache->dtype));
  graph_output(graph, arena_printf(graph->arena, "%s.%d", name, layer), cache);
  cache = graph_widen(graph, cache);
  graph_leave(graph, outer);
  return cache;
}

// What lies in the cache past the last token is selected away, and never multiplied by 0. So it
// cannot matter even if it is NaN, and a compiler may end its loops there.
static const Node *attend(const Builder *builder, const Node *query, const Node *keys,
                          const Node *values) {
  Graph *graph = builder->graph;
  const Llama *llama = builder->llama;
  const char *outer = graph_enter(graph, "scores");
  query =
      graph_regroup(graph, query, 0, 1, SHAPE(llama->key_heads, llama->heads / llama->key_heads));
  const Node *scores = graph_contract(graph, "hgtx,hcx->hgtc", query, keys);
  scores = COMPUTE(graph, "where($2, $0 * $1, -inf)", scores,
                   graph_unrounded(graph, DTYPE_F32, 1 / sqrt((double)llama->head_size)),
                   builder->is_visible);
  graph_leave(graph, outer);
  const Node *shares = graph_softmax(graph, scores, 3);

  graph_enter(graph, "context");
  values = COMPUTE(graph, "where($1, $0, 0)", values,
                   graph_place(graph, builder->is_filled, values->shape, 1));
  const Node *context = graph_contract(graph, "hgtc,hcx->hgtx", shares, values);
  context = graph_cast(graph, context, builder->model->dtype);
  context = graph_flatten(graph, graph_move_axis(graph, context, 2, 0), 1, 4);
  graph_leave(graph, outer);
  return context;
}

static const Node *self_attention(const Builder *builder, int layer, const Node *x) {
  const Llama *llama = builder->llama;
  const char *outer = graph_enter(builder->graph, "self_attn");
  const Node *query = rotate(builder, project_heads(builder, "q_proj", x, llama->heads));
  const Node *key = rotate(builder, project_heads(builder, "k_proj", x, llama->key_heads));
  const Node *keys = append(builder, "key", layer, key);
  const Node *values =
      append(builder, "value", layer, project_heads(builder, "v_proj", x, llama->key_heads));
  x = linear(builder, "o_proj", attend(builder, query, keys, values), llama->hidden,
             llama->has_output_bias);
  graph_leave(builder->graph, outer);
  return x;
}

// ---- The whole

static const Node *gated_mlp(const Builder *builder, const Node *x) {
  const Llama *llama = builder->llama;
  const char *outer = graph_enter(builder->graph, "mlp");
  const Node *gate = linear(builder, "gate_proj", x, llama->intermediate, llama->has_mlp_bias);
  const Node *up = linear(builder, "up_proj", x, llama->intermediate, llama->has_mlp_bias);
  x = COMPUTE(builder->graph, "$0 * sigmoid($0) * $1", gate, up);
  x = linear(builder, "down_proj", x, llama->hidden, llama->has_mlp_bias);
  graph_leave(builder->graph, outer);
  return x;
}

static const Node *pre_norm(const Builder *builder, const char *name, const Node *x) {
  return normalize(builder, name, x, gain_of(builder, name));
}

static const Node *decoder_layer(const Builder *builder, int layer, const Node *x) {
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "layers.%d", layer);
  x = graph_binary(graph, SCALAR_ADD, x,
                   self_attention(builder, layer, pre_norm(builder, "input_layernorm", x)));
  x = graph_binary(graph, SCALAR_ADD, x,
                   gated_mlp(builder, pre_norm(builder, "post_attention_layernorm", x)));
  graph_leave(graph, outer);
  return x;
}

const Node *llama_build(Model *model, const Llama *llama) {
  Graph *graph = model->graph;
  Builder builder = {model, graph, llama, size_symbol(graph, "length", 1, llama->capacity)};
  const Node *ids = graph_input(graph, "input_ids", DTYPE_I64, SHAPE(1, builder.length));
  builder.position = graph_input(graph, "position", DTYPE_I64, (Shape){0});
  graph_require_range(graph, builder.position, 0, llama->capacity - 1);
  // The logits come first among the outputs, so a placeholder keeps their place until the end.
  graph_output(graph, "logits", ids);

  graph->scope = "model.embed_tokens";
  Matrix head = matrix(&builder, llama->vocabulary, llama->hidden);
  const Node *x = matrix_rows(graph, head, graph_ravel(graph, ids), DTYPE_F32);
  graph->scope = "model";
  place_tokens(&builder);
  for (int i = 0; i < llama->layers && !graph->error; i++) x = decoder_layer(&builder, i, x);

  const Node *gain = gain_of(&builder, "norm");
  const Node *last = graph_narrow(graph, x, 0, size_subtract(graph, builder.length, 1), 1);
  last = normalize(&builder, "norm", last, gain);
  x = normalize(&builder, "norm", x, gain);
  graph->scope = "lm_head";
  if (!llama->is_tied) head = matrix(&builder, llama->vocabulary, llama->hidden);
  graph->outputs[LLAMA_LOGITS].node = multiply(&builder, last, head);
  return multiply(&builder, x, head);
}
