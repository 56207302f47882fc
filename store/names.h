// A store's names: for each, the file `names/<name>` holds the descriptor of its manifest.
//
// Plain files, so that a read-only or network folder serves as a store, and so that damage to one
// name touches no other.
#pragma once

#include "store/snapshot.h"

#define NAMES_FOLDER "names"

// Sorted. The files are not read.
MUST_CHECK Error *names_list(const Store *store, Arena *arena, Names *out_names);

// Those of `wanted` that exist, sorted. A file that cannot be parsed is ERROR_DAMAGED.
MUST_CHECK Error *names_read(const Store *store, Arena *arena, Names wanted, Entries *out_entries);

// Points each name at its entry, whose blobs are there. Of two with one name, the later wins.
MUST_CHECK Error *names_write(const Store *store, Entries entries);
