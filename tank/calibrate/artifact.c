// Calibrates an artifact's cases in a child process, which replies with each case's tolerances as
// artifact.json would hold them.
#include <limits.h>
#include <malloc.h>

#include "tank/calibrate/calibrate.h"
#include "tank/os/process.h"

#define CASE_TIMEOUT_MS 3600e3

typedef struct {
  const Artifact *artifact;
  Progress *progress;
} Request;

Tolerance calibrate_unless_fixed(const ToleranceRequest *request, DType dtype) {
  if (!request->is_fixed && !override_is_given(&request->numbers))
    return (Tolerance){.is_calibrated = true};
  return tolerance_override(&request->numbers, tolerance_fixed(dtype));
}

static bool wants_calibration(const Artifact *artifact, const Case *item) {
  for (size_t i = 0; item->goldens && i < artifact->output_count; i++)
    if (item->tolerances[i].is_calibrated) return true;
  return false;
}

// ---- In the child

static Error *reply_for_case(Arena *arena, const Request *request, MlirOperation function,
                             const Case *item, Channel *channel) {
  const Artifact *artifact = request->artifact;
  Tolerance *tolerances =
      arena_copy(arena, item->tolerances, artifact->output_count, sizeof *tolerances);
  Error *err =
      calibrate_function(arena, function, artifact_arguments(arena, artifact, item->inputs),
                         request->progress, tolerances, NULL);
  if (err) return err;
  json_t *reply = json_in_arena(arena, json_array());
  for (size_t i = 0; i < artifact->output_count; i++) {
    json_array_append_new(reply, json_object());
    tolerance_add_to_json(&tolerances[i], json_array_get(reply, i));
  }
  Bytes text = bytes_of_string(json_format(arena, reply, JSON_COMPACT));
  return channel_send(channel, &text, 1);
}

static Error *calibrate_in_child(void *context, Channel *channel) {
  const Request *request = context;
  const Artifact *artifact = request->artifact;
  // Makes malloc keep and reuse freed memory, since faulting in fresh pages would cost more than
  // the arithmetic.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  Arena *arena = arena_create();
  MlirOperation function;
  Error *err = interpret_open(arena, artifact, &function);
  for (const Case *item = artifact->cases; !err && item < artifact->cases + artifact->case_count;
       item++) {
    Arena *scratch = arena_create();
    if (wants_calibration(artifact, item))
      err = reply_for_case(scratch, request, function, item, channel);
    arena_destroy(scratch);
  }
  arena_destroy(arena);
  return err;
}

// ---- In the parent

// Without `measured`, the tolerances become fixed ones.
static Error *take_tolerances(Arena *arena, const Artifact *artifact, json_t *measured,
                              Case *item) {
  Tolerance *tolerances =
      arena_copy(arena, item->tolerances, artifact->output_count, sizeof *tolerances);
  item->tolerances = tolerances;
  Error *err = NULL;
  for (size_t i = 0; !err && i < artifact->output_count; i++) {
    const Tensor *golden = &item->goldens[i];
    if (!tolerances[i].is_calibrated) continue;
    if (measured)
      err = tolerance_parse(arena, json_array_get(measured, i), shape_count(&golden->shape),
                            &tolerances[i]);
    else
      tolerances[i] = tolerance_override(
          &(ToleranceOverride){true, true, tolerance_fixed(golden->dtype)}, tolerances[i]);
  }
  return err;
}

static Error *receive_case(Arena *arena, const Artifact *artifact, Process *child, Case *item) {
  ProcessReport report;
  json_t *measured;
  Error *err = process_receive(child, arena, &report);
  if (err || (err = json_parse(arena, "the tolerances", report.reply, &measured))) return err;
  return take_tolerances(arena, artifact, measured, item);
}

Error *calibrate_artifact(Arena *arena, Artifact *artifact, Progress *progress,
                          const char **out_warning) {
  ProcessOptions options = {.timeout_ms = CASE_TIMEOUT_MS, .shares_output = progress != NULL};
  Process *child = NULL;
  Error *err = NULL;
  *out_warning = NULL;
  for (Case *item = artifact->cases; !err && item < artifact->cases + artifact->case_count;
       item++) {
    if (!wants_calibration(artifact, item)) continue;
    if (!child)
      err = process_start(&options, calibrate_in_child, &(Request){artifact, progress}, &child);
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
    if (!err && *out_warning) err = take_tolerances(arena, artifact, NULL, item);
  }
  process_close(child);
  return error_wrap(err, "calibrating, which --atol or a spec's `tolerance` would skip");
}
