// The models that a tank knows of: from the zoo, from its store, and from results.
#pragma once

#include "nightly/dashboard/parts.h"
#include "store/store.h"

typedef struct {
  const char *name;
  const char *description;  // Or NULL.
  const json_t *labels;     // An array, or NULL.
  const Entry *entry;       // In the store, or NULL.
  bool has_results;
} Listing;

typedef struct {
  Store *store;
  Listing *items;  // Sorted by name.
  size_t count;
} Catalogue;

MUST_CHECK Error *catalogue_read(Page *page, Catalogue *out_catalogue);
MUST_CHECK Error *catalogue_find(const Catalogue *catalogue, const char *name,
                                 const Listing **out_listing);

// "description", and a chip for each label.
void add_listing(View *view, const Listing *listing);
