#include "cli/run_output.h"

#include <math.h>
#include <stdio.h>

#include "cli/output.h"
#include "cli/results.h"
#include "runner/profile.h"
#include "tank/os/file.h"

static const char *title_of(Arena *arena, const RunRow *row) {
  return arena_printf(arena, "%s, %s", row->model, row->result.case_name);
}

Error *run_output_write_trace(const Invocation *call, const RunOutput *output,
                              const char **out_path) {
  json_t *events = json_in_arena(call->arena, json_array());
  for (const RunRow *row = output->rows; row < output->rows + output->row_count; row++)
    if (row->result.execution.profile_count)
      profile_trace(events, title_of(call->arena, row), &row->result.execution);
  if (json_array_size(events) == 0) {
    progress_note(call->progress, "There is no profile: %s timed no kernel.", output->backend);
    return NULL;
  }
  const char *path = option_value(call, "trace");
  *out_path = path ? path : path_join(call->arena, call->tank, "trace.json");
  return file_write_named(*out_path,
                          bytes_of_string(json_format(call->arena, events, JSON_COMPACT)));
}

static void print_json(Invocation *call, const RunOutput *output, const char *trace) {
  json_t *results = json_array();
  for (const RunRow *row = output->rows; row < output->rows + output->row_count; row++) {
    json_t *object = json_pack("{so so ss}", "model", json_of_text(row->model), "artifact",
                               json_of_text(row->digest), "backend", output->backend);
    json_object_update_new(object, result_to_json(&row->result));
    json_object_set_new(object, "text", json_of_text(row->text));
    json_array_append_new(results, object);
  }
  output_json(call, json_pack("{so so}", "results", results, "trace", json_of_text(trace)));
}

// The largest error of any output, as a share of its bound. NaN if nothing was compared.
static double share_used(const Result *result) {
  double used = NAN;
  for (size_t i = 0; i < result->bound_count; i++) used = fmax(used, result->bounds[i].used);
  return used;
}

// NaN unless some bound is calibrated.
static double least_sensitive(const Result *result) {
  double sensitivity = NAN;
  for (size_t i = 0; i < result->bound_count; i++)
    if (result->bounds[i].tolerance.is_calibrated)
      sensitivity = fmax(sensitivity, result->bounds[i].tolerance.sensitivity);
  return sensitivity;
}

static void print_widened_bounds(Arena *arena, const RunRow *row) {
  for (size_t i = 0; i < row->result.bound_count; i++) {
    const OutputBound *bound = &row->result.bounds[i];
    if (!bound->tolerance.is_widened) continue;
    printf("%s: %s is held to %s.\n", output_safe(arena, title_of(arena, row)),
           output_safe(arena, bound->output), tolerance_describe(arena, &bound->tolerance));
  }
}

static void print_kernel_check(Arena *arena, const RunRow *row) {
  const KernelCheck *check = &row->result.kernel_check;
  if (!check->has_run || check->message) return;
  printf("%s: no kernel is wrong. The check covered %.4g%% of the elements that they wrote.\n",
         output_safe(arena, title_of(arena, row)), floor(1e4 * check->coverage) / 100);
}

static void print_step_times(Arena *arena, const RunRow *row) {
  if (isnan(row->result.token_ms)) return;
  printf("%s: %s for the %s, and %s for each %s after it.\n",
         output_safe(arena, title_of(arena, row)), text_of_time(arena, row->result.prompt_ms),
         row->is_decoder ? "prompt" : "first step", text_of_time(arena, row->result.token_ms),
         row->is_decoder ? "token" : "step");
}

static void print_continuation(Arena *arena, const RunRow *row) {
  printf("\n%s", row->text ? output_safe_lines(arena, row->text) : "tokens:");
  for (size_t i = 0; !row->text && i < row->result.token_count; i++)
    printf(" %lld", (long long)row->result.tokens[i]);
  putchar('\n');
}

static void print_text(Arena *arena, const RunOutput *output, const char *trace) {
  const RunRow *end = output->rows + output->row_count;
  Table table = {.arena = arena, .layout = "lllrrrrrr"};
  table_row(&table, "MODEL", "CASE", "STATUS", "MAX ERROR", "OF BOUND", "SENSITIVITY", "COMPILE",
            "TIME", "DISPATCHES");
  const Platform *platform = NULL;
  for (const RunRow *row = output->rows; row < end; row++) {
    const Result *result = &row->result;
    int64_t dispatches = result->execution.dispatches;
    if (result->platform.device) platform = &result->platform;
    table_row(&table, row->model, result->case_name, status_name(result->status),
              text_of_error(arena, result->max_abs_error), text_of_share(arena, share_used(result)),
              text_of_share(arena, least_sensitive(result)),
              text_of_compile_time(arena, &result->execution),
              text_of_time(arena, result->median_ms),
              dispatches < 0 ? "" : arena_printf(arena, "%lld", (long long)dispatches));
  }
  if (platform) print_platform(arena, output->backend, platform);
  table_print(&table);
  const char *last_message = NULL;
  for (const RunRow *row = output->rows; row < end; row++) {
    if (!row->result.case_name) continue;  // It never loaded, and stderr has said why.
    // A missing device has one message for all its results.
    if (row->result.status != STATUS_INFRA || !same_text(row->result.message, last_message))
      print_fault(arena, title_of(arena, row), &row->result);
    last_message = row->result.message;
    print_widened_bounds(arena, row);
    print_kernel_check(arena, row);
    print_step_times(arena, row);
    if (row->result.tokens)
      print_continuation(arena, row);
    else if (row->result.status == STATUS_RAN)
      print_outputs(arena, row->ports, &row->result.execution);
    print_profile(arena, title_of(arena, row), &row->result.execution);
  }
  for (const RunRow *row = output->rows; row < end; row++) {
    if (!row->digest || row->result.status != STATUS_MISMATCH) continue;
    puts("\n`tank triage`, with the same model and target, finds the operation at fault.");
    break;
  }
  if (trace) printf("\nTrace, for ui.perfetto.dev: %s\n", output_safe(arena, trace));
}

void run_output_print(Invocation *call, const RunOutput *output, const char *trace) {
  if (call->json)
    print_json(call, output, trace);
  else
    print_text(call->arena, output, trace);
}
