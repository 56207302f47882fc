#include "nightly/dashboard/cards.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "nightly/history/diagnosis.h"

enum { SHOWN_ROWS = 6, MAX_DIAGNOSES = 24 };

static bool share_card(const Change *a, const Change *b) {
  return a->kind == b->kind && same_text(a->target, b->target) &&
         same_text(a->run_before, b->run_before) && same_text(a->run_after, b->run_after);
}

static const Difference *find_difference(const Change *change, const char *name) {
  for (size_t i = 0; i < change->difference_count; i++)
    if (strcmp(change->differences[i].name, name) == 0) return &change->differences[i];
  return NULL;
}

// If the fact changed in the same way for all the card's changes, shows the two values. Otherwise,
// as for artifacts, shows only how many it changed for.
static void add_shared_difference(Page *page, View *view, Changes card, const json_t *labels,
                                  const Difference *difference) {
  size_t changed = 0, alike = 0;
  for (size_t i = 0; i < card.count; i++) {
    const Difference *other = find_difference(&card.items[i], difference->name);
    changed += other != NULL;
    alike += other && same_text(other->before, difference->before) &&
             same_text(other->after, difference->after);
  }
  if (alike == card.count)
    add_difference_chips(page, view, labels, difference, 1);
  else
    add_chip(view, difference->name,
             arena_printf(page->arena, "in %zu of %zu", changed, card.count));
}

static void add_what_changed(Page *page, View *view, Changes card) {
  Map seen = {page->arena};
  const json_t *labels = labels_of_run(page, card.items->run_after);
  for (const Change *change = card.items; change < card.items + card.count; change++)
    for (size_t i = 0; i < change->difference_count; i++)
      if (map_add(&seen, change->differences[i].name))
        add_shared_difference(page, view, card, labels, &change->differences[i]);
}

// The changes of one case stand together.
static size_t count_cases(Changes card) {
  size_t count = 1;
  for (const Change *change = card.items + 1; change < card.items + card.count; change++)
    count += !same_text(change->model, change[-1].model) ||
             !same_text(change->case_name, change[-1].case_name);
  return count;
}

static void add_heading(Page *page, View *view, Changes card) {
  static const char *const words[CHANGE_KIND_COUNT] = {[CHANGE_BROKE] = "Broke",
                                                       [CHANGE_SLOWER] = "Slower",
                                                       [CHANGE_LESS_ACCURATE] = "Less accurate",
                                                       [CHANGE_FIXED] = "Fixed",
                                                       [CHANGE_FASTER] = "Faster",
                                                       [CHANGE_MORE_ACCURATE] = "More accurate"};
  const Change *first = card.items;
  set_style(view, style_of_change(first->kind));
  add_badge(view, "kind", style_of_change(first->kind), words[first->kind]);
  view_text(view, "cases", text_of_count(page->arena, count_cases(card), "case"));
  view_text(view, "target", first->target);
  view_flag(view, "was_good",
            change_is_worse(first->kind) &&
                (same_text(first->status_before, status_name(STATUS_PASS)) ||
                 same_text(first->status_before, status_name(STATUS_COMPILED))));
  if (first->run_before) add_run_link(page, view, "run_before", first->run_before);
  add_run_link(page, view, "run_after", first->run_after);
  view_text(view, "compare_href", href_compare(page, first->run_before, first->run_after));
}

static void add_grown_kernels(Page *page, View *view, const Change *change) {
  Growths growths = diagnosis_growth(page->query, change);
  for (const Growth *growth = growths.items; growth < growths.items + growths.count; growth++) {
    View *kernel = view_add(view, "grown_kernels");
    view_flag(kernel, "is_first", growth == growths.items);
    view_text(kernel, "name", growth->name);
    view_text(kernel, "time", text_of_time(page->arena, growth->after_ms - growth->before_ms));
  }
}

static void add_diagnosis(Page *page, View *view, const Row *row) {
  const char *verdict =
      trial_triage_is_complete(&row->trial) ? trial_triage_verdict(&row->trial) : "incomplete";
  const char *follows =
      follows_sentence(diagnosis_follows(&row->trial, query_peers(page->query, row)));
  if (!verdict && !follows) return;
  View *diagnosis = view_add(view, "diagnosis");
  view_text(diagnosis, "verdict", verdict);
  view_text(diagnosis, "culprit",
            json_string_value(json_object_get(trial_culprit(&row->trial), "name")));
  view_text(diagnosis, "follows", follows);
  const Row *source = query_reproducer_row(page->query, row);
  if (source) view_text(diagnosis, "reproducer_href", href_reproducer(page, source->id));
}

static void fill_row(Page *page, View *view, const Change *change) {
  add_link(view, "model", href_model(page, change->model), change->model);
  view_text(view, "case", change->case_name);
  add_link(view, "change", href_result(page, change->result_after, true),
           change_describe(page->arena, change));
  if (change->kind == CHANGE_BROKE) view_text(view, "message", change->message);
  view_text(view, "note", change->note);
  view_number(view, "id", change->id);
}

static void add_acknowledgement(Page *page, View *view, Changes card) {
  Text ids = {0};
  for (size_t i = 0; i < card.count; i++)
    if (card.items[i].is_regression)
      text_printf(&ids, "%s%" PRId64, ids.size ? "," : "", card.items[i].id);
  view_text(view, "regression_ids", text_finish(&ids, page->arena));
  if (page->site->token) view_printf(view, "form_action", "%sacknowledge", page->root);
}

static void fill_card(Page *page, View *view, Changes card, size_t *diagnoses_left) {
  add_heading(page, view, card);
  add_what_changed(page, view, card);
  Map causes = {page->arena};
  for (size_t i = 0; i < card.count; i++) {
    const Change *change = &card.items[i];
    View *row = view_add(view, i < SHOWN_ROWS ? "rows" : "more_rows");
    fill_row(page, row, change);
    if (i >= SHOWN_ROWS || !*diagnoses_left) continue;
    --*diagnoses_left;
    add_grown_kernels(page, row, change);
    const Row *failure = change->kind == CHANGE_BROKE
                             ? query_row(page->query, change->result_after, ROWS_SUMMARY)
                             : NULL;
    if (!failure) continue;
    add_diagnosis(page, row, failure);
    // A finding's case is named after its cause already.
    const char *cause = model_is_random(change->model) ? NULL : trial_triage_cause(&failure->trial);
    if (cause && map_add(&causes, cause)) view_text(view_add(view, "causes"), "cause", cause);
  }
  if (card.count > SHOWN_ROWS) view_count(view, "more_count", card.count - SHOWN_ROWS);
  add_acknowledgement(page, view, card);
}

void add_cards(Page *page, View *view, Changes changes) {
  size_t count = MIN(changes.count, MAX_CARD_CHANGES), diagnoses_left = MAX_DIAGNOSES;
  for (size_t first = 0, end; first < count; first = end) {
    for (end = first + 1; end < count && share_card(&changes.items[first], &changes.items[end]);)
      end++;
    fill_card(page, view_add(view, "cards"), (Changes){changes.items + first, end - first},
              &diagnoses_left);
  }
  if (changes.count > count) view_count(view, "changes_cut_at", count);
}

Error *acknowledge_form(Page *page) {
  int64_t *ids = NULL;
  size_t count = 0;
  Error *err =
      change_parse_ids(page->arena, page_parameter(page, "changes") ?: "", &ids, &count)
          ?: results_acknowledge(page->query.results, ids, count, page_parameter(page, "note"));
  page->reply.status = 303;
  page->reply.header = (Header){"Location", "index.html"};
  return err;
}
