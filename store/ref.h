// REFs: how users name artifacts, in a store or on a remote.
#pragma once

#include "store/snapshot.h"

typedef struct {
  const char *text;
  const char *pattern;  // A name or a glob.
  bool is_glob;
  const char *tag;  // A tag, "sha256:<hex>", or NULL if it has neither.
} Ref;

MUST_CHECK Error *ref_parse(Arena *arena, const char *text, Ref *out_ref);

// Where REFs are looked up.
typedef struct {
  Remote *remote;
  const Store *cache;  // Optional.
  const Store *names;  // Optional: its names stand in for TAG_LATEST.
} Scope;

// Reads each tag once, so that all its entries come from the same snapshot.
MUST_CHECK Error *selection_resolve(Scope scope, Arena *arena, Selection selection,
                                    Entries *out_entries);
