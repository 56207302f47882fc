#include "gen/nn/fixed_point.h"

#include <math.h>

#include "gen/nn/formula.h"
#include "gen/nn/reductions.h"

enum {
  MAX_INT8_TERMS = INT32_MAX / (INT8_MAX * INT8_MAX),

  // A table has an entry for each 1/256. Its last is 0, and stands for all beyond it.
  TABLE_STEP = FIXED_ONE / 256,
  EXP_ENTRIES = 12 * 256,
  GELU_ENTRIES = 5 * 256,
};

static const Node *number(Graph *graph, double value) {
  return graph_integer(graph, DTYPE_I32, (int64_t)rint(value));
}

static size_t last_axis(const Node *x) { return x->shape.rank > 1 ? x->shape.rank - 1 : 0; }
static size_t row_axis(const Node *x) { return x->shape.rank > 2 ? x->shape.rank - 2 : 0; }

// `reduced`, which lacks `axis` of x, repeated along it.
static const Node *along(Graph *graph, const Node *reduced, const Node *x, size_t axis) {
  return graph_unreduce(graph, reduced, x, 1u << axis);
}

const Node *graph_to_fixed(Graph *graph, const Node *x) {
  return graph_cast(graph, COMPUTE(graph, "round($0 * 32768)", x), DTYPE_I32);
}

const Node *graph_from_fixed(Graph *graph, const Node *x) {
  return graph_binary_number(graph, SCALAR_MUL, graph_cast(graph, x, DTYPE_F32), 1.0 / FIXED_ONE);
}

// Whole parts and fractions are multiplied apart, so that only the product of the fractions needs
// rounding, and it fits.
const Node *fixed_multiply(Graph *graph, const Node *a, const Node *b) {
  return COMPUTE(graph,
                 "fraction := $0 & 32767; "
                 "shift_right($0, 15) * $1 + fraction * shift_right($1, 15) + "
                 "shift_right(fraction * ($1 & 32767) + 16384, 15)",
                 a, b);
}

// ---- Quantizing

const Node *fixed_expand(Graph *graph, Quantized x) {
  return COMPUTE(graph, "$0 * $1", graph_cast(graph, x.levels, DTYPE_I32),
                 along(graph, x.steps, x.levels, last_axis(x.levels)));
}

static const Node *greatest_along(Graph *graph, const Node *x, size_t axis) {
  return graph_reduce(graph, SCALAR_MAX, graph_unary(graph, SCALAR_ABS, x), 1u << axis);
}

// The least step at which `greatest` is at most the level `limit`.
static const Node *steps_for(Graph *graph, const Node *greatest, int64_t limit) {
  return COMPUTE(graph, "(max($0, 1) - 1) / $1 + 1", greatest, number(graph, (double)limit));
}

// The nearest levels, as i32. A division rounds toward zero, so the dividend is first made
// positive.
static const Node *levels_for(Graph *graph, const Node *x, size_t axis, const Node *steps,
                              int64_t limit) {
  const Node *most = number(graph, (double)limit);
  const Node *offsets = COMPUTE(graph, "$0 * $1 + $0 / 2", steps, most);
  return COMPUTE(graph, "($0 + $1) / $2 - $3", x, along(graph, offsets, x, axis),
                 along(graph, steps, x, axis), most);
}

static Quantized quantize(Graph *graph, const char *name, const Node *x, size_t axis,
                          int64_t limit) {
  const char *outer = graph_enter(graph, "%s", name);
  const Node *steps = steps_for(graph, greatest_along(graph, x, axis), limit);
  const Node *levels = graph_cast(graph, levels_for(graph, x, axis, steps, limit),
                                  limit <= INT8_MAX ? DTYPE_I8 : DTYPE_I16);
  graph_leave(graph, outer);
  return (Quantized){levels, steps};
}

// The greatest level at which a sum of `count` products takes at most half the range of an i32.
static int64_t limit_for(Graph *graph, Size count) {
  double terms = (double)size_require_static(graph, count, "the length of a row");
  return (int64_t)fmin(INT16_MAX, sqrt(0x1p30 / terms));
}

// ---- Products

static const char LEADING[] = "abcdefgh";

const Node *fixed_linear(FixedPoint *fixed, const Node *x, Quantized weight, const Node *bias) {
  Graph *graph = fixed->graph;
  if (dim(x, -1) > MAX_INT8_TERMS)
    return graph_fail(graph, "a layer of int8 has %lld inputs; the limit is %d",
                      (long long)dim(x, -1), MAX_INT8_TERMS);
  size_t axis = last_axis(x);
  if (x != fixed->input) fixed->quantized_input = quantize(graph, "quantize", x, axis, INT8_MAX);
  fixed->input = x;
  Quantized rows = fixed->quantized_input;
  const char *equation =
      arena_printf(graph->arena, "%.*sk,nk->%.*sn", (int)axis, LEADING, (int)axis, LEADING);
  const Node *sums = graph_contract_integers(graph, equation, rows.levels, weight.levels);
  const Node *steps = COMPUTE(graph, "$0 * $1", along(graph, rows.steps, sums, axis), weight.steps);
  const Node *y = fixed_multiply(graph, sums, steps);
  return bias ? graph_binary(graph, SCALAR_ADD, y, bias) : y;
}

// The equation that multiplies `left` by `right` into "ij", behind the leading dimensions of x.
static const char *batched(Graph *graph, const Node *x, const char *left, const char *right) {
  const char *batch = arena_strndup(graph->arena, LEADING, x->shape.rank - 2);
  return arena_printf(graph->arena, "%s%s,%s%s->%sij", batch, left, batch, right, batch);
}

const Node *fixed_dot_products(Graph *graph, const Node *a, const Node *b) {
  if (graph->error) return a;
  size_t axis = last_axis(a);
  int64_t limit = limit_for(graph, dim(a, -1));
  Quantized left = quantize(graph, "left", a, axis, limit);
  Quantized right = b == a ? left : quantize(graph, "right", b, axis, limit);
  const Node *sums =
      graph_contract_integers(graph, batched(graph, a, "ik", "jk"), left.levels, right.levels);
  const Node *row_steps = along(graph, left.steps, sums, axis);
  const Node *column_steps = along(graph, right.steps, sums, row_axis(a));
  return fixed_multiply(graph, sums, COMPUTE(graph, "$0 * $1", row_steps, column_steps));
}

// ---- Norms

// Of a positive integer, to within 1. The first guess is within a factor of 4, from where five of
// Newton's steps are enough.
static const Node *square_root(Graph *graph, const Node *x) {
  const Node *root = number(graph, 4);
  for (int bits = 8; bits < 32; bits += 8)
    root = COMPUTE(graph, "where($0 >= $1, $2, $3)", x, number(graph, 1 << bits),
                   number(graph, 4 << bits / 2), root);
  for (int step = 0; step < 5; step++) root = COMPUTE(graph, "($1 + $0 / $1) / 2", x, root);
  return root;
}

// The deviations are quantized so that the sum of their squares fits. Their step then cancels out.
const Node *fixed_layer_norm(Graph *graph, const Node *x, const Node *weight, const Node *bias,
                             double epsilon) {
  size_t axis = last_axis(x);
  int64_t limit = limit_for(graph, dim(x, -1));
  const Node *width = number(graph, (double)dim(x, -1));
  const Node *mean = COMPUTE(graph, "$0 / $1", graph_reduce_last(graph, SCALAR_ADD, x), width);
  const Node *centred = COMPUTE(graph, "$0 - $1", x, along(graph, mean, x, axis));

  const Node *least = number(graph, sqrt(fmin(fmax(epsilon, 0), 1)) * FIXED_ONE);
  const Node *greatest = COMPUTE(graph, "max($0, $1)", greatest_along(graph, centred, axis), least);
  const Node *steps = steps_for(graph, greatest, limit);
  const Node *levels = levels_for(graph, centred, axis, steps, limit);
  const Node *sum = graph_reduce_last(graph, SCALAR_ADD, COMPUTE(graph, "$0 * $0", levels));
  sum =
      COMPUTE(graph, "level := $1 / $2; max($0 + level * level * $3, 1)", sum, least, steps, width);

  const Node *root_of_width = number(graph, sqrt((double)dim(x, -1)) * FIXED_ONE);
  const Node *y = COMPUTE(graph, "$0 * $1 / $2", levels, root_of_width,
                          along(graph, square_root(graph, sum), x, axis));
  return graph_binary(graph, SCALAR_ADD, fixed_multiply(graph, y, weight), bias);
}

// ---- Functions by table

// `function` at 0, -1/256, -2/256 and so on.
static const Node *tabulate(Graph *graph, Scalar function, int64_t count) {
  int32_t *entries = arena_alloc(graph->arena, (size_t)count, sizeof *entries);
  for (int64_t i = 0; i < count; i++) {
    Cell argument = {.real = (double)(-i * TABLE_STEP) / FIXED_ONE}, value;
    const Cell *operands[MAX_ARITY] = {&argument, &argument, &argument};
    scalar_form(function, DTYPE_F64)->loop(operands, 1, &value);
    entries[i] = (int32_t)rint(value.real * FIXED_ONE);
  }
  return graph_constant(graph, (Tensor){DTYPE_I32, SHAPE(count), entries});
}

// The entry nearest to `distance` / `step`. The distance is not negative.
static const Node *look_up(Graph *graph, const Node *table, const Node *distance, double step) {
  const Node *entries =
      COMPUTE(graph, "min(($0 + $1) / $2, $3)", distance, number(graph, floor(rint(step) / 2)),
              number(graph, step), number(graph, (double)dim(table, 0) - 1));
  return graph_take(graph, table, 0, entries);
}

// gelu(x) = relu(x) + gelu(-|x|), and the second term soon vanishes.
const Node *fixed_activation(FixedPoint *fixed, Scalar activation, const Node *x) {
  Graph *graph = fixed->graph;
  const Node *relu = graph_unary(graph, SCALAR_RELU, x);
  if (activation == SCALAR_RELU) return relu;
  if (activation != fixed->gelu) fixed->gelu_table = tabulate(graph, activation, GELU_ENTRIES);
  fixed->gelu = activation;
  const Node *size = graph_unary(graph, SCALAR_ABS, x);
  return graph_binary(graph, SCALAR_ADD, relu, look_up(graph, fixed->gelu_table, size, TABLE_STEP));
}

// The softmax of `scale` times the scores, as i16 that count 2^-14s.
static const Node *softmax(FixedPoint *fixed, const Node *scores, double scale) {
  Graph *graph = fixed->graph;
  const char *outer = graph_enter(graph, "softmax");
  if (!fixed->exp_table) fixed->exp_table = tabulate(graph, SCALAR_EXP, EXP_ENTRIES);
  size_t axis = last_axis(scores);
  const Node *max = along(graph, graph_reduce_last(graph, SCALAR_MAX, scores), scores, axis);
  const Node *powers =
      look_up(graph, fixed->exp_table, COMPUTE(graph, "$0 - $1", max, scores), TABLE_STEP / scale);
  const Node *sum = graph_reduce_last(graph, SCALAR_ADD, powers);
  const Node *half = along(graph, COMPUTE(graph, "$0 / 2", sum), powers, axis);
  const Node *shares =
      COMPUTE(graph, "($0 * 16384 + $1) / $2", powers, half, along(graph, sum, powers, axis));
  shares = graph_cast(graph, shares, DTYPE_I16);
  graph_leave(graph, outer);
  return shares;
}

const Node *fixed_attention(FixedPoint *fixed, Attention attention) {
  Graph *graph = fixed->graph;
  const char *outer = graph_enter(graph, "scores");
  const Node *scores = fixed_dot_products(graph, attention.query, attention.key);
  scores = graph_select(graph, attention.mask, scores, number(graph, -0x1p30));
  graph_leave(graph, outer);
  const Node *shares = softmax(fixed, scores, attention.scale);
  if (graph->error) return shares;

  graph_enter(graph, "context");
  size_t keys = row_axis(attention.value);
  Quantized values = quantize(graph, "value", attention.value, keys, INT16_MAX);
  const Node *sums =
      graph_contract_integers(graph, batched(graph, shares, "ik", "kj"), shares, values.levels);
  const Node *steps = COMPUTE(graph, "$0 * 2", values.steps);  // A share's own step is 2.
  const Node *context = fixed_multiply(graph, sums, along(graph, steps, sums, keys));
  graph_leave(graph, outer);
  return context;
}
