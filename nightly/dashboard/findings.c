#include "nightly/dashboard/findings.h"

#include "nightly/dashboard/chart.h"

// Gives the view the JSON object's text of the same name.
static void copy_text(View *view, const json_t *object, const char *key) {
  view_text(view, key, json_string_value(json_object_get(object, key)));
}

// Likewise for a number, where null stands for one that is not finite.
static void copy_number(View *view, const json_t *object, const char *key) {
  const json_t *value = json_object_get(object, key);
  if (json_is_number(value))
    view_printf(view, key, "%g", json_number_value(value));
  else
    view_text(view, key, json_string_value(value) ?: "not finite");
}

static void add_operations(View *view, const char *term, const json_t *culprit) {
  const json_t *worst = json_object_get(culprit, "worst"), *op;
  size_t index;
  View *group = view_add(view, "operation_groups");
  view_text(group, "term", term);
  copy_text(group, culprit, "name");
  json_array_foreach (json_object_get(culprit, "ops"), index, op) {
    View *operation = view_add(group, "operations");
    copy_text(operation, op, "op");
    copy_text(operation, op, "name");
    copy_text(operation, op, "type");
  }
  if (!json_is_string(json_object_get(worst, "index"))) return;
  View *element = view_add(group, "worst");
  copy_text(element, worst, "index");
  copy_text(element, worst, "got");
  copy_text(element, worst, "expected");
}

static void add_bound(View *view, const json_t *bound) {
  if (!json_is_object(bound)) return;
  View *item = view_add(view, "bound");
  copy_number(item, bound, "atol");
  copy_number(item, bound, "rtol");
  copy_text(item, bound, "output");
}

static void add_non_finite(View *view, const json_t *first) {
  if (!json_is_string(json_object_get(first, "name"))) return;
  View *item = view_add(view, "non_finite");
  view_flag(item, "is_overflow", json_is_true(json_object_get(first, "overflow")));
  copy_text(item, first, "name");
  copy_text(item, first, "index");
  copy_text(item, first, "value");
  const json_t *earlier;
  size_t index;
  json_array_foreach (json_object_get(first, "before"), index, earlier) {
    View *before = view_add(item, "before");
    copy_number(before, earlier, "largest");
    copy_text(before, earlier, "name");
  }
}

void add_findings(Page *page, View *view, const Row *row) {
  const Trial *trial = &row->trial;
  View *findings = view_add(view, "findings");
  const Row *source = query_reproducer_row(page->query, row);
  if (source) view_text(findings, "reproducer_href", href_reproducer(page, source->id));
  if (row->has_reproducer)
    view_text(findings, "reproducer_size", text_of_size(page->arena, trial->reproducer.size));
  else if (source)
    add_link(
        findings, "same_cause", href_result(page, source->id, true),
        arena_printf(page->arena, "%s, %s", source->trial.model, source->trial.result.case_name));
  if (!trial->triage) return;

  const json_t *triage = trial->triage, *culprit = trial_culprit(trial),
               *dispatch = json_object_get(culprit, "dispatch");
  view_flag(findings, "has_triage", true);
  view_flag(findings, "is_complete", trial_triage_is_complete(trial));
  view_text(findings, "summary", trial_triage_summary(page->arena, trial));
  view_text(findings, "verdict", trial_triage_verdict(trial));
  view_text(findings, "cause", trial_triage_cause(trial));
  if (json_is_integer(json_object_get(triage, "step"))) copy_number(findings, triage, "step");
  add_operations(findings, "Culprit", culprit);
  add_operations(findings, "Suspects", json_object_get(triage, "suspects"));
  add_bound(findings, json_object_get(triage, "bound"));
  add_non_finite(findings, json_object_get(triage, "first_non_finite"));
  add_kernel_chart(page, findings, json_object_get(triage, "kernels"),
                   json_is_integer(dispatch) ? (size_t)json_integer_value(dispatch) : SIZE_MAX);
}
