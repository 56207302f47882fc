// What the dashboard's routes share. A page's route fills a View, and its HTML is in templates/.
#pragma once

#include "nightly/dashboard/request.h"
#include "nightly/history/query.h"
#include "nightly/template.h"

typedef struct {
  const Site *site;
  const Request *request;
  Query query;
  Arena *arena;
  const char *name;  // What the route's "*" stood for.
  const char *root;  // The relative path to the front page: "" or "../". No link is absolute.
  Text text;         // The body, unless the route sets the reply's.
  Reply reply;
} Page;

typedef MUST_CHECK Error *Handler(Page *page);

Handler front_page, runs_page, run_page, compare_page, model_page, ir_file, result_page,
    reproducer_file, zoo_page, acknowledge_form;
Handler api_runs, api_run, api_results, api_result, api_models, api_model, api_changes, api_compare,
    api_add_record, api_acknowledge, api_health, api_metrics;

// ---- Parameters

const char *page_parameter(const Page *page, const char *name);  // NULL if missing or empty.

// Leaves `*value` as it is if the parameter is missing.
MUST_CHECK Error *page_integer(const Page *page, const char *name, size_t max, size_t *value);

MUST_CHECK Error *page_find_run(const Page *page, const char *run_id, const RunSummary **out_run);

// The result whose id is the page's name.
MUST_CHECK Error *page_find_row(const Page *page, const Row **out_row);

// ---- HTML

typedef enum { SECTION_OVERVIEW, SECTION_RUNS, SECTION_ZOO, SECTION_NONE } Section;

// Makes the page's body from templates/`name`.html. Adds to `view` what the header and footer show.
void page_render(Page *page, const char *name, View *view, Section section, const char *title);

// ---- Links. An href is NULL where the static report has no such page.

const char *href_of(Page *page, const char *folder, const char *name, const char *extension);
const char *href_model(Page *page, const char *model);
const char *href_run(Page *page, const char *run_id);
const char *href_compare(Page *page, const char *before_id, const char *after_id);

// The static report has pages only for results that are notable.
const char *href_result(Page *page, int64_t id, bool is_notable);
const char *href_reproducer(Page *page, int64_t id);
