// The page that lists all models.
#include "nightly/dashboard/catalogue.h"

Error *zoo_page(Page *page) {
  Catalogue catalogue;
  Error *err = catalogue_read(page, &catalogue);
  if (err) return err;
  View *view = view_create(page->arena);
  view_text(view, "model_count", text_of_count(page->arena, catalogue.count, "model"));
  for (const Listing *listing = catalogue.items; listing < catalogue.items + catalogue.count;
       listing++) {
    View *row = view_add(view, "models");
    bool has_page = listing->entry || listing->has_results;
    add_link(row, "model", has_page ? href_model(page, listing->name) : NULL, listing->name);
    add_listing(row, listing);
    if (!listing->entry) continue;
    view_text(row, "size", text_of_size(page->arena, listing->entry->size_bytes));
    view_text(row, "digest", text_of_fact(page->arena, digest_text(&listing->entry->digest).text));
  }
  page_render(page, "zoo", view, SECTION_ZOO, "Zoo");
  return NULL;
}
