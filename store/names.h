// A store's names: for each, the file `names/<name>` holds the descriptor of its manifest.
//
// Plain files, so that a read-only or network folder serves as a store, and so that damage to one
// name touches no other.
#pragma once

#include "store/snapshot.h"

#define NAMES_FOLDER "names"

// Whether anything was ever stored.
bool store_exists(const Store *store);

// Holds off gc, or with ACCESS_SWEEP all others, until the arena is destroyed. ACCESS_WRITE makes
// the store if need be.
MUST_CHECK Error *store_lock(const Store *store, Arena *arena, Access access);

// Makes the store's format at least `version`, before it takes an artifact that needs that.
MUST_CHECK Error *store_raise_format(const Store *store, Arena *arena, int version);

// Keeps a manifest or index, to save reading it from a remote again. `cache` may be NULL. Failure
// only costs that time, and is not reported.
void store_keep_document(const Store *cache, const Digest *digest, Bytes bytes);

// Sorted. The files are not read.
MUST_CHECK Error *names_list(const Store *store, Arena *arena, Names *out_names);

// Those of `wanted` that exist, sorted. A file that makes no sense is ERROR_DAMAGED.
MUST_CHECK Error *names_read(const Store *store, Arena *arena, Names wanted, Entries *out_entries);

// Points each name at its entry, whose blobs are there. Of two with one name, the later wins.
MUST_CHECK Error *names_write(const Store *store, Entries entries);
