// Narrows a piece to a range of its operations, by bisection or from a known cause, and says what
// is left. To test a range, the host computes its inputs from the earlier operations. Its outputs
// are the values that the later ones use.
#include <mlir-c/BuiltinTypes.h>
#include <string.h>

#include "runner/triage/findings.h"
#include "runner/triage/reducer.h"
#include "tank/base/map.h"
#include "tank/base/text.h"
#include "tank/interpret/ir.h"

#define CAUSE_SEPARATOR "; "  // Between two operations.

// The operations that work on tensors. The rest (constants, sizes, fills) are copied into any piece
// that needs them.
typedef struct {
  ParsedModel model;
  MlirOperation *items;
  size_t count;
  IrMap positions;  // By operation.
} TensorOps;

static void note_data(void *has_data, MlirOperation user, MlirValue value) {
  *(bool *)has_data |= ir_is_tensor(value) && !ir_is_defined_by(value, "tensor.empty");
}

static bool works_on_tensors(MlirOperation op) {
  bool has_data = false;
  ir_visit_uses(op, note_data, &has_data);
  for (size_t i = 0; i < ir_result_count(op); i++)
    if (!ir_is_tensor(ir_result(op, i)) || mlirTypeIsAIndex(ir_element_type(ir_result(op, i))))
      return false;
  return has_data && ir_result_count(op);
}

static Error *tensor_ops_open(Arena *arena, const Reducer *reducer, TensorOps *out_ops) {
  TensorOps ops = {.positions = {{arena}, sizeof(size_t)}};
  bool specializes = !reducer->is_cut && !reducer->target.dynamic_shapes;
  Artifact *piece = arena_copy(arena, &reducer->piece, 1, sizeof *piece);
  Error *err = parsed_model_open(arena, piece, specializes, &ops.model);
  if (err) return err;
  IR_FOR_EACH_OP(op, ops.model.block) {
    if (!works_on_tensors(op)) continue;
    *(size_t *)ir_map_at(&ops.positions, op.ptr) = ops.count;
    *ARENA_PUSH(arena, ops.items, ops.count) = op;
  }
  *out_ops = ops;
  return NULL;
}

typedef struct {
  const TensorOps *ops;
  size_t begin, end;
  size_t only_output;  // Or SIZE_MAX for all.
} OpRange;

static bool is_used_after(const OpRange *range, MlirValue value) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = ir_ancestor_in(range->ops->model.block, mlirOpOperandGetOwner(use));
    const size_t *position = ir_map_find(&range->ops->positions, user.ptr);
    if (!position || *position >= range->end) return true;
  }
  return false;
}

static Error *cut_range(Arena *arena, const void *context, Artifact *out_piece) {
  const OpRange *range = context;
  Bindings cut_points = {0};
  MlirValue *outputs = NULL;
  size_t count = 0;
  for (size_t at = 0; at < range->end; at++) {
    for (size_t i = 0; i < ir_result_count(range->ops->items[at]); i++) {
      MlirValue value = ir_result(range->ops->items[at], i);
      if (at < range->begin)
        ARENA_PUSH(arena, cut_points.items, cut_points.count)->value = value;
      else if (is_used_after(range, value))
        *ARENA_PUSH(arena, outputs, count) = value;
    }
  }
  if (!count) return error_new(ERROR_INPUT, "nothing uses these operations");
  const ParsedModel *model = &range->ops->model;
  if (range->only_output == SIZE_MAX)
    return piece_cut(arena, model, cut_points, outputs, count, out_piece);
  return piece_cut(arena, model, cut_points, &outputs[range->only_output], 1, out_piece);
}

static bool try_range(Reducer *reducer, OpRange *range, size_t begin, size_t end) {
  OpRange candidate = {range->ops, begin, end, SIZE_MAX};
  if (!reducer_try(reducer, cut_range, &candidate)) return false;
  *range = candidate;
  progress_note(reducer->request->progress, "It still fails with %zu of %zu operations",
                end - begin, range->ops->count);
  return true;
}

// When neither half fails alone, the fault needs operations from both. This moves each end of the
// range inward by bisection.
static void narrow_both_ends(Reducer *reducer, OpRange *range, size_t middle) {
  for (size_t too_late = middle; too_late - range->begin > 1;) {
    size_t begin = (range->begin + too_late) / 2;
    if (!try_range(reducer, range, begin, range->end)) too_late = begin;
  }
  for (size_t too_early = middle; range->end - too_early > 1;) {
    size_t end = (too_early + range->end) / 2;
    if (!try_range(reducer, range, range->begin, end)) too_early = end;
  }
}

// The output that is furthest off, or else the last.
static size_t worst_output(const Reducer *reducer) {
  size_t at = 0;
  const char *name = reducer->result.worst.output;
  while (at + 1 < reducer->piece.output_count &&
         !(name && strcmp(reducer->piece.outputs[at].name, name) == 0))
    at++;
  return at;
}

Error *reducer_bisect(Reducer *reducer) {
  TensorOps ops;
  Error *err = tensor_ops_open(reducer->arena, reducer, &ops);
  if (err) return err;
  OpRange range = {&ops, 0, ops.count};
  while (range.end - range.begin > 1) {
    size_t middle = (range.begin + range.end) / 2;
    if (try_range(reducer, &range, range.begin, middle) ||
        try_range(reducer, &range, middle, range.end))
      continue;
    narrow_both_ends(reducer, &range, middle);
    break;
  }
  bool has_narrowed = range.end - range.begin < ops.count;
  if (!reducer->is_cut) has_narrowed = try_range(reducer, &range, 0, ops.count);
  if (has_narrowed && reducer->piece.output_count > 1) {
    range.only_output = worst_output(reducer);
    reducer_try(reducer, cut_range, &range);
  }
  return NULL;
}

// ---- Causes

static const char *name_cause(Arena *arena, Status status, const MlirOperation *ops, size_t count) {
  Text cause = {0};
  text_printf(&cause, "%s in ", status_name(status));
  for (size_t i = 0; i < count; i++)
    text_printf(&cause, "%s%s", i ? CAUSE_SEPARATOR : "", op_describe_kind(arena, ops[i]));
  return text_finish(&cause, arena);
}

Error *reducer_name_cause(const Reducer *reducer, const char **out_cause) {
  TensorOps ops;
  Error *err = tensor_ops_open(reducer->arena, reducer, &ops);
  if (err || !ops.count) return err;
  *out_cause = name_cause(reducer->arena, reducer->result.status, ops.items, ops.count);
  return NULL;
}

Error *reducer_try_cause(Reducer *reducer, const char *cause, bool *out_has_it) {
  enum { MAX_TRIES = 3 };
  size_t length = 1;
  for (const char *at = cause; (at = strstr(at, CAUSE_SEPARATOR)); at++) length++;
  Arena *arena = arena_create();
  TensorOps ops = {0};
  Error *err = tensor_ops_open(arena, reducer, &ops);
  Map types = {arena};  // Layers repeat, so only one place is tried for each type of result.
  *out_has_it = false;
  for (size_t end = length; end <= ops.count && types.count < MAX_TRIES && !*out_has_it; end++) {
    const MlirOperation *run = &ops.items[end - length];
    MlirType type = mlirValueGetType(ir_result(run[length - 1], 0));
    if (strcmp(name_cause(arena, reducer->result.status, run, length), cause) == 0 &&
        map_add(&types, arena_printf(arena, "%p", type.ptr)))
      *out_has_it = try_range(reducer, &(OpRange){&ops}, end - length, end);
  }
  // A piece borrows from the module that it was cut from.
  if (*out_has_it)
    arena_adopt(reducer->arena, arena);
  else
    arena_destroy(arena);
  return err;
}

// ---- The culprit

Error *reducer_describe(const Reducer *reducer, json_t *findings) {
  TensorOps ops;
  Error *err = tensor_ops_open(reducer->arena, reducer, &ops);
  if (err) return err;
  if (!ops.count) return error_new(ERROR_INPUT, "the piece has no operations");
  MlirOperation last = ops.items[ops.count - 1];
  json_t *culprit = culprit_create(module_op_label(reducer->arena, last), ir_op_name(last));
  for (size_t i = 0; i < ops.count; i++) culprit_add_op(culprit, ops.items[i], NULL);
  const Bindings *arguments = &ops.model.arguments;
  for (size_t i = 0; i < arguments->count; i++)
    culprit_add_tensor(culprit, "inputs", &arguments->items[i].tensor);
  const Case *only = reducer->piece.cases;
  for (size_t i = 0; i < reducer->piece.output_count; i++)
    culprit_add_tensor(culprit, "outputs", &only->goldens[i]);
  if (reducer->result.worst.output) {
    size_t at = worst_output(reducer);
    const Tensor *got = &reducer->result.execution.outputs[at];
    Comparison comparison = compare_tensors(got, &only->goldens[at], only->tolerances[at]);
    culprit_set_worst(culprit, got, comparison.worst,
                      compare_element_text(reducer->arena, &only->goldens[at], comparison.worst));
    if (comparison.first_non_finite != NO_ELEMENT)
      json_object_set_new(
          findings, "first_non_finite",
          non_finite_create(
              findings_text(culprit, "name"),
              shape_describe_index(reducer->arena, &got->shape, comparison.first_non_finite),
              compare_element_text(reducer->arena, got, comparison.first_non_finite)));
  }
  json_object_set_new(findings, reducer->is_out_of_time ? "suspects" : "culprit", culprit);
  return NULL;
}
