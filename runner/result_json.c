// A result as `tank run --json` prints it. What is not known is null.
#include "runner/verdict.h"

static json_t *count_or_null(int64_t count) {
  return count < 0 ? json_null() : json_integer(count);
}

static json_t *size_or_null(uint64_t size_bytes) {
  return size_bytes ? json_integer((json_int_t)size_bytes) : json_null();
}

static json_t *worst_to_json(const Result *result) {
  if (!result->worst.output) return json_null();
  return json_pack("{so so so so}", "output", json_of_text(result->worst.output), "index",
                   json_of_text(result->worst.index), "got", json_of_number(result->worst.got),
                   "golden", json_of_number(result->worst.golden));
}

static json_t *calibrated_or_null(const Tolerance *tolerance, double number) {
  return tolerance->is_calibrated ? json_of_number(number) : json_null();
}

static json_t *bounds_to_json(const Result *result) {
  json_t *list = json_array();
  for (const OutputBound *bound = result->bounds; bound < result->bounds + result->bound_count;
       bound++) {
    const Tolerance *tolerance = &bound->tolerance;
    json_array_append_new(
        list,
        json_pack("{so sb sb so so so so sI so so so}", "output", json_of_text(bound->output),
                  "calibrated", tolerance->is_calibrated, "widened", tolerance->is_widened, "atol",
                  json_of_number(tolerance->atol), "rtol", json_of_number(tolerance->rtol), "rms",
                  calibrated_or_null(tolerance, tolerance->rms), "sensitivity",
                  calibrated_or_null(tolerance, tolerance->sensitivity), "open_elements",
                  (json_int_t)bound->open_count, "max_abs_error",
                  json_of_number(bound->max_abs_error), "rms_error",
                  json_of_number(bound->rms_error), "used", json_of_number(bound->used)));
  }
  return list;
}

static json_t *kernel_check_to_json(const Result *result) {
  if (!result->kernel_check.has_run) return json_null();
  return json_pack("{sI so so so so}", "dispatches", (json_int_t)result->kernel_check.dispatches,
                   "coverage", json_of_number(result->kernel_check.coverage), "used",
                   json_of_number(result->kernel_check.used), "culprit",
                   json_of_text(result->kernel_check.culprit), "message",
                   json_of_text(result->kernel_check.message));
}

static json_t *counts_to_json(KernelCounts counts) {
  json_t *object = json_object();
  for (const KernelCount *count = counts.items; count < counts.items + counts.count; count++)
    json_object_set_new(object, count->name,
                        json_pack("{sI so}", "dispatches", (json_int_t)count->dispatches,
                                  "invocations", count_or_null(count->invocations)));
  return object;
}

static json_t *shaders_to_json(const Execution *execution) {
  json_t *list = json_array();
  for (size_t i = 0; i < execution->shader_count; i++) {
    const ShaderReport *shader = &execution->shaders[i];
    json_array_append_new(
        list, json_pack("{so so so sO}", "name", json_of_text(shader->name), "form",
                        json_of_text(shader->form), "features", json_of_words(shader->features),
                        "statistics", shader->statistics));
  }
  return list;
}

static void add_execution(json_t *object, const Execution *execution) {
  json_t *samples = json_array(), *profile = json_array();
  for (size_t i = 0; i < execution->sample_count; i++)
    json_array_append_new(samples, json_of_number(execution->samples_ms[i]));
  for (size_t i = 0; i < execution->profile_count; i++) {
    const KernelTime *time = &execution->profile[i];
    json_array_append_new(
        profile, json_pack("{so so so so}", "name", json_of_text(time->name), "kind",
                           json_of_text(time->kind), "start_ms", json_of_number(time->start_ms),
                           "duration_ms", json_of_number(time->duration_ms)));
  }
  json_object_set_new(object, "compile_ms", json_of_number(execution->compile_ms));
  json_object_set_new(object, "cached", json_boolean(execution->is_cached));
  json_object_set_new(object, "samples_ms", samples);
  json_object_set_new(object, "dispatches", count_or_null(execution->dispatches));
  json_object_set_new(object, "counters", counts_to_json(execution->kinds));
  json_object_set_new(object, "forms", counts_to_json(execution->forms));
  json_object_set_new(object, "shaders", shaders_to_json(execution));
  json_object_set_new(object, "profile", profile);
  json_object_set_new(object, "device_bytes", size_or_null(execution->device_bytes));
}

static void add_steps(json_t *object, const Result *result) {
  json_t *tokens = result->tokens ? json_array() : json_null();
  for (size_t i = 0; result->tokens && i < result->token_count; i++)
    json_array_append_new(tokens, json_integer(result->tokens[i]));
  json_object_set_new(object, "steps", size_or_null(result->step_count));
  json_object_set_new(object, "step",
                      count_or_null(result->names_step ? (int64_t)result->step : -1));
  json_object_set_new(object, "prompt_ms", json_of_number(result->prompt_ms));
  json_object_set_new(object, "token_ms", json_of_number(result->token_ms));
  json_object_set_new(object, "tokens", tokens);
}

json_t *result_to_json(const Result *result) {
  json_t *object = json_object();
  json_object_set_new(object, "case", json_of_text(result->case_name));
  json_object_set_new(object, "status", json_string(status_name(result->status)));
  json_object_set_new(object, "message", json_of_text(result->message));
  json_object_set_new(object, "max_abs_error", json_of_number(result->max_abs_error));
  json_object_set_new(object, "max_ratio", json_of_number(result->max_ratio));
  json_object_set_new(object, "worst", worst_to_json(result));
  json_object_set_new(object, "bounds", bounds_to_json(result));
  json_object_set_new(object, "kernel_check", kernel_check_to_json(result));
  json_object_set_new(object, "warning", json_of_text(result->warning));
  json_object_set_new(object, "median_ms", json_of_number(result->median_ms));
  add_steps(object, result);
  json_object_set_new(object, "wall_ms", json_of_number(result->wall_ms));
  add_execution(object, &result->execution);
  json_object_set_new(object, "peak_bytes", size_or_null(result->peak_bytes));
  json_object_set_new(object, "device", json_of_text(result->platform.device));
  json_object_set_new(object, "driver", json_of_text(result->platform.driver));
  json_object_set_new(object, "build", json_of_text(result->platform.build));
  json_object_set_new(object, "device_features", json_of_words(result->platform.features));
  json_object_set_new(object, "log", json_of_text(result->log));
  return object;
}
