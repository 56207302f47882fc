// Adds the stages of a merge sort to a program.
#pragma once

#include "runner/compiler/passes/fold.h"

enum { MAX_SORT_ELEMENTS = 1 << 26 };  // In all lines, which are padded to 16 elements.

typedef struct {
  Stage *keys;    // Lines along its first axis, and what is sorted along the second.
  int64_t count;  // Of the first elements in each line that are wanted.

  // A strict total order: whether the element with key[0] at position[0] comes before the other.
  Expr *precedes;
  Expr *key[2], *position[2];  // Variables.
} Sort;

// Makes the variables, and gives a sort whose `keys`, `count` and `precedes` are still to be set.
Sort sort_begin(ExprPool *pool, Type key_type, int64_t length);

// Adds a stage of keys, with `key` for each value of `counter` in each of the `lines`.
Stage *sort_add_keys(Program *program, const char *label, const AxisGroup *lines, Expr *counter,
                     Expr *key);

// Gives the stage for sort_position_at.
Stage *sort_add(Program *program, const Sort *sort);

// Where the element lay that comes at `place` of the sorted line.
Expr *sort_position_at(ExprPool *pool, const Sort *sort, Stage *sorted, Expr *line, Expr *place);

// A binary search for the greatest value of `variable` from `low` to `high` at which `holds` does,
// or else `low`. Those two are at most `reach` apart.
typedef struct {
  Expr *variable, *holds;
  Expr *low, *high;
  int64_t reach;
} BinarySearch;

Expr *sort_search(ExprPool *pool, const BinarySearch *search);
