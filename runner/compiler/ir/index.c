#include "runner/compiler/ir/index.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/ir/operator.h"

// The terms of an expression, whether it is a sum, a constant or a term itself.
typedef struct {
  int64_t constant;
  Expr *const *terms;
  const int64_t *scales;
  size_t count;
} Terms;

static Terms terms_of(Expr *const *index) {
  static const int64_t one = 1;
  const Expr *expr = *index;
  if (expr->kind != EXPR_SUM && expr->kind != EXPR_CONSTANT) return (Terms){0, index, &one, 1};
  return (Terms){expr->integer, expr->args, expr->scales, expr->arg_count};
}

static bool may_wrap(const Expr *index) {
  return index->low == INT32_MIN && index->high == INT32_MAX;
}

// Adds scale * term to a draft, whose terms stay in order of id.
static void add_term(Expr *sum, Expr *term, int64_t scale) {
  size_t at = 0;
  while (at < sum->arg_count && sum->args[at]->id < term->id) at++;
  bool present = at < sum->arg_count && sum->args[at] == term;
  scale = (int32_t)(scale + (present ? sum->scales[at] : 0));
  size_t from = at + present, to = at + (scale != 0), after = sum->arg_count - from;
  memmove(sum->args + to, sum->args + from, after * sizeof(Expr *));
  memmove(sum->scales + to, sum->scales + from, after * sizeof(int64_t));
  sum->arg_count = to + after;
  if (!scale) return;
  sum->args[at] = term;
  sum->scales[at] = scale;
}

static void find_range(Expr *sum) {
  __int128 low = sum->integer, high = sum->integer;
  for (size_t i = 0; i < sum->arg_count; i++) {
    int64_t a = sum->args[i]->low * sum->scales[i], b = sum->args[i]->high * sum->scales[i];
    low += MIN(a, b);
    high += MAX(a, b);
  }
  bool fits = low >= INT32_MIN && high <= INT32_MAX;
  sum->low = fits ? (int64_t)low : INT32_MIN;
  sum->high = fits ? (int64_t)high : INT32_MAX;
}

// Since x % d is x - d * (x / d), a remainder and the matching quotient in one sum give x again.
static Expr *rejoin(ExprPool *pool, Expr *sum) {
  for (size_t i = 0; sum->arg_count > 1 && i < sum->arg_count; i++) {
    Expr *remainder = sum->args[i];
    if (!operator_is(remainder, OP_INDEX_MODULO)) continue;
    int64_t scale = sum->scales[i], divisor = remainder->args[1]->integer;
    bool worth_trying = false;
    for (size_t j = 0; j < sum->arg_count; j++) worth_trying |= sum->scales[j] == scale * divisor;
    if (!worth_trying) continue;
    Expr *quotient = index_divide(pool, remainder->args[0], divisor);
    if (index_scale_of(sum, quotient) != scale * divisor) continue;
    return index_sum(pool, 0, (Expr *[]){sum, remainder, quotient, remainder->args[0]},
                     (int64_t[]){1, -scale, -scale * divisor, scale}, 4);
  }
  return sum;
}

Expr *index_sum(ExprPool *pool, int64_t constant, Expr *const *terms, const int64_t *scales,
                size_t count) {
  size_t capacity = 1;
  for (size_t i = 0; i < count; i++) capacity += terms_of(&terms[i]).count;
  Expr *args[capacity];
  int64_t arg_scales[capacity];
  Expr sum = {EXPR_SUM, TYPE_INT, .integer = (int32_t)constant, .args = args, .scales = arg_scales};
  for (size_t i = 0; i < count; i++) {
    Terms inner = terms_of(&terms[i]);
    int64_t scale = (int32_t)scales[i];
    sum.integer = (int32_t)(sum.integer + scale * inner.constant);
    for (size_t j = 0; j < inner.count; j++)
      add_term(&sum, inner.terms[j], scale * inner.scales[j]);
  }
  if (!sum.arg_count) return expr_index(pool, sum.integer);
  if (sum.arg_count == 1 && sum.scales[0] == 1 && !sum.integer) return args[0];
  find_range(&sum);
  return rejoin(pool, expr_intern(pool, &sum));
}

Expr *index_step(ExprPool *pool, Expr *a, int64_t scale, Expr *b) {
  return index_sum(pool, 0, (Expr *[]){a, b}, (int64_t[]){scale, 1}, 2);
}

Expr *index_affine(ExprPool *pool, Expr *a, int64_t scale, int64_t offset) {
  return index_sum(pool, offset, &a, &scale, 1);
}

// Writes `index` as factor * multiple + rest, where `multiple` takes every term that it can.
typedef struct {
  Expr *multiple;
  Expr *rest;
} Split;

static Split split(ExprPool *pool, Expr *index, int64_t factor) {
  Terms sum = terms_of(&index);
  int64_t whole[sum.count + 1], rest[sum.count + 1];
  for (size_t i = 0; i < sum.count; i++) {
    bool divides = sum.scales[i] % factor == 0;
    whole[i] = divides ? sum.scales[i] / factor : 0;
    rest[i] = divides ? 0 : sum.scales[i];
  }
  int64_t carried = divide_down(sum.constant, factor);
  return (Split){index_sum(pool, carried, sum.terms, whole, sum.count),
                 index_sum(pool, sum.constant - carried * factor, sum.terms, rest, sum.count)};
}

static int64_t common_divisor(int64_t a, int64_t b) {
  return b ? common_divisor(b, a % b) : llabs(a);
}

// The largest factor of `divisor` that splits `index` with a rest below that factor, or 1. Such a
// rest cannot change the quotient.
static int64_t find_clean_factor(ExprPool *pool, Expr *index, int64_t divisor) {
  Terms sum = terms_of(&index);
  int64_t best = 1;
  for (size_t i = 0; i < sum.count; i++) {
    int64_t factor = common_divisor(divisor, sum.scales[i]);
    if (factor > best && index_is_within(split(pool, index, factor).rest, factor)) best = factor;
  }
  return best;
}

static Expr *make_term(ExprPool *pool, OperatorId id, Expr *index, int64_t divisor) {
  bool is_quotient = id == OP_INDEX_DIVIDE;
  return expr_intern(
      pool, &(Expr){EXPR_APPLY, TYPE_INT, .op = operator_get(id),
                    .args = (Expr *[]){index, expr_index(pool, divisor)}, .arg_count = 2,
                    .low = is_quotient ? divide_down(index->low, divisor) : 0,
                    .high = is_quotient ? divide_down(index->high, divisor) : divisor - 1});
}

static bool has_one_quotient(const Expr *index, int64_t divisor) {
  return divide_down(index->low, divisor) == divide_down(index->high, divisor);
}

Expr *index_divide(ExprPool *pool, Expr *index, int64_t divisor) {
  if (divisor == 1) return index;
  if (has_one_quotient(index, divisor)) return expr_index(pool, divide_down(index->low, divisor));
  Split parts = split(pool, index, divisor);
  if (may_wrap(index) || may_wrap(parts.rest))
    return make_term(pool, OP_INDEX_DIVIDE, index, divisor);
  if (parts.rest != index)
    return index_step(pool, parts.multiple, 1, index_divide(pool, parts.rest, divisor));

  int64_t factor = find_clean_factor(pool, index, divisor);
  if (factor > 1) return index_divide(pool, split(pool, index, factor).multiple, divisor / factor);
  if (operator_is(index, OP_INDEX_DIVIDE) && index->args[1]->integer * divisor <= INT32_MAX)
    return index_divide(pool, index->args[0], index->args[1]->integer * divisor);
  if (operator_is(index, OP_INDEX_MODULO) && index->args[1]->integer % divisor == 0)
    return index_modulo(pool, index_divide(pool, index->args[0], divisor),
                        index->args[1]->integer / divisor);
  return make_term(pool, OP_INDEX_DIVIDE, index, divisor);
}

Expr *index_divide_up(ExprPool *pool, Expr *index, int64_t divisor) {
  return index_divide(pool, index_affine(pool, index, 1, divisor - 1), divisor);
}

Expr *index_modulo(ExprPool *pool, Expr *index, int64_t divisor) {
  if (divisor == 1) return expr_index(pool, 0);
  if (has_one_quotient(index, divisor))
    return index_affine(pool, index, 1, -divide_down(index->low, divisor) * divisor);
  Expr *rest = split(pool, index, divisor).rest;
  if (may_wrap(index) || may_wrap(rest)) return make_term(pool, OP_INDEX_MODULO, index, divisor);
  if (rest != index) return index_modulo(pool, rest, divisor);

  int64_t factor = find_clean_factor(pool, index, divisor);
  if (factor > 1) {
    Split parts = split(pool, index, factor);
    return index_step(pool, index_modulo(pool, parts.multiple, divisor / factor), factor,
                      parts.rest);
  }
  if (operator_is(index, OP_INDEX_MODULO) && index->args[1]->integer % divisor == 0)
    return index_modulo(pool, index->args[0], divisor);
  return make_term(pool, OP_INDEX_MODULO, index, divisor);
}

Expr *index_flatten(ExprPool *pool, Expr *const *indices, const int64_t *extents, size_t rank) {
  Expr *position = expr_index(pool, 0);
  for (size_t i = 0; i < rank; i++) position = index_step(pool, position, extents[i], indices[i]);
  return position;
}

void index_unflatten(ExprPool *pool, Expr *position, const int64_t *extents, size_t rank,
                     Expr **out_indices) {
  for (size_t i = rank; i-- > 0;) {
    int64_t extent = MAX(extents[i], 1);
    out_indices[i] = i ? index_modulo(pool, position, extent) : position;
    position = index_divide(pool, position, extent);
  }
}

bool index_is_within(const Expr *index, int64_t extent) {
  return index->low >= 0 && index->high < extent;
}

int64_t index_scale_of(const Expr *index, const Expr *term) {
  for (size_t i = 0; index->kind == EXPR_SUM && i < index->arg_count; i++)
    if (index->args[i] == term) return index->scales[i];
  return index == term;
}

int64_t index_constant_of(const Expr *index) {
  return index->kind == EXPR_SUM || index->kind == EXPR_CONSTANT ? index->integer : 0;
}
