// Inverses, determinants and systems of equations.
#include "gen/nn/solvers.h"
#include "gen/pt2/aten.h"

#define NO_FACTORS "it reads the factors of a matrix, which are not supported"

// The formula is given the determinant's sign, its magnitude and the logarithm of that.
const Node *aten_determinant(Call *call) {
  Elimination e = graph_solve(call->graph, arg_operand(call), NULL);
  if (call_is(call, "linalg_slogdet _linalg_slogdet slogdet")) call_yield(call, e.sign);
  call_yield(call, FORMULA(call, call->op->formula, e.sign, e.magnitude, e.log_magnitude));
  return call_withhold_rest(call, NO_FACTORS);
}

const Node *aten_inverse(Call *call) {
  arg_ignore(call, "check_errors");
  Elimination e = graph_invert(call->graph, arg_operand(call));
  call_yield(call, e.solution);
  return e.info;
}

const Node *aten_matrix_power(Call *call) {
  return graph_matrix_power(call->graph, arg_operand(call), arg_int(call, "n", 1),
                            call->result_dtype);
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
  return graph_reshape(graph, graph_invert(graph, as_square(call, leading)).solution, turned);
}

const Node *aten_tensor_solve(Call *call) {
  Graph *graph = call->graph;
  const Node *b = arg_as(call, "other", call->dtype);
  const Node *square = as_square(call, b->shape.rank);
  Elimination e = graph_solve(graph, square, graph_unsqueeze(graph, graph_ravel(graph, b), 1));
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
  if (!is_left) b = graph_swap_last_axes(graph, b);
  Elimination e = graph_solve(graph, is_left ? a : graph_swap_last_axes(graph, a), b);
  const Node *x = is_left ? e.solution : graph_swap_last_axes(graph, e.solution);
  call_yield(call, is_vector ? graph_pick(graph, x, x->shape.rank - 1, 0) : x);
  call_withhold_rest(call, NO_FACTORS);
  if (call->expected_count > 1)
    call->results[call->expected_count - 1] =
        value_of_node(graph, graph_solve(graph, a, NULL).info);
  return NULL;
}

// ---- Triangular matrices

static const Node *solve_triangular(Call *call, const Node *a, const Node *b, bool is_upper,
                                    bool transposes) {
  Triangle triangle = {is_upper, transposes, arg_int(call, "unitriangular", false)};
  return graph_solve_triangular(call->graph, a, b, triangle);
}

const Node *aten_solve_triangular(Call *call) {
  Graph *graph = call->graph;
  const Node *a = arg_operand(call), *b = arg_as(call, "B", call->dtype);
  bool is_upper = arg_int(call, "upper", true);
  if (arg_int(call, "left", true)) return solve_triangular(call, a, b, is_upper, false);
  return graph_swap_last_axes(
      graph, solve_triangular(call, a, graph_swap_last_axes(graph, b), is_upper, true));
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
  const Node *b =
      solves ? arg_operand(call) : graph_identity(call->graph, call->dtype, dim(factor, -1));
  b = solve_triangular(call, factor, b, is_upper, is_upper);
  return solve_triangular(call, factor, b, is_upper, !is_upper);
}

const Node *aten_cholesky(Call *call) {
  Graph *graph = call->graph;
  arg_ignore(call, "check_errors");
  bool is_upper = arg_int(call, "upper", false);
  const Node *x = is_upper ? graph_swap_last_axes(graph, arg_operand(call)) : arg_operand(call);
  const Node *info;
  x = graph_cholesky(graph, x, &info);
  call_yield(call, is_upper ? graph_swap_last_axes(graph, x) : x);
  return info;
}
