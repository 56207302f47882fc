// The values for the small templates that several pages include: links, badges, chips and the like.
#pragma once

#include "nightly/dashboard/page.h"

const char *text_of_date(Page *page, int64_t time_ms);  // "2026-12-25 03:00 UTC".

const json_t *labels_of_run(Page *page, const char *run_id);  // NULL if it has none.

// A colour and a sign. A page never tells things apart by colour alone.
typedef struct {
  const char *tone;  // A class in the style sheet.
  const char *sign;
} Style;

Style style_of_outcome(Outcome outcome);
Style style_of_change(ChangeKind kind);
#define STYLE_MISSING ((Style){"warn", "?"})

// Higher for an outcome that needs attention more.
int outcome_severity(Outcome outcome);

// Sets "tone" and "sign".
void set_style(View *view, Style style);

// ---- Each of these adds a view to the list `name`

// For link.html. With a NULL `href` it is plain text.
void add_link(View *view, const char *name, const char *href, const char *text);
void add_run_link(Page *page, View *view, const char *name, const char *run_id);

// For badge.html. Give the result an "href" to make it a link.
View *add_badge(View *view, const char *name, Style style, const char *word);

// A table's row for a result that did not pass: its outcome, its names and "why".
View *add_explained_row(Page *page, View *view, const char *name, const Row *row);

// ---- Each of these adds values under fixed names

// "outcome": a badge, which links to `href` unless that is NULL.
void add_outcome(Page *page, View *view, const Trial *trial, const char *href);

// The same, with a link to the result's page. The static report has that page only for a result
// that `is_notable` or did not pass.
void add_outcome_link(Page *page, View *view, const Row *row, bool is_notable);

// For name_cells.html: "model", "case" and "target".
void add_names(Page *page, View *view, const Trial *trial);

// "time" and "error".
void add_measures(Page *page, View *view, const Result *result);

// "run", "date" and "counts", and what verdict.html and chips.html show of a run.
void add_run(Page *page, View *view, const RunSummary *run);

// For chips.html. `value` may be NULL.
View *add_chip(View *view, const char *name, const char *value);

// The `labels` of the later run say which repository a commit is in.
void add_difference_chips(Page *page, View *view, const json_t *labels,
                          const Difference *differences, size_t count);
