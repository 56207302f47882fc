// Attention, linear attention and rotary embeddings.
#include "gen/nn/attention.h"

#include <math.h>

#include "gen/nn/formula.h"
#include "gen/nn/linear_attention.h"
#include "gen/nn/rotary.h"
#include "gen/onnx/operators.h"

// [batch, time, heads * size] as [batch, time, heads, size].
static const Node *split_heads(Graph *graph, const Node *x, Size heads) {
  return graph_regroup(graph, x, 2, 3, SHAPE(heads, size_divide(graph, dim(x, 2), heads)));
}

static double default_scale(Graph *graph, const Node *query) {
  return 1 / sqrt((double)size_require_static(graph, dim(query, -1), "the size of a head"));
}

// ---- Attention

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };

// [batch, heads, time, size], behind the input `past` if there is one.
static const Node *read_heads(Call *call, size_t index, const char *heads, const Node *past) {
  Graph *graph = call->graph;
  const Node *x = input_of_rank(call, index, 3, 4);
  attribute_ignore(call, heads);
  if (x->shape.rank == 3)
    x = graph_swap_axes(graph, split_heads(graph, x, attribute_count(call, heads)), 1, 2);
  return past ? graph_concat(graph, (const Node *[]){past, x}, 2, 2) : x;
}

// The given mask, with the keys hidden that are padding, in the future, or outside the window.
static const Node *read_mask(Call *call, Size query_count, Size key_count) {
  Graph *graph = call->graph;
  const Node *mask = input_optional_wide(call, MASK), *past = input_optional(call, PAST_KEY);
  if (mask && op_is_integer(mask->dtype)) mask = graph_cast(graph, mask, DTYPE_F32);
  if (mask && mask->shape.rank)
    mask = graph_pad_axis(graph, mask, mask->shape.rank - 1, 0,
                          size_subtract(graph, key_count, dim(mask, -1)),
                          mask->dtype == DTYPE_BOOL ? 0 : -INFINITY);
  Shape scores = SHAPE(query_count, key_count);
  const Node *keys = graph_positions(graph, scores, 1),
             *first_query = graph_size(graph, past ? dim(past, 2) : 0);
  if (input_value(call, KEY_COUNTS)) {
    const Node *counts = graph_cast(graph, input_indices(call, KEY_COUNTS), DTYPE_I64);
    counts = graph_reshape(graph, counts, SHAPE(dim(counts, 0), 1, 1, 1));
    mask = graph_restrict_mask(graph, mask, COMPUTE(graph, "$0 < $1", keys, counts));
    first_query = COMPUTE(graph, "$0 - $1", counts, graph_size(graph, query_count));
  }
  const Node *ahead =
      COMPUTE(graph, "$0 - $1 - $2", keys, graph_positions(graph, scores, 0), first_query);
  int64_t left = attribute_int(call, "left_window_size", -1),
          right = attribute_int(call, "right_window_size", -1);
  if (attribute_int(call, "is_causal", false)) right = 0;
  if (left >= 0)
    mask = graph_restrict_mask(graph, mask,
                               COMPUTE(graph, "$0 >= $1", ahead, graph_size(graph, -left)));
  if (right >= 0)
    mask = graph_restrict_mask(graph, mask,
                               COMPUTE(graph, "$0 <= $1", ahead, graph_size(graph, right)));
  return mask;
}

const Node *onnx_attention(Call *call) {
  Graph *graph = call->graph;
  AttentionScores scores;
  Attention attention = {read_heads(call, QUERY, "q_num_heads", NULL),
                         read_heads(call, KEY, "kv_num_heads", input_optional(call, PAST_KEY)),
                         read_heads(call, VALUE, "kv_num_heads", input_optional(call, PAST_VALUE)),
                         .is_grouped = true,
                         .cap = attribute_real(call, "softcap", 0),
                         .out_scores = &scores};
  attention.mask = read_mask(call, dim(attention.query, 2), dim(attention.key, 2));
  attention.scale = attribute_real(call, "scale", default_scale(graph, attention.query));
  attribute_ignore(call, "softmax_precision");
  if (graph->error) return NULL;
  const Node *y = graph_attention(graph, attention);
  if (graph->error) return NULL;
  if (input_tensor(call, QUERY)->shape.rank == 3)
    y = graph_flatten(graph, graph_swap_axes(graph, y, 1, 2), 2, 4);
  output_add(call, y);
  output_add(call, attention.key);
  output_add(call, attention.value);
  const Node *shown[] = {scores.scaled, scores.capped, scores.masked, scores.shares};
  int64_t mode = attribute_int(call, "qk_matmul_output_mode", 0);
  if (mode < 0 || mode >= (int64_t)COUNT_OF(shown))
    return graph_fail(graph, "its qk_matmul_output_mode is unknown");
  return graph_cast(graph, shown[mode], y->dtype);
}

// ---- Linear attention

// In f32, as [batch, time, heads, size]. NULL if the input is left out.
static const Node *read_sequence(Call *call, size_t index, Size heads) {
  if (index > VALUE && !input_value(call, index)) return NULL;
  const Node *x = graph_cast(call->graph, input_of_rank(call, index, 3, 3), DTYPE_F32);
  return split_heads(call->graph, x, dim(x, 2) == 1 ? 1 : heads);
}

const Node *onnx_linear_attention(Call *call) {
  enum { STATE = 3, DECAY, RATE };
  Graph *graph = call->graph;
  int64_t query_heads = attribute_count(call, "q_num_heads"),
          key_heads = attribute_count(call, "kv_num_heads");
  int64_t heads =
      attribute_int(call, "v_num_heads", 0) ? attribute_count(call, "v_num_heads") : key_heads;
  attribute_ignore(call, "chunk_size");
  int rule = attribute_choice(call, "update_rule", "gated_delta gated delta linear");
  const Node *query = read_sequence(call, QUERY, query_heads), *past = input_optional(call, STATE);
  query = graph_regroup(graph, query, 2, 3, SHAPE(key_heads, query_heads / key_heads));
  LinearAttention attention = {
      graph_repeat(graph, query, 2, heads / key_heads, true),
      graph_repeat(graph, read_sequence(call, KEY, key_heads), 2, heads / key_heads, true),
      read_sequence(call, VALUE, heads), .log_decay = read_sequence(call, DECAY, heads),
      .rate = read_sequence(call, RATE, heads)};
  if (rule != !attention.rate + 2 * !attention.log_decay)
    return graph_fail(graph, "its inputs do not fit its update_rule");
  attention.state =
      past ? graph_cast(graph, past, DTYPE_F32)
           : graph_filled(graph, DTYPE_F32, 0,
                          SHAPE(dim(query, 0), heads, dim(query, -1), dim(attention.value, -1)));
  double scale = attribute_real(call, "scale", 0);
  LinearAttentionResult result = graph_linear_attention(graph, attention);
  const Node *y = graph_binary_number(graph, SCALAR_MUL, result.output,
                                      scale != 0 ? scale : default_scale(graph, query));
  DType dtype = input_tensor(call, QUERY)->dtype, state_dtype = past ? past->dtype : dtype;
  output_add(call, graph_cast(graph, graph_flatten(graph, y, 2, 5), dtype));
  output_add(call, graph_cast(graph, result.last_state, state_dtype));
  return graph_cast(graph, result.states, state_dtype);
}

// ---- Rotary embeddings

const Node *onnx_rotary_embedding(Call *call) {
  Graph *graph = call->graph;
  const Node *given = graph_widen(graph, input_of_rank(call, 0, 3, 4));
  bool is_packed = given->shape.rank == 3;
  attribute_ignore(call, "num_heads");
  const Node *x = is_packed ? split_heads(graph, given, attribute_count(call, "num_heads")) : given;
  const Node *tables[2];
  for (size_t i = 0; i < 2; i++) {
    const Node *table = input_wide(call, 1 + i);
    if (input_value(call, 3)) table = graph_take(graph, table, 0, input_indices(call, 3));
    tables[i] = graph_unsqueeze(graph, table, is_packed ? 2 : 1);
  }
  Size size = dim(x, 3), turned = attribute_int(call, "rotary_embedding_dim", 0) ?: size;
  const Node *parts[] = {graph_rotate_pairs(graph, graph_narrow(graph, x, 3, 0, turned), tables[0],
                                            tables[1], attribute_int(call, "interleaved", false)),
                         graph_narrow(graph, x, 3, turned, size_subtract(graph, size, turned))};
  return graph_reshape(graph, graph_concat(graph, parts, 2, 3), given->shape);
}
