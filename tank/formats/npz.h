// NumPy's .npz files: zip archives of .npy files.
#pragma once

#include "tank/base/tensor.h"

typedef struct {
  const char *key;  // Without ".npy".
  Tensor tensor;
} NpzEntry;

// In the archive's order. Tensors view `bytes` where they can. Faults are ERROR_INPUT.
MUST_CHECK Error *npz_parse(Arena *arena, const char *name, Bytes bytes, NpzEntry **out_entries,
                            size_t *out_count);
MUST_CHECK Error *npz_read(Arena *arena, const char *path, NpzEntry **out_entries,
                           size_t *out_count);

// The file, as parts to be joined, which borrow the tensors' elements. Entries are stored, with
// their elements aligned to NPY_ALIGNMENT, and the same entries always give the same bytes. The
// limits are 4 GB and 65,534 entries.
MUST_CHECK Error *npz_format(Arena *arena, const NpzEntry *entries, size_t count, Bytes **out_parts,
                             size_t *out_part_count);
MUST_CHECK Error *npz_write(const char *path, const NpzEntry *entries, size_t count);
