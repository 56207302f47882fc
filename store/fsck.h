// Finds all that is damaged or missing in a store.
#pragma once

#include "store/blob.h"
#include "store/remote.h"

typedef enum {
  FAULT_DAMAGED,  // A blob that is not what its digest says.
  FAULT_MISSING,  // A blob that is needed and not there.
  FAULT_RECORD,   // A name, tag or document that cannot be parsed.
} FaultKind;

typedef struct {
  FaultKind kind;
  Blob blob;  // Not for FAULT_RECORD.
  const char *message;
  json_t *needed_by;  // An array of REFs. It is empty for a blob that nothing needs.
} Fault;

typedef struct {
  Fault *faults;
  size_t fault_count;
  size_t blob_count;  // All were hashed.
  uint64_t size_bytes;
  size_t repaired_count;
} FsckReport;

// With a `source`, it fetches again what it can and deletes damaged blobs that nothing needs, and
// reports the faults that remain. Finding faults is no error.
MUST_CHECK Error *store_fsck(const Store *store, Arena *arena, Remote *source,
                             FsckReport *out_report);
