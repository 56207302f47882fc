// Finds the few entries of an expectations file that may apply to a result, without trying them
// all. `tank expect` writes an entry for each failure, so a file can have as many as a run has
// results.
//
// An entry is filed under its model, case and target, where a glob that matches several names
// counts as "any". A result then has only eight lists to look at: one for each choice of its own
// name or "any" in those three places.
#pragma once

#include "tank/base/map.h"

enum { INDEXED_NAMES = 3, INDEXED_LISTS = 1 << INDEXED_NAMES };

// Start with `ExpectationIndex index = {{arena}}`.
typedef struct {
  Map lists;
} ExpectationIndex;

typedef struct {
  size_t *items;  // Positions in the file, in order.
  size_t count;
} PositionList;

// Entries must be added in the file's order. A NULL glob matches any name.
void expectation_index_add(ExpectationIndex *index, const char *const globs[INDEXED_NAMES],
                           size_t position);

// The entries that may match, which the caller must still check.
typedef struct {
  PositionList lists[INDEXED_LISTS];
} Candidates;

Candidates expectation_index_find(const ExpectationIndex *index,
                                  const char *const names[INDEXED_NAMES]);

// Removes the candidate that comes last in the file. False if none is left.
bool candidates_take_last(Candidates *candidates, size_t *out_position);
