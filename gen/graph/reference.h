// What an op's reference works with. Every float is computed as f64 and every integer as i64, in an
// order that the thread count does not change, with tank/base/portable_math.h in place of libm.
#pragma once

#include <stdatomic.h>

#include "gen/graph/graph.h"
#include "gen/graph/op.h"

typedef union {
  double real;
  int64_t integer;
} Cell;

// Elements in memory: Cells, which are f64 or i64, or an input's or weight's own.
typedef struct {
  DType dtype;
  Shape shape;
  int64_t strides[MAX_RANK];  // In elements.
  const void *data;
} View;

View view_of_tensor(const Tensor *tensor);

// Dimension i of the result is dimension `order[i]` of the view.
View view_transpose(const View *view, const size_t *order);

// `count` elements, from the one at `first` in row-major order.
void view_read(const View *view, size_t first, size_t count, Cell *out_cells);

// The element that lies `offset` elements into the data.
Cell view_load(const View *view, int64_t offset);

// Whether the elements lie in row-major order, without gaps.
bool view_is_dense(const View *view);

// `value` wrapped to the range of an integer dtype.
int64_t cell_wrap(DType dtype, int64_t value);

// The results that PyTorch leaves open, as graph_evaluate_choices lists them.
typedef struct {
  bool takes_other;  // Each is to be taken another way than the lowering takes it.
  atomic_bool was_met;
} Choices;

// One node on one set of inputs.
struct Evaluation {
  const Graph *graph;
  const Node *node;
  const View *operands;
  Shape shape;       // The node's, in plain numbers.
  Arena *scratch;    // Lasts until the op returns.
  Choices *choices;  // NULL if nobody asks about them.
  View result;

  const int64_t *sizes;
  Cell *allocation;
};

int64_t evaluation_size(const Evaluation *evaluation, Size size);

// Makes the result a row-major tensor, whose cells the op must all write.
MUST_CHECK Error *evaluation_allocate(Evaluation *evaluation, Cell **out_cells);

// All of a view, row-major, until the op returns.
MUST_CHECK Error *evaluation_read(Evaluation *evaluation, const View *view, const Cell **out_cells);

// Calls `body` on runs of at most REFERENCE_RUN that together cover `count` items, each of which
// costs about `cost` elements of work, on several threads if that pays. Returns the error of the
// earliest run that fails.
enum { REFERENCE_RUN = 512 };
typedef Error *RunBody(const void *context, size_t first, size_t count);
MUST_CHECK Error *reference_for(size_t count, size_t cost, RunBody *body, const void *context);
