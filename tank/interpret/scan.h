// Recognises a scan: a linalg.generic whose body has an scf.for from some L up to L + i + 1, where
// i is the index of one of its loops, and nothing else in that scf.for depends on i. Element i then
// repeats the steps of element i - 1 and takes one more, so one run of the scf.for serves them all.
#pragma once

#include "tank/interpret/ir.h"

typedef struct {
  MlirOperation steps;  // The scf.for. Null if the operation is no scan.
  size_t loop;
  IrMap varying;  // The body's arguments and operations that depend on i, by their `ptr`.
} Scan;

// `op` is structured, and has no reductions.
Scan scan_find(Arena *arena, MlirOperation op);

// Whether this argument or operation of the body depends on i.
static inline bool scan_varies(const Scan *scan, const void *part) {
  return ir_map_find(&scan->varying, part) != NULL;
}
