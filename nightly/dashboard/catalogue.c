#include "nightly/dashboard/catalogue.h"

#include <stdlib.h>
#include <string.h>

#include "gen/spec.h"
#include "tank/base/suggest.h"

static int by_name(const void *a, const void *b) {
  return strcmp(((const Listing *)a)->name, ((const Listing *)b)->name);
}

static Listing *listing_for(Arena *arena, Catalogue *catalogue, Map *indices, const char *name) {
  MapEntry *index = map_entry(indices, name);
  if (indices->count == catalogue->count) return &catalogue->items[index->number];
  index->number = catalogue->count;
  Listing *listing = ARENA_PUSH(arena, catalogue->items, catalogue->count);
  listing->name = name;
  return listing;
}

Error *catalogue_read(Page *page, Catalogue *out_catalogue) {
  Arena *arena = page->arena;
  Catalogue catalogue = {0};
  Specs specs;
  Entries entries;
  Error *err;
  if ((err = specs_select(arena, (const char *[]){"*"}, 1, &specs)) ||
      (err = store_open(arena, page->site->tank, &catalogue.store)) ||
      (err = store_list(catalogue.store, arena, &entries)))
    return error_recode(err, ERROR_ENVIRONMENT);

  Map indices = {arena};
  for (size_t i = 0; i < specs.count; i++) {
    Listing *listing = listing_for(arena, &catalogue, &indices, specs.items[i]->name);
    listing->description = specs.items[i]->description;
    listing->labels = specs.items[i]->labels;
  }
  for (size_t i = 0; i < entries.count; i++) {
    Listing *listing = listing_for(arena, &catalogue, &indices, entries.items[i].name);
    listing->entry = &entries.items[i];
    listing->labels = entries.items[i].labels;
  }
  size_t model_count;
  const char **models = query_models(page->query, &model_count);
  for (size_t i = 0; i < model_count; i++) {
    Listing *listing = listing_for(arena, &catalogue, &indices, models[i]);
    listing->has_results = true;
    if (model_is_random(models[i]))
      listing->description = "One shard's random models. Each finding is a case of its own";
  }
  if (catalogue.count) qsort(catalogue.items, catalogue.count, sizeof(Listing), by_name);
  *out_catalogue = catalogue;
  return NULL;
}

Error *catalogue_find(const Catalogue *catalogue, const char *name, const Listing **out_listing) {
  Suggestion suggestion = {.wanted = name};
  *out_listing =
      bsearch(&(Listing){name}, catalogue->items, catalogue->count, sizeof(Listing), by_name);
  if (*out_listing) return NULL;
  for (size_t i = 0; i < catalogue->count; i++)
    suggestion_offer(&suggestion, catalogue->items[i].name);
  return suggestion_append(&suggestion, error_new(ERROR_NOT_FOUND, "no model \"%s\"", name));
}

void add_listing(View *view, const Listing *listing) {
  view_text(view, "description", listing->description);
  for (size_t i = 0; i < json_array_size(listing->labels); i++)
    add_chip(view, json_string_value(json_array_get(listing->labels, i)), NULL);
}
