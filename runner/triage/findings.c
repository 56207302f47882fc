#include "runner/triage/findings.h"

#include <string.h>

#include "tank/base/text.h"
#include "tank/interpret/ir.h"

static const char *const verdict_names[] = {
    [VERDICT_HEALTHY] = "healthy",   [VERDICT_KERNEL] = "kernel", [VERDICT_ROUNDING] = "rounding",
    [VERDICT_UNSTABLE] = "unstable", [VERDICT_GOLDEN] = "golden",
};

json_t *findings_create(Arena *arena, const RunRequest *request, const Result *result) {
  const Platform *platform = &result->platform;
  return json_in_arena(
      arena,
      json_pack("{so so ss so so so ss so sn sn sb sn sn sn sn s[] s[] si sn sn sn sn}", "model",
                json_of_text(request->artifact->name), "case", json_of_text(result->case_name),
                "backend", request->target->backend->name, "build", json_of_text(platform->build),
                "device", json_of_text(platform->device), "driver", json_of_text(platform->driver),
                "status", status_name(result->status), "message", json_of_text(result->message),
                "verdict", "summary", "complete", true, "culprit", "suspects", "bound",
                "first_non_finite", "kernels", "features", "compilations", 0, "reproducer", "step",
                "cause", "same_cause_as"));
}

// Adds a sentence that lists the flags whose `goes_away` is `outcome`, if there are any.
static bool add_flags(Text *summary, const json_t *features, const json_t *outcome,
                      const char *lead) {
  size_t count = 0;
  for (size_t i = 0; i < json_array_size(features); i++) {
    const json_t *entry = json_array_get(features, i);
    if (json_equal(json_object_get(entry, "goes_away"), outcome))
      text_printf(summary, "%s with `%s`", count++ ? ", and" : lead, findings_text(entry, "flag"));
  }
  if (count) text_puts(summary, ".");
  return count;
}

static void set_summary(json_t *findings, Text *summary) {
  const json_t *features = json_object_get(findings, "features");
  if (!add_flags(summary, features, json_true(), " The fault goes away"))
    add_flags(summary, features, json_false(), " The fault stays");
  json_object_set_new(findings, "summary", json_of_text(text_string(summary)));
  text_free(summary);
}

void findings_set_features(json_t *findings, json_t *features) {
  Text summary = {0};
  text_puts(&summary, findings_text(findings, "summary"));
  json_object_set_new(findings, "features", features);
  set_summary(findings, &summary);
}

void findings_share_cause(json_t *findings, const json_t *first) {
  json_object_set(findings, "cause", json_object_get(first, "cause"));
  json_object_set_new(findings, "same_cause_as",
                      json_pack("{sO sO}", "model", json_object_get(first, "model"), "case",
                                json_object_get(first, "case")));
  Text summary = {0};
  text_printf(&summary, "%s It has the same cause as the failure of %s, %s.",
              findings_text(findings, "summary"), findings_text(first, "model"),
              findings_text(first, "case"));
  set_summary(findings, &summary);
}

void findings_conclude(json_t *findings, Verdict verdict, const char *format, ...) {
  Text summary = {0};
  const json_t *step = json_object_get(findings, "step");
  if (json_is_integer(step)) text_printf(&summary, "Step %lld: ", json_integer_value(step));
  va_list args;
  va_start(args, format);
  text_vprintf(&summary, format, args);
  va_end(args);
  json_object_set_new(findings, "verdict", json_string(verdict_names[verdict]));
  set_summary(findings, &summary);
}

bool findings_say(const json_t *findings, Verdict verdict) {
  return strcmp(findings_text(findings, "verdict"), verdict_names[verdict]) == 0;
}

const char *findings_text(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

json_t *culprit_create(const char *name, const char *kind) {
  return json_pack("{so so sn s[] s[] s[] sn}", "name", json_of_text(name), "kind",
                   json_of_text(kind), "dispatch", "ops", "inputs", "outputs", "worst");
}

static MlirWalkResult note_computation(MlirOperation op, void *names) {
  const char *name = ir_op_name(op);
  if (!ir_result_count(op) || mlirOperationGetNumRegions(op)) return MlirWalkResultAdvance;
  for (size_t i = 0; i < json_array_size(names); i++)
    if (strcmp(json_string_value(json_array_get(names, i)), name) == 0)
      return MlirWalkResultAdvance;
  json_array_append_new(names, json_of_text(name));
  return MlirWalkResultAdvance;
}

// A new array of the names of the scalar operations inside `op`.
static json_t *list_body(MlirOperation op) {
  json_t *body = json_array();
  if (mlirOperationGetNumRegions(op))
    mlirOperationWalk(op, note_computation, body, MlirWalkPreOrder);
  return body;
}

// Some loop has no part in where the result is written.
static bool is_reduction(MlirOperation op) {
  if (!ir_is_structured(op)) return false;
  MlirAffineMap written = ir_indexing_map(op, ir_operand_count(op) - 1);
  return mlirAffineMapGetNumResults(written) < mlirAffineMapGetNumDims(written);
}

const char *op_describe_kind(Arena *arena, MlirOperation op) {
  Tensor type = {0};
  error_free(ir_type(ir_result(op, 0), &type));
  json_t *body = json_in_arena(arena, list_body(op));
  if (is_reduction(op)) json_array_insert_new(body, 0, json_string("reduction"));
  Text text = {0};
  text_puts(&text, ir_op_name(op));
  for (size_t i = 0; i < json_array_size(body); i++)
    text_printf(&text, "%s%s", i ? ", " : "(", json_string_value(json_array_get(body, i)));
  text_printf(&text, "%s %s", json_array_size(body) ? ")" : "", dtype_info(type.dtype)->mlir);
  return text_finish(&text, arena);
}

void culprit_add_op(json_t *culprit, MlirOperation op, const Shape *shape) {
  Arena *arena = arena_create();
  Tensor type = {0};
  if (ir_result_count(op)) error_free(ir_type(ir_result(op, 0), &type));
  if (shape) type.shape = *shape;
  json_array_append_new(
      json_object_get(culprit, "ops"),
      json_pack("{so ss ss so}", "name", json_of_text(module_op_label(arena, op)), "op",
                ir_op_name(op), "type", shape_describe(arena, &type.shape, type.dtype), "body",
                list_body(op)));
  arena_destroy(arena);
}

void culprit_add_tensor(json_t *culprit, const char *list, const Tensor *tensor) {
  Arena *arena = arena_create();
  json_array_append_new(json_object_get(culprit, list),
                        json_string(shape_describe(arena, &tensor->shape, tensor->dtype)));
  arena_destroy(arena);
}

void culprit_set_worst(json_t *culprit, const Tensor *got, size_t index, const char *expected) {
  Arena *arena = arena_create();
  json_object_set_new(
      culprit, "worst",
      json_pack("{ss ss ss}", "index", shape_describe_index(arena, &got->shape, index), "got",
                compare_element_text(arena, got, index), "expected", expected));
  arena_destroy(arena);
}

const char *culprit_describe_worst(Arena *arena, const json_t *culprit) {
  const json_t *worst = json_object_get(culprit, "worst");
  if (!json_is_object(worst)) return "it has the wrong shape or type";
  return arena_printf(arena, "its result%s is %s, but should be %s", findings_text(worst, "index"),
                      findings_text(worst, "got"), findings_text(worst, "expected"));
}

json_t *non_finite_create(const char *name, const char *index, const char *value) {
  return json_pack("{so sn ss ss sb s[]}", "name", json_of_text(name), "dispatch", "index", index,
                   "value", value, "overflow", false, "before");
}
