// A snapshot is an OCI index of entries, sorted by name. Past PORTABLE_REFERENCES entries it is a
// tree of indexes, in which the digest of a name picks the branch. So finding or changing one entry
// touches only one path from the root, and the same entries always give the same snapshot.
#pragma once

#include "store/driver.h"

typedef struct {
  Entries entries;  // Sorted.
  Blobs indexes;    // All that were to be read, the root first.
} Snapshot;

// The names that a reader needs. With none, it needs all.
typedef struct {
  const char **items;
  size_t count;
} Names;

// The result has at least the `wanted` names that exist. A manifest counts as a snapshot of one.
// `indexes` is set on failure too.
MUST_CHECK Error *snapshot_read(Remote *remote, const Store *cache, Arena *arena,
                                const Digest *root, Names wanted, Snapshot *out_snapshot);

// Writes the indexes that the remote lacks, and gives the root's bytes. `entries` are sorted.
MUST_CHECK Error *snapshot_write(Remote *remote, const Store *cache, Arena *arena, Entries entries,
                                 Bytes *out_root);

// One index, from untrusted bytes: adds its entries and the indexes below it that hold `wanted`.
MUST_CHECK Error *index_parse(Arena *arena, Bytes bytes, size_t depth, Names wanted,
                              Snapshot *snapshot);
