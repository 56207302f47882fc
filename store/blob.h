// Blobs in a folder, as `blobs/sha256/<hex>`. A blob is written in `tmp/`, and renamed to that path
// only once it is complete, hashed and synced.
#pragma once

#include "tank/base/arena.h"
#include "tank/base/digest.h"
#include "tank/base/stream.h"

#define BLOBS_FOLDER "blobs/sha256"
#define STAGING_FOLDER "tmp"
#define BLOB_SIZE_UNKNOWN UINT64_MAX

typedef enum { BLOB_LAYER, BLOB_MANIFEST, BLOB_INDEX } BlobKind;

typedef struct {
  Digest digest;
  uint64_t size_bytes;  // Only the root of a snapshot may have BLOB_SIZE_UNKNOWN.
  BlobKind kind;
  const char *title;  // A layer's path, or a manifest's model. May be NULL.
} Blob;

typedef struct {
  Blob *items;
  size_t count;
} Blobs;

// Drops repeats and puts the largest first, which keeps threads busy to the end.
void blobs_sort_unique(Blobs *blobs);

// `blobs` must have been through blobs_sort_unique. NULL if it is not there.
const Blob *blobs_find(Blobs blobs, const Blob *blob);

const char *blob_path(Arena *arena, const char *root, const Digest *digest);

// ERROR_DAMAGED, naming the blob.
MUST_CHECK NEVER_NULL Error *blob_damaged(const Blob *blob);
MUST_CHECK NEVER_NULL Error *blob_missing(const Blob *blob);
bool blob_fault_is_missing(const Error *err);  // Also after error_wrap.

// Whether a file of the right size is there.
bool blob_is_present(const char *root, const Blob *blob);

// Hashes the file. A missing or wrong one is ERROR_DAMAGED.
MUST_CHECK Error *blob_verify(const char *root, const Blob *blob);
bool blob_is_intact(const char *root, const Blob *blob);

// Reads a blob and hashes it on the way. If the blob is damaged, the last read fails, so a damaged
// blob is never copied in full. It closes with the arena.
MUST_CHECK Error *blob_open(Arena *arena, const char *root, const Blob *blob, Source **out_source);

// Writes `parts`, joined, which the caller has hashed.
MUST_CHECK Error *blob_write(const char *root, const Blob *blob, const Bytes *parts, size_t count);

// Copies from a source that blob_open gave.
MUST_CHECK Error *blob_copy(const char *root, const Blob *blob, Source *source);

// Receives a blob: calls `fill` to write it from the sink's `held_bytes` on, and hashes what
// arrives. If it is interrupted, the next call resumes. Only one process at a time receives a given
// blob.
MUST_CHECK Error *blob_receive(const char *root, const Blob *blob,
                               Error *(*fill)(void *context, Sink *sink), void *context);

// Makes the blobs that were written durable. Call it before a name or tag points at them.
MUST_CHECK Error *blobs_sync(const char *root);

// Sends the rest of the file at `path` to `sink`.
MUST_CHECK Error *sink_fill_from_file(Sink *sink, const char *path);
