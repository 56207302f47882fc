#include "gen/nn/solvers.h"

#include "gen/nn/einsum.h"
#include "gen/nn/formula.h"
#include "gen/nn/gather.h"
#include "gen/nn/reductions.h"

static int64_t order_of(Graph *graph, const Node *matrix) {
  enum { MAX_ORDER = 128 };
  int64_t order = size_require_static(graph, dim(matrix, -1), "the size of its matrix");
  if (matrix->shape.rank < 2 || order > MAX_ORDER)
    graph_fail(graph, "it is supported only on matrices of up to %d rows", MAX_ORDER);
  return graph->error ? 0 : order;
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

const Node *graph_identity(Graph *graph, DType dtype, Size order) {
  return COMPUTE(graph, "where($1 == $2, $0, 0)", graph_scalar(graph, dtype, 1),
                 row_numbers(graph, order), graph_iota(graph, order));
}

// Without the last two axes, which are 1.
static const Node *per_matrix(Graph *graph, const Node *x) {
  return graph_regroup(graph, x, x->shape.rank - 2, MAX_RANK, (Shape){0});
}

// LAPACK's `info`: the first step that failed, counting from 1, or 0.
static const Node *note_failure(Graph *graph, const Node *info, const Node *fails, int64_t step) {
  return COMPUTE(graph, "where($0 == 0 & $1, $2, $0)", info, fails,
                 graph_integer(graph, DTYPE_I32, step + 1));
}

// ---- Gauss and Jordan's elimination

typedef enum { MATRIX_FULL, MATRIX_LOWER, MATRIX_UPPER } Structure;

// Brings up the row, from `step` on, whose element in that column is the largest.
static const Node *exchange_rows(Graph *graph, const Node *both, int64_t step, const Node **sign) {
  size_t axis = both->shape.rank - 2;
  const Node *rows = row_numbers(graph, dim(both, -2)), *own = graph_size(graph, step);
  const Node *sizes =
      COMPUTE(graph, "where($0 < $1, -1, abs($2))", rows, own, column_of(graph, both, step));
  const Node *best =
      graph_unsqueeze(graph,
                      graph_locate(graph, sizes, graph_reduce(graph, SCALAR_MAX, sizes, 1U << axis),
                                   1U << axis, rows),
                      axis);
  *sign = COMPUTE(graph, "where($0 == $1, $2, -$2)", best, own, *sign);
  const Node *sources =
      COMPUTE(graph, "where($0 == $1, $2, where($0 == $2, $1, $0))", rows, own, best);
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

// Solves a x = b. Without b, it only finds the determinant, and then does not divide by a pivot of
// 0.
static Elimination eliminate(Graph *graph, const Node *a, const Node *b, Structure structure) {
  int64_t order = order_of(graph, a);
  const Node *both = b ? side_by_side(graph, a, b) : a;
  Shape single = shape_splice(graph, &both->shape, both->shape.rank - 2, MAX_RANK, SHAPE(1, 1));
  const Node *one = graph_filled(graph, a->dtype, 1, single);
  Elimination e = {NULL, one, one, graph_filled(graph, a->dtype, 0, single),
                   graph_filled(graph, DTYPE_I32, 0, single)};
  for (int64_t i = 0; i < order && !graph->error; i++) {
    int64_t step = structure == MATRIX_UPPER ? order - 1 - i : i;
    if (structure == MATRIX_FULL) both = exchange_rows(graph, both, step, &e.sign);
    const Node *row = row_of(graph, both, step), *pivot = column_of(graph, row, step);
    row = COMPUTE(graph, b ? "$0 / $1" : "$0 / where($1 == 0, 1, $1)", row, pivot);
    both = COMPUTE(graph, "where($0 == $1, $2, $3 - $4 * $2)", row_numbers(graph, order),
                   graph_size(graph, step), row, both, column_of(graph, both, step));
    e.sign = COMPUTE(graph, "$0 * sign($1)", e.sign, pivot);
    e.magnitude = COMPUTE(graph, "$0 * abs($1)", e.magnitude, pivot);
    e.log_magnitude = COMPUTE(graph, "$0 + log(abs($1))", e.log_magnitude, pivot);
    e.info = note_failure(graph, e.info, COMPUTE(graph, "$0 == 0", pivot), step);
  }
  return (Elimination){graph_narrow(graph, both, both->shape.rank - 1, order, b ? dim(b, -1) : 0),
                       per_matrix(graph, e.sign), per_matrix(graph, e.magnitude),
                       per_matrix(graph, e.log_magnitude), per_matrix(graph, e.info)};
}

Elimination graph_solve(Graph *graph, const Node *a, const Node *b) {
  return eliminate(graph, a, b, MATRIX_FULL);
}

Elimination graph_invert(Graph *graph, const Node *a) {
  return graph_solve(graph, a, graph_identity(graph, a->dtype, dim(a, -1)));
}

const Node *graph_matrix_power(Graph *graph, const Node *base, int64_t exponent, DType stored) {
  const Node *power = NULL;
  if (exponent == 0)
    return graph_broadcast(graph, graph_identity(graph, base->dtype, dim(base, -1)), base->shape);
  if (exponent < 0) base = graph_invert(graph, base).solution;
  for (int64_t bits = exponent < 0 ? -exponent : exponent; bits; bits >>= 1) {
    if (bits & 1)
      power = power ? graph_stored(graph, graph_matmul(graph, power, base), stored) : base;
    base = graph_stored(graph, graph_matmul(graph, base, base), stored);
  }
  return power;
}

// ---- Triangular matrices

const Node *graph_solve_triangular(Graph *graph, const Node *a, const Node *b, Triangle triangle) {
  if (triangle.is_transposed) a = graph_swap_last_axes(graph, a);
  bool is_upper = triangle.is_upper != triangle.is_transposed;
  const Node *rows = row_numbers(graph, dim(a, -1)), *columns = graph_iota(graph, dim(a, -1));
  a = COMPUTE(graph, is_upper ? "where($0 <= $1, $2, 0)" : "where($0 >= $1, $2, 0)", rows, columns,
              a);
  if (triangle.has_unit_diagonal) a = COMPUTE(graph, "where($0 == $1, 1, $2)", rows, columns, a);
  return eliminate(graph, a, b, is_upper ? MATRIX_UPPER : MATRIX_LOWER).solution;
}

// Each step finishes a column, and takes its outer product off the columns after it.
const Node *graph_cholesky(Graph *graph, const Node *x, const Node **out_info) {
  int64_t order = order_of(graph, x);
  const Node *info =
      graph_filled(graph, DTYPE_I32, 0,
                   shape_splice(graph, &x->shape, x->shape.rank - 2, MAX_RANK, SHAPE(1, 1)));
  for (int64_t step = 0; step < order && !graph->error; step++) {
    const Node *column = column_of(graph, x, step), *pivot = row_of(graph, column, step);
    const Node *own = graph_size(graph, step);
    info = note_failure(graph, info, COMPUTE(graph, "!($0 > 0)", pivot), step);
    column = COMPUTE(graph, "where($0 < $1, 0, $2 / sqrt($3))", row_numbers(graph, order), own,
                     column, pivot);
    x = COMPUTE(graph, "where($0 < $1, $2, where($0 == $1, $3, $2 - $3 * $4))",
                graph_iota(graph, order), own, x, column, graph_swap_last_axes(graph, column));
  }
  *out_info = per_matrix(graph, info);
  return x;
}
