// The list of runs, and the page of one.
#include <math.h>
#include <string.h>

#include "nightly/dashboard/cards.h"
#include "nightly/dashboard/shaders.h"

enum { RUNS_PER_PAGE = 50, NEARBY_RUNS = 10, MAX_INLINE_LOGS = 30, LOG_TAIL_BYTES = 4000 };

static const char *text_of_duration(Page *page, int64_t from_ms, int64_t to_ms) {
  double seconds = fmax((double)(to_ms - from_ms) / 1e3, 0);
  return seconds < 120 ? arena_printf(page->arena, "%.0f s", seconds)
                       : arena_printf(page->arena, "%.0f min", seconds / 60);
}

static void add_run_facts(Page *page, View *view, const RunSummary *run) {
  add_run(page, view, run);
  view_text(view, "run_id", run->record.run_id);
  view_text(view, "baseline", run->record.baseline);
  view_text(view, "duration", text_of_duration(page, run->key, run->record.finished_ms));
}

// ---- All runs

Error *runs_page(Page *page) {
  size_t before = NEWEST;
  Error *err = page_integer(page, "before", NEWEST, &before);
  if (err) return err;
  RunSummaries runs = query_runs(page->query, (int64_t)before, RUNS_PER_PAGE);
  View *view = view_create(page->arena);
  for (size_t i = 0; i < runs.count; i++)
    add_run_facts(page, view_add(view, "runs"), &runs.items[i]);
  // The form and the link to older runs need a server.
  if (!page->site->static_paths && runs.count >= 2) {
    view_text(view, "newest_id", runs.items[0].record.run_id);
    view_text(view, "previous_id", runs.items[1].record.run_id);
    if (runs.count == RUNS_PER_PAGE)
      view_number(view, "oldest_key", runs.items[runs.count - 1].key);
  }
  page_render(page, "runs", view, SECTION_RUNS, "Runs");
  return NULL;
}

// ---- One run

static void add_comparisons(Page *page, View *view, const RunSummary *run) {
  RunSummaries earlier = query_runs(page->query, run->key, NEARBY_RUNS);
  for (size_t i = 0; i < earlier.count; i++) {
    const char *href = href_compare(page, earlier.items[i].record.run_id, run->record.run_id);
    if (href) add_link(view, "comparisons", href, earlier.items[i].record.run_id);
  }
}

// Those that are missing come first. A run of one shard shows only its host.
static void add_shards(Page *page, View *view, const RunSummary *run) {
  const Shard *shards = query_shards(page->query, run);
  if (run->record.shard_count == 1) {
    view_text(view, "host", shards->host);
    return;
  }
  view_number(view, "reported_count", run->reported_shards);
  view_number(view, "shard_count", run->record.shard_count);
  for (int has_reported = 0; has_reported < 2; has_reported++)
    for (const Shard *shard = shards; shard < shards + run->record.shard_count; shard++) {
      if (shard->has_reported != has_reported) continue;
      View *row = view_add(view, "shards");
      view_number(row, "index", shard - shards);
      if (has_reported) {
        view_text(row, "host", shard->host);
        view_text(row, "date", text_of_date(page, shard->started_ms));
        view_text(row, "duration", text_of_duration(page, shard->started_ms, shard->finished_ms));
      } else {
        add_badge(row, "missing", STYLE_MISSING, "missing");
        view_text(row, "awaited", shard->awaited);
      }
    }
}

static void add_log_tail(Page *page, View *view, int64_t id) {
  const Row *row = query_row(page->query, id, ROWS_FULL);
  const char *log = row ? row->trial.result.log : NULL;
  if (!log) return;
  size_t size = strlen(log);
  const char *tail = size > LOG_TAIL_BYTES
                         ? strchr(log + size - LOG_TAIL_BYTES, '\n') ?: log + size - LOG_TAIL_BYTES
                         : log;
  view_text(view, "log", tail);
  view_flag(view, "is_log_cut", tail != log);
}

// The most severe first.
static void add_not_passed(Page *page, View *view, Rows rows) {
  size_t shown = 0;
  for (int severity = outcome_severity(OUTCOME_FAILURE); severity > outcome_severity(OUTCOME_PASS);
       severity--)
    for (const Row *row = rows.items; row < rows.items + rows.count; row++) {
      if (outcome_severity(row->trial.outcome) != severity) continue;
      View *item = add_explained_row(page, view, "not_passed", row);
      if (shown++ < MAX_INLINE_LOGS) add_log_tail(page, item, row->id);
    }
}

static void add_passed_and_compiled(Page *page, View *view, const RunSummary *run, Rows rows) {
  const RunSummary *newest = query_runs(page->query, NEWEST, 1).items;
  bool is_newest = newest && newest->key == run->key;
  for (const Row *row = rows.items; row < rows.items + rows.count; row++) {
    bool is_pass = row->trial.outcome == OUTCOME_PASS;
    if (!is_pass && row->trial.outcome != OUTCOME_COMPILED) continue;
    View *item = view_add(view, is_pass ? "passed" : "compiled");
    add_outcome_link(page, item, row, is_newest || row->trial.result.warning);
    add_names(page, item, &row->trial);
    add_measures(page, item, &row->trial.result);
    if (row->trial.result.warning) add_badge(item, "warning", (Style){"warn", "!"}, "warning");
    view_text(item, "bound_used", text_of_share(page->arena, row->bound_used));
  }
}

Error *run_page(Page *page) {
  const RunSummary *run;
  Error *err = page_find_run(page, name_unescape(page->arena, page->name), &run);
  if (err) return err;
  const Record *record = &run->record;
  Rows rows = query_run_rows(page->query, run, ROWS_BRIEF, WHOLE);

  View *view = view_create(page->arena);
  add_run_facts(page, view, run);
  view_text(view, "snapshot", record->snapshot);
  view_flag(view, "lacks_baseline", record->baseline && !query_run(page->query, record->baseline));
  add_comparisons(page, view, run);
  add_shards(page, view, run);
  add_cards(page, view, query_run_changes(page->query, run->key, ALL_SHARDS, CARD_SLICE));
  add_not_passed(page, view, rows);
  add_passed_and_compiled(page, view, run, rows);
  Coverages coverages = query_coverage(page->query, run);
  add_coverage(page, view, coverages);
  add_driver_changes(page, view, run, coverages);
  page_render(page, "run", view, SECTION_RUNS, record->run_id);
  return NULL;
}
