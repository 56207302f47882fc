#include "nightly/dashboard/page.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/version.h"

// ---- Parameters

const char *page_parameter(const Page *page, const char *name) {
  const char *value = map_get(&page->request->parameters, name);
  return value && *value ? value : NULL;
}

static bool parse_count(const char *text, size_t max, size_t *out_count) {
  char *end;
  errno = 0;
  unsigned long long count = strtoull(text, &end, 10);
  if (errno || *text < '0' || *text > '9' || *end || count > max) return false;
  *out_count = count;
  return true;
}

Error *page_integer(const Page *page, const char *name, size_t max, size_t *value) {
  const char *text = page_parameter(page, name);
  if (!text || parse_count(text, max, value)) return NULL;
  return error_new(ERROR_INPUT, "%s takes a whole number from 0 to %zu, not \"%s\"", name, max,
                   text);
}

Error *page_find_run(const Page *page, const char *run_id, const RunSummary **out_run) {
  if (!run_id) return error_new(ERROR_INPUT, "a run must be named");
  if ((*out_run = query_run(page->query, run_id))) return NULL;
  return error_new(ERROR_NOT_FOUND, "no run \"%s\"", run_id);
}

Error *page_find_row(const Page *page, const Row **out_row) {
  size_t id;
  if (parse_count(page->name, INT64_MAX, &id) &&
      (*out_row = query_row(page->query, (int64_t)id, ROWS_FULL)))
    return NULL;
  return error_new(ERROR_NOT_FOUND, "no result \"%s\"", page->name);
}

// ---- HTML

void page_begin(Page *page, Section section, const char *title) {
  static const char *const sections[][2] = {[SECTION_OVERVIEW] = {"index", "Overview"},
                                            [SECTION_RUNS] = {"runs", "Runs"},
                                            [SECTION_ZOO] = {"zoo", "Zoo"}};
  emit(page,
       "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
       "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
       "<title>%s · tank</title>\n<link rel=\"icon\" href=\"data:,\">\n"
       "<link rel=\"stylesheet\" href=\"%s\">\n<header><nav><b>tank</b>",
       title, href_of(page, "", "style", ".css"));
  for (size_t i = 0; i < COUNT_OF(sections); i++)
    emit(page, "<a href=\"%s\" aria-current=\"%s\">%s</a>",
         href_of(page, "", sections[i][0], ".html"), i == section ? "page" : "false",
         sections[i][1]);
  emit(page, "</nav></header>\n<main>\n");
}

void page_end(Page *page) {
  emit(page, "</main>\n<footer>tank " TANK_VERSION "</footer>\n</html>\n");
}

void table_begin(Page *page, const char *headings) {
  emit(page, "<div class=\"scroll\"><table><thead><tr>");
  for (const char *at = headings; *at;) {
    bool is_number = *at == '>';
    size_t length = strcspn(at += is_number, "|");
    emit(page, "<th class=\"%s\">%s", is_number ? "n" : "", arena_strndup(page->arena, at, length));
    at += length + (at[length] == '|');
  }
  emit(page, "<tbody>\n");
}

void table_end(Page *page) { emit(page, "</table></div>\n"); }

void emit_fact(Page *page, const char *term, const char *value) {
  if (value && *value) emit(page, "<dt>%s<dd>%s</dd>", term, value);
}

void emit_labels(Page *page, json_t *labels) {
  const char *key;
  json_t *value;
  json_object_foreach (labels, key, value)
    emit(page, " <span class=\"chip\">%s <code>%s</code></span>", key, json_string_value(value));
}

void emit_differences(Page *page, const Difference *differences, size_t count) {
  for (const Difference *difference = differences; difference < differences + count; difference++)
    emit(page, " <span class=\"chip\">%s <code>%s</code> → <code>%s</code></span>",
         difference->name, text_of_fact(page->arena, difference->before),
         text_of_fact(page->arena, difference->after));
}

void emit_command(Page *page, const char *command) {
  if (command) emit(page, "<pre class=\"command\">%s</pre>\n", command);
}

const char *text_of_date(Page *page, int64_t time_ms) {
  return timestamp_format(page->arena, time_ms, "%F %R UTC");
}

static const struct {
  Look look;
  int severity;
} outcomes[OUTCOME_COUNT] = {
    [OUTCOME_PASS] = {{"good", "✓"}, 0},        [OUTCOME_SKIPPED] = {{"mute", "–"}, 1},
    [OUTCOME_KNOWN_FLAKE] = {{"mute", "≈"}, 2}, [OUTCOME_KNOWN_FAILURE] = {{"mute", "○"}, 3},
    [OUTCOME_INFRA] = {{"warn", "?"}, 4},       [OUTCOME_UNEXPECTED_PASS] = {{"warn", "!"}, 5},
    [OUTCOME_FLAKE] = {{"warn", "≈"}, 6},       [OUTCOME_FAILURE] = {{"bad", "✕"}, 7},
};

Look look_of_outcome(Outcome outcome) { return outcomes[outcome].look; }

int outcome_severity(Outcome outcome) { return outcomes[outcome].severity; }

Look look_of_change(ChangeKind kind) {
  static const Look looks[CHANGE_KIND_COUNT] = {
      [CHANGE_BROKE] = {"bad", "✕"},          [CHANGE_SLOWER] = {"warn", "▲"},
      [CHANGE_LESS_ACCURATE] = {"warn", "◆"}, [CHANGE_FIXED] = {"good", "✓"},
      [CHANGE_FASTER] = {"good", "▼"},        [CHANGE_MORE_ACCURATE] = {"good", "◇"},
  };
  return looks[kind];
}

Look look_of_verdict(RunVerdict verdict) {
  return verdict == RUN_INCOMPLETE
             ? LOOK_MISSING
             : look_of_outcome(verdict == RUN_PASSED ? OUTCOME_PASS : OUTCOME_FAILURE);
}

void emit_badge(Page *page, Look look, const char *word) {
  emit(page, "<span class=\"badge %s\">%s %s</span>", look.tone, look.sign, word);
}

void emit_verdict(Page *page, const RunSummary *run) {
  size_t missing = (size_t)(run->record.shard_count - run->reported_shards);
  RunVerdict verdict = run_verdict(run->counts, missing);
  emit_badge(page, look_of_verdict(verdict), run_verdict_name(verdict));
  if (!missing) return;
  emit(page, " ");
  emit_badge(page, LOOK_MISSING,
             arena_printf(page->arena, "%s missing", text_of_count(page->arena, missing, "shard")));
}

void emit_outcome(Page *page, const Trial *trial) {
  emit_badge(page, look_of_outcome(trial->outcome),
             trial_label(page->arena, trial->outcome, trial->result.status));
}

// ---- Links

// `name` is escaped already.
static const char *href_of_escaped(Page *page, const char *folder, const char *name,
                                   const char *extension) {
  enum { MAX_FILE_NAME_BYTES = 240 };
  const char *href = arena_printf(page->arena, "%s%s%s%s", page->root, folder, name, extension);
  if (!page->site->static_paths) return href;
  if (strlen(name) > MAX_FILE_NAME_BYTES) return NULL;
  map_add(page->site->static_paths, href + strlen(page->root));
  return href;
}

const char *href_of(Page *page, const char *folder, const char *name, const char *extension) {
  return href_of_escaped(page, folder, name_escape(page->arena, name), extension);
}

const char *href_model(Page *page, const char *model) {
  return href_of(page, "model/", model, ".html");
}

static bool has_run_page(const Page *page, const char *run_id) {
  return run_id && (!page->site->static_runs || map_find(page->site->static_runs, run_id));
}

const char *href_run(Page *page, const char *run_id) {
  return has_run_page(page, run_id) ? href_of(page, "run/", run_id, ".html") : NULL;
}

const char *href_compare(Page *page, const char *before_id, const char *after_id) {
  if (!has_run_page(page, before_id) || !has_run_page(page, after_id)) return NULL;
  const char *names = arena_printf(page->arena, "%s,%s", name_escape(page->arena, before_id),
                                   name_escape(page->arena, after_id));
  return href_of_escaped(page, "compare/", names, ".html");
}

const char *href_result(Page *page, int64_t id, bool is_notable) {
  if (id < 0 || (page->site->static_paths && !is_notable)) return NULL;
  return href_of_escaped(page, "result/", arena_printf(page->arena, "%" PRId64, id), ".html");
}

const char *href_reproducer(Page *page, int64_t id) {
  return href_of_escaped(page, "reproducer/", arena_printf(page->arena, "%" PRId64, id), ".zip");
}

void emit_link(Page *page, const char *href, const char *text) {
  if (href)
    emit(page, "<a href=\"%s\">%s</a>", href, text);
  else
    emit(page, "%s", text);
}

void emit_outcome_cell(Page *page, const Row *row, bool is_notable) {
  const char *href = href_result(page, row->id, is_notable || row->trial.outcome != OUTCOME_PASS);
  emit(page, "<td>");
  if (href) emit(page, "<a href=\"%s\">", href);
  emit_outcome(page, &row->trial);
  if (href) emit(page, "</a>");
}

void emit_name_cells(Page *page, const Trial *trial) {
  emit(page, "<td>");
  emit_link(page, href_model(page, trial->model), trial->model);
  emit(page, "<td>%s<td>%s", trial->result.case_name, trial->target);
}
