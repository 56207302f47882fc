// Calibrates cases in a child process, which replies with each case's tolerances as artifact.json
// would hold them.
#include <limits.h>
#include <malloc.h>

#include "tank/artifact/state.h"
#include "tank/calibrate/calibrate.h"
#include "tank/os/process.h"

#define CASE_TIMEOUT_MS 3600e3

Tolerance calibrate_unless_fixed(const ToleranceRequest *request, DType dtype) {
  if (!request->is_fixed && !override_is_given(&request->numbers))
    return (Tolerance){.is_calibrated = true};
  return tolerance_override(&request->numbers, tolerance_fixed(dtype));
}

static bool wants_calibration(const Artifact *artifact, const Case *item) {
  for (size_t k = 0; k < case_step_count(item); k++) {
    const Case *step = case_step(item, k);
    for (size_t i = 0; step->goldens && i < artifact->output_count; i++)
      if (step->tolerances[i].is_calibrated) return true;
  }
  return false;
}

// ---- In the child

static Error *reply_for_case(const CaseCalibration *asked, MlirOperation function,
                             Channel *channel) {
  Arena *arena = arena_create();
  MeasuredBound *bounds;
  Error *err = calibrate_case(arena, asked, function, &bounds);
  json_t *reply = json_in_arena(arena, json_array());
  size_t count = case_step_count(asked->item) * asked->artifact->output_count;
  for (size_t i = 0; !err && i < count; i++) {
    json_t *sizes = json_array(), *golden = json_pack("{so}", "shape", sizes);
    for (size_t axis = 0; axis < bounds[i].shape.rank; axis++)
      json_array_append_new(sizes, json_integer(bounds[i].shape.dims[axis]));
    tolerance_add_to_json(&bounds[i].tolerance, golden);
    json_array_append_new(reply, golden);
  }
  Bytes text = bytes_of_string(json_format(arena, reply, JSON_COMPACT));
  if (!err) err = channel_send(channel, &text, 1);
  arena_destroy(arena);
  return err;
}

static Error *widen_in_child(void *context, Channel *channel) {
  const CaseCalibration *asked = context;
  Arena *arena = arena_create();
  MlirOperation function;
  Error *err =
      interpret_open(arena, asked->artifact, &function) ?: reply_for_case(asked, function, channel);
  arena_destroy(arena);
  return err;
}

static Error *calibrate_in_child(void *context, Channel *channel) {
  CaseCalibration *asked = context;
  const Artifact *artifact = asked->artifact;
  // Makes malloc keep and reuse freed memory, since faulting in fresh pages would cost more than
  // the arithmetic. The largest tensors are mapped apart, or each would leave a hole in the heap.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  Arena *arena = arena_create();
  MlirOperation function;
  Error *err = interpret_open(arena, artifact, &function);
  for (size_t i = 0; !err && i < artifact->case_count; i++) {
    asked->item = &artifact->cases[i];
    if (wants_calibration(artifact, asked->item)) err = reply_for_case(asked, function, channel);
  }
  arena_destroy(arena);
  return err;
}

// ---- In the parent

// Changes a golden and its tolerance by their part of the child's reply.
typedef Error *BoundUpdate(Arena *arena, json_t *measured, Tensor *golden, Tolerance *tolerance);

static Error *take_calibrated(Arena *arena, json_t *measured, Tensor *golden,
                              Tolerance *tolerance) {
  if (!tolerance->is_calibrated) return NULL;
  Shape shape = golden->shape;
  for (size_t i = 0; i < shape.rank; i++)
    shape.dims[i] = json_integer_value(json_array_get(json_object_get(measured, "shape"), i));
  return corner_resize(arena, golden, &shape, golden)
             ?: tolerance_parse(arena, measured, shape_count(&shape), tolerance);
}

static Error *take_fixed(Arena *arena, json_t *measured, Tensor *golden, Tolerance *tolerance) {
  ToleranceOverride fixed = {true, true, tolerance_fixed(golden->dtype)};
  if (tolerance->is_calibrated) *tolerance = tolerance_override(&fixed, *tolerance);
  return NULL;
}

static Error *take_widened(Arena *arena, json_t *measured, Tensor *golden, Tolerance *tolerance) {
  Tolerance stored = *tolerance;
  Error *err = tolerance_parse(arena, measured, shape_count(&golden->shape), tolerance);
  tolerance->is_widened = !tolerance_equal(tolerance, &stored);
  return err;
}

// Gives the case new arrays, unless it fails.
static Error *update_case(Arena *arena, const Artifact *artifact, BoundUpdate *update,
                          json_t *reply, Case *item) {
  size_t count = artifact->output_count;
  Case *steps = arena_copy(arena, case_step(item, 0), case_step_count(item), sizeof *steps);
  for (size_t k = 0; k < case_step_count(item); k++) {
    Tensor *goldens = arena_copy(arena, steps[k].goldens, count, sizeof *goldens);
    Tolerance *tolerances = arena_copy(arena, steps[k].tolerances, count, sizeof *tolerances);
    steps[k].goldens = goldens;
    steps[k].tolerances = tolerances;
    for (size_t i = 0; i < count; i++) {
      Error *err = update(arena, json_array_get(reply, k * count + i), &goldens[i], &tolerances[i]);
      if (err) return err;
    }
  }
  if (item->step_count)
    item->steps = steps;
  else
    *item = *steps;
  return NULL;
}

static Error *take_reply(Arena *arena, const Artifact *artifact, BoundUpdate *update, Bytes reply,
                         Case *item) {
  json_t *measured;
  return json_parse(arena, "the tolerances", reply, &measured)
             ?: update_case(arena, artifact, update, measured, item);
}

static Error *receive_case(Arena *arena, const Artifact *artifact, Process *child, Case *item) {
  ProcessReport report;
  return process_receive(child, arena, &report)
             ?: take_reply(arena, artifact, take_calibrated, report.reply, item);
}

Error *calibrate_builtin_math(Arena *arena, const Artifact *artifact, double timeout_ms,
                              Case *item) {
  CaseCalibration asked = {artifact, item, .builtin_math = true};
  ProcessReport report;
  return process_call(arena, &(ProcessOptions){timeout_ms}, widen_in_child, &asked, &report)
             ?: take_reply(arena, artifact, take_widened, report.reply, item);
}

Error *calibrate_artifact(Arena *arena, Artifact *artifact, Progress *progress,
                          const char **out_warning) {
  ProcessOptions options = {.timeout_ms = CASE_TIMEOUT_MS, .shares_output = progress != NULL};
  Process *child = NULL;
  CaseCalibration asked = {artifact, .progress = progress};
  *out_warning = NULL;
  Error *err = state_check(artifact);
  for (Case *item = artifact->cases; !err && item < artifact->cases + artifact->case_count; item++)
    err = error_wrap(state_trim_case(arena, artifact, item), "case %s", item->name);
  if (err) return err;
  for (Case *item = artifact->cases; !err && item < artifact->cases + artifact->case_count;
       item++) {
    if (!wants_calibration(artifact, item)) continue;
    if (!child) err = process_start(&options, calibrate_in_child, &asked, &child);
    if (!err && !*out_warning) err = receive_case(arena, artifact, child, item);
    if (error_is(err, ERROR_UNSUPPORTED) || error_is(err, ERROR_INPUT) ||
        error_is(err, ERROR_COMPILE)) {
      *out_warning = arena_printf(arena,
                                  "the tolerance is fixed and not calibrated, since the host "
                                  "cannot evaluate the case %s: %s",
                                  item->name, err->message);
      error_free(err);
      err = NULL;
    }
    if (!err && *out_warning) err = update_case(arena, artifact, take_fixed, NULL, item);
  }
  process_close(child);
  return error_wrap(err, "calibrating, which --atol or a spec's `tolerance` would skip");
}
