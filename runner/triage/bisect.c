// Bisection over a function's operations, in their order. A range of them runs on what the host
// computes for the earlier ones, and is judged on all that the later ones use.
#include <mlir-c/BuiltinTypes.h>
#include <string.h>

#include "runner/triage/findings.h"
#include "runner/triage/hunt.h"
#include "tank/interpret/ir.h"

// The operations that work on tensors. The rest (constants, sizes, fills) are copied into any piece
// that needs them.
typedef struct {
  Subject subject;
  MlirOperation *ops;
  size_t count;
  IrMap positions;  // By operation.
} Sequence;

static void note_data(void *has_data, MlirOperation user, MlirValue value) {
  *(bool *)has_data |= ir_is_tensor(value) && !ir_made_by(value, "tensor.empty");
}

static bool works_on_tensors(MlirOperation op) {
  bool has_data = false;
  ir_visit_uses(op, note_data, &has_data);
  for (size_t i = 0; i < ir_result_count(op); i++)
    if (!ir_is_tensor(ir_result(op, i)) || mlirTypeIsAIndex(ir_element_type(ir_result(op, i))))
      return false;
  return has_data && ir_result_count(op);
}

static Error *sequence_open(Arena *arena, const Hunt *hunt, Sequence *out_sequence) {
  Sequence sequence = {.positions = {{arena}, sizeof(size_t)}};
  bool specializes = !hunt->is_cut && !hunt->target.dynamic_shapes;
  Artifact *piece = arena_copy(arena, &hunt->piece, 1, sizeof *piece);
  Error *err = subject_open(arena, piece, specializes, &sequence.subject);
  if (err) return err;
  IR_FOR_EACH_OP(op, sequence.subject.block) {
    if (!works_on_tensors(op)) continue;
    *(size_t *)ir_map_at(&sequence.positions, op.ptr) = sequence.count;
    *ARENA_PUSH(arena, sequence.ops, sequence.count) = op;
  }
  *out_sequence = sequence;
  return NULL;
}

typedef struct {
  const Sequence *sequence;
  size_t begin, end;
  size_t only_output;  // Or SIZE_MAX for all.
} Range;

static bool is_used_after(const Range *range, MlirValue value) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = ir_holder(range->sequence->subject.block, mlirOpOperandGetOwner(use));
    const size_t *position = ir_map_find(&range->sequence->positions, user.ptr);
    if (!position || *position >= range->end) return true;
  }
  return false;
}

static Error *cut_range(Arena *arena, const void *context, Artifact *out_piece) {
  const Range *range = context;
  Bindings stops = {0};
  MlirValue *outputs = NULL;
  size_t count = 0;
  for (size_t at = 0; at < range->end; at++) {
    for (size_t i = 0; i < ir_result_count(range->sequence->ops[at]); i++) {
      MlirValue value = ir_result(range->sequence->ops[at], i);
      if (at < range->begin)
        ARENA_PUSH(arena, stops.items, stops.count)->value = value;
      else if (is_used_after(range, value))
        *ARENA_PUSH(arena, outputs, count) = value;
    }
  }
  if (!count) return error_new(ERROR_INPUT, "nothing uses these operations");
  const Subject *subject = &range->sequence->subject;
  if (range->only_output == SIZE_MAX)
    return piece_cut(arena, subject, stops, outputs, count, out_piece);
  return piece_cut(arena, subject, stops, &outputs[range->only_output], 1, out_piece);
}

static bool try_range(Hunt *hunt, Range *range, size_t begin, size_t end) {
  Range candidate = {range->sequence, begin, end, SIZE_MAX};
  if (!hunt_try(hunt, cut_range, &candidate)) return false;
  *range = candidate;
  progress_note(hunt->request->progress, "It still fails with %zu of %zu operations", end - begin,
                range->sequence->count);
  return true;
}

// Neither half fails alone, so the fault needs operations from both: move each end inward.
static void close_in(Hunt *hunt, Range *range, size_t middle) {
  for (size_t too_late = middle; too_late - range->begin > 1;) {
    size_t begin = (range->begin + too_late) / 2;
    if (!try_range(hunt, range, begin, range->end)) too_late = begin;
  }
  for (size_t too_early = middle; range->end - too_early > 1;) {
    size_t end = (too_early + range->end) / 2;
    if (!try_range(hunt, range, range->begin, end)) too_early = end;
  }
}

// The output that is furthest off, or else the last.
static size_t worst_output(const Hunt *hunt) {
  size_t at = 0;
  const char *name = hunt->result.worst.output;
  while (at + 1 < hunt->piece.output_count &&
         !(name && strcmp(hunt->piece.outputs[at].name, name) == 0))
    at++;
  return at;
}

Error *hunt_bisect(Hunt *hunt) {
  Sequence sequence;
  Error *err = sequence_open(hunt->arena, hunt, &sequence);
  if (err) return err;
  Range range = {&sequence, 0, sequence.count};
  while (range.end - range.begin > 1) {
    size_t middle = (range.begin + range.end) / 2;
    if (try_range(hunt, &range, range.begin, middle) || try_range(hunt, &range, middle, range.end))
      continue;
    close_in(hunt, &range, middle);
    break;
  }
  bool has_narrowed = range.end - range.begin < sequence.count;
  if (!hunt->is_cut) has_narrowed = try_range(hunt, &range, 0, sequence.count);
  if (has_narrowed && hunt->piece.output_count > 1) {
    range.only_output = worst_output(hunt);
    hunt_try(hunt, cut_range, &range);
  }
  return NULL;
}

Error *hunt_describe(const Hunt *hunt, json_t *findings) {
  Sequence sequence;
  Error *err = sequence_open(hunt->arena, hunt, &sequence);
  if (err) return err;
  if (!sequence.count) return error_new(ERROR_INPUT, "the piece has no operations");
  MlirOperation last = sequence.ops[sequence.count - 1];
  json_t *culprit = culprit_create(module_op_label(hunt->arena, last), ir_op_name(last));
  for (size_t i = 0; i < sequence.count; i++) culprit_add_op(culprit, sequence.ops[i], NULL);
  const Bindings *arguments = &sequence.subject.arguments;
  for (size_t i = 0; i < arguments->count; i++)
    culprit_add_tensor(culprit, "inputs", &arguments->items[i].tensor);
  const Case *only = hunt->piece.cases;
  for (size_t i = 0; i < hunt->piece.output_count; i++)
    culprit_add_tensor(culprit, "outputs", &only->goldens[i]);
  if (hunt->result.worst.output) {
    size_t at = worst_output(hunt);
    const Tensor *got = &hunt->result.execution.outputs[at];
    Comparison comparison = compare_tensors(got, &only->goldens[at], only->tolerances[at]);
    culprit_set_worst(culprit, got, comparison.worst,
                      compare_element_text(hunt->arena, &only->goldens[at], comparison.worst));
    if (comparison.first_non_finite != NO_ELEMENT)
      json_object_set_new(
          findings, "first_non_finite",
          non_finite_create(
              findings_text(culprit, "name"),
              shape_describe_index(hunt->arena, &got->shape, comparison.first_non_finite),
              compare_element_text(hunt->arena, got, comparison.first_non_finite)));
  }
  json_object_set_new(findings, hunt->is_out_of_time ? "suspects" : "culprit", culprit);
  return NULL;
}
