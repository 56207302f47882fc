// The values that flow through an exported program: Python's constants, sizes, and tensors.
//
// A raw program changes tensors in place, and through views. So a tensor is a variable whose node
// can be replaced, and a view remembers its base: writing to it writes the base, and reading it
// after the base has changed takes the view afresh. Where the link cannot be followed, the other
// tensor is marked as lost, which is a fault only if something reads it.
#pragma once

#include "gen/nn/tensors.h"

typedef enum {
  VALUE_NONE,
  VALUE_BOOL,
  VALUE_INTEGER,
  VALUE_SIZE,  // An integer that depends on the inputs' shapes.
  VALUE_REAL,
  VALUE_COMPLEX,  // A Python number, whose items are its two parts.
  VALUE_NUMBER,   // Any other Python number that is known only at run time, as a node of rank 0.
  VALUE_STRING,
  VALUE_TENSOR,
  VALUE_LIST,
  VALUE_GRAPH,
} ValueKind;

// How a view follows from its base.
typedef struct {
  enum {
    ALIAS_RESHAPE,
    ALIAS_SLICE,
    ALIAS_SELECT,
    ALIAS_TRANSPOSE,
    ALIAS_GATHER,
    ALIAS_OPAQUE
  } kind;
  Span span;    // ALIAS_SLICE takes this,
  Shape shape;  // and then, like ALIAS_RESHAPE, this shape.
  size_t order[MAX_RANK];
  const Node
      *index;  // ALIAS_SELECT takes this position, known only at run time, along `span.axis`.
  const Node *places;  // For ALIAS_GATHER: each element's place in the base, in row-major order.
} Alias;

typedef struct Value Value;

// Part of a vector, between bounds that the data decides, as torchrec cuts up its jagged ids.
// Having no shape, it has no node, and only embedding_bag can read it.
typedef struct {
  Value *whole;
  const Node *start;
  const Node *end;
} Piece;

// x[mask], whose length the data decides. It has no node either. Until an op needs that length, the
// work is done on all of x.
typedef struct {
  Value *whole;  // With the axes that the mask covers made one.
  size_t axis;
  const Node *mask;  // In its own shape.
} Selection;

struct Value {
  ValueKind kind;
  int64_t integer;  // Also a bool or a Size.
  double real;
  const char *string;  // For a tensor without a node, why it has none.
  Value **items;
  size_t count;
  const Size *sizes;   // The items, once arg_sizes has read them.
  const json_t *json;  // A graph; or what the archive declares of a tensor.

  const Node *node;  // Use value_read.
  const Piece *piece;
  const Selection *selection;
  Value *pairs;  // A complex tensor has no node, but this real one, as torch.view_as_real gives it.
  const Node *nibbles;  // Packed int4 weights, once an op has put them in order.
  Value *base;
  const Alias *alias;
  size_t depth;  // How many bases lie under it.
  size_t version;
  size_t base_version;
};

Value *value_new(Graph *graph, Value value);
Value *value_of_size(Graph *graph, Size size);
Value *value_of_node(Graph *graph, const Node *node);
Value *value_of_number(Graph *graph, const Node *node);
Value *value_view(Graph *graph, Value *base, Alias alias);

Value *value_of_piece(Graph *graph, Piece piece);
Value *value_of_selection(Graph *graph, Selection selection);
Value *value_of_pairs(Graph *graph, Value *pairs);

// A view of `base` whose elements are `node`, and lie at `places` in it.
Value *value_gathered_view(Graph *graph, Value *base, const Node *node, const Node *places);

// A view of `base`, or something that may be one, whose elements are `node`.
Value *value_opaque_view(Graph *graph, Value *base, const Node *node);

// A tensor with the same elements, which shares them with no other.
Value *value_copy(Graph *graph, Value *tensor);

// Whether it is a bool, integer or real that is known now, and that number.
bool value_is_constant(const Value *value);
double value_constant(const Value *value);

// A tensor's present elements, or a number as a node of its natural dtype.
const Node *value_read(Graph *graph, Value *value);
const Node *value_read_as(Graph *graph, Value *value, DType dtype);
void value_write(Graph *graph, Value *tensor, const Node *node);

// The dtype in which PyTorch combines two tensors or numbers.
DType value_common_dtype(Graph *graph, Value *a, Value *b);
