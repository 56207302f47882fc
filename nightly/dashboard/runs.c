// The list of runs, and the page of one.
#include <math.h>
#include <string.h>

#include "nightly/dashboard/cards.h"

enum { RUNS_PER_PAGE = 50, NEARBY_RUNS = 10, MAX_INLINE_LOGS = 30, LOG_TAIL_BYTES = 4000 };

static const char *text_of_duration(Page *page, int64_t from_ms, int64_t to_ms) {
  double seconds = fmax((double)(to_ms - from_ms) / 1e3, 0);
  return seconds < 120 ? arena_printf(page->arena, "%.0f s", seconds)
                       : arena_printf(page->arena, "%.0f min", seconds / 60);
}

// ---- All runs

static void emit_compare_form(Page *page, RunSummaries runs) {
  if (page->site->static_paths || runs.count < 2) return;
  emit(page,
       "<form action=\"compare.html\">"
       "<label>Compare <input name=\"before\" list=\"runs\" placeholder=\"%s\" required></label>"
       "<label>with <input name=\"after\" list=\"runs\" value=\"%s\" required></label>"
       "<button>Compare</button><datalist id=\"runs\">",
       runs.items[1].record.run_id, runs.items[0].record.run_id);
  for (size_t i = 0; i < runs.count; i++)
    emit(page, "<option value=\"%s\">", runs.items[i].record.run_id);
  emit(page, "</datalist></form>\n");
}

Error *runs_page(Page *page) {
  size_t before = NEWEST;
  Error *err = page_integer(page, "before", NEWEST, &before);
  if (err) return err;
  RunSummaries runs = query_runs(page->query, (int64_t)before, RUNS_PER_PAGE);
  page_begin(page, SECTION_RUNS, "Runs");
  emit(page, "<h1>Runs</h1>\n");
  emit_compare_form(page, runs);
  table_begin(page, "Run|Started|>Took|Verdict|Results|Labels");
  for (const RunSummary *run = runs.items; run < runs.items + runs.count; run++) {
    emit(page, "<tr><td>");
    emit_link(page, href_run(page, run->record.run_id), run->record.run_id);
    if (run->record.baseline) emit(page, " <span class=\"chip\">pre-merge</span>");
    emit(page, "<td>%s<td class=\"n\">%s<td>", text_of_date(page, run->key),
         text_of_duration(page, run->key, run->record.finished_ms));
    emit_verdict(page, run);
    emit(page, "<td class=\"why\">%s<td>", counts_describe(page->arena, run->counts));
    emit_labels(page, run->record.labels);
    emit(page, "\n");
  }
  table_end(page);
  if (runs.count == RUNS_PER_PAGE && !page->site->static_paths)
    emit(page, "<p><a href=\"runs.html?before=%ld\">Older runs</a></p>\n",
         runs.items[runs.count - 1].key);
  page_end(page);
  return NULL;
}

// ---- One run

static void emit_comparisons(Page *page, const RunSummary *run) {
  RunSummaries earlier = query_runs(page->query, run->key, NEARBY_RUNS);
  size_t count = 0;
  for (size_t i = 0; i < earlier.count; i++) {
    const char *href = href_compare(page, earlier.items[i].record.run_id, run->record.run_id);
    if (!href) continue;
    emit_link(page, href, earlier.items[i].record.run_id);
    count++;
  }
  if (!count) emit(page, "no earlier run");
}

static void emit_run_facts(Page *page, const RunSummary *run, const Shard *shards) {
  const Record *record = &run->record;
  emit(page, "<h1>Run %s ", record->run_id);
  emit_verdict(page, run);
  emit(page, "</h1><p>%s", counts_describe(page->arena, run->counts));
  emit_labels(page, record->labels);
  emit(page, "</p>\n<dl>");
  emit_fact(page, "Started", text_of_date(page, run->key));
  emit_fact(page, "Took", text_of_duration(page, run->key, record->finished_ms));
  if (record->shard_count == 1) emit_fact(page, "Host", shards->host);
  emit_fact(page, "Snapshot", record->snapshot);
  if (record->baseline)
    emit_fact(
        page, "Pre-merge",
        arena_printf(page->arena, "kept out of history, and compared with %s%s", record->baseline,
                     query_run(page->query, record->baseline) ? "" : ", which is not a run here"));
  emit(page, "<dt>Compare with<dd class=\"links\">");
  emit_comparisons(page, run);
  emit(page, "</dl>\n");
}

static void emit_shards(Page *page, const RunSummary *run, const Shard *shards) {
  if (run->record.shard_count == 1) return;
  emit(page, "<details%s><summary>%ld of %ld shards reported</summary>\n",
       run->reported_shards < run->record.shard_count ? " open" : "", run->reported_shards,
       run->record.shard_count);
  table_begin(page, ">Shard|Host|Started|>Took");
  for (int has_reported = 0; has_reported < 2; has_reported++)
    for (const Shard *shard = shards; shard < shards + run->record.shard_count; shard++) {
      if (shard->has_reported != has_reported) continue;
      emit(page, "<tr><td class=\"n\">%ld<td>", shard - shards);
      if (has_reported) {
        emit(page, "%s<td>%s<td class=\"n\">%s\n", shard->host,
             text_of_date(page, shard->started_ms),
             text_of_duration(page, shard->started_ms, shard->finished_ms));
      } else {
        emit_badge(page, LOOK_MISSING, "missing");
        emit(page, "<td class=\"why\" colspan=\"2\">%s\n", shard->awaited);
      }
    }
  table_end(page);
  emit(page, "</details>\n");
}

static void emit_log_tail(Page *page, int64_t id) {
  const Row *row = query_row(page->query, id, ROWS_FULL);
  const char *log = row ? row->trial.result.log : NULL;
  if (!log) return;
  size_t size = strlen(log);
  const char *tail = size > LOG_TAIL_BYTES
                         ? strchr(log + size - LOG_TAIL_BYTES, '\n') ?: log + size - LOG_TAIL_BYTES
                         : log;
  emit(page, "<details><summary>%s</summary><pre>%s</pre></details>",
       tail == log ? "Log" : "End of the log", tail);
}

static void emit_troubles(Page *page, Rows rows) {
  size_t shown = 0;
  for (int severity = outcome_severity(OUTCOME_FAILURE); severity > outcome_severity(OUTCOME_PASS);
       severity--)
    for (const Row *row = rows.items; row < rows.items + rows.count; row++) {
      if (outcome_severity(row->trial.outcome) != severity) continue;
      if (!shown++) {
        emit(page, "<h2>Not passed</h2>\n");
        table_begin(page, "Result|Model|Case|Target|Why");
      }
      emit(page, "<tr>");
      emit_outcome_cell(page, row, true);
      emit_name_cells(page, &row->trial);
      emit(page, "<td class=\"why\"><p class=\"message\">%s</p>",
           trial_explain(page->arena, &row->trial));
      if (shown <= MAX_INLINE_LOGS) emit_log_tail(page, row->id);
      emit(page, "\n");
    }
  if (shown) table_end(page);
}

static void emit_passes(Page *page, const RunSummary *run, Rows rows) {
  if (!run->counts[OUTCOME_PASS]) return;
  const RunSummary *newest = query_runs(page->query, NEWEST, 1).items;
  bool is_newest = newest && newest->key == run->key;
  emit(page, "<h2>Passed</h2>\n");
  table_begin(page, "Result|Model|Case|Target|>Time|>Largest error|>Bound used");
  for (const Row *row = rows.items; row < rows.items + rows.count; row++) {
    if (row->trial.outcome != OUTCOME_PASS) continue;
    emit(page, "<tr>");
    emit_outcome_cell(page, row, is_newest || row->trial.result.warning);
    emit_name_cells(page, &row->trial);
    emit(page, "<td class=\"n\">%s<td class=\"n\">%s<td class=\"n\">",
         text_of_time(page->arena, row->trial.result.median_ms),
         text_of_error(page->arena, row->trial.result.max_abs_error));
    if (row->trial.result.warning) emit_badge(page, (Look){"warn", "!"}, "warning");
    emit(page, " %s\n", text_of_share(page->arena, row->bound_used));
  }
  table_end(page);
}

Error *run_page(Page *page) {
  const RunSummary *run;
  Error *err = page_find_run(page, name_unescape(page->arena, page->name), &run);
  if (err) return err;
  const Shard *shards = query_shards(page->query, run);
  Changes changes = query_run_changes(page->query, run->key, ALL_SHARDS, CARD_SLICE);
  Rows rows = query_run_rows(page->query, run, ROWS_BRIEF, WHOLE);
  page_begin(page, SECTION_RUNS, run->record.run_id);
  emit_run_facts(page, run, shards);
  emit_shards(page, run, shards);
  if (changes.count)
    emit(page, "<h2>%s</h2>\n",
         run->record.baseline ? "Against the baseline" : "Found by this run");
  emit_cards(page, changes);
  emit_troubles(page, rows);
  emit_passes(page, run, rows);
  page_end(page);
  return NULL;
}
