#include "nightly/job/expectation.h"

#include <float.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "tank/base/text.h"
#include "tank/base/words.h"
#include "tank/formats/document.h"

const ExpectationKey expectation_keys[] = {
    {"model", offsetof(Expectation, model)},
    {"case", offsetof(Expectation, case_name)},
    {"target", offsetof(Expectation, target)},
    {"backend", offsetof(Expectation, backend)},
    {"device", offsetof(Expectation, device), .is_partial = true},
    {"driver", offsetof(Expectation, driver), .is_partial = true},
    {"build", offsetof(Expectation, build), .is_partial = true},
    {"message", offsetof(Expectation, message), .is_partial = true, .is_symptom = true},
    {"kernel", offsetof(Expectation, kernel), .is_partial = true, .is_symptom = true},
    {NULL},
};

static unsigned bit(Status status) { return 1u << status; }

static unsigned any_failure(void) {
  unsigned statuses = 0;
  for (int status = 0; status < STATUS_COUNT; status++)
    if (status_is_failure((Status)status)) statuses |= bit((Status)status);
  return statuses;
}

static Error *read_statuses(Arena *arena, const DocNode *node, Expectation *entry) {
  DocItems items = document_list(node);
  for (size_t i = 0; i < items.count; i++) {
    const DocNode *item = &items.items[i];
    const char *name = "";
    Status status = STATUS_CRASH;
    Error *err = document_string(item, &name);
    bool is_any = strcasecmp(name, "fail") == 0;
    if (err || (!is_any && (err = document_wrap(item, status_parse(name, &status))))) return err;
    if (status == STATUS_INFRA)
      return document_error(item, "infra says nothing of a model, and cannot be expected");
    if (status == STATUS_COMPILED) status = STATUS_PASS;  // Each is the best that a target gives.
    if (status == STATUS_PASS && items.count > 1)
      return document_error(item, "for what may fail or pass, write `flaky: true`");
    unsigned statuses = is_any ? any_failure() : bit(status);
    if (!(statuses & ~entry->statuses)) continue;
    entry->statuses |= statuses;
    name = is_any ? "fail" : status_name(status);
    entry->status_text = i ? arena_printf(arena, "%s or %s", entry->status_text, name) : name;
  }
  return NULL;
}

// Limits a glob's groups. fnmatch takes exponential time on repeating groups, *(...) and +(...),
// and each other group multiplies its time by the name's length.
static Error *check_groups(const DocNode *node, const char *glob) {
  enum { MAX_GROUPS = 2 };
  size_t count = 0;
  for (const char *at = glob; *at && at[1]; at += 1 + (*at == '\\'))
    if (at[1] == '(' && strchr("@?!*+", *at) && (++count > MAX_GROUPS || strchr("*+", *at)))
      return document_error(node, "%s may have at most %d groups, each @(a|b), ?(a|b) or !(a|b)",
                            node->key, MAX_GROUPS);
  return NULL;
}

static Error *read_pattern(const DocNode *node, Expectation *entry, const ExpectationKey *key) {
  enum { MAX_GLOB_BYTES = 4096 };
  const char **glob = expectation_pattern(entry, key);
  Error *err = node->kind == DOC_NULL ? NULL : document_string(node, glob);
  if (err) return err;
  // An empty value is refused, since it would make the entry match everything.
  if (!*glob || !**glob) return document_error(node, "%s is empty", key->name);
  if (strlen(*glob) > MAX_GLOB_BYTES)
    return document_error(node, "%s is longer than the limit of %d bytes", key->name,
                          MAX_GLOB_BYTES);
  return key->is_partial ? NULL : check_groups(node, *glob);
}

static Error *read_max_error(const DocNode *node, Expectation *entry) {
  // An empty value is refused, since it would remove the bound.
  if (node->kind == DOC_NULL) return document_error(node, "max_error is empty");
  entry->has_max_error = true;
  entry->max_error = INFINITY;
  bool is_infinite =
      node->kind == DOC_SCALAR && strcasecmp(node->text + (*node->text == '.'), "inf") == 0;
  return is_infinite ? NULL : document_number(node, 0, DBL_MAX, &entry->max_error);
}

static Error *read_step(const DocNode *node, Expectation *entry) {
  if (node->kind == DOC_NULL) return document_error(node, "step is empty");
  int64_t step = 0;
  Error *err = document_integer(node, 0, MAX_CASE_STEPS - 1, &step);
  entry->has_step = true;
  entry->step = (size_t)step;
  return err;
}

static bool names_results(const Expectation *entry) {
  for (const ExpectationKey *key = expectation_keys; key->name; key++)
    if (!key->is_symptom && *expectation_pattern(entry, key)) return true;
  return false;
}

static Error *check_symptoms(const DocNode *node, const Expectation *entry) {
  bool has_numbers = entry->has_max_error || entry->kernel;
  bool is_failure = !entry->is_skipped && entry->statuses != bit(STATUS_PASS);
  if ((has_numbers || entry->message || entry->has_step) && !is_failure)
    return document_error(node, "step, max_error, message and kernel describe a failure, not a %s",
                          entry->is_skipped ? "skip" : "pass");
  if (has_numbers && !(entry->statuses & bit(STATUS_MISMATCH)))
    return document_error(node, "max_error and kernel are only for the status mismatch");
  return NULL;
}

static Error *read_entry(Arena *arena, const DocNode *node, Expectation *entry) {
  entry->line = node->line;
  Error *err = document_check_keys(
      node, NULL,
      KEYS("model", "case", "target", "backend", "device", "driver", "build", "status", "max_error",
           "message", "kernel", "step", "reason", "flaky", "skip"));
  for (size_t i = 0; !err && i < node->count; i++) {
    const DocNode *item = &node->items[i];
    if (strcmp(item->key, "max_error") == 0) err = read_max_error(item, entry);
    if (strcmp(item->key, "step") == 0) err = read_step(item, entry);
    for (const ExpectationKey *key = expectation_keys; key->name; key++)
      if (strcmp(item->key, key->name) == 0) err = read_pattern(item, entry, key);
  }
  if (err || (err = read_statuses(arena, document_get(node, "status"), entry)) ||
      (err = document_string(document_get(node, "reason"), &entry->reason)) ||
      (err = document_bool(document_get(node, "flaky"), &entry->is_flaky)) ||
      (err = document_bool(document_get(node, "skip"), &entry->is_skipped)))
    return err;
  if (!names_results(entry))
    return document_error(node,
                          "an entry needs a model, case, target, backend, device, driver or build");
  if (!entry->statuses && !entry->is_flaky && !entry->is_skipped)
    return document_error(node, "an entry needs a status, `flaky: true` or `skip: true`");
  if (!entry->reason && entry->statuses != bit(STATUS_PASS))
    return document_error(node, "an entry needs a reason");
  if (!entry->statuses) entry->statuses = any_failure();
  return check_symptoms(node, entry);
}

Error *expectations_parse(Arena *arena, const char *name, Bytes text,
                          Expectations *out_expectations) {
  const DocNode *root;
  Error *err = document_parse(arena, name, text, &root);
  if (err) return err;
  if (root->kind != DOC_LIST && (root->kind == DOC_SCALAR || root->count))
    return document_error(root, "expectations are a list; begin each entry with \"- \"");
  Expectations all = {arena_alloc(arena, root->count, sizeof(Expectation)), root->count, {{arena}}};
  for (size_t i = 0; i < all.count; i++) {
    Expectation *entry = &all.items[i];
    if ((err = read_entry(arena, &root->items[i], entry))) return err;
    expectation_index_add(&all.index,
                          (const char *[]){entry->model, entry->case_name, entry->target}, i);
  }
  *out_expectations = all;
  return NULL;
}

static bool matches_name(const char *glob, const char *name) {
  return !glob || (name && fnmatch(glob, name, FNM_CASEFOLD | FNM_EXTMATCH) == 0);
}

static bool matches_part(const char *glob, const char *text) {
  return !glob || pattern_found_in(glob, text);
}

static bool applies_to(const Expectation *entry, const Trial *trial) {
  const Platform *platform = &trial->result.platform;
  return matches_name(entry->model, trial->model) && matches_name(entry->target, trial->target) &&
         matches_name(entry->case_name, trial->result.case_name) &&
         matches_name(entry->backend, trial->backend) &&
         matches_part(entry->device, platform->device) &&
         matches_part(entry->driver, platform->driver) &&
         matches_part(entry->build, platform->build);
}

static bool matches_step(const Expectation *entry, const Result *result) {
  return !entry->has_step || (result->names_step && result->step == entry->step);
}

static bool has_symptoms(const Expectation *entry, const Result *result) {
  return matches_step(entry, result) && matches_part(entry->message, result->message) &&
         matches_part(entry->kernel, result->kernel_check.culprit);
}

// Whether the entry holds for a case that was only compiled. One that is shared with targets that
// run may expect a failure at run time, such as a crash, which compiling cannot contradict.
static bool applies_to_compiling(const Expectation *entry, const Trial *trial) {
  bool is_own = entry->target && strcasecmp(entry->target, trial->target) == 0;
  return entry->is_skipped || entry->statuses == bit(STATUS_COMPILE_ERROR) ||
         (is_own && entry->statuses != bit(STATUS_MISMATCH));
}

const Expectation *expectations_find(Expectations expectations, const Trial *trial) {
  const Expectation *last = NULL;
  Candidates candidates = expectation_index_find(
      &expectations.index, (const char *[]){trial->model, trial->result.case_name, trial->target});
  for (size_t i; candidates_take_last(&candidates, &i);) {
    const Expectation *entry = &expectations.items[i];
    if (!applies_to(entry, trial)) continue;
    if (trial->result.status == STATUS_COMPILED && !applies_to_compiling(entry, trial)) return NULL;
    if (!status_is_failure(trial->result.status)) return entry;
    if (!entry->is_skipped && has_symptoms(entry, &trial->result)) return entry;
    if (!last && entry->is_skipped) return entry;
    if (!last) last = entry;
  }
  return last;
}

// NaN stands for an error that was not finite, or for outputs that could not be compared.
static bool is_beyond_bound(const Expectation *entry, const Result *result) {
  return result->status == STATUS_MISMATCH && entry->has_max_error && isfinite(entry->max_error) &&
         !(result->max_abs_error <= entry->max_error);
}

// The kernel check can also fail without naming a kernel. Only an entry with a `message` expects
// that.
static bool has_unexpected_kernel_failure(const Expectation *entry, const Result *result) {
  const KernelCheck *check = &result->kernel_check;
  return check->culprit ? !entry->kernel : check->message && !entry->message;
}

Outcome expectation_judge(const Expectation *expectation, const Result *result) {
  static const Expectation to_pass = {.statuses = 1u << STATUS_PASS};
  const Expectation *entry = expectation ? expectation : &to_pass;
  bool is_expected = entry->statuses & bit(result->status);
  if (entry->is_skipped) return OUTCOME_SKIPPED;
  if (result->status == STATUS_INFRA) return OUTCOME_INFRA;
  if (result->status == STATUS_COMPILED)
    return entry->statuses == bit(STATUS_PASS) || entry->is_flaky ? OUTCOME_COMPILED
                                                                  : OUTCOME_UNEXPECTED_PASS;
  if (result->status == STATUS_PASS)
    return is_expected || entry->is_flaky ? OUTCOME_PASS : OUTCOME_UNEXPECTED_PASS;
  if (!is_expected || !has_symptoms(entry, result) ||
      has_unexpected_kernel_failure(entry, result) || is_beyond_bound(entry, result))
    return OUTCOME_FAILURE;
  return entry->is_flaky ? OUTCOME_KNOWN_FLAKE : OUTCOME_KNOWN_FAILURE;
}

const char *expectation_difference(Arena *arena, const Expectation *expectation,
                                   const Result *result) {
  if (expectation_judge(expectation, result) != OUTCOME_FAILURE ||
      !(expectation->statuses & bit(result->status)))
    return NULL;
  if (has_unexpected_kernel_failure(expectation, result))
    return "it is not for a failed kernel check";
  if (!matches_step(expectation, result))
    return arena_printf(arena, "it is for step %zu", expectation->step);
  if (!matches_part(expectation->kernel, result->kernel_check.culprit))
    return arena_printf(arena, "it is for the kernel \"%s\"", expectation->kernel);
  if (!matches_part(expectation->message, result->message))
    return arena_printf(arena, "it is for the message \"%s\"", expectation->message);
  const char *error = isfinite(result->max_abs_error)
                          ? arena_printf(arena, "%g", result->max_abs_error)
                          : "not finite";
  return arena_printf(arena, "its max_error is %g, and the error is %s", expectation->max_error,
                      error);
}

const char *expectation_max_error_text(Arena *arena, const Expectation *expectation) {
  if (!expectation->has_max_error) return NULL;
  return isinf(expectation->max_error) ? ".inf" : arena_printf(arena, "%g", expectation->max_error);
}

const char *expectation_describe(Arena *arena, const Expectation *expectation) {
  Text text = {0};
  for (const ExpectationKey *key = expectation_keys; key->name; key++) {
    const char *pattern = *expectation_pattern(expectation, key);
    if (pattern) text_printf(&text, "%s%s: %s", text.size ? ", " : "", key->name, pattern);
  }
  if (expectation->has_step) text_printf(&text, ", step: %zu", expectation->step);
  return text_finish(&text, arena);
}
