// Publishing to a remote and fetching from it: a directory, http(s)://, s3://, gs:// or oci://.
//
// A night goes like this. The producer pushes under the date, validates, and pushes the same
// entries under TAG_LATEST, which moves no blob. Each consumer pins a tag, lists that snapshot, and
// fetches the entries that it chose.
//
// Where a `tag` is read, "sha256:<hex>" of a snapshot may stand in its place. NULL is TAG_LATEST.
#pragma once

#include "store/store.h"
#include "store/tag.h"
#include "tank/base/progress.h"

// Finds credentials, but touches no network. The remote lasts as long as the arena, and keeps
// connections open: use it on one side of a fork only.
MUST_CHECK Error *remote_open(Arena *arena, const char *location, RemoteOptions options,
                              Remote **out_remote);

// Its location without credentials, for messages and records.
const char *remote_name(const Remote *remote);

// What has been transferred since the remote was opened, in either direction.
typedef struct {
  uint64_t bytes;
  size_t blobs;
} Traffic;
Traffic remote_traffic(const Remote *remote);

// Sends the blobs that the remote lacks, then moves `tag` to a snapshot of `entries` and of the
// other names that it had. The store remembers the entries as `name:tag`.
MUST_CHECK Error *remote_push(Remote *remote, const Store *store, Entries entries, const char *tag,
                              Digest *out_snapshot);

// Moves `tag` to exactly the snapshot that the remote has as `from`, once sure that it is whole.
MUST_CHECK Error *remote_retag(Remote *remote, const char *from, const char *tag,
                               Digest *out_snapshot);

// What the remote has of `selection`. Snapshots are read through `cache`, which may be NULL.
MUST_CHECK Error *remote_list(Remote *remote, const Store *cache, Arena *arena, Selection selection,
                              Entries *out_entries);

typedef enum {
  FETCH_MISSING,             // Trusts a blob of the right size. store_load hashes it later.
  FETCH_MISSING_OR_DAMAGED,  // Blobs that are there are hashed.
} FetchMode;

// Brings what `selection` matches into the store, and points the names at it. An artifact that
// arrived whole is kept even if another fails. `out_entries` may be NULL.
MUST_CHECK Error *remote_fetch(Remote *remote, const Store *store, Arena *arena,
                               Selection selection, FetchMode mode, Entries *out_entries);

// The same, for entries that remote_list gave.
MUST_CHECK Error *remote_fetch_entries(Remote *remote, const Store *store, Entries entries,
                                       FetchMode mode);
