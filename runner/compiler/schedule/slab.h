// A *slab* is a workgroup's copy of one factor of a matmul in shared memory: its own rows or
// columns, a few steps of the sum deep. It is copied in *items* of four words, with neighbouring
// invocations on neighbouring addresses.
#pragma once

#include "runner/compiler/schedule/pack.h"

typedef struct {
  // The caller sets these.
  size_t side;
  DType dtype;  // If it is narrow, each word holds several steps.
  Expr *batch;
  Expr *tile;            // Which run of `width` positions it has.
  int64_t width, depth;  // In positions and in steps.
  bool has_words;        // Its array is one of words, and not of items.

  // An item has neighbouring steps of one position, or else neighbouring positions of one step.
  bool is_along_sum;
  size_t array;
  int64_t stride;       // In items, from one position to the next, or one step to the next.
  Instruction **items;  // Variables with the invocation's share of the next copy.
} Slab;

// Opens the loop over the sum. In each pass the slabs hold the next `depth` steps, with zeros past
// the sum's end, while those after them are already being fetched.
void slabs_open_loop(Builder *builder, Slab slabs[2]);
void slabs_close_loop(Builder *builder);
