// Each user has a sequence: one token for the user, then the history, and then the candidates. Most
// layers treat each token by itself, and take all of them as the rows of one matrix, without any
// padding: first the users, then all histories, and then all candidates. Only attention needs the
// sequences, and gathers them from those rows.
#include "gen/models/hstu.h"

#include <math.h>

#include "gen/nn/formula.h"
#include "gen/nn/norms.h"
#include "gen/nn/products.h"
#include "gen/nn/scatter.h"

// As the authors' code has them.
enum {
  EVENT_MLP_WIDTH = 256,
  HEAD_MLP_WIDTH = 512,
  ACTION_DIM = 8,
  MIN_EVENTS_FOR_USER = 20,  // With fewer, the user's own embedding is left out.
  POSITION_BUCKETS = 8192,
  TIME_BUCKETS = 2049,
};

typedef struct {
  const Node *inputs[EVENT_INPUT_COUNT];
  const Node *starts, *lengths;  // For each user.
  const Node *owners, *ranks;    // For each event: its user, and how many of theirs precede it.
} Events;

typedef struct {
  Model *model;
  Graph *graph;
  const Hstu *hstu;
  const Node *user_ids, *actions;
  Events lists[LIST_COUNT];

  const Node *owners, *places;  // For each row: its user, and its place in their sequence.
  const Node *rows;             // [batch, places]: each place's row. Padding repeats the first.
  const Node *is_visible;       // [batch, places, places]
  const Node *longest;          // Of this batch's sequences, as f32.
} Builder;

// ---- Weights. Seeded ones are large enough for each term to matter.

static const Distribution EMBEDDING = {0, 1, true}, BIAS = {0, 0.1, true}, GAIN = {1, 0.5};

static const Node *parameter(const Builder *builder, const char *name, Shape shape,
                             Distribution seeded) {
  return model_parameter(builder->model, name, shape, seeded);
}

static Distribution for_inputs(Size count) {
  return (Distribution){0, 1 / sqrt((double)count), true};
}

static const Node *linear(const Builder *builder, const char *name, const Node *x, int64_t width) {
  const char *outer = graph_enter(builder->graph, "%s", name);
  const Node *weight = parameter(builder, "weight", SHAPE(width, dim(x, 1)), for_inputs(dim(x, 1)));
  x = graph_linear(builder->graph, x, weight, parameter(builder, "bias", SHAPE(width), BIAS));
  graph_leave(builder->graph, outer);
  return x;
}

// x by a weight of [inputs, width], plus `addend`.
static const Node *project(const Builder *builder, const Node *x, const Node *weight,
                           const Node *addend) {
  Graph *graph = builder->graph;
  const Node *product = graph_contract_wide(graph, "tk,kn->tn", x, weight);
  return graph_cast(graph, COMPUTE(graph, "$0 + $1", product, graph_widen(graph, addend)),
                    x->dtype);
}

// The weights are `prefix` followed by "weight" and "bias". `size` scales the seeded ones.
static const Node *normalize(const Builder *builder, const char *prefix, const Node *x,
                             double epsilon, double size) {
  Arena *arena = builder->graph->arena;
  const Node *gain = parameter(builder, arena_printf(arena, "%sweight", prefix), SHAPE(dim(x, 1)),
                               (Distribution){size * GAIN.centre, size * GAIN.spread});
  const Node *bias = parameter(builder, arena_printf(arena, "%sbias", prefix), SHAPE(dim(x, 1)),
                               (Distribution){0, size * BIAS.spread, true});
  return graph_layer_norm(builder->graph, x, 1u << 1, gain, bias, epsilon);
}

static const Node *two_layers(const Builder *builder, const Node *x, int64_t hidden,
                              int64_t width) {
  x = linear(builder, "0", x, hidden);
  x = COMPUTE(builder->graph, "$0 * sigmoid($1)", x, normalize(builder, "1.", x, 1e-5, 1));
  return linear(builder, "2", x, width);
}

static const Node *mlp(const Builder *builder, const char *name, const Node *x, int64_t hidden,
                       double size) {
  const char *outer = graph_enter(builder->graph, "%s", name);
  x = normalize(builder, "3.", two_layers(builder, x, hidden, builder->hstu->dim), 1e-5, size);
  graph_leave(builder->graph, outer);
  return x;
}

// ---- The layout of the sequences

static const Node *take(Graph *graph, const Node *source, const Node *indices) {
  return graph_take(graph, source, 0, indices);
}

static const Node *join(Graph *graph, const Node *a, const Node *b, size_t axis) {
  return graph_concat(graph, (const Node *[]){a, b}, 2, axis);
}

static const Node *zeros_for_users(const Builder *builder) {
  return graph_filled(builder->graph, DTYPE_I64, 0, builder->user_ids->shape);
}

static Events declare_events(const Builder *builder, const char *list, int64_t longest) {
  static const char *const names[] = {"items", "categories", "times", "offsets"};
  Graph *graph = builder->graph;
  Size batch = dim(builder->user_ids, 0);
  Size count = size_symbol(graph, arena_printf(graph->arena, "%s_count", list), 0, SIZE_LIMIT);
  Events events;
  for (size_t i = 0; i < EVENT_INPUT_COUNT; i++)
    events.inputs[i] =
        graph_input(graph, arena_printf(graph->arena, "%s_%s", list, names[i]), DTYPE_I64,
                    SHAPE(i == EVENT_OFFSETS ? size_add(graph, batch, 1) : count));
  const Node *offsets = events.inputs[EVENT_OFFSETS];
  json_t *rule = graph_require_offsets(graph, offsets, events.inputs[EVENT_ITEMS], true);
  json_object_set_new(rule, "longest", json_integer(longest));
  graph_require_range(graph, events.inputs[EVENT_TIMES], 0, INT32_MAX);

  const char *outer = graph_enter(graph, "%s", list);
  const Node *ends = graph_narrow(graph, offsets, 0, 1, batch);
  events.starts = graph_narrow(graph, offsets, 0, 0, batch);
  events.lengths = COMPUTE(graph, "$0 - $1", ends, events.starts);
  // An event's user is the number of lists that have ended by then.
  const Node *endings = graph_count_hits(graph, SHAPE(size_add(graph, count, 1)), 0, ends);
  events.owners = graph_narrow(graph, graph_scan(graph, SCALAR_ADD, endings, 0), 0, 0, count);
  events.owners = graph_cast(graph, events.owners, DTYPE_I64);
  events.ranks = COMPUTE(graph, "$0 - $1", graph_iota(graph, count),
                         take(graph, events.starts, events.owners));
  graph_leave(graph, outer);
  return events;
}

static void place_rows(Builder *builder) {
  Graph *graph = builder->graph;
  const Events *history = &builder->lists[LIST_HISTORY];
  const Events *candidates = &builder->lists[LIST_CANDIDATES];
  const Node *owners[] = {graph_iota(graph, dim(builder->user_ids, 0)), history->owners,
                          candidates->owners};
  builder->owners = graph_concat(graph, owners, COUNT_OF(owners), 0);
  const Node *places[3] = {zeros_for_users(builder)};
  places[1] = COMPUTE(graph, "$0 + 1", history->ranks);
  places[2] = COMPUTE(graph, "$0 + $1 + 1", candidates->ranks,
                      take(graph, history->lengths, candidates->owners));
  builder->places = graph_concat(graph, places, COUNT_OF(places), 0);
}

// A token sees itself, and what precedes it in the history. So no candidate sees another.
static void lay_out_sequences(Builder *builder) {
  Graph *graph = builder->graph;
  Size batch = dim(builder->user_ids, 0), length = 1;
  for (List list = 0; list < LIST_COUNT; list++)
    length = size_add(
        graph, length,
        size_min(graph, builder->hstu->longest[list], dim(builder->lists[list].owners, 0)));

  Shape shape = SHAPE(batch, length);
  const Node *rows = graph_positions(graph, shape, 0),
             *longest = graph_integer(graph, DTYPE_I64, 1);
  const Node *ranks = COMPUTE(graph, "$0 - 1", graph_positions(graph, shape, 1));
  Size first_row = batch;
  for (const Events *list = builder->lists; list < builder->lists + LIST_COUNT; list++) {
    const Node *lengths = graph_place(graph, list->lengths, shape, 0);
    const Node *starts = graph_place(graph, list->starts, shape, 0);
    rows = COMPUTE(graph, "where($0 >= 0 & $0 < $1, $0 + $2 + $3, $4)", ranks, lengths, starts,
                   graph_size(graph, first_row), rows);
    ranks = COMPUTE(graph, "$0 - $1", ranks, lengths);
    longest = COMPUTE(graph, "$0 + $1", longest, graph_reduce(graph, SCALAR_MAX, list->lengths, 1));
    first_row = size_add(graph, first_row, dim(list->owners, 0));
  }
  builder->rows = rows;
  builder->longest = graph_cast(graph, longest, DTYPE_F32);

  Shape pairs = SHAPE(batch, length, length);
  const Node *queries = graph_positions(graph, pairs, 1), *keys = graph_positions(graph, pairs, 2);
  builder->is_visible = COMPUTE(graph, "$0 == $1 | $1 < min($0, $2 + 1)", queries, keys,
                                graph_place(graph, builder->lists[LIST_HISTORY].lengths, pairs, 0));
}

// ---- Tokens

static const Node *table(const Builder *builder, const char *name, int64_t rows) {
  const char *path =
      arena_printf(builder->graph->arena, "_embedding_collection.embeddings.%s.weight", name);
  return parameter(builder, path, SHAPE(rows, builder->hstu->dim), EMBEDDING);
}

// The history's rows of a table, and then the candidates'.
static const Node *look_up_events(const Builder *builder, const Node *source, size_t input) {
  Graph *graph = builder->graph;
  const Node *history = take(graph, source, builder->lists[LIST_HISTORY].inputs[input]);
  return join(graph, history, take(graph, source, builder->lists[LIST_CANDIDATES].inputs[input]),
              0);
}

static const Node *candidate_rows(const Builder *builder, const Node *x) {
  Graph *graph = builder->graph;
  Size count = dim(builder->lists[LIST_CANDIDATES].owners, 0);
  return graph_narrow(graph, x, 0, size_subtract(graph, dim(x, 0), count), count);
}

static const Node *event_counts(const Builder *builder) {
  return COMPUTE(builder->graph, "$0 + $1", builder->lists[LIST_HISTORY].lengths,
                 builder->lists[LIST_CANDIDATES].lengths);
}

// Each bit of an action switches on a short embedding. All candidates share one of their own.
static const Node *embed_actions(const Builder *builder) {
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "_action_encoder");
  const Node *by_bit =
      parameter(builder, "_action_embedding_table", SHAPE(HSTU_ACTION_BITS, ACTION_DIM), EMBEDDING);
  const Node *unknown = parameter(builder, "_target_action_embedding_table",
                                  SHAPE(1, HSTU_ACTION_BITS * ACTION_DIM), EMBEDDING);
  Shape shape = SHAPE(dim(builder->actions, 0), HSTU_ACTION_BITS, ACTION_DIM);
  const Node *actions = graph_place(graph, builder->actions, shape, 0);
  const Node *known = COMPUTE(graph, "where((shift_right($0, $1) & 1) != 0, $2, 0)", actions,
                              graph_positions(graph, shape, 1), by_bit);
  known = graph_flatten(graph, known, 1, 3);
  Shape candidates = SHAPE(dim(builder->lists[LIST_CANDIDATES].owners, 0), dim(unknown, 1));
  known = join(graph, known, graph_broadcast(graph, unknown, candidates), 0);
  graph_leave(graph, outer);
  return known;
}

static const Node *embed_users(const Builder *builder, const Node *users, double size) {
  Graph *graph = builder->graph;
  int64_t width = builder->hstu->dim;
  const Node *counts = graph_place(graph, event_counts(builder), users->shape, 0);
  users = COMPUTE(graph, "where($0 >= $1, $2, 0)", counts,
                  graph_integer(graph, DTYPE_I64, MIN_EVENTS_FOR_USER), users);
  const Node *weight = parameter(builder, "_batched_contextual_linear_weights",
                                 SHAPE(1, width, width), (Distribution){0, size * size, true});
  const Node *bias = parameter(builder, "_batched_contextual_linear_bias", SHAPE(1, width),
                               (Distribution){0, size, true});
  return project(builder, users, graph_pick(graph, weight, 0, 0), bias);
}

static const Node *embed(const Builder *builder, const Node *users, const Node *items,
                         const Node *categories) {
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "_input_preprocessor");
  double root = sqrt((double)builder->hstu->dim), size = 1 / root;
  const Node *parts[3];
  parts[0] = mlp(builder, "_content_embedding_mlp", items, EVENT_MLP_WIDTH, size);
  parts[1] = mlp(builder, "_additional_embedding_mlp", categories, EVENT_MLP_WIDTH, size);
  parts[2] = mlp(builder, "_action_embedding_mlp", embed_actions(builder), EVENT_MLP_WIDTH, size);
  const Node *events = graph_formula(graph, DTYPE_F64, "$0 + $1 + $2", parts);
  const Node *x = graph_widen(graph, join(graph, embed_users(builder, users, size), events, 0));
  x = graph_binary(graph, SCALAR_MUL, x, graph_unrounded(graph, x->dtype, root));
  graph_leave(graph, outer);
  return graph_cast(graph, x, users->dtype);
}

// The square root of the minutes by which each token precedes the last of its sequence. It is found
// in integers, so that no rounding decides it. The authors' PyTorch code ends at the table's width.
static const Node *time_buckets(const Builder *builder) {
  Graph *graph = builder->graph;
  const Node *parts[] = {zeros_for_users(builder), builder->lists[LIST_HISTORY].inputs[EVENT_TIMES],
                         builder->lists[LIST_CANDIDATES].inputs[EVENT_TIMES]};
  const Node *times = graph_concat(graph, parts, COUNT_OF(parts), 0);
  const Node *ends[2] = {graph_positions(graph, builder->user_ids->shape, 0)};
  ends[1] = event_counts(builder);
  const Node *last_rows = graph_gather(graph, builder->rows, ends, 2, builder->user_ids->shape);
  const Node *now = take(graph, take(graph, times, last_rows), builder->owners);
  const Node *thresholds =
      COMPUTE(graph, "root := $0 + 1; root * root * 60", graph_iota(graph, builder->hstu->dim - 1));
  return graph_search(graph, thresholds, 0, COMPUTE(graph, "$0 - $1", now, times), true);
}

// Positions count back from the candidates, which share one.
static const Node *add_positions(const Builder *builder, const Node *x) {
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "_positional_encoder");
  const Node *by_position = parameter(builder, "_position_embeddings_weight",
                                      SHAPE(POSITION_BUCKETS, dim(x, 1)), EMBEDDING);
  const Node *by_time =
      parameter(builder, "_timestamp_embeddings_weight", SHAPE(TIME_BUCKETS, dim(x, 1)), EMBEDDING);
  const Node *lengths = take(graph, builder->lists[LIST_HISTORY].lengths, builder->owners);
  const Node *positions =
      COMPUTE(graph, "where($0 == 0, 0, min(max($1 - $0 + 2, 1), $2))", builder->places, lengths,
              graph_integer(graph, DTYPE_I64, POSITION_BUCKETS - 1));
  const Node *for_time = take(graph, by_time, time_buckets(builder));
  x = COMPUTE(graph, "$0 + ($1 + $2)", x, for_time, take(graph, by_position, positions));
  graph_leave(graph, outer);
  return x;
}

// ---- The layers

// Part `index` of each row, as [batch, places, heads, head_dim].
static const Node *as_sequences(const Builder *builder, const Node *x, int64_t index) {
  Graph *graph = builder->graph;
  const Hstu *hstu = builder->hstu;
  int64_t width = hstu->heads * hstu->head_dim;
  x = take(graph, graph_narrow(graph, x, 1, index * width, width), builder->rows);
  return graph_regroup(graph, x, 2, 3, SHAPE(hstu->heads, hstu->head_dim));
}

// There is no softmax: each score goes through SiLU, and is divided by the longest sequence.
static const Node *attend(const Builder *builder, const Node *uvqk) {
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "attention");
  const Node *values = as_sequences(builder, uvqk, 1), *queries = as_sequences(builder, uvqk, 2);
  const Node *scores =
      graph_contract_wide(graph, "bihd,bjhd->bhij", queries, as_sequences(builder, uvqk, 3));
  const Node *scale = graph_unrounded(graph, DTYPE_F32, 1 / sqrt((double)builder->hstu->head_dim));
  const Node *is_visible =
      graph_spread(graph, builder->is_visible, scores->shape, (size_t[]){0, 2, 3});
  scores = COMPUTE(graph, "score := $0 * $1; where($2, score * sigmoid(score) / $3, 0)", scores,
                   scale, is_visible, builder->longest);
  const Node *sums =
      graph_contract(graph, "bhij,bjhd->bihd", graph_cast(graph, scores, values->dtype), values);

  Shape shape = SHAPE(dim(uvqk, 0), builder->hstu->heads * builder->hstu->head_dim);
  const Node *indices[3] = {graph_place(graph, builder->owners, shape, 0)};
  indices[1] = graph_place(graph, builder->places, shape, 0);
  indices[2] = graph_positions(graph, shape, 1);
  sums = graph_gather(graph, graph_flatten(graph, sums, 2, 4), indices, COUNT_OF(indices), shape);
  graph_leave(graph, outer);
  return sums;
}

static const Node *layer(const Builder *builder, const Node *x) {
  Graph *graph = builder->graph;
  int64_t width = builder->hstu->heads * builder->hstu->head_dim, size = builder->hstu->dim;
  const Node *normed = normalize(builder, "_input_norm_", x, 1e-6, 1);
  const Node *weight = parameter(builder, "_uvqk_weight", SHAPE(size, 4 * width), for_inputs(size));
  const Node *uvqk =
      project(builder, normed, weight, parameter(builder, "_uvqk_beta", SHAPE(4 * width), BIAS));

  const Node *parts[3];
  parts[0] = COMPUTE(graph, "$0 * sigmoid($0)", graph_narrow(graph, uvqk, 1, 0, width));
  parts[1] = attend(builder, uvqk);
  parts[2] =
      COMPUTE(graph, "$0 * $1", parts[0], normalize(builder, "_output_norm_", parts[1], 1e-6, 1));
  weight = parameter(builder, "_output_weight", SHAPE(3 * width, size), for_inputs(width));
  return project(builder, graph_concat(graph, parts, COUNT_OF(parts), 1), weight, x);
}

// Adds each candidate's hour of the day and day of the week, as points on a circle.
static const Node *add_clock(const Builder *builder, const Node *x) {
  static const struct {
    int64_t seconds, per_turn;
  } units[] = {{60 * 60, 24}, {24 * 60 * 60, 7}};
  Graph *graph = builder->graph;
  const char *outer = graph_enter(graph, "_output_postprocessor");
  const Node *times =
      graph_unsqueeze(graph, builder->lists[LIST_CANDIDATES].inputs[EVENT_TIMES], 1);
  const Node *parts[1 + 2 * COUNT_OF(units)] = {x};
  for (size_t i = 0; i < COUNT_OF(units); i++) {
    const Node *count = graph_binary_number(graph, SCALAR_DIV, times, (double)units[i].seconds);
    count = graph_binary_number(graph, SCALAR_FMOD, count, (double)units[i].per_turn);
    const Node *step = graph_unrounded(graph, DTYPE_F32, 2 * 3.14 / (double)units[i].per_turn);
    const Node *angle = COMPUTE(graph, "$0 * $1", graph_cast(graph, count, DTYPE_F32), step);
    parts[1 + 2 * i] = graph_cast(graph, graph_unary(graph, SCALAR_COS, angle), x->dtype);
    parts[2 + 2 * i] = graph_cast(graph, graph_unary(graph, SCALAR_SIN, angle), x->dtype);
  }
  x = linear(builder, "_time_feature_combiner", graph_concat(graph, parts, COUNT_OF(parts), 1),
             builder->hstu->dim);
  x = normalize(builder, "_layer_norm.", x, 1e-5, 1);
  graph_leave(graph, outer);
  return x;
}

static void declare_inputs(Builder *builder) {
  Graph *graph = builder->graph;
  const int64_t *longest = builder->hstu->longest;
  builder->user_ids =
      graph_input(graph, "users", DTYPE_I64, SHAPE(size_symbol(graph, "batch", 1, SIZE_LIMIT)));
  builder->lists[LIST_HISTORY] = declare_events(builder, "history", longest[LIST_HISTORY]);
  builder->lists[LIST_CANDIDATES] = declare_events(builder, "candidate", longest[LIST_CANDIDATES]);
  builder->actions =
      graph_input(graph, "history_actions", DTYPE_I64, builder->lists[LIST_HISTORY].owners->shape);
  graph_require_range(graph, builder->actions, 0, (1 << HSTU_ACTION_BITS) - 1);
}

void hstu_build(Model *model, const Hstu *hstu) {
  Graph *graph = model->graph;
  Builder builder = {model, graph, hstu};
  declare_inputs(&builder);
  const char *outer = graph_enter(graph, "sequences");
  place_rows(&builder);
  lay_out_sequences(&builder);
  graph_leave(graph, outer);
  const Node *users = take(graph, table(&builder, "user_id", hstu->users), builder.user_ids);
  const Node *items =
      look_up_events(&builder, table(&builder, "item_id", hstu->items), EVENT_ITEMS);
  const Node *categories = look_up_events(
      &builder, table(&builder, "item_category_id", hstu->categories), EVENT_CATEGORIES);

  graph_enter(graph, "_hstu_transducer");
  const Node *x = add_positions(&builder, embed(&builder, users, items, categories));
  for (int i = 0; i < hstu->layers && !graph->error; i++) {
    const char *stack = graph_enter(graph, "_stu_module._stu_layers.%d", i);
    x = layer(&builder, x);
    graph_leave(graph, stack);
  }
  x = add_clock(&builder, candidate_rows(&builder, x));
  graph_leave(graph, outer);

  const Node *offered = candidate_rows(&builder, join(graph, items, categories, 1));
  offered = mlp(&builder, "_item_embedding_mlp", offered, HEAD_MLP_WIDTH, 1);
  graph_enter(graph, "_multitask_module._prediction_module");
  const Node *logits =
      two_layers(&builder, graph_binary(graph, SCALAR_MUL, x, offered), HEAD_MLP_WIDTH, 1);
  graph_leave(graph, outer);
  graph_output(graph, "probability", graph_unary(graph, SCALAR_SIGMOID, logits));
  graph_output(graph, "logits", logits);
  graph_output(graph, "user_embeddings", x);
}
