#include "nightly/dashboard/parts.h"

#include "nightly/label_links.h"

const char *text_of_date(Page *page, int64_t time_ms) {
  return timestamp_format(page->arena, time_ms, "%F %R UTC");
}

const json_t *labels_of_run(Page *page, const char *run_id) {
  const RunSummary *run = query_run(page->query, run_id);
  return run ? run->record.labels : NULL;
}

static const struct {
  Style style;
  int severity;
} outcomes[OUTCOME_COUNT] = {
    [OUTCOME_COMPILED] = {{"info", "◐"}, 0},        [OUTCOME_PASS] = {{"good", "✓"}, 0},
    [OUTCOME_SKIPPED] = {{"mute", "–"}, 1},         [OUTCOME_KNOWN_FLAKE] = {{"mute", "≈"}, 2},
    [OUTCOME_KNOWN_FAILURE] = {{"mute", "○"}, 3},   [OUTCOME_INFRA] = {{"warn", "?"}, 4},
    [OUTCOME_UNEXPECTED_PASS] = {{"warn", "!"}, 5}, [OUTCOME_FLAKE] = {{"warn", "≈"}, 6},
    [OUTCOME_FAILURE] = {{"bad", "✕"}, 7},
};

Style style_of_outcome(Outcome outcome) { return outcomes[outcome].style; }

int outcome_severity(Outcome outcome) { return outcomes[outcome].severity; }

Style style_of_change(ChangeKind kind) {
  static const Style styles[CHANGE_KIND_COUNT] = {
      [CHANGE_BROKE] = {"bad", "✕"},          [CHANGE_SLOWER] = {"warn", "▲"},
      [CHANGE_LESS_ACCURATE] = {"warn", "◆"}, [CHANGE_FIXED] = {"good", "✓"},
      [CHANGE_FASTER] = {"good", "▼"},        [CHANGE_MORE_ACCURATE] = {"good", "◇"},
  };
  return styles[kind];
}

static Style style_of_verdict(RunVerdict verdict) {
  if (verdict == RUN_COMPILED) return style_of_outcome(OUTCOME_COMPILED);
  return verdict == RUN_INCOMPLETE
             ? STYLE_MISSING
             : style_of_outcome(verdict == RUN_PASSED ? OUTCOME_PASS : OUTCOME_FAILURE);
}

void set_style(View *view, Style style) {
  view_text(view, "tone", style.tone);
  view_text(view, "sign", style.sign);
}

void add_link(View *view, const char *name, const char *href, const char *text) {
  View *link = view_add(view, name);
  view_text(link, "href", href);
  view_text(link, "text", text);
}

void add_run_link(Page *page, View *view, const char *name, const char *run_id) {
  add_link(view, name, href_run(page, run_id), run_id);
}

View *add_badge(View *view, const char *name, Style style, const char *word) {
  View *badge = view_add(view, name);
  set_style(badge, style);
  view_text(badge, "word", word);
  return badge;
}

void add_outcome(Page *page, View *view, const Trial *trial, const char *href) {
  const char *label = trial_label(page->arena, trial->outcome, trial->result.status);
  view_text(add_badge(view, "outcome", style_of_outcome(trial->outcome), label), "href", href);
}

void add_outcome_link(Page *page, View *view, const Row *row, bool is_notable) {
  is_notable |= outcome_severity(row->trial.outcome) > outcome_severity(OUTCOME_PASS);
  add_outcome(page, view, &row->trial, href_result(page, row->id, is_notable));
}

void add_names(Page *page, View *view, const Trial *trial) {
  add_link(view, "model", href_model(page, trial->model), trial->model);
  view_text(view, "case", trial->result.case_name);
  view_text(view, "target", trial->target);
}

View *add_explained_row(Page *page, View *view, const char *name, const Row *row) {
  View *item = view_add(view, name);
  add_outcome_link(page, item, row, true);
  add_names(page, item, &row->trial);
  view_text(item, "why", trial_explain(page->arena, &row->trial));
  return item;
}

void add_measures(Page *page, View *view, const Result *result) {
  view_text(view, "time", text_of_times(page->arena, result));
  view_text(view, "error", text_of_error(page->arena, result->max_abs_error));
}

void add_run(Page *page, View *view, const RunSummary *run) {
  add_run_link(page, view, "run", run->record.run_id);
  view_text(view, "date", text_of_date(page, run->key));
  view_text(view, "counts", counts_describe(page->arena, run->counts));

  size_t missing = run_missing_shard_count(run);
  RunVerdict verdict = run_verdict(run->counts, missing);
  add_badge(view, "verdict", style_of_verdict(verdict), run_verdict_name(verdict));
  if (missing)
    add_badge(
        view, "missing_shards", STYLE_MISSING,
        arena_printf(page->arena, "%s missing", text_of_count(page->arena, missing, "shard")));

  const char *key;
  json_t *value;
  json_object_foreach (run->record.labels, key, value)
    view_text(add_chip(view, key, json_string_value(value)), "href",
              label_url(page->arena, run->record.labels, key, json_string_value(value)));
}

View *add_chip(View *view, const char *name, const char *value) {
  View *chip = view_add(view, "chips");
  view_text(chip, "name", name);
  view_text(chip, "value", value);
  return chip;
}

void add_difference_chips(Page *page, View *view, const json_t *labels,
                          const Difference *differences, size_t count) {
  for (const Difference *difference = differences; difference < differences + count; difference++) {
    const char *lost, *gained;
    if (difference_in_words(page->arena, difference, &lost, &gained)) {
      View *chip = add_chip(view, difference->name, NULL);
      view_text(chip, "removed", lost);
      view_text(chip, "added", gained);
      continue;
    }
    View *chip = add_chip(view, difference->name, text_of_fact(page->arena, difference->before));
    view_text(chip, "new_value", text_of_fact(page->arena, difference->after));
    DifferenceUrls urls = difference_urls(page->arena, labels, difference);
    view_text(chip, "href", urls.before);
    view_text(chip, "new_href", urls.after);
    view_text(chip, "range_href", urls.range);
  }
}
