// The local store: blobs by digest, a name for each current artifact, and tagged snapshots.
//
// A name or tag moves only after all that it needs is on disk, so a process may be killed at any
// point. Any number of processes may share a store. A Store holds no descriptor between calls, so
// it may be used on both sides of a fork.
//
// A REF is `name`, `name:tag` or `name@sha256:<hex>`. The name may be a glob; an empty one is `*`.
// The digest is that of an artifact or of a snapshot.
#pragma once

#include "store/entry.h"
#include "store/types.h"
#include "tank/artifact/artifact.h"

// Writes nothing: a missing folder is an empty store. One of a newer format is ERROR_NEWER.
MUST_CHECK Error *store_open(Arena *arena, const char *root, Store **out_store);

// Stores `artifact` and points its name at it. Tensors are hashed and written without being copied,
// on all processors. Intact blobs are not written again, and damaged ones are replaced.
MUST_CHECK Error *store_put(const Store *store, Arena *arena, const Artifact *artifact,
                            Entry *out_entry);

// Every name, sorted. Opens no artifact.
MUST_CHECK Error *store_list(const Store *store, Arena *arena, Entries *out_entries);

// What `refs` match, in their order and without repeats; with no REF, every name. A REF that
// matches nothing is ERROR_NOT_FOUND.
MUST_CHECK Error *store_resolve(const Store *store, Arena *arena, const char *const *refs,
                                size_t ref_count, Entries *out_entries);

// The same, under any tag.
MUST_CHECK Error *store_select(const Store *store, Arena *arena, Selection selection,
                               Entries *out_entries);

// The same for a REF that must match just one.
MUST_CHECK Error *store_resolve_one(const Store *store, Arena *arena, const char *ref,
                                    Entry *out_entry);

// Hashes every blob, on all processors; a wrong or missing one is ERROR_DAMAGED, and is named.
// Tensors are read-only views of mapped files, aligned to 64 bytes, until the arena is destroyed.
MUST_CHECK Error *store_load(const Store *store, Arena *arena, const Entry *entry,
                             Artifact *out_artifact);

// Reads artifact.json alone (see tank/artifact/outline.h): no IR, and tensors without data.
MUST_CHECK Error *store_load_outline(const Store *store, Arena *arena, const Entry *entry,
                                     Artifact *out_artifact);

// The outline with its IR, but none of the tensors' data.
MUST_CHECK Error *store_load_ir(const Store *store, Arena *arena, const Entry *entry,
                                Artifact *out_artifact);

// Forgets the names, or the entries of a tag, that `ref` matches. Their blobs stay until a gc.
MUST_CHECK Error *store_remove(const Store *store, Arena *arena, const char *ref,
                               Entries *out_removed);

// To serve a store as an HTTP remote: answer `refs/<tag>` with this snapshot's digest and a
// newline, and `blobs/sha256/<hex>` with the file at that path under the root. For TAG_LATEST this
// writes a snapshot of the current names.
MUST_CHECK Error *store_snapshot(const Store *store, const char *tag, Digest *out_digest);
