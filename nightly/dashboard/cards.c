#include "nightly/dashboard/cards.h"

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

// A fact that changed in several ways, as artifacts do, is counted and not spelt out.
static void emit_shared_difference(Page *page, Changes card, const Difference *difference) {
  size_t changed = 0, alike = 0;
  for (size_t i = 0; i < card.count; i++) {
    const Difference *other = find_difference(&card.items[i], difference->name);
    changed += other != NULL;
    alike += other && same_text(other->before, difference->before) &&
             same_text(other->after, difference->after);
  }
  if (alike == card.count)
    emit_differences(page, difference, 1);
  else
    emit(page, " <span class=\"chip\">%s <code>in %zu of %zu</code></span>", difference->name,
         changed, card.count);
}

static void emit_cause(Page *page, Changes card) {
  Map seen = {page->arena};
  emit(page, "<p class=\"cause\"><span>What changed</span>");
  for (const Change *change = card.items; change < card.items + card.count; change++)
    for (size_t i = 0; i < change->difference_count; i++) {
      if (map_add(&seen, change->differences[i].name))
        emit_shared_difference(page, card, &change->differences[i]);
    }
  emit(page, "%s</p>\n", seen.count ? "" : " No recorded fact or label.");
}

static void emit_heading(Page *page, Changes card) {
  static const char *const words[CHANGE_KIND_COUNT] = {[CHANGE_BROKE] = "Broke",
                                                       [CHANGE_SLOWER] = "Slower",
                                                       [CHANGE_LESS_ACCURATE] = "Less accurate",
                                                       [CHANGE_FIXED] = "Fixed",
                                                       [CHANGE_FASTER] = "Faster",
                                                       [CHANGE_MORE_ACCURATE] = "More accurate"};
  const Change *first = card.items;
  bool was_good =
      change_is_worse(first->kind) && same_text(first->status_before, status_name(STATUS_PASS));
  emit(page, "<div class=\"top\"><h3>");
  emit_badge(page, look_of_change(first->kind), words[first->kind]);
  emit(page, " %s on %s</h3><p>", text_of_count(page->arena, card.count, "case"), first->target);
  if (first->run_before) {
    emit(page, "%s ", was_good ? "last good" : "from");
    emit_link(page, href_run(page, first->run_before), first->run_before);
  }
  emit(page, " %s ", !first->run_before ? "first seen in" : was_good ? "· first bad" : "to");
  emit_link(page, href_run(page, first->run_after), first->run_after);
  const char *comparison = href_compare(page, first->run_before, first->run_after);
  if (comparison) emit(page, " · <a href=\"%s\">compare</a>", comparison);
  emit(page, "</p></div>\n");
}

static void emit_diagnosis(Page *page, const Change *change) {
  Growths growths = diagnosis_growth(page->query, change);
  for (size_t i = 0; i < growths.count; i++)
    emit(page, "%s<code>%s</code> +%s", i ? ", " : "Grew: ", growths.items[i].name,
         text_of_time(page->arena, growths.items[i].after_ms - growths.items[i].before_ms));

  const Row *row = change->kind == CHANGE_BROKE
                       ? query_row(page->query, change->result_after, ROWS_SUMMARY)
                       : NULL;
  if (!row) return;
  const char *verdict =
      trial_triage_is_complete(&row->trial) ? trial_triage_verdict(&row->trial) : "incomplete";
  const char *culprit = json_string_value(json_object_get(trial_culprit(&row->trial), "name"));
  const char *follows =
      follows_sentence(diagnosis_follows(&row->trial, query_peers(page->query, row)));
  if (!verdict && !follows) return;
  emit(page, "<p class=\"finding\">");
  if (verdict) emit(page, "Triage: <b>%s</b>", verdict);
  if (culprit) emit(page, " <code>%s</code>", culprit);
  emit(page, "%s%s", verdict ? ". " : "", follows);
  if (row->has_reproducer)
    emit(page, " <a href=\"%s\">Reproducer</a>", href_reproducer(page, row->id));
  emit(page, "</p>");
}

static void emit_row(Page *page, const Change *change, bool diagnoses) {
  emit(page, "<tr><td>");
  emit_link(page, href_model(page, change->model), change->model);
  emit(page, " <span class=\"dim\">%s</span><td>", change->case_name);
  emit_link(page, href_result(page, change->result_after, true),
            change_describe(page->arena, change));
  emit(page, "<td class=\"why\">");
  if (change->kind == CHANGE_BROKE && change->message)
    emit(page, "<p class=\"message\">%s</p>", change->message);
  if (diagnoses) emit_diagnosis(page, change);
  if (change->note) emit(page, "<p class=\"note\">Acknowledged: %s</p>", change->note);
  emit(page, "<td class=\"n dim\">#%ld\n", change->id);
}

static void emit_acknowledgement(Page *page, Changes card) {
  Text ids = {0};
  for (size_t i = 0; i < card.count; i++)
    if (card.items[i].is_regression)
      markup_printf(&ids, "%s%ld", ids.size ? "," : "", card.items[i].id);
  const char *list = text_finish(&ids, page->arena);
  if (!*list) return;
  emit(page, "<details><summary>Acknowledge</summary>");
  if (page->site->token)
    emit(page,
         "<form method=\"post\" action=\"%sacknowledge\">"
         "<input type=\"hidden\" name=\"changes\" value=\"%s\">"
         "<label class=\"wide\">Note <input name=\"note\" required></label>"
         "<label>Token <input type=\"password\" name=\"token\" required></label>"
         "<button>Acknowledge</button></form>",
         page->root, list);
  else
    emit_command(page,
                 arena_printf(page->arena, "tank report --acknowledge %s --note 'why'", list));
  emit(page, "</details>");
}

static void emit_card(Page *page, Changes card, size_t *diagnoses_left) {
  emit(page, "<article class=\"card %s\">", look_of_change(card.items->kind).tone);
  emit_heading(page, card);
  if (card.items->run_before) emit_cause(page, card);
  emit(page, "<table>");
  for (size_t i = 0; i < card.count; i++) {
    if (i == SHOWN_ROWS)
      emit(page, "</table><details><summary>%zu more</summary><table>", card.count - i);
    bool diagnoses = i < SHOWN_ROWS && *diagnoses_left;
    *diagnoses_left -= diagnoses;
    emit_row(page, &card.items[i], diagnoses);
  }
  emit(page, "</table>");
  if (card.count > SHOWN_ROWS) emit(page, "</details>");
  emit_acknowledgement(page, card);
  emit(page, "</article>\n");
}

void emit_cards(Page *page, Changes changes) {
  size_t count = MIN(changes.count, MAX_CARD_CHANGES), diagnoses_left = MAX_DIAGNOSES;
  for (size_t first = 0, end; first < count; first = end) {
    for (end = first + 1; end < count && share_card(&changes.items[first], &changes.items[end]);)
      end++;
    emit_card(page, (Changes){changes.items + first, end - first}, &diagnoses_left);
  }
  if (changes.count > count)
    emit(page,
         "<p class=\"dim\">These are the first %zu."
         " The API and <code>tank report --json</code> list all.</p>\n",
         count);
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
