// Random steps that work on each element by itself.
#include <math.h>

#include "gen/nn/formula.h"
#include "gen/random/steps.h"

// What a scalar function needs of float operands, for a result that is finite and that rounding
// cannot tip. Functions without a row are continuous everywhere.
typedef struct {
  bool jumps;
  bool keeps_exact;     // It adds no rounding of its own.
  bool needs_positive;  // Of its first operand.
  double limit;         // On the size of its operands. 0: DEFAULT_LIMIT.
} Domain;

enum { DEFAULT_LIMIT = 64 };

static const Domain domains[SCALAR_COUNT] = {
    [SCALAR_NEG] = {.keeps_exact = true},
    [SCALAR_ABS] = {.keeps_exact = true},
    [SCALAR_RELU] = {.keeps_exact = true},
    [SCALAR_MAX] = {.keeps_exact = true},
    [SCALAR_MIN] = {.keeps_exact = true},
    [SCALAR_SELECT] = {.keeps_exact = true},
    [SCALAR_SIGN] = {.jumps = true, .keeps_exact = true},
    [SCALAR_FLOOR] = {.jumps = true, .keeps_exact = true},
    [SCALAR_CEIL] = {.jumps = true, .keeps_exact = true},
    [SCALAR_TRUNC] = {.jumps = true, .keeps_exact = true},
    [SCALAR_ROUND] = {.jumps = true, .keeps_exact = true},
    [SCALAR_FLOOR_DIV] = {.jumps = true},
    [SCALAR_REMAINDER] = {.jumps = true},
    [SCALAR_FMOD] = {.jumps = true},
    [SCALAR_SQRT] = {.needs_positive = true},
    [SCALAR_RSQRT] = {.needs_positive = true},
    [SCALAR_LOG] = {.needs_positive = true},
    [SCALAR_LOG1P] = {.needs_positive = true},
    [SCALAR_ATAN2] = {.needs_positive = true},
    [SCALAR_POW] = {.needs_positive = true, .limit = 4},
    [SCALAR_EXP] = {.limit = 8},
    [SCALAR_EXPM1] = {.limit = 8},
};

static bool shifts(Scalar scalar) {
  return scalar == SCALAR_SHIFT_LEFT || scalar == SCALAR_SHIFT_RIGHT;
}

// Compilers have code of their own for an operand that is one known number.
static const Node *numbers_between(Draft *draft, const Node *x, int64_t min, int64_t max) {
  if (!draft_one_in(draft, 3))
    return draft_new_between(draft, x->dtype, draft_shape_within(draft, x), min, max);
  double number = (double)draft_between(draft, min, max);
  return graph_scalar(draft->graph, x->dtype, is_float(x->dtype) ? number / 8 : number);
}

// Never -1, since the least integer divided by that is undefined.
static const Node *divisors(Draft *draft, const Node *x) {
  bool is_negative = dtype_info(x->dtype)->is_signed && draft_one_in(draft, 2);
  return numbers_between(draft, x, is_negative ? -24 : 1, is_negative ? -2 : 24);
}

static const Node *positive(Draft *draft, const Node *x) {
  return COMPUTE(draft->graph, "abs($0) + 0.125", x);
}

// A map's operands as they are collected.
typedef struct {
  Domain domain;
  const Node *nodes[MAX_ARITY];
  size_t count;
  bool are_exact;
} Operands;

static void add_operand(Draft *draft, Operands *operands, const Value *value) {
  Domain domain = operands->domain;
  bool takes_any = domain.jumps || domain.keeps_exact;
  operands->nodes[operands->count++] =
      takes_any ? value->node : draft_limit(draft, value, domain.limit ?: DEFAULT_LIMIT);
  operands->are_exact &= value->is_exact;
}

static void add_second_operand(Draft *draft, Operands *operands, Scalar scalar, const Node *x) {
  const Node **next = &operands->nodes[operands->count];
  if (shifts(scalar))
    *next = numbers_between(draft, x, 0, 8 * (int64_t)dtype_info(x->dtype)->size_bytes - 1);
  else if (scalar_info(scalar)->divides)
    *next = divisors(draft, x);
  else if (x->dtype != DTYPE_BOOL && draft_one_in(draft, 4))
    *next = numbers_between(draft, x, dtype_info(x->dtype)->is_signed ? -24 : 0, 24);

  if (*next)
    operands->count++;
  else if (draft_one_in(draft, 2))
    add_operand(draft, operands,
                draft_operand(draft, (Needs){.is_exact = operands->domain.jumps, .like = x}));
  else
    add_operand(draft, operands, draft_new(draft, x->dtype, draft_shape_within(draft, x)));
}

static Step map(Draft *draft, Scalar scalar) {
  const ScalarInfo *info = scalar_info(scalar);
  Operands operands = {domains[scalar], .are_exact = true};
  operands.domain.jumps |= info->gives_bool;
  bool is_integer = !info->real.loop || (info->integer.loop && draft_one_in(draft, 3));
  const Value *x = draft_operand(draft, (Needs){.is_float = !info->integer.loop,
                                                .is_integer = is_integer,
                                                .is_exact = operands.domain.jumps});
  bool is_logical = info->gives_bool || scalar == SCALAR_SELECT || !info->real.loop;
  if (x->node->dtype == DTYPE_BOOL && (!is_logical || shifts(scalar)))
    return (Step){graph_cast(draft->graph, x->node, draft->integer)};

  if (scalar == SCALAR_SELECT)
    add_operand(draft, &operands, draft_new(draft, DTYPE_BOOL, draft_shape_within(draft, x->node)));
  add_operand(draft, &operands, x);
  if (operands.domain.needs_positive) operands.nodes[0] = positive(draft, operands.nodes[0]);
  if (operands.count < info->arity) add_second_operand(draft, &operands, scalar, x->node);
  return (Step){graph_map(draft->graph, scalar, operands.nodes, operands.count),
                operands.are_exact && operands.domain.keeps_exact};
}

static Step any_map(Draft *draft) { return map(draft, (Scalar)draft_below(draft, SCALAR_COUNT)); }

static Step common_map(Draft *draft) {
  return map(draft, ONE_OF(draft, Scalar, SCALAR_ADD, SCALAR_SUB, SCALAR_MUL, SCALAR_DIV));
}

// Uses a mask that an earlier step made, if there is one.
static Step masked(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *mask = draft_operand(draft, (Needs){.is_integer = true})->node;
  const Value *x =
      draft_operand(draft, (Needs){.like = &(Node){.dtype = draft->real, mask->shape}});
  const Node *other = numbers_between(draft, x->node, -24, 24);
  return (Step){graph_select(graph, graph_cast(graph, mask, DTYPE_BOOL), x->node, other),
                x->is_exact};
}

static bool fits(const Tensor *tensor, DType dtype) {
  for (size_t i = 0, count = shape_count(&tensor->shape); i < count; i++)
    if (fabs(tensor_f64(tensor, i)) > 0x1p53 ||
        dtype_round(dtype, tensor_f64(tensor, i)) != tensor_f64(tensor, i))
      return false;
  return true;
}

static Step cast(Draft *draft) {
  DType dtype =
      draft_one_in(draft, 2) ? (DType)draft_below(draft, DTYPE_COUNT) : draft_dtype(draft);
  const Value *x = draft_operand(draft, (Needs){.is_exact = !is_float(dtype)});
  return (Step){graph_cast(draft->graph, x->node, dtype), x->is_exact && fits(&x->tensor, dtype)};
}

// The operand is new, since the sign of a computed zero is open.
static Step bitcast(Draft *draft) {
  Graph *graph = draft->graph;
  const Node *x = draft_new(draft, draft->real, draft_shape(draft, 1, 3))->node;
  const Node *bits = graph_bitcast(graph, x, dtype_signed_like(x->dtype));
  if (draft_one_in(draft, 2)) return (Step){bits};
  return (Step){graph_bitcast(graph, COMPUTE(graph, "$0 & -8", bits), x->dtype), true};
}

static Step positions(Draft *draft) {
  Graph *graph = draft->graph;
  const Value *x = draft_operand(draft, (Needs){1});
  size_t axis = draft_below(draft, x->node->shape.rank);
  const Node *length = graph_size(graph, dim(x->node, -1));
  const Node *from_end =
      graph_binary(graph, SCALAR_SUB, length, graph_positions(graph, x->node->shape, axis));
  const Node *is_inside = COMPUTE(graph, "$0 % 3 != 1", from_end);
  return (Step){graph_select(graph, is_inside, x->node, graph_scalar(graph, x->node->dtype, 1)),
                x->is_exact};
}

StepMaker *const elementwise_steps[] = {
    any_map, any_map, any_map, any_map, any_map,   any_map,    any_map,
    any_map, any_map, any_map, any_map, any_map,   common_map, common_map,
    cast,    cast,    masked,  bitcast, positions, NULL,
};
