// Each handle stands for one polynomial in canonical form, whose variables (atoms) are symbols, and
// quotients, minima and maxima that could not be simplified. An entry comes after those that its
// step names, so one pass evaluates them all.
#include "gen/graph/size.h"

#include <inttypes.h>
#include <string.h>

#include "tank/base/text.h"

enum { MAX_TERMS = 16, MAX_DEGREE = 8, MAX_ENTRIES = 1 << 14 };

typedef struct {
  int64_t coefficient;
  uint16_t atoms[MAX_DEGREE];  // Entry numbers from 1, descending, then zeros.
} Monomial;

typedef struct {
  size_t count;
  Monomial terms[MAX_TERMS];  // Descending by their atoms, so a constant comes last.
} Polynomial;

struct SizeEntry {
  Polynomial polynomial;
  SizeStep step;
};

static Size handle_of(size_t index) { return INT64_MIN + (int64_t)index; }
static size_t index_of(Size size) { return (size_t)(size - INT64_MIN); }
static int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t greater(int64_t a, int64_t b) { return a > b ? a : b; }

static Size too_complex(Graph *graph) {
  graph_fail(graph, "a size is too large or too complex");
  return 1;
}

SizeStep size_step(const Graph *graph, Size size) {
  return size_is_static(size) ? (SizeStep){.min = size, .max = size}
                              : graph->sizes[index_of(size)].step;
}

// Saturates at SIZE_LIMIT, which no tensor reaches.
static int64_t apply(SizeKind kind, int64_t a, int64_t b) {
  __int128 result = 0;
  switch (kind) {
    case SIZE_SYMBOL: break;
    case SIZE_ADD: result = (__int128)a + b; break;
    case SIZE_MULTIPLY: result = (__int128)a * b; break;
    case SIZE_DIVIDE: result = b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0; break;
    case SIZE_LESSER: result = lesser(a, b); break;
    case SIZE_GREATER: result = greater(a, b); break;
  }
  return result > SIZE_LIMIT ? SIZE_LIMIT : result < -SIZE_LIMIT ? -SIZE_LIMIT : (int64_t)result;
}

// Every kind is monotonic in each operand, except for a divisor that may change its sign.
static SizeStep bounded_step(const Graph *graph, SizeKind kind, Size a, Size b) {
  SizeStep x = size_step(graph, a), y = size_step(graph, b);
  if (kind == SIZE_DIVIDE && y.min < 0)
    return (SizeStep){kind, a, b, NULL, -SIZE_LIMIT, SIZE_LIMIT};
  if (kind == SIZE_DIVIDE) y.min = greater(y.min, 1);
  SizeStep step = {kind, a, b, NULL, SIZE_LIMIT, -SIZE_LIMIT};
  for (int corner = 0; corner < 4; corner++) {
    int64_t value = apply(kind, corner & 1 ? x.max : x.min, corner & 2 ? y.max : y.min);
    step.min = lesser(step.min, value);
    step.max = greater(step.max, value);
  }
  return step;
}

static Size add_entry(Graph *graph, const Polynomial *polynomial, SizeStep step) {
  if (graph->size_count == MAX_ENTRIES) return too_complex(graph);
  *ARENA_PUSH(graph->arena, graph->sizes, graph->size_count) = (SizeEntry){*polynomial, step};
  return handle_of(graph->size_count - 1);
}

static Size add_atom(Graph *graph, SizeStep step) {
  return add_entry(graph, &(Polynomial){1, {{1, {(uint16_t)(graph->size_count + 1)}}}}, step);
}

static Size intern_atom(Graph *graph, SizeKind kind, Size a, Size b) {
  for (size_t i = 0; i < graph->size_count; i++) {
    const SizeStep *step = &graph->sizes[i].step;
    if (step->kind == kind && step->a == a && step->b == b) return handle_of(i);
  }
  return add_atom(graph, bounded_step(graph, kind, a, b));
}

static Size intern(Graph *graph, const Polynomial *polynomial) {
  if (!polynomial->count) return 0;
  Monomial last = polynomial->terms[polynomial->count - 1];
  if (polynomial->count == 1 && !last.atoms[0])
    return size_is_static(last.coefficient) ? last.coefficient : too_complex(graph);
  for (size_t i = 0; i < graph->size_count; i++) {
    const Polynomial *known = &graph->sizes[i].polynomial;
    if (known->count == polynomial->count &&
        memcmp(known->terms, polynomial->terms, known->count * sizeof(Monomial)) == 0)
      return handle_of(i);
  }

  Polynomial left = *polynomial, right = {1, {last}};
  if (polynomial->count > 1) {
    left.count--;
  } else if (last.coefficient != 1) {
    left.terms[0] = (Monomial){last.coefficient};
    right.terms[0].coefficient = 1;
  } else {
    right.terms[0] = (Monomial){1, {last.atoms[0]}};
    left.terms[0] = (Monomial){1};
    memcpy(left.terms[0].atoms, last.atoms + 1, sizeof last.atoms - sizeof last.atoms[0]);
  }
  Size a = intern(graph, &left), b = intern(graph, &right);
  SizeKind kind = polynomial->count > 1 ? SIZE_ADD : SIZE_MULTIPLY;
  return add_entry(graph, polynomial, bounded_step(graph, kind, a, b));
}

static Polynomial polynomial_of(const Graph *graph, Size size) {
  return size_is_static(size) ? (Polynomial){size != 0, {{size}}}
                              : graph->sizes[index_of(size)].polynomial;
}

static int compare_atoms(const Monomial *a, const Monomial *b) {
  for (size_t i = 0; i < MAX_DEGREE; i++)
    if (a->atoms[i] != b->atoms[i]) return a->atoms[i] - b->atoms[i];
  return 0;
}

// The three functions on terms return false when the result does not fit, or does not exist.
static bool add_term(Polynomial *sum, const Monomial *term) {
  Monomial *place = sum->terms, *end = place + sum->count;
  while (place < end && compare_atoms(place, term) > 0) place++;
  if (place == end || compare_atoms(place, term) != 0) {
    if (sum->count++ == MAX_TERMS) return false;
    memmove(place + 1, place, (size_t)(end - place) * sizeof *place);
    *place = *term;
    return true;
  }
  if (__builtin_add_overflow(place->coefficient, term->coefficient, &place->coefficient))
    return false;
  if (place->coefficient) return true;
  memmove(place, place + 1, (size_t)(end - place - 1) * sizeof *place);
  sum->count--;
  return true;
}

static bool multiply_terms(const Monomial *a, const Monomial *b, Monomial *out_product) {
  size_t i = 0, j = 0;
  for (size_t k = 0; k < MAX_DEGREE; k++)
    out_product->atoms[k] = a->atoms[i] > b->atoms[j] ? a->atoms[i++] : b->atoms[j++];
  return (i == MAX_DEGREE || !a->atoms[i]) && (j == MAX_DEGREE || !b->atoms[j]) &&
         !__builtin_mul_overflow(a->coefficient, b->coefficient, &out_product->coefficient);
}

static bool divide_terms(const Monomial *a, const Monomial *b, Monomial *out_quotient) {
  if (a->coefficient == INT64_MIN) return false;
  *out_quotient = (Monomial){a->coefficient / b->coefficient};
  size_t j = 0;
  for (size_t i = 0; i < MAX_DEGREE && a->atoms[i]; i++) {
    if (a->atoms[i] == b->atoms[j])
      j++;
    else
      out_quotient->atoms[i - j] = a->atoms[i];
  }
  return (j == MAX_DEGREE || !b->atoms[j]) && a->coefficient % b->coefficient == 0;
}

Size size_symbol(Graph *graph, const char *name, int64_t min, int64_t max) {
  for (size_t i = 0; i < graph->size_count; i++) {
    const char *symbol = graph->sizes[i].step.symbol;
    if (symbol && strcmp(symbol, name) == 0) return handle_of(i);
  }
  return add_atom(graph, (SizeStep){.symbol = arena_strdup(graph->arena, name),
                                    .min = greater(min, 0),
                                    .max = lesser(max, SIZE_LIMIT)});
}

Size size_add(Graph *graph, Size a, Size b) {
  Polynomial sum = polynomial_of(graph, a), other = polynomial_of(graph, b);
  for (size_t i = 0; i < other.count; i++)
    if (!add_term(&sum, &other.terms[i])) return too_complex(graph);
  return intern(graph, &sum);
}

Size size_subtract(Graph *graph, Size a, Size b) {
  return size_add(graph, a, size_multiply(graph, -1, b));
}

Size size_multiply(Graph *graph, Size a, Size b) {
  Polynomial x = polynomial_of(graph, a), y = polynomial_of(graph, b), product = {0};
  for (size_t i = 0; i < x.count * y.count; i++) {
    Monomial term;
    if (!multiply_terms(&x.terms[i / y.count], &y.terms[i % y.count], &term) ||
        !add_term(&product, &term))
      return too_complex(graph);
  }
  return intern(graph, &product);
}

// Long division, for as long as it is exact: floor((q*b + r) / b) is q + floor(r / b).
Size size_divide(Graph *graph, Size a, Size b) {
  if (b == 0) {
    graph_fail(graph, "a size is divided by zero");
    return 1;
  }
  Monomial divisor = polynomial_of(graph, b).terms[0], term;
  Size quotient = 0;
  while (a != 0 && !graph->error) {
    Monomial leading = polynomial_of(graph, a).terms[0];
    if (!divide_terms(&leading, &divisor, &term)) break;
    Size part = intern(graph, &(Polynomial){1, {term}});
    quotient = size_add(graph, quotient, part);
    a = size_subtract(graph, a, size_multiply(graph, part, b));
  }
  SizeStep rest = bounded_step(graph, SIZE_DIVIDE, a, b);
  if (a == 0) return quotient;
  if (size_is_static(a) && size_is_static(b)) rest.min = rest.max = apply(SIZE_DIVIDE, a, b);
  return size_add(graph, quotient,
                  rest.min == rest.max ? rest.min : intern_atom(graph, SIZE_DIVIDE, a, b));
}

Size size_divide_up(Graph *graph, Size a, Size b) {
  return size_divide(graph, size_add(graph, a, size_subtract(graph, b, 1)), b);
}

Size size_remainder(Graph *graph, Size a, Size b) {
  return size_subtract(graph, a, size_multiply(graph, b, size_divide(graph, a, b)));
}

bool size_at_most(Graph *graph, Size a, Size b) {
  SizeStep x = size_step(graph, a), y = size_step(graph, b);
  if (x.max <= y.min) return true;
  if (size_is_static(a) || size_is_static(b)) return false;
  if (x.kind == SIZE_LESSER && (x.a == b || x.b == b)) return true;
  if (y.kind == SIZE_GREATER && (y.a == a || y.b == a)) return true;
  return size_step(graph, size_subtract(graph, b, a)).min >= 0;
}

Size size_min(Graph *graph, Size a, Size b) {
  if (size_at_most(graph, a, b)) return a;
  if (size_at_most(graph, b, a)) return b;
  return intern_atom(graph, SIZE_LESSER, lesser(a, b), greater(a, b));
}

Size size_max(Graph *graph, Size a, Size b) {
  if (size_at_most(graph, a, b)) return b;
  if (size_at_most(graph, b, a)) return a;
  return intern_atom(graph, SIZE_GREATER, lesser(a, b), greater(a, b));
}

Size size_product(Graph *graph, const Shape *shape, size_t first, size_t end) {
  Size product = 1;
  for (size_t i = first; i < end; i++) product = size_multiply(graph, product, shape->dims[i]);
  return product;
}

Size size_total(Graph *graph, const Shape *shape) {
  return size_product(graph, shape, 0, shape->rank);
}

Size size_along(Graph *graph, const Shape *shape, unsigned axes) {
  Size product = 1;
  for (size_t i = 0; i < shape->rank; i++)
    if (axes >> i & 1) product = size_multiply(graph, product, shape->dims[i]);
  return product;
}

static const char *describe(const Graph *graph, Size size, int depth_left) {
  if (size_is_static(size)) return arena_printf(graph->arena, "%" PRId64, size);
  SizeStep step = size_step(graph, size);
  if (step.symbol) return step.symbol;
  if (depth_left == 0) return "...";
  static const char *const marks[][3] = {
      [SIZE_ADD] = {"", " + ", ""},
      [SIZE_MULTIPLY] = {"", "*", ""},
      [SIZE_DIVIDE] = {"floordiv(", ", ", ")"},
      [SIZE_LESSER] = {"min(", ", ", ")"},
      [SIZE_GREATER] = {"max(", ", ", ")"},
  };
  const char *const *mark = marks[step.kind];
  return arena_printf(graph->arena, "%s%s%s%s%s", mark[0], describe(graph, step.a, depth_left - 1),
                      mark[1], describe(graph, step.b, depth_left - 1), mark[2]);
}

const char *size_describe(const Graph *graph, Size size) {
  return describe(graph, size, SIZE_SPELT_DEPTH);
}

const char *size_describe_shape(const Graph *graph, const Shape *shape, DType dtype) {
  Text text = {0};
  text_printf(&text, "%s[", dtype_info(dtype)->name);
  for (size_t i = 0; i < shape->rank; i++)
    text_printf(&text, "%s%s", i ? "," : "", size_describe(graph, shape->dims[i]));
  text_puts(&text, "]");
  return text_finish(&text, graph->arena);
}

DimRule size_rule(const Graph *graph, Size size) {
  Polynomial polynomial = polynomial_of(graph, size);
  const Monomial *first = &polynomial.terms[0], *second = &polynomial.terms[1];
  bool has_offset = polynomial.count == 2 && !second->atoms[0];
  if (size_is_static(size) || polynomial.count > 1u + has_offset || first->atoms[1] ||
      first->coefficient < 0)
    return (DimRule){0};
  const char *symbol = graph->sizes[first->atoms[0] - 1].step.symbol;
  return symbol ? (DimRule){symbol, first->coefficient, has_offset ? second->coefficient : 0}
                : (DimRule){0};
}

bool size_find_origin(const Graph *graph, const char *symbol, size_t *out_input, size_t *out_axis) {
  for (size_t i = 0; i < graph->input_count; i++) {
    const Shape *shape = &graph->inputs[i]->shape;
    for (size_t axis = 0; axis < shape->rank; axis++) {
      if (size_rule(graph, shape->dims[axis]).symbol != symbol) continue;
      *out_input = i;
      *out_axis = axis;
      return true;
    }
  }
  return false;
}

Error *sizes_bind(const Graph *graph, const Tensor *inputs, Arena *arena,
                  const int64_t **out_values) {
  int64_t *values = arena_alloc(arena, graph->size_count, sizeof *values);
  for (size_t i = 0; i < graph->size_count; i++) {
    const SizeStep *step = &graph->sizes[i].step;
    size_t input, axis;
    if (!step->symbol) {
      values[i] = apply(step->kind, size_value(values, step->a), size_value(values, step->b));
    } else if (size_find_origin(graph, step->symbol, &input, &axis)) {
      DimRule rule = size_rule(graph, graph->inputs[input]->shape.dims[axis]);
      values[i] = (inputs[input].shape.dims[axis] - rule.offset) / rule.scale;
    }
  }
  for (size_t i = 0; i < graph->input_count; i++) {
    const Node *input = graph->inputs[i];
    Shape shape = input->shape;
    for (size_t axis = 0; axis < shape.rank; axis++)
      shape.dims[axis] = size_value(values, shape.dims[axis]);
    if (input->dtype != inputs[i].dtype || !shape_equal(&shape, &inputs[i].shape))
      return error_new(ERROR_INPUT, "%s is %s, but the model takes %s", input->name,
                       shape_describe(arena, &inputs[i].shape, inputs[i].dtype),
                       size_describe_shape(graph, &input->shape, input->dtype));
  }
  *out_values = values;
  return NULL;
}

int64_t size_value(const int64_t *values, Size size) {
  return size_is_static(size) ? size : values[index_of(size)];
}
