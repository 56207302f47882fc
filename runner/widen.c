#include "runner/widen.h"

#include "tank/calibrate/calibrate.h"
#include "tank/os/process.h"

typedef struct {
  const Artifact *artifact;
  const Case *item;
} Request;

bool widen_is_needed(const Target *target, const ToleranceOverride *override) {
  const Backend *backend = target->backend;
  return backend->uses_builtin_math && backend->uses_builtin_math(target) &&
         !target->compiles_only && !(override->has_atol && override->has_rtol);
}

// Replies with the tolerances as artifact.json would hold them.
static Error *widen_in_child(void *context, Channel *channel) {
  const Request *request = context;
  const Artifact *artifact = request->artifact;
  Arena *arena = arena_create();
  Tolerance *tolerances =
      arena_copy(arena, request->item->tolerances, artifact->output_count, sizeof *tolerances);
  MlirOperation function;
  Error *err = interpret_open(arena, artifact, &function);
  if (!err)
    err = calibrate_builtin_math(
        arena, function, artifact_arguments(arena, artifact, request->item->inputs), tolerances);
  json_t *reply = json_in_arena(arena, json_array());
  for (size_t i = 0; !err && i < artifact->output_count; i++) {
    json_array_append_new(reply, json_object());
    tolerance_add_to_json(&tolerances[i], json_array_get(reply, i));
  }
  Bytes text = bytes_of_string(json_format(arena, reply, JSON_COMPACT));
  if (!err) err = channel_send(channel, &text, 1);
  arena_destroy(arena);
  return err;
}

static Error *measure(Arena *arena, Request request, double timeout_ms, Tolerance *out_tolerances) {
  const Case *item = request.item;
  ProcessReport report;
  json_t *reply;
  Error *err;
  if ((err =
           process_call(arena, &(ProcessOptions){timeout_ms}, widen_in_child, &request, &report)) ||
      (err = json_parse(arena, "the tolerances", report.reply, &reply)))
    return err;
  for (size_t i = 0; !err && i < request.artifact->output_count; i++) {
    err = tolerance_parse(arena, json_array_get(reply, i), shape_count(&item->goldens[i].shape),
                          &out_tolerances[i]);
    out_tolerances[i].is_widened = !tolerance_equal(&out_tolerances[i], &item->tolerances[i]);
  }
  return err;
}

const char *widen_case(Arena *arena, const Artifact *artifact, double timeout_ms, Case *item) {
  if (!item->goldens) return NULL;
  Tolerance *tolerances = arena_alloc(arena, artifact->output_count, sizeof *tolerances);
  Error *err = measure(arena, (Request){artifact, item}, timeout_ms, tolerances);
  if (!err) {
    item->tolerances = tolerances;
    return NULL;
  }
  const char *warning = arena_printf(
      arena, "the bounds are not widened for math=builtin, since the host cannot evaluate it: %s",
      err->message);
  error_free(err);
  return warning;
}
