// A remote's tags: reading one, and moving it while other writers do.
#pragma once

#include "store/entry.h"
#include "store/types.h"

// The snapshot that `tag` points at now. ERROR_NOT_FOUND if there is no such tag.
MUST_CHECK Error *remote_pin(Remote *remote, const char *tag, Digest *out_snapshot);

// Sorted. None for plain HTTP, which cannot list.
MUST_CHECK Error *remote_list_tags(Remote *remote, Arena *arena, const char ***out_tags,
                                   size_t *out_count);

// Gives ERROR_NEWER if the tag's snapshot has a newer format. A missing or damaged tag is no error,
// since it may be replaced.
MUST_CHECK Error *tag_refuse_newer(Remote *remote, const Store *cache, const char *tag);

typedef enum {
  TAG_MERGE,    // The entries join the tag's, and win over those of the same name.
  TAG_REPLACE,  // The entries are all that the tag has.
  TAG_DROP,     // The entries' names leave the tag.
} TagEdit;

// Reads the tag, edits its snapshot and swaps it, and retries if another writer moved it meanwhile.
// The caller holds the remote's lock, and has already sent the entries' blobs.
MUST_CHECK Error *tag_update(Remote *remote, const Store *cache, const char *tag, TagEdit edit,
                             Entries entries, Digest *out_snapshot);
