// What is known of a stored artifact without opening it, and sets of such.
#pragma once

#include "tank/base/digest.h"
#include "tank/formats/json.h"

typedef struct {
  const char *name;
  Digest digest;  // Of the manifest: the artifact's identity.
  uint64_t manifest_bytes;
  uint64_t size_bytes;  // Of all its files.
  json_t *labels;       // An array of strings, never NULL.
  const char *tag;      // Under which a REF found it. NULL for a digest or TAG_LATEST.
} Entry;

typedef struct {
  Entry *items;
  size_t count;
} Entries;

// The tag that is meant when none is given. In a store it stands for the current names.
#define TAG_LATEST "latest"

// A tag is 1 to 100 letters, digits and "._-", and starts with a letter or digit.
MUST_CHECK Error *tag_check(const char *tag);

void entries_sort(Entries entries);

// In sorted entries. NULL if it is not there.
const Entry *entries_find(Entries entries, const char *name);

// Of sorted entries: one whose name another has too, or NULL.
const Entry *entries_find_repeat(Entries entries);
