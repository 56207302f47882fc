// Frees the blobs that no name and no retained tag needs.
//
// A night is a tag that starts with a date, as 2026-12-25 does. Only nights are ever pruned.
#pragma once

#include "store/remote.h"

enum { KEEP_UNSET = -1 };

typedef struct {
  // A night stays if either of these keeps it, and every night stays if both are KEEP_UNSET.
  int64_t keep_count;  // The newest so many.
  int64_t keep_days;   // Those dated at most so many days before today, in UTC.
  bool is_dry_run;
} Retention;

// What was removed, or in a dry run would be.
typedef struct {
  const char **tags;
  size_t tag_count;
  size_t blob_count;
  uint64_t size_bytes;
} Sweep;

// Both wait for writers, and keep them out. If a retained snapshot or manifest cannot be read, they
// cannot tell what it needs, and remove nothing.
MUST_CHECK Error *store_gc(const Store *store, Arena *arena, Retention retention,
                           Progress *progress, Sweep *out_sweep);
MUST_CHECK Error *remote_gc(Remote *remote, Arena *arena, Retention retention, Sweep *out_sweep);
