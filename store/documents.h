// Reading a remote's manifests and indexes, which are small enough to hold in memory.
#pragma once

#include "store/driver.h"

// Reads manifests or indexes in parallel, and checks their digests. With a `cache`, it looks there
// first, and leaves a copy. A missing or wrong one is ERROR_DAMAGED.
MUST_CHECK Error *remote_read_documents(Remote *remote, const Store *cache, Arena *arena,
                                        Blobs blobs, Bytes **out_documents);

// One for each entry.
MUST_CHECK Error *remote_read_manifests(Remote *remote, Arena *arena, Entries entries,
                                        Manifest **out_manifests);

// Adds all that `entries` need to `manifests` and `layers`, which may be one list.
MUST_CHECK Error *remote_list_blobs(Remote *remote, Arena *arena, Entries entries, Blobs *manifests,
                                    Blobs *layers);

// Calls `attempt` again a few times while it fails with ERROR_DAMAGED, since the damage may have
// happened in transit. A blob that the remote lacks becomes ERROR_DAMAGED too.
MUST_CHECK Error *remote_retry(Remote *remote, const Blob *blob, Error *(*attempt)(void *context),
                               void *context);

// Keeps a manifest or index, to save reading it from a remote again. `cache` may be NULL. Failure
// only costs that time, and is not reported.
void store_keep_document(const Store *cache, const Digest *digest, Bytes bytes);
