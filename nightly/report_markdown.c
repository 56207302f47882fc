// A report as Markdown, for the summary of a CI job.
#include <inttypes.h>
#include <string.h>

#include "nightly/label_links.h"
#include "nightly/report.h"
#include "tank/base/map.h"
#include "tank/base/text.h"

enum { MAX_MARKDOWN_ROWS = 100, MAX_MARKDOWN_CELL_BYTES = 300 };

static void markdown_text(Text *text, Arena *arena, const char *string) {
  bool is_long = string && strlen(string) > MAX_MARKDOWN_CELL_BYTES;
  if (is_long) string = arena_printf(arena, "%.*s...", MAX_MARKDOWN_CELL_BYTES, string);
  const char *valid = json_string_value(json_in_arena(arena, json_of_text(string ?: "")));
  for (const char *at = valid; *at; at++) {
    if (strchr("\\`*_[]<>|&~$#@", *at)) text_puts(text, "\\");
    text_append(text, (uint8_t)*at < ' ' ? " " : at, 1);
  }
}

// Leaves out the rows past the limit, which keeps the summary small enough for a CI page.
static void markdown_row(Text *text, Arena *arena, size_t index, const char *const cells[6]) {
  if (index > MAX_MARKDOWN_ROWS) return;
  for (size_t i = 0; i < 6; i++) {
    text_puts(text, "| ");
    markdown_text(text, arena, index < MAX_MARKDOWN_ROWS ? cells[i] : i ? "" : "and more");
    text_puts(text, " ");
  }
  text_puts(text, "|\n");
}

// Links each range of commits that the changes lie in, once.
static void markdown_ranges(Text *text, Arena *arena, const Report *report) {
  Map seen = {arena};
  for (size_t i = 0; i < report->changes.count && i < MAX_MARKDOWN_ROWS; i++) {
    const Change *change = &report->changes.items[i];
    for (size_t k = 0; k < change->difference_count; k++) {
      const Difference *difference = &change->differences[k];
      const char *url = difference_urls(arena, report->record->labels, difference).range;
      if (!url || !map_add(&seen, url)) continue;
      text_puts(text, seen.count == 1 ? "\n- [" : "- [");
      markdown_text(text, arena,
                    arena_printf(arena, "%s: %s to %s", difference->name, difference->before,
                                 difference->after));
      text_printf(text, "](%s)\n", url);
    }
  }
}

static void markdown_changes(Text *text, Arena *arena, Changes changes) {
  if (changes.count)
    text_puts(text,
              "\n### What is new\n\n| Change | Model | Case | Target | Detail | What differs "
              "|\n|---|---|---|---|---|---|\n");
  for (size_t i = 0; i < changes.count; i++) {
    const Change *change = &changes.items[i];
    markdown_row(text, arena, i,
                 (const char *[]){change_kind_name(change->kind), change->model, change->case_name,
                                  change->target, change_describe(arena, change),
                                  change_describe_differences(arena, change)});
  }
}

typedef enum { LIST_UNEXPECTED, LIST_WARNED, LIST_KNOWN, LIST_NONE } List;

static List list_of(const Trial *trial) {
  if (trial->outcome == OUTCOME_PASS) return trial->result.warning ? LIST_WARNED : LIST_NONE;
  if (trial->outcome == OUTCOME_COMPILED) return LIST_NONE;
  bool is_unexpected = outcome_info(trial->outcome)->fails_job || trial->outcome == OUTCOME_INFRA;
  return is_unexpected ? LIST_UNEXPECTED : LIST_KNOWN;
}

static void markdown_trials(Text *text, Arena *arena, const Record *record, List list) {
  static const char *const headings[] = {[LIST_UNEXPECTED] = "Unexpected",
                                         [LIST_WARNED] = "Passed with a warning",
                                         [LIST_KNOWN] = "Known"};
  size_t shown = 0;
  for (size_t i = 0; i < record->trial_count; i++) {
    const Trial *trial = &record->trials[i];
    if (list_of(trial) != list) continue;
    if (!shown)
      text_printf(text,
                  "\n### %s\n\n| Result | Model | Case | Target | Why | Triage |\n"
                  "|---|---|---|---|---|---|\n",
                  headings[list]);
    markdown_row(
        text, arena, shown++,
        (const char *[]){trial_label(arena, trial->outcome, trial->result.status), trial->model,
                         trial->result.case_name, trial->target,
                         list == LIST_WARNED ? trial->result.warning : trial_explain(arena, trial),
                         trial_triage_summary(arena, trial)});
  }
}

const char *report_markdown(Arena *arena, const Report *report) {
  const Record *record = report->record;
  int64_t counts[OUTCOME_COUNT] = {0};
  counts_add_record(counts, record);
  Text text = {0};
  text_puts(&text, "## tank run ");
  markdown_text(&text, arena, record->run_id);
  text_printf(&text, ": %s\n\n%s.\n",
              run_verdict_name(run_verdict(counts, report->missing_shard_count)),
              counts_describe(arena, counts));
  if (report->missing_shard_count) {
    text_printf(&text, "\n**Missing shards, of %" PRId64 ":**", record->shard_count);
    for (size_t i = 0; i < report->missing_shard_count; i++)
      text_printf(&text, "%s %" PRId64, i ? "," : "", report->missing_shards[i]);
    text_puts(&text, "\n");
  }
  markdown_changes(&text, arena, report->changes);
  markdown_ranges(&text, arena, report);
  for (List list = 0; list < LIST_NONE; list++) markdown_trials(&text, arena, record, list);
  return text_finish(&text, arena);
}
