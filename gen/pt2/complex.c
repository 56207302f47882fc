// Most ops are linear, and are translated once for each part. A product is translated once for each
// pairing of parts, and the rest are formulas.
#include "gen/pt2/complex.h"

#include "gen/pt2/aten.h"

enum { REAL, IMAGINARY };

// The arguments that hold an op's numbers, as against its indices and options.
#define NUMBERS "self other tensors input mat2 vec src source values value fill_value"

static bool is_complex(const Value *value) { return value->pairs || value->kind == VALUE_COMPLEX; }

static Value *part_of(Graph *graph, Value *value, size_t part) {
  if (value->kind == VALUE_COMPLEX) return value->items[part];
  if (value->pairs) {
    Shape shape = value_read(graph, value->pairs)->shape;
    shape.rank -= shape.rank > 0;
    return value_view(graph, value->pairs,
                      (Alias){ALIAS_SLICE, {shape.rank, (Size)part, 1, 1}, shape});
  }
  if (part == REAL || value->kind == VALUE_NONE) return value;
  const Node *x = value_read(graph, value);
  return value_of_node(graph, graph_filled(graph, x->dtype, 0, x->shape));
}

Complex complex_read(Call *call, Value *value) {
  Graph *graph = call->graph;
  return (Complex){value_read_as(graph, part_of(graph, value, REAL), call->dtype),
                   value_read_as(graph, part_of(graph, value, IMAGINARY), call->dtype)};
}

const Node *complex_pairs(Graph *graph, Complex z) {
  const Node *parts[] = {z.real, z.imaginary};
  Shape shape = graph_broadcast_shape(graph, parts, 2);
  for (size_t i = 0; i < 2; i++)
    parts[i] = graph_unsqueeze(graph, graph_broadcast(graph, parts[i], shape), shape.rank);
  return graph_concat(graph, parts, 2, shape.rank);
}

const Node *complex_yield(Call *call, Complex z) {
  Graph *graph = call->graph;
  return call_yield_value(call,
                          value_of_pairs(graph, value_of_node(graph, complex_pairs(graph, z))));
}

// A result that may share the elements of the first argument.
static const Node *yield_view(Call *call, Complex z) {
  Graph *graph = call->graph;
  Value *base = arg_first(call)->pairs;
  if (!base) return complex_yield(call, z);
  return call_yield_value(
      call, value_of_pairs(graph, value_opaque_view(graph, base, complex_pairs(graph, z))));
}

// ---- Ops that are made for complex numbers

const Node *aten_view_as_complex(Call *call) {
  Graph *graph = call->graph;
  Alias same = {ALIAS_RESHAPE, .shape = arg_self(call)->shape};
  return call_yield_value(call, value_of_pairs(graph, value_view(graph, arg_first(call), same)));
}

const Node *aten_view_as_real(Call *call) {
  Graph *graph = call->graph;
  Value *pairs = arg_first(call)->pairs;
  if (!pairs) return graph_fail(graph, "its operand is not complex");
  Alias same = {ALIAS_RESHAPE, .shape = value_read(graph, pairs)->shape};
  return call_yield_value(call, value_view(graph, pairs, same));
}

// The real part, or with the variant set the imaginary one.
const Node *aten_part(Call *call) {
  return call_yield_value(call, part_of(call->graph, arg_first(call), (size_t)call->op->variant));
}

const Node *aten_complex(Call *call) {
  if (!arg(call, "angle"))
    return complex_yield(call, (Complex){FORMULA(call, "real", NULL), FORMULA(call, "imag", NULL)});
  return complex_yield(call, (Complex){FORMULA(call, "abs * cos(angle)", NULL),
                                       FORMULA(call, "abs * sin(angle)", NULL)});
}

// ---- Ops that work on each part, or on each pairing of two operands' parts

typedef struct {
  size_t parts[2];  // Of the first operand, and of the others.
  size_t count;     // Of the operands met.
} Parts;

static Value *choose_part(Call *call, const char *name, Value *value, void *context) {
  Parts *parts = context;
  if (word_index(NUMBERS, ' ', name) < 0) return value;
  return part_of(call->graph, value, parts->parts[parts->count++ > 0]);
}

static const Node *linear(Call *call) {
  Graph *graph = call->graph;
  if (call_is(call, "view") && arg(call, "dtype"))
    return graph_fail(graph, "it cannot read complex numbers as another dtype; use view_as_real");
  const Value *reals = call_translate_with(call, choose_part, &(Parts){{REAL, REAL}});
  const Value *imaginaries =
      call_translate_with(call, choose_part, &(Parts){{IMAGINARY, IMAGINARY}});
  for (size_t i = 0; i < reals->count && i < imaginaries->count; i++) {
    Complex z = {value_read_as(graph, reals->items[i], call->dtype),
                 value_read_as(graph, imaginaries->items[i], call->dtype)};
    if (call->result_is_complex)
      (reals->items[i]->base ? yield_view : complex_yield)(call, z);
    else if (call->dtype == DTYPE_BOOL)
      call_yield(call, FORMULA(call, "$0 | $1", z.real, z.imaginary));
    else
      call_yield(call, z.real);
  }
  return NULL;
}

static const Node *of_real_part(Call *call) {
  const Value *results = call_translate_with(call, choose_part, &(Parts){{REAL, REAL}});
  return results->count ? call_yield_value(call, results->items[0]) : NULL;
}

static const Node *product_of(Call *call, size_t first, size_t second) {
  Parts parts = {{first, second}};
  const Value *results = call_translate_with(call, choose_part, &parts);
  if (parts.count != 2 || results->count != 1)
    return graph_fail(call->graph, "it supports complex numbers only for two operands");
  return value_read(call->graph, results->items[0]);
}

static const Node *bilinear(Call *call) {
  const Node *terms[4];
  for (size_t i = 0; i < 4; i++) terms[i] = product_of(call, i / 2, i % 2);
  return complex_yield(call, (Complex){formula_build(call, "$0 - $3", terms),
                                       formula_build(call, "$1 + $2", terms)});
}

// ---- Ops that are formulas in the parts: $0 + $1 i, and $2 + $3 i

#define SCALED_DIVISOR \
  "s := max(abs($2), abs($3)); c := $2 / s; d := $3 / s; n := (c * c + d * d) * s; "

static const struct {
  const char *names;
  const char *real;
  const char *imaginary;  // NULL if the result is real.
} formulas[] = {
    {"abs absolute", HYPOT("$0", "$1")},
    {"angle", "atan2($1, $0)"},
    {"isreal", "$1 == 0"},
    {"conj _conj conj_physical _conj_physical", "$0", "-$1"},
    {"exp", "exp($0) * cos($1)", "exp($0) * sin($1)"},
    {"square", "$0 * $0 - $1 * $1", "2 * $0 * $1"},
    {"div true_divide", SCALED_DIVISOR "($0 * c + $1 * d) / n",
     SCALED_DIVISOR "($1 * c - $0 * d) / n"},
};

static const Node *by_formula(Call *call, const char *real, const char *imaginary) {
  if (call->dtype == DTYPE_BOOL) call->dtype = DTYPE_F32;
  Complex a = complex_read(call, arg_first(call));
  Complex b = arg(call, "other") ? complex_read(call, arg(call, "other")) : a;
  const Node *parts[] = {a.real, a.imaginary, b.real, b.imaginary};
  Complex z = {formula_build(call, real, parts)};
  if (!imaginary) return call_yield(call, z.real);
  z.imaginary = formula_build(call, imaginary, parts);
  return call_is(call, "conj _conj") ? yield_view(call, z) : complex_yield(call, z);
}

static const AtenOp by_parts[] = {
    {"add sub rsub neg sum mean cumsum zeros zeros_like new_zeros zero empty empty_like new_empty "
     "full full_like fill clone _to_copy lift_fresh_copy to type_as copy alias detach resolve_conj "
     "resolve_neg contiguous view _unsafe_view view_as reshape flatten unflatten squeeze unsqueeze "
     "permute numpy_T transpose t mT movedim expand expand_as slice narrow select split "
     "split_with_sizes "
     "chunk unbind cat concat stack repeat repeat_interleave flip roll fft_fftshift fft_ifftshift "
     "slice_scatter select_scatter pad constant_pad_nd index index_select gather index_put where "
     "masked_fill",
     linear},
    {"mul multiply matmul mm bmm mv outer einsum", bilinear},
    {"sym_size sym_numel", of_real_part},
};

static const Node *translate(Call *call) {
  for (size_t i = 0; i < COUNT_OF(by_parts); i++)
    if (call_is(call, by_parts[i].names)) return by_parts[i].translate(call);
  for (size_t i = 0; i < COUNT_OF(formulas); i++)
    if (call_is(call, formulas[i].names))
      return by_formula(call, formulas[i].real, formulas[i].imaginary);
  return graph_fail(call->graph, "tank does not support %s on complex numbers", call->name);
}

bool complex_translate(Call *call) {
  if (call->op->takes_complex || (!call->result_is_complex && !call_find(call, is_complex)))
    return false;
  translate(call);
  return true;
}
