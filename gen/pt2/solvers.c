// Inverses, determinants and systems of equations, for small matrices. Each step of an elimination
// is written out, and works on whole matrices.
#include "gen/pt2/aten.h"

#define NO_FACTORS "it reads the factors of a matrix, which are not supported"

static int64_t order_of(Graph *graph, const Node *matrix) {
  enum { MAX_ORDER = 128 };
  int64_t order = size_require_static(graph, dim(matrix, -1), "the size of its matrix");
  if (matrix->shape.rank < 2 || order > MAX_ORDER)
    graph_fail(graph, "it is supported only on matrices of up to %d rows", MAX_ORDER);
  return graph->error ? 0 : order;
}

static const Node *transposed(Graph *graph, const Node *x) {
  return graph_swap_axes(graph, x, x->shape.rank - 2, x->shape.rank - 1);
}

static const Node *row_of(Graph *graph, const Node *x, int64_t i) {
  return graph_narrow(graph, x, x->shape.rank - 2, i, 1);
}
static const Node *column_of(Graph *graph, const Node *x, int64_t j) {
  return graph_narrow(graph, x, x->shape.rank - 1, j, 1);
}

static const Node *row_numbers(Graph *graph, Size order) {
  return graph_positions(graph, SHAPE(order, 1), 0);
}

static const Node *identity(Call *call, Size order) {
  return FORMULA(call, "where($0 == $1, 1, 0)", row_numbers(call->graph, order),
                 graph_iota(call->graph, order));
}

// Without the last two axes, which are 1.
static const Node *per_matrix(Graph *graph, const Node *x) {
  return graph_regroup(graph, x, x->shape.rank - 2, MAX_RANK, (Shape){0});
}

// LAPACK's `info`: the first step that failed, counting from 1, or 0.
static const Node *note_failure(Call *call, const Node *info, const Node *fails, int64_t step) {
  return FORMULA(call, "where($0 == 0 & $1, $2, $0)", info, fails,
                 graph_integer(call->graph, DTYPE_I32, step + 1));
}

// ---- Gauss and Jordan's elimination

typedef enum { MATRIX_FULL, MATRIX_LOWER, MATRIX_UPPER } Structure;

typedef struct {
  const Node *solution;
  const Node *sign;  // Of the determinant.
  const Node *magnitude;
  const Node *log_magnitude;
  const Node *info;
} Elimination;

// Brings up the row, from `step` on, whose element in that column is the largest.
static const Node *exchange_rows(Call *call, const Node *both, int64_t step, const Node **sign) {
  Graph *graph = call->graph;
  size_t axis = both->shape.rank - 2;
  const Node *rows = row_numbers(graph, dim(both, -2)), *own = graph_size(graph, step);
  const Node *sizes =
      FORMULA(call, "where($0 < $1, -1, abs($2))", rows, own, column_of(graph, both, step));
  const Node *best =
      graph_unsqueeze(graph,
                      graph_locate(graph, sizes, graph_reduce(graph, SCALAR_MAX, sizes, 1U << axis),
                                   1U << axis, rows),
                      axis);
  *sign = FORMULA(call, "where($0 == $1, $2, -$2)", best, own, *sign);
  const Node *sources =
      FORMULA(call, "where($0 == $1, $2, where($0 == $2, $1, $0))", rows, own, best);
  return graph_gather_along(graph, both, axis, graph_broadcast(graph, sources, both->shape));
}

static const Node *side_by_side(Graph *graph, const Node *a, const Node *b) {
  const Node *parts[] = {a, b}, *columns[2];
  for (size_t i = 0; i < 2; i++)
    columns[i] = graph_filled(
        graph, DTYPE_BOOL, 0,
        shape_splice(graph, &parts[i]->shape, parts[i]->shape.rank - 1, MAX_RANK, SHAPE(1)));
  Shape shape = graph_broadcast_shape(graph, columns, 2);
  for (size_t i = 0; i < 2; i++)
    parts[i] = graph_broadcast(
        graph, parts[i],
        shape_splice(graph, &shape, shape.rank - 1, MAX_RANK, SHAPE(dim(parts[i], -1))));
  return graph_concat(graph, parts, 2, shape.rank - 1);
}

// Solves a x = b. Without b, it only finds the determinant, and then passes over a pivot of 0.
static Elimination eliminate(Call *call, const Node *a, const Node *b, Structure structure) {
  Graph *graph = call->graph;
  int64_t order = order_of(graph, a);
  const Node *both = b ? side_by_side(graph, a, b) : a;
  Shape single = shape_splice(graph, &both->shape, both->shape.rank - 2, MAX_RANK, SHAPE(1, 1));
  const Node *one = graph_filled(graph, call->dtype, 1, single);
  Elimination e = {NULL, one, one, graph_filled(graph, call->dtype, 0, single),
                   graph_filled(graph, DTYPE_I32, 0, single)};
  for (int64_t i = 0; i < order && !graph->error; i++) {
    int64_t step = structure == MATRIX_UPPER ? order - 1 - i : i;
    if (structure == MATRIX_FULL) both = exchange_rows(call, both, step, &e.sign);
    const Node *row = row_of(graph, both, step), *pivot = column_of(graph, row, step);
    row = FORMULA(call, b ? "$0 / $1" : "$0 / where($1 == 0, 1, $1)", row, pivot);
    both = FORMULA(call, "where($0 == $1, $2, $3 - $4 * $2)", row_numbers(graph, order),
                   graph_size(graph, step), row, both, column_of(graph, both, step));
    e.sign = FORMULA(call, "$0 * sign($1)", e.sign, pivot);
    e.magnitude = FORMULA(call, "$0 * abs($1)", e.magnitude, pivot);
    e.log_magnitude = FORMULA(call, "$0 + log(abs($1))", e.log_magnitude, pivot);
    e.info = note_failure(call, e.info, FORMULA(call, "$0 == 0", pivot), step);
  }
  return (Elimination){graph_narrow(graph, both, both->shape.rank - 1, order, b ? dim(b, -1) : 0),
                       per_matrix(graph, e.sign), per_matrix(graph, e.magnitude),
                       per_matrix(graph, e.log_magnitude), per_matrix(graph, e.info)};
}

static Elimination invert(Call *call, const Node *a) {
  return eliminate(call, a, identity(call, dim(a, -1)), MATRIX_FULL);
}

// The formula is given the determinant's sign, its magnitude and the logarithm of that.
const Node *aten_determinant(Call *call) {
  Elimination e = eliminate(call, arg_operand(call), NULL, MATRIX_FULL);
  if (call_is(call, "linalg_slogdet _linalg_slogdet slogdet")) call_yield(call, e.sign);
  call_yield(call, FORMULA(call, call->op->formula, e.sign, e.magnitude, e.log_magnitude));
  return call_withhold_rest(call, NO_FACTORS);
}

const Node *aten_inverse(Call *call) {
  arg_ignore(call, "check_errors");
  Elimination e = invert(call, arg_operand(call));
  call_yield(call, e.solution);
  return e.info;
}

const Node *aten_matrix_power(Call *call) {
  Graph *graph = call->graph;
  int64_t exponent = arg_int(call, "n", 1);
  const Node *base = arg_operand(call), *power = NULL;
  if (exponent == 0) return graph_broadcast(graph, identity(call, dim(base, -1)), base->shape);
  if (exponent < 0) base = invert(call, base).solution;
  for (int64_t bits = exponent < 0 ? -exponent : exponent; bits; bits >>= 1) {
    if (bits & 1) power = power ? call_stored(call, matmul(graph, power, base)) : base;
    base = call_stored(call, matmul(graph, base, base));
  }
  return power;
}

// The operand, which has as many elements in its leading axes as in the rest, as that matrix.
static const Node *as_square(Call *call, size_t leading) {
  return graph_flatten(
      call->graph, graph_flatten(call->graph, arg_operand(call), leading, MAX_RANK), 0, leading);
}

const Node *aten_tensor_inverse(Call *call) {
  Graph *graph = call->graph;
  const Shape *shape = &arg_self(call)->shape;
  size_t leading = arg_axis(call, "ind", 2, shape->rank + 1);
  Shape turned = shape_splice(graph, shape, 0, leading, (Shape){0});
  for (size_t i = 0; i < leading; i++) shape_append(graph, &turned, shape->dims[i]);
  return graph_reshape(graph, invert(call, as_square(call, leading)).solution, turned);
}

const Node *aten_tensor_solve(Call *call) {
  Graph *graph = call->graph;
  const Node *b = arg_as(call, "other", call->dtype);
  Elimination e = eliminate(call, as_square(call, b->shape.rank),
                            graph_unsqueeze(graph, graph_ravel(graph, b), 1), MATRIX_FULL);
  return graph_reshape(graph, e.solution,
                       shape_splice(graph, &arg_self(call)->shape, 0, b->shape.rank, (Shape){0}));
}

// B may be a vector for each matrix. On the right, x A = B is solved through the transposes.
const Node *aten_solve(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "check_errors");
  const Node *a = arg_operand(call), *b = arg_as(call, "B", call->dtype);
  Shape vectors = shape_splice(graph, &a->shape, a->shape.rank - 1, MAX_RANK, (Shape){0});
  bool is_vector = b->shape.rank == 1 || shape_equal(&b->shape, &vectors);
  bool is_left = arg_int(call, "left", true);
  if (is_vector) b = graph_unsqueeze(graph, b, b->shape.rank);
  Elimination e = is_left
                      ? eliminate(call, a, b, MATRIX_FULL)
                      : eliminate(call, transposed(graph, a), transposed(graph, b), MATRIX_FULL);
  const Node *x = is_left ? e.solution : transposed(graph, e.solution);
  call_yield(call, is_vector ? graph_pick(graph, x, x->shape.rank - 1, 0) : x);
  call_withhold_rest(call, NO_FACTORS);
  if (call->expected_count > 1)
    call->results[call->expected_count - 1] =
        value_of_node(graph, eliminate(call, a, NULL, MATRIX_FULL).info);
  return NULL;
}

// ---- Triangular matrices. What lies in the other triangle is not read.

static const Node *solve_triangular(Call *call, const Node *a, const Node *b, bool is_upper,
                                    bool transposes) {
  Graph *graph = call->graph;
  if (transposes) a = transposed(graph, a);
  is_upper ^= transposes;
  const Node *rows = row_numbers(graph, dim(a, -1)), *columns = graph_iota(graph, dim(a, -1));
  a = FORMULA(call, is_upper ? "where($0 <= $1, $2, 0)" : "where($0 >= $1, $2, 0)", rows, columns,
              a);
  if (arg_int(call, "unitriangular", false))
    a = FORMULA(call, "where($0 == $1, 1, $2)", rows, columns, a);
  return eliminate(call, a, b, is_upper ? MATRIX_UPPER : MATRIX_LOWER).solution;
}

const Node *aten_solve_triangular(Call *call) {
  Graph *graph = call->graph;
  const Node *a = arg_operand(call), *b = arg_as(call, "B", call->dtype);
  bool is_upper = arg_int(call, "upper", true);
  if (arg_int(call, "left", true)) return solve_triangular(call, a, b, is_upper, false);
  return transposed(graph, solve_triangular(call, a, transposed(graph, b), is_upper, true));
}

// The older form, which has its operands the other way round and gives back the matrix too.
const Node *aten_triangular_solve(Call *call) {
  Graph *graph = call->graph;
  const Node *a = arg_as(call, "A", call->dtype);
  const Node *x = solve_triangular(call, a, arg_operand(call), arg_int(call, "upper", true),
                                   arg_int(call, "transpose", false));
  call_yield(call, x);
  return graph_broadcast(
      graph, a, shape_splice(graph, &x->shape, x->shape.rank - 1, MAX_RANK, SHAPE(dim(a, -1))));
}

// Without a right-hand side, it is the inverse.
const Node *aten_cholesky_solve(Call *call) {
  bool is_upper = arg_int(call, "upper", false), solves = arg(call, "input2");
  const Node *factor = arg_as(call, solves ? "input2" : "self", call->dtype);
  const Node *b = solves ? arg_operand(call) : identity(call, dim(factor, -1));
  b = solve_triangular(call, factor, b, is_upper, is_upper);
  return solve_triangular(call, factor, b, is_upper, !is_upper);
}

// Each step finishes a column, and takes its outer product off the columns after it.
const Node *aten_cholesky(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "check_errors");
  bool is_upper = arg_int(call, "upper", false);
  const Node *x = is_upper ? transposed(graph, arg_operand(call)) : arg_operand(call);
  int64_t order = order_of(graph, x);
  const Node *info =
      graph_filled(graph, DTYPE_I32, 0,
                   shape_splice(graph, &x->shape, x->shape.rank - 2, MAX_RANK, SHAPE(1, 1)));
  for (int64_t step = 0; step < order && !graph->error; step++) {
    const Node *column = column_of(graph, x, step), *pivot = row_of(graph, column, step);
    const Node *own = graph_size(graph, step);
    info = note_failure(call, info, FORMULA(call, "!($0 > 0)", pivot), step);
    column = FORMULA(call, "where($0 < $1, 0, $2 / sqrt($3))", row_numbers(graph, order), own,
                     column, pivot);
    x = FORMULA(call, "where($0 < $1, $2, where($0 == $1, $3, $2 - $3 * $4))",
                graph_iota(graph, order), own, x, column, transposed(graph, column));
  }
  call_yield(call, is_upper ? transposed(graph, x) : x);
  return per_matrix(graph, info);
}
