// What scan, sort, tie, search and scatter share. Each works on the lines of a tensor: the runs of
// elements along one axis.
#pragma once

#include "gen/ops/primitive.h"

// On lines of at most this length, a lowering may do work that grows with the square of it.
enum { SHORT_LINE = 64 };

// ---- For builders

// Fails the graph unless x has that axis and a dtype that can be ordered. False after any fault.
bool lines_check(Graph *graph, const Node *x, size_t axis);

bool lines_are_short(Graph *graph, Size length);

// x as [outer, length, inner], with `axis` in the middle.
const Node *lines_flatten(Graph *graph, const Node *x, size_t axis);

// ---- For references

// The lines of a row-major tensor.
typedef struct {
  size_t count;
  size_t length;
  size_t stride;  // Between neighbours in a line.
} Lines;

Lines lines_of(const Shape *shape, size_t axis);
size_t lines_start(const Lines *lines, size_t line);

// Two elements of `dtype`, combined by a function of graph_reduce.
Cell lines_combine(Scalar combine, DType dtype, Cell a, Cell b);

// Sorts one line at a time, stably. NaN is the greatest key.
typedef struct {
  Lines lines;
  const Cell *keys;
  bool is_float;
  bool descending;
  size_t start;       // Of the line that was sorted last.
  size_t *positions;  // In that line, of its elements in their order.
} Sorter;

MUST_CHECK Error *sorter_open(Evaluation *evaluation, const View *keys, size_t axis,
                              bool descending, Sorter *out_sorter);
void sorter_sort(Sorter *sorter, size_t line);

// Negative, zero or positive, as the key at position i of the sorted line is less than that at j,
// equal to it or greater.
int sorter_compare(const Sorter *sorter, size_t i, size_t j);

// ---- For lowerings

// The line that a generic's own element lies in.
typedef struct {
  Generic *generic;
  size_t axis;
  const char *indices[MAX_RANK];  // Of that element.
} Line;

// Call this outside the body's loops.
Line line_open(Generic *generic, size_t axis);

// The element of `source` at `position` in that line. A source with a static 1 in another dimension
// has one line for all along it.
const char *line_extract(const Line *line, const Node *source, const char *position);
