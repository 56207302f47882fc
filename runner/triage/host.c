#include "runner/triage/host.h"

#include <math.h>

#include "runner/triage/findings.h"
#include "runner/triage/overflow.h"
#include "tank/calibrate/calibrate.h"

// An output that does not match its golden, with the host's result and calibrated tolerance for it.
typedef struct {
  const char *name;
  const Tensor *got, *golden;
  Tensor expected;
  Tolerance calibrated;
} Output;

// Leaves the elements that overflow on the host out of the comparison. A golden that was computed
// in a wider type is finite there, which does not make it wrong.
static Error *leave_overflows_open(Arena *arena, const Output *output, Tolerance *tolerance) {
  size_t count = shape_count(&output->expected.shape);
  bool *is_open;
  Error *err = arena_alloc_large(arena, count, (void **)&is_open);
  if (err) return err;
  tolerance_mark_open(tolerance, is_open);
  for (size_t i = 0; i < count; i++) is_open[i] |= !isfinite(tensor_f64(&output->expected, i));
  tolerance_set_open(arena, tolerance, is_open, count);
  return NULL;
}

// An atol and rtol that this output would pass: the calibrated ones, widened if need be. JSON null
// if none would do.
static json_t *find_bound(const Output *output) {
  Tolerance bound = {output->calibrated.atol, output->calibrated.rtol};
  double ratio = compare_tensors(output->got, output->golden, bound).max_ratio;
  if (!isfinite(ratio)) return json_null();
  double scale = ratio > 0.5 ? exp2(ceil(log2(2 * ratio))) : 1;
  return json_pack("{so sf sf}", "output", json_of_text(output->name), "atol", bound.atol * scale,
                   "rtol", bound.rtol * scale);
}

// --atol and --rtol stand for all outputs, so the bound is the widest that any of them needs.
static void widen_bound(json_t *findings, json_t *bound, bool is_first) {
  json_t *widest = json_object_get(findings, "bound");
  static const char *const keys[] = {"atol", "rtol"};
  for (size_t i = 0; json_is_object(widest) && json_is_object(bound) && i < COUNT_OF(keys); i++)
    if (json_number_value(json_object_get(bound, keys[i])) >
        json_number_value(json_object_get(widest, keys[i])))
      json_object_set(widest, keys[i], json_object_get(bound, keys[i]));
  if (is_first || json_is_null(bound)) json_object_set(findings, "bound", bound);
  json_decref(bound);
}

static void conclude_rounding(const Reducer *reducer, json_t *findings, const char *overflow) {
  const json_t *bound = json_object_get(findings, "bound");
  const char *remedy =
      "Rounding decides a near tie or an overflow here, so no tolerance would hold. A calibrated "
      "import leaves such elements out.";
  if (json_is_object(bound))
    remedy = arena_printf(reducer->arena,
                          "It builds up to %.3g, which is %.3g times the tolerance. A bound that "
                          "would hold is atol %g, rtol %g.",
                          reducer->result.max_abs_error, reducer->result.max_ratio,
                          json_number_value(json_object_get(bound, "atol")),
                          json_number_value(json_object_get(bound, "rtol")));
  if (overflow)
    findings_conclude(findings, VERDICT_ROUNDING,
                      "The device follows the IR, whose types are too narrow for these inputs. %s",
                      overflow);
  else
    findings_conclude(findings, VERDICT_ROUNDING,
                      "The golden agrees with the IR, and the device is off by no more than "
                      "rounding explains. %s",
                      remedy);
}

static Error *classify_mismatch(Reducer *reducer, const ParsedModel *model, const char *overflow,
                                json_t *findings) {
  Arena *arena = reducer->arena;
  const Artifact *piece = &reducer->piece;
  const Case *only = piece->cases;
  Tolerance *calibrated =
      arena_copy(arena, only->tolerances, piece->output_count, sizeof *calibrated);
  Tensor *expected;
  Error *err = calibrate_function(arena, mlirBlockGetParentOperation(model->block),
                                  artifact_arguments(arena, piece, only->inputs),
                                  reducer->request->progress, calibrated, &expected);
  const char *disagreement = NULL;
  for (size_t i = 0, mismatch_count = 0; !err && i < piece->output_count; i++) {
    Output output = {piece->outputs[i].name, &reducer->result.execution.outputs[i],
                     &only->goldens[i], expected[i], calibrated[i]};
    if (dtype_is_alike(output.expected.dtype, output.golden->dtype))
      output.expected.dtype = output.golden->dtype;
    if (compare_tensors(output.got, output.golden, only->tolerances[i]).matches) continue;
    bool follows = compare_tensors(output.got, &output.expected, output.calibrated).matches ||
                   compare_tensors(output.got, &output.expected, only->tolerances[i]).matches;
    if (!follows && !reducer_is_on_vulkan(reducer)) {
      json_object_set_new(findings, "bound", json_null());
      return NULL;
    }
    Tolerance golden_tolerance = output.calibrated;
    if (overflow) err = leave_overflows_open(arena, &output, &golden_tolerance);
    if (!disagreement &&
        !compare_tensors(&output.expected, output.golden, golden_tolerance).matches)
      disagreement =
          compare_describe(arena, output.name, &output.expected, output.golden, golden_tolerance);
    widen_bound(findings, find_bound(&output), mismatch_count++ == 0);
  }
  if (err) return error_wrap(err, "evaluating on the host");
  if (disagreement || overflow) json_object_set_new(findings, "bound", json_null());
  if (disagreement)
    findings_conclude(findings, VERDICT_GOLDEN,
                      "The device agrees with the IR, and the golden does not: the golden is at "
                      "fault, or the lowering that made the IR. By the IR in f64, %s.%s%s",
                      disagreement, overflow ? " " : "", overflow ? overflow : "");
  else
    conclude_rounding(reducer, findings, overflow);
  return NULL;
}

Error *host_conclude(Reducer *reducer, json_t *findings) {
  if (reducer->result.execution.output_count != reducer->piece.output_count) return NULL;
  ParsedModel model;
  const char *overflow;
  Error *err;
  if ((err = parsed_model_open(reducer->arena, &reducer->piece, false, &model)) ||
      (err = overflow_find(reducer->arena, &model, findings, &overflow)))
    return err;
  if (reducer->result.status != STATUS_PASS)
    return classify_mismatch(reducer, &model, overflow, findings);
  findings_conclude(findings, VERDICT_HEALTHY,
                    "The outputs match the goldens in each of %d runs.%s%s", WHOLE_MODEL_RUNS,
                    overflow ? " " : "", overflow ? overflow : "");
  return NULL;
}
