// The function runs once without any rounding, so a value that would overflow keeps its true
// magnitude.
#include "runner/triage/overflow.h"

#include <math.h>

#include "runner/triage/findings.h"
#include "tank/base/text.h"

enum { SHOWN_BEFORE = 4 };

// Attention masks a score by adding a number at least this negative. The overflow to -infinity is
// then intended.
#define WIDE_MASK (-1e9)

// Of a tensor's finite elements.
typedef struct {
  double least, greatest;
  size_t least_at, greatest_at;
  Shape shape;
} Extremes;

typedef struct {
  IrMap extremes;  // By value.
  MlirValue first;
  size_t index;
  double value;
} OverflowSearch;

static double largest_of(const OverflowSearch *search, MlirValue value) {
  const Extremes *extremes = ir_map_find(&search->extremes, value.ptr);
  return extremes ? fmax(extremes->greatest, -extremes->least) : 0;
}

static bool reads_mask(const OverflowSearch *search, MlirOperation op) {
  for (size_t i = 0; i < ir_operand_count(op); i++) {
    const Extremes *operand = ir_map_find(&search->extremes, ir_operand(op, i).ptr);
    bool is_f16 = ir_dtype(ir_operand(op, i)) == DTYPE_F16;
    if (operand && operand->least <= (is_f16 ? -dtype_info(DTYPE_F16)->greatest : WIDE_MASK))
      return true;
  }
  return false;
}

static void observe(void *context, MlirValue value, const Tensor *tensor) {
  OverflowSearch *search = context;
  if (!mlirValueIsNull(search->first) || !dtype_info(tensor->dtype)->is_float) return;
  Extremes *found = ir_map_at(&search->extremes, value.ptr);
  *found = (Extremes){.shape = tensor->shape};
  for (size_t i = 0, count = shape_count(&tensor->shape); i < count; i++) {
    double element = tensor_f64(tensor, i);
    if (element > found->greatest && element < INFINITY)
      found->greatest = element, found->greatest_at = i;
    if (element < found->least && element > -INFINITY) found->least = element, found->least_at = i;
  }
  if (!mlirValueIsAOpResult(value) || ir_dtype(value) != DTYPE_F16) return;
  bool is_above = isinf(dtype_round(DTYPE_F16, found->greatest));
  if (!is_above && (!isinf(dtype_round(DTYPE_F16, found->least)) ||
                    reads_mask(search, mlirOpResultGetOwner(value))))
    return;
  search->first = value;
  search->index = is_above ? found->greatest_at : found->least_at;
  search->value = is_above ? found->greatest : found->least;
}

static const char *name_of(Arena *arena, const ParsedModel *model, MlirValue value) {
  if (mlirValueIsAOpResult(value)) return module_op_label(arena, mlirOpResultGetOwner(value));
  const Artifact *artifact = model->artifact;
  size_t position = (size_t)mlirBlockArgumentGetArgNumber(value);
  if (!mlirBlockEqual(mlirBlockArgumentGetOwner(value), model->block)) return "a loop's value";
  return position < artifact->input_count
             ? artifact->inputs[position].name
             : artifact->weights[position - artifact->input_count].name;
}

// Lists the values that led to the overflow, by following each operation's largest operand.
// Operations that leave the magnitude unchanged are skipped.
static json_t *list_before(Arena *arena, const ParsedModel *model, const OverflowSearch *search) {
  json_t *list = json_array();
  for (MlirValue value = search->first;
       mlirValueIsAOpResult(value) && json_array_size(list) < SHOWN_BEFORE;) {
    MlirOperation op = mlirOpResultGetOwner(value);
    if (!ir_operand_count(op)) break;
    MlirValue largest = ir_operand(op, 0);
    for (size_t i = 1; i < ir_operand_count(op); i++)
      if (largest_of(search, ir_operand(op, i)) > largest_of(search, largest))
        largest = ir_operand(op, i);
    if (largest_of(search, largest) != largest_of(search, value))
      json_array_append_new(
          list, json_pack("{so sf}", "name", json_of_text(name_of(arena, model, largest)),
                          "largest", largest_of(search, largest)));
    value = largest;
  }
  return list;
}

static const char *describe(Arena *arena, const OverflowSearch *search, const json_t *found) {
  Text text = {0};
  text_printf(&text, "f16 overflows first in %s, whose element %s would be %.6g; the limit is %g.",
              findings_text(found, "name"), findings_text(found, "index"), search->value,
              dtype_info(DTYPE_F16)->greatest);
  const json_t *before = json_object_get(found, "before");
  for (size_t i = 0, count = json_array_size(before); i < count; i++) {
    const json_t *item = json_array_get(before, i);
    text_printf(&text, "%s %.6g in %s%s", i ? "," : " The largest magnitudes before it are",
                json_number_value(json_object_get(item, "largest")), findings_text(item, "name"),
                i + 1 == count ? "." : "");
  }
  return text_finish(&text, arena);
}

static bool has_f16(MlirBlock block) {
  IR_FOR_EACH_OP(op, block) {
    if (ir_result_count(op) && ir_dtype(ir_result(op, 0)) == DTYPE_F16) return true;
  }
  return false;
}

Error *overflow_find(Arena *arena, const ParsedModel *model, json_t *findings,
                     const char **out_sentence) {
  *out_sentence = NULL;
  if (!has_f16(model->block)) return NULL;
  Arena *scratch = arena_create();
  OverflowSearch search = {{{arena}, sizeof(Extremes)}};
  Tensor *results;
  Arithmetic arithmetic = {PRECISION_UNROUNDED, .observe = observe, .observer = &search};
  Error *err = interpret_function(
      scratch, mlirBlockGetParentOperation(model->block),
      artifact_arguments(scratch, model->artifact, model->artifact->cases->inputs), arithmetic,
      &results);
  arena_destroy(scratch);
  if (mlirValueIsNull(search.first)) return error_only(err, ERROR_ENVIRONMENT);
  error_free(err);

  const Extremes *extremes = ir_map_find(&search.extremes, search.first.ptr);
  json_t *dispatch = json_object_get(json_object_get(findings, "first_non_finite"), "dispatch");
  json_t *found = non_finite_create(name_of(arena, model, search.first),
                                    shape_describe_index(arena, &extremes->shape, search.index),
                                    search.value > 0 ? "inf" : "-inf");
  if (dispatch) json_object_set(found, "dispatch", dispatch);
  json_object_set_new(found, "overflow", json_true());
  json_object_set_new(found, "before", list_before(arena, model, &search));
  json_object_set_new(findings, "first_non_finite", found);
  *out_sentence = describe(arena, &search, found);
  return NULL;
}
