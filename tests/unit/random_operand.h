// The sizes, shapes and operands from which random_graph.c builds.
#pragma once

#include "gen/models/random.h"
#include "gen/ops/primitive.h"

enum { MAX_ELEMENTS = 20000 };

typedef struct {
  const Node *node;
  double magnitude, error;
  bool is_read, is_final;
} Value;

typedef struct {
  Graph *graph;
  Random random;
  Size symbols[2];
  int64_t symbol_values[2];
  DType real;  // Most floats in this graph.
  Tensor *inputs;
  size_t input_count;
  Value **values;  // What steps made.
  size_t value_count;
} Maker;

typedef struct {
  size_t min_rank;
  bool is_float, is_exact;
  const Node *like;  // Of this shape and dtype.
} Wish;

#define ONE_OF(maker, type, ...) \
  ((type[]){__VA_ARGS__})[maker_below(maker, COUNT_OF(((type[]){__VA_ARGS__})))]

size_t maker_below(Maker *maker, size_t count);
static inline bool is_float(DType dtype) { return dtype_info(dtype)->is_float; }

int64_t maker_concrete(const Maker *maker, Size size);
Shape maker_concrete_shape(const Maker *maker, Shape shape);
int64_t maker_number(Maker *maker);
Size maker_size(Maker *maker);
Shape maker_shape(Maker *maker, size_t min_rank);
DType maker_dtype(Maker *maker);
Value *maker_value(Maker *maker, const Node *node, double magnitude, double error);

// An input, weight or constant, whose elements the caller writes.
const Node *maker_declare(Maker *maker, DType dtype, Shape shape, void **out_data);

// Whole numbers from `min` to `max`; for floats, eighths of those.
Value *maker_fresh_between(Maker *maker, DType dtype, Shape shape, int64_t min, int64_t max);
Value *maker_fresh(Maker *maker, DType dtype, Shape shape);

// Usually the latest value that will do, so that chains form.
Value *maker_operand(Maker *maker, Wish wish);

// Something that broadcasts against `x`.
Value *maker_partner(Maker *maker, const Node *x, DType dtype, bool is_exact);
