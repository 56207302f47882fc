// What the dashboard's routes share. All of the users' text reaches a page through `emit`.
#pragma once

#include "nightly/dashboard/request.h"
#include "nightly/history/query.h"
#include "nightly/markup.h"

typedef struct {
  const Site *site;
  const Request *request;
  Query query;
  Arena *arena;
  const char *name;  // What the route's "*" stood for.
  const char *root;  // The way up to the front page: "" or "../". No link is absolute.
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

#define emit(page, ...) markup_printf(&(page)->text, __VA_ARGS__)

typedef enum { SECTION_OVERVIEW, SECTION_RUNS, SECTION_ZOO, SECTION_NONE } Section;

void page_begin(Page *page, Section section, const char *title);
void page_end(Page *page);

// `headings` are split by "|". One that starts with ">" is of numbers, and aligned to the right.
void table_begin(Page *page, const char *headings);
void table_end(Page *page);

// A term and its value in a <dl>, unless the value is NULL or empty.
void emit_fact(Page *page, const char *term, const char *value);
void emit_labels(Page *page, json_t *labels);
void emit_differences(Page *page, const Difference *differences, size_t count);
void emit_command(Page *page, const char *command);

const char *text_of_date(Page *page, int64_t time_ms);  // "2026-12-25 03:00 UTC".

// Colour is never alone: each look has its sign, and stands beside a word.
typedef struct {
  const char *tone;  // A class in the style sheet.
  const char *sign;
} Look;

Look look_of_outcome(Outcome outcome);
Look look_of_change(ChangeKind kind);
Look look_of_verdict(RunVerdict verdict);
#define LOOK_MISSING ((Look){"warn", "?"})

// Higher is more worth a look.
int outcome_severity(Outcome outcome);

void emit_badge(Page *page, Look look, const char *word);
void emit_outcome(Page *page, const Trial *trial);
void emit_verdict(Page *page, const RunSummary *run);

// ---- Links. An href is NULL where the static report has no such page.

const char *href_of(Page *page, const char *folder, const char *name, const char *extension);
const char *href_model(Page *page, const char *model);
const char *href_run(Page *page, const char *run_id);
const char *href_compare(Page *page, const char *before_id, const char *after_id);

// The static report has pages only for results that are notable.
const char *href_result(Page *page, int64_t id, bool is_notable);
const char *href_reproducer(Page *page, int64_t id);

// A link, or with a NULL `href` plain text.
void emit_link(Page *page, const char *href, const char *text);

// A table's cell with a link to the result, around its outcome.
void emit_outcome_cell(Page *page, const Row *row, bool is_notable);

// Table cells for the model, the case and the target.
void emit_name_cells(Page *page, const Trial *trial);
