// The primitives. Each is built, evaluated and lowered in one file under gen/ops/ (see
// gen/ops/primitive.h).
//
// Nothing is promoted: operands have one dtype, so cast first. Only a static 1 broadcasts. f16 and
// bf16 are computed and accumulated in f32, and rounded once by each op.
#pragma once

#include "gen/graph/graph.h"
#include "gen/ops/scalar.h"

// ---- Constants

// Of rank 0.
const Node *graph_scalar(Graph *graph, DType dtype, double value);
const Node *graph_integer(Graph *graph, DType dtype, int64_t value);
const Node *graph_size(Graph *graph, Size size);  // As i64.

// A float that the IR rounds to `dtype` and the reference does not, such as 1 / sqrt(32).
const Node *graph_unrounded(Graph *graph, DType dtype, double value);

// 0, 1, ... count - 1, as i64.
const Node *graph_iota(Graph *graph, Size count);

// A small tensor, copied and written out in the IR.
const Node *graph_constant(Graph *graph, Tensor tensor);

// ---- Elementwise

// Operands broadcast as in numpy.
const Node *graph_map(Graph *graph, Scalar scalar, const Node *const *operands, size_t count);
const Node *graph_unary(Graph *graph, Scalar scalar, const Node *x);
const Node *graph_binary(Graph *graph, Scalar scalar, const Node *a, const Node *b);
const Node *graph_select(Graph *graph, const Node *condition, const Node *a, const Node *b);

// graph_binary with a number of x's dtype on the right.
const Node *graph_binary_number(Graph *graph, Scalar scalar, const Node *x, double number);

// Anything becomes bool by comparison with 0. A float becomes an integer by truncation, and NaN
// becomes 0. It saturates at the ends of i32, or of an integer that i32 cannot hold, and a narrower
// integer then wraps.
const Node *graph_cast(Graph *graph, const Node *x, DType dtype);

// The bits of x, read as another dtype of the same width. Neither is bool.
const Node *graph_bitcast(Graph *graph, const Node *x, DType dtype);

// In f32, each of `values` times the scale of its line, which runs along the last dimension. The
// values are i8. Or they are i32 words of eight nibbles, which stand for -8 to 7, and then the
// result has one more dimension that runs over a word from its low end.
enum { NIBBLES_PER_I32 = 8 };
const Node *graph_dequantize(Graph *graph, const Node *values, const Node *scales);

// ---- Views

// Dimension i of x becomes dimension `axes[i]` of `shape`, and x repeats along the others.
const Node *graph_spread(Graph *graph, const Node *x, Shape shape, const size_t *axes);

// As in numpy: dimensions are matched from the last.
const Node *graph_broadcast(Graph *graph, const Node *x, Shape shape);
Shape graph_broadcast_shape(Graph *graph, const Node *const *operands, size_t count);

// x with a 1 for each dimension, other than `axis`, along which a broadcast repeats it.
const Node *graph_distinct_lines(Graph *graph, const Node *x, size_t axis);

// Dimension i of the result is dimension `order[i]` of x.
const Node *graph_transpose(Graph *graph, const Node *x, const size_t *order);
const Node *graph_reshape(Graph *graph, const Node *x, Shape shape);

// `count` positions along `axis`, from `start` by `step`, which is positive. They must all exist.
const Node *graph_slice(Graph *graph, const Node *x, size_t axis, Size start, Size count,
                        int64_t step);

// `base` with `part` in place of such a slice. A back end may write it in place.
const Node *graph_insert(Graph *graph, const Node *base, size_t axis, Size start, int64_t step,
                         const Node *part);

// The same at one position that the data names. For each dimension, `indices` has an integer tensor
// of one element, or NULL for the whole dimension. `part` is reshaped to fit. An index that is
// negative or too large is an error.
const Node *graph_insert_at(Graph *graph, const Node *base, const Node *const *indices,
                            const Node *part);

// graph_insert by steps of 1 from a start that the data names, as an i64 of rank 0. The IR does not
// check that the part fits, so the caller must see to that.
const Node *graph_insert_from(Graph *graph, const Node *base, size_t axis, const Node *start,
                              const Node *part);

const Node *graph_concat(Graph *graph, const Node *const *parts, size_t count, size_t axis);

typedef struct {
  Size low;
  Size high;
} Margin;

// Surrounds x with `fill`, which has rank 0, by a margin for each dimension. A negative one cuts.
const Node *graph_pad(Graph *graph, const Node *x, const Margin *margins, const Node *fill);

typedef struct {
  int64_t size;
  int64_t step;
  int64_t dilation;
  Size count;
} Window;

// Sliding windows along `count` dimensions from `first` on. Those dimensions then count the
// windows, and as many new ones, at the end, run within a window.
const Node *graph_window(Graph *graph, const Node *x, size_t first, const Window *windows,
                         size_t count);

// ---- Reductions

// Removes each dimension i for which bit i of `axes` is set. `combine` is SCALAR_ADD, SCALAR_MUL,
// SCALAR_MAX or SCALAR_MIN; the last two are `any` and `all` for bool.
const Node *graph_reduce(Graph *graph, Scalar combine, const Node *x, unsigned axes);

// A sum of products, in einsum's notation: "bik,bjk->bij". Each letter stands in two or three of
// the three terms, at most once in each, and has one size.
const Node *graph_contract(Graph *graph, const char *equation, const Node *a, const Node *b);

// The same before its last rounding: in f32, for f16 and bf16.
const Node *graph_contract_wide(Graph *graph, const char *equation, const Node *a, const Node *b);

// The same for 8- and 16-bit integers, whose products are summed in i32.
const Node *graph_contract_integers(Graph *graph, const char *equation, const Node *a,
                                    const Node *b);

// The running reduction along `axis`, by a `combine` of graph_reduce, in x's own dtype.
const Node *graph_scan(Graph *graph, Scalar combine, const Node *x, size_t axis);

// The positions of the elements along `axis`, in the order of a stable sort, as i64. NaN is the
// greatest.
const Node *graph_sort(Graph *graph, const Node *x, size_t axis, bool descending);

// For each value, how many elements of its line of `sorted` are less than it, as i64. With `right`,
// equal ones count too. Both have one dtype, and one shape in the other dimensions. It bisects as
// PyTorch does, so the answer is also the same where a NaN spoils the order.
const Node *graph_search(Graph *graph, const Node *sorted, size_t axis, const Node *values,
                         bool right);

// `positions`, which lie along `axis` of `keys`, where any other position with an equal key would
// be as right. The other way, for graph_evaluate_choices, is the next such position, and after the
// last the first. A negative position names none. Both have one shape in the other dimensions.
const Node *graph_any_tie(Graph *graph, const Node *positions, const Node *keys, size_t axis);

// ---- Lookups. An index that is negative or too large is an error.

// result[p] = source[indices[0][p], indices[1][p], ...], with an integer tensor for each dimension
// of the source. They broadcast to `shape`. One made by graph_positions costs nothing.
const Node *graph_gather(Graph *graph, const Node *source, const Node *const *indices, size_t count,
                         Shape shape);

// The i64 tensor of `shape` that holds each element's own position along `axis`.
const Node *graph_positions(Graph *graph, Shape shape, size_t axis);

// numpy's take: the dimensions of `indices` stand in place of `axis`. With axis 0, an embedding.
const Node *graph_take(Graph *graph, const Node *source, size_t axis, const Node *indices);

// `base`, with each update combined (as by graph_scan) into the position along `axis` that its
// index names. Indices and updates have one shape, which is the base's in the other dimensions.
const Node *graph_scatter(Graph *graph, Scalar combine, const Node *base, size_t axis,
                          const Node *indices, const Node *updates);

typedef enum { BAG_SUM, BAG_MEAN, BAG_MAX } BagMode;

typedef struct {
  const Node *table;    // [rows, dim]
  const Node *ids;      // [n]; or [bags, n], without offsets.
  const Node *offsets;  // Where each bag starts.
  bool closed;          // The offsets end with the end of the last bag: include_last_offset.
  BagMode mode;
  const Node *weights;  // Optional, for BAG_SUM: one for each id.
  bool has_padding;     // The id `padding`, which is not negative, counts for nothing.
  int64_t padding;

  // With 8 or 4 `bits`, the table is u8 (two to a byte, the low half first) and stands for
  // `scale[row] * element + bias[row]`, in f32. With no bits and only a scale, which is i32, the
  // table is i8, and `scale[row] * element` is summed in i32.
  int bits;
  const Node *scale;
  const Node *bias;
} Bag;

// [bags, dim]. An empty bag gives zeros.
const Node *graph_bag(Graph *graph, Bag bag);
