#include "nightly/dashboard/findings.h"

#include "nightly/dashboard/chart.h"

static const char *member_text(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

// Null stands for a number that is not finite.
static const char *member_number(Page *page, const json_t *object, const char *key) {
  const json_t *value = json_object_get(object, key);
  if (json_is_number(value)) return arena_printf(page->arena, "%g", json_number_value(value));
  return json_string_value(value) ?: "not finite";
}

static void emit_operations(Page *page, const char *term, const json_t *culprit) {
  const json_t *worst = json_object_get(culprit, "worst"), *op;
  size_t index;
  emit_fact(page, term, member_text(culprit, "name"));
  json_array_foreach (json_object_get(culprit, "ops"), index, op) {
    if (!index) emit(page, "<dt>Operations");
    emit(page, "<dd><code>%s</code> %s <span class=\"dim\">%s</span>", member_text(op, "op"),
         member_text(op, "name"), member_text(op, "type"));
  }
  if (member_text(worst, "index"))
    emit(page, "<dt>Worst element<dd>%s is %s, and should be %s", member_text(worst, "index"),
         member_text(worst, "got"), member_text(worst, "expected"));
}

static void emit_bound(Page *page, const json_t *bound) {
  if (!json_is_object(bound)) return;
  emit(page, "<dt>Would pass with<dd>atol %s, rtol %s for %s", member_number(page, bound, "atol"),
       member_number(page, bound, "rtol"), member_text(bound, "output"));
}

static void emit_non_finite(Page *page, const json_t *first) {
  if (!member_text(first, "name")) return;
  emit(page, "<dt>%s<dd>%s%s is %s",
       json_is_true(json_object_get(first, "overflow")) ? "First overflow" : "First not finite",
       member_text(first, "name"), member_text(first, "index"), member_text(first, "value"));
  const json_t *earlier;
  size_t index;
  json_array_foreach (json_object_get(first, "before"), index, earlier) {
    if (!index) emit(page, "<dt>Largest before it");
    emit(page, "<dd>%s in %s", member_number(page, earlier, "largest"),
         member_text(earlier, "name"));
  }
}

void emit_findings(Page *page, const Row *row) {
  const Trial *trial = &row->trial;
  const json_t *triage = trial->triage, *culprit = trial_culprit(trial),
               *dispatch = json_object_get(culprit, "dispatch");
  if (triage) {
    emit(page, "<h2>Triage</h2><section class=\"panel\"><p class=\"%s\">%s</p>\n<dl>",
         trial_triage_is_complete(trial) ? "" : "banner warn",
         trial_triage_summary(page->arena, trial));
    emit_fact(page, "Verdict", trial_triage_verdict(trial));
    emit_operations(page, "Culprit", culprit);
    emit_operations(page, "Suspects", json_object_get(triage, "suspects"));
    emit_bound(page, json_object_get(triage, "bound"));
    emit_non_finite(page, json_object_get(triage, "first_non_finite"));
    emit(page, "</dl>\n");
    emit_kernel_errors(page, json_object_get(triage, "kernels"),
                       json_is_integer(dispatch) ? (size_t)json_integer_value(dispatch) : SIZE_MAX);
  }
  if (row->has_reproducer)
    emit(page,
         "<p><a class=\"button\" href=\"%s\" download>Download the reproducer</a>"
         " <span class=\"dim\">%s</span></p>",
         href_reproducer(page, row->id), text_of_size(page->arena, trial->reproducer.size));
  if (triage) emit(page, "</section>\n");
}
