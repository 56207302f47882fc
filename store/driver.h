// What each kind of remote provides. A new kind is one Driver and one row in store/remote.c.
//
// Threads may call `has`, `get`, `put` and `remove` together, each with an arena of its own.
#pragma once

#include <stdatomic.h>
#include <time.h>

#include "store/manifest.h"
#include "store/types.h"

#define TAGS_FOLDER "refs"

enum { TRANSFER_THREADS = 8, MAX_TAG_BYTES = 1024 };

typedef struct {
  const char *text;     // The snapshot's digest, as it is written there. NULL if there is no tag.
  const char *version;  // Identifies this state for swap_tag, as an ETag does.
} TagState;

typedef struct {
  const char *name;
  uint64_t size_bytes;
  time_t modified;  // By the remote's clock. Only a bucket gives it.
} Listed;

typedef struct {
  Listed *items;
  size_t count;
} Listing;

typedef enum {
  ACCESS_READ,
  ACCESS_WRITE,
  ACCESS_SWEEP,  // Keeps writers out, and readers where it can.
} Access;

typedef struct {
  MUST_CHECK Error *(*open)(Remote *remote, Arena *arena, const char *location);
  MUST_CHECK Error *(*read_tag)(Remote *remote, Arena *arena, const char *tag, TagState *out_state);

  // From the sink's `held_bytes` on. A missing blob is ERROR_NOT_FOUND.
  MUST_CHECK Error *(*get)(Remote *remote, Arena *arena, const Blob *blob, Sink *sink);

  // These three are NULL for a remote that cannot be written. `swap_tag` points the tag at `index`,
  // which has been put, or fails with ERROR_CONFLICT because the tag is no longer as `expected`.
  MUST_CHECK Error *(*has)(Remote *remote, Arena *arena, const Blob *blob, bool *out_has);
  MUST_CHECK Error *(*put)(Remote *remote, Arena *arena, const Blob *blob, Source *source);
  MUST_CHECK Error *(*swap_tag)(Remote *remote, Arena *arena, const char *tag, TagState expected,
                                Bytes index);

  // These are optional. `folder` is TAGS_FOLDER or, if the remote can remove, BLOBS_FOLDER or
  // STAGING_FOLDER. A lock is held until the arena is destroyed.
  MUST_CHECK Error *(*list)(Remote *remote, Arena *arena, const char *folder, Listing *out_listing);
  MUST_CHECK Error *(*remove)(Remote *remote, Arena *arena, const char *folder, const char *name);
  MUST_CHECK Error *(*lock)(Remote *remote, Arena *arena, Access access);
  // Optional too. Fails if the remote would refuse a push only once its layers had been sent.
  MUST_CHECK Error *(*probe)(Remote *remote, Arena *arena);
} Driver;

struct Remote {
  const Driver *driver;
  const char *name;
  RemoteOptions options;
  void *state;  // The driver's.
  _Atomic uint64_t moved_bytes;
  atomic_size_t moved_blobs;
};

MUST_CHECK Error *remote_lock(Remote *remote, Arena *arena, Access access);

// For drivers: the text of a tag that points at `index`.
const char *tag_text(Arena *arena, Bytes index);

// For drivers: ERROR_CONFLICT unless the tag reads as expected.
MUST_CHECK Error *tag_expect(TagState now, TagState expected);
