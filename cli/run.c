// tank run: models on a device, and a verdict on each case.
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "cli/output.h"
#include "cli/prompt.h"
#include "cli/results.h"
#include "cli/source.h"
#include "cli/target.h"
#include "gen/text/inputs.h"
#include "runner/profile.h"
#include "tank/artifact/layout.h"
#include "tank/artifact/state.h"
#include "tank/formats/npy.h"
#include "tank/mlir/ir_file.h"
#include "tank/os/file.h"

typedef struct {
  const char *model;
  const char *digest;  // NULL for a FILE.mlir.
  Result result;
  const Port *ports;  // Of the outputs, where they were kept. A carried one has no name.
  const char *text;   // Of the generated tokens, if the model has a tokenizer.
  bool is_decoder;
} Row;

typedef struct {
  Invocation *call;
  Target target;
  RunRequest request;
  Source source;
  Row *rows;
  size_t row_count;
} Run;

static bool has_own_inputs(const Invocation *call) {
  return option_given(call, "input") || option_given(call, "text");
}

// A compiler needs only the shapes. False if some of those are left to the inputs.
static bool make_blank_inputs(Arena *arena, const Artifact *artifact, const Tensor **out_inputs) {
  Tensor *inputs = arena_alloc(arena, artifact->input_count, sizeof *inputs);
  for (size_t i = 0; i < artifact->input_count; i++) {
    const Port *port = &artifact->inputs[i];
    void *zeros = NULL;
    inputs[i] = (Tensor){port->dtype, port->shape};
    Error *err = shape_check(&port->shape, port->dtype)
                     ?: arena_alloc_large(arena, tensor_size_bytes(&inputs[i]), &zeros);
    error_free(err);
    if (err) return false;
    inputs[i].data = zeros;
  }
  *out_inputs = inputs;
  return true;
}

static Error *refuse_input_count(Arena *arena, const Artifact *artifact, size_t given_count) {
  const char *ports = "";
  for (size_t i = 0; i < artifact->input_count; i++) {
    const Port *port = &artifact->inputs[i];
    if (carry_of_input(artifact, i)) continue;
    ports = arena_printf(arena, "%s%s %s %s", ports, *ports ? "," : ":", port->name,
                         shape_describe(arena, &port->shape, port->dtype));
  }
  if (artifact->carry_count)
    ports = arena_printf(arena, "%s; or %zu with the carried ones", ports, artifact->input_count);
  return error_new(ERROR_INPUT, "--input was given %zu times, but the function takes %zu%s",
                   given_count, artifact->input_count - artifact->carry_count, ports);
}

// The carried inputs may all be left out, and are then zeros.
static Error *read_inputs(const Invocation *call, Artifact *artifact, const Tensor **out_inputs) {
  Words texts = option_values(call, "text"), paths = option_values(call, "input");
  if (texts.count)
    return text_make_inputs(call->arena, artifact, texts.items, texts.count, out_inputs);
  if (!paths.count && option_given(call, "compile-only") &&
      make_blank_inputs(call->arena, artifact, out_inputs))
    return NULL;
  bool has_all = paths.count == artifact->input_count;
  if (!has_all && paths.count != artifact->input_count - artifact->carry_count)
    return refuse_input_count(call->arena, artifact, paths.count);
  Tensor *inputs = arena_alloc(call->arena, artifact->input_count, sizeof *inputs);
  Error *err = NULL;
  for (size_t i = 0, next = 0; !err && i < artifact->input_count; i++) {
    if (has_all || !carry_of_input(artifact, i))
      err = npy_read(call->arena, paths.items[next++], &inputs[i]);
    else
      inputs[i] = corner_of_zeros(&artifact->inputs[i]);
  }
  if (!err && artifact->case_count == 0)
    ir_file_adopt_signs(artifact->inputs, inputs, artifact->input_count);
  *out_inputs = inputs;
  return err;
}

static Error *choose_cases(const Invocation *call, Artifact *artifact, RunRequest *request) {
  const char *name = option_value(call, "case");
  request->case_count = 1;
  if (request->new_tokens && !artifact->decoder)
    return error_new(ERROR_INPUT,
                     "--generate needs a language model with a cache, and this is none");
  if (name) return find_case(call->arena, artifact, name, &request->cases);
  if (!has_own_inputs(call) && artifact->case_count) {
    request->cases = artifact->cases;
    request->case_count = artifact->case_count;
    return NULL;
  }
  Case *own = arena_alloc(call->arena, 1, sizeof *own);
  own->name = option_given(call, "text") ? "text" : "input";
  request->cases = own;
  if (artifact->decoder && option_given(call, "text"))
    return prompt_make_case(call->arena, artifact, option_values(call, "text"), request->new_tokens,
                            own);
  return read_inputs(call, artifact, &own->inputs);
}

// If an output is missing, removes any file that an earlier run left, so that it is not mistaken
// for this run's.
static Error *write_outputs(const Invocation *call, size_t count, const Execution *execution) {
  const char *directory = option_value(call, "output-dir");
  Error *err = NULL;
  for (size_t i = 0; directory && !err && i < MAX(count, execution->output_count); i++) {
    const char *path = arena_printf(call->arena, "%s/output_%zu.npy", directory, i);
    if (i < execution->output_count)
      err = npy_write(path, &execution->outputs[i]);
    else
      remove(path);
  }
  return err;
}

static Error *run_some(Run *run, const RunRequest *request, const char *digest) {
  Invocation *call = run->call;
  const Artifact *artifact = request->artifact;
  Result *results;
  Error *err = run_cases(call->arena, request, &results);
  if (!err && run->row_count == 0)
    err = write_outputs(call, artifact->output_count, &results[0].execution);
  for (size_t i = 0; !err && i < request->case_count; i++) {
    if (results[i].bad_input) return error_new(ERROR_INPUT, "%s", results[i].message);
    Port *ports = arena_copy(call->arena, artifact->outputs, artifact->output_count, sizeof *ports);
    for (size_t k = 0; k < artifact->output_count; k++)
      ports[k].name =
          carry_of_output(artifact, k) ? NULL : arena_strdup(call->arena, ports[k].name);
    const char *text =
        results[i].tokens ? prompt_continuation(call->arena, artifact, &results[i]) : NULL;
    *ARENA_PUSH(call->arena, run->rows, run->row_count) =
        (Row){arena_strdup(call->arena, artifact->name),
              digest,
              results[i],
              ports,
              text,
              artifact->decoder != NULL};
    if (results[i].warning)
      progress_note(call->progress, "tank: warning: %s, %s: %s", artifact->name,
                    results[i].case_name, results[i].warning);
    if (results[i].status == STATUS_INFRA) raise_status(call, EXIT_ENVIRONMENT);
    if (status_is_failure(results[i].status)) raise_status(call, EXIT_FAILED);
  }
  return err;
}

static Error *run_artifact(Run *run, Artifact *artifact, const char *digest) {
  Invocation *call = run->call;
  RunRequest request = run->request;
  request.artifact = artifact;
  request.keep_outputs = option_given(call, "output-dir") || has_own_inputs(call) || !digest;
  Error *err = choose_cases(call, artifact, &request);
  const char *dump = option_value(call, "dump");
  if (err || !dump) return err ? err : run_some(run, &request, digest);

  // Each case has a plan of its own.
  for (size_t i = 0; !err && i < request.case_count; i++) {
    RunRequest one = request;
    one.cases = &request.cases[i];
    one.case_count = 1;
    run->target.dump_directory =
        request.case_count > 1
            ? path_join(call->arena, dump, layout_escape(call->arena, one.cases->name))
            : dump;
    if (!(err = directory_make(run->target.dump_directory))) err = run_some(run, &one, digest);
  }
  return err;
}

static Error *run_ir_file(Run *run, const char *path) {
  Arena *arena = run->call->arena;
  IrFile ir_file = {.path = path, .function = option_value(run->call, "function")};
  Artifact artifact;
  Error *err;
  if ((err = file_map(arena, path, &ir_file.ir)) ||
      (err = ir_file_read(arena, &ir_file, &artifact)))
    return err;
  return error_wrap(run_artifact(run, &artifact, NULL), "%s", path);
}

// A model that cannot be loaded, or that refuses its input, does not keep the others from running.
static void run_stored(Run *run, Entry *entry) {
  Invocation *call = run->call;
  const char *digest = arena_strdup(call->arena, digest_text(&entry->digest).text);
  Arena *arena = arena_create();
  Artifact artifact;
  Error *err = source_load(&run->source, arena, entry, &artifact);
  if (err)
    *ARENA_PUSH(call->arena, run->rows, run->row_count) =
        (Row){entry->name, digest, result_of_error(call->arena, NULL, err)};
  else
    err = error_wrap(run_artifact(run, &artifact, digest), "%s", entry->name);
  output_error(call, err);
  arena_destroy(arena);
}

static Error *run_refs(Run *run) {
  static const char *const for_one_model[] = {"output-dir", "dump"};
  Error *err = source_open(run->call, &run->source);
  if (err) return err;
  Entries entries = run->source.entries;
  for (size_t i = 0; entries.count > 1 && i < COUNT_OF(for_one_model); i++)
    if (option_given(run->call, for_one_model[i]))
      return error_new(ERROR_INPUT, "--%s is for one model, but %zu were named", for_one_model[i],
                       entries.count);
  for (size_t i = 0; i < entries.count; i++) {
    if (entries.count > 1) progress_note(run->call->progress, "Running %s", entries.items[i].name);
    run_stored(run, &entries.items[i]);
  }
  return NULL;
}

// ---- Printing

static const char *title_of(Arena *arena, const Row *row) {
  return arena_printf(arena, "%s, %s", row->model, row->result.case_name);
}

static Error *write_trace(const Run *run, const char **out_path) {
  Invocation *call = run->call;
  json_t *events = json_in_arena(call->arena, json_array());
  for (const Row *row = run->rows; row < run->rows + run->row_count; row++)
    if (row->result.execution.profile_count)
      profile_trace(events, title_of(call->arena, row), &row->result.execution);
  if (json_array_size(events) == 0) {
    progress_note(call->progress, "There is no profile: %s timed no kernel.",
                  run->target.backend->name);
    return NULL;
  }
  const char *path = option_value(call, "trace");
  *out_path = path ? path : path_join(call->arena, call->tank, "trace.json");
  return file_write_named(*out_path,
                          bytes_of_string(json_format(call->arena, events, JSON_COMPACT)));
}

static void print_json(const Run *run, const char *trace) {
  json_t *results = json_array();
  for (const Row *row = run->rows; row < run->rows + run->row_count; row++) {
    json_t *object = json_pack("{so so ss}", "model", json_of_text(row->model), "artifact",
                               json_of_text(row->digest), "backend", run->target.backend->name);
    json_object_update_new(object, result_to_json(&row->result));
    json_object_set_new(object, "text", json_of_text(row->text));
    json_array_append_new(results, object);
  }
  output_json(run->call, json_pack("{so so}", "results", results, "trace", json_of_text(trace)));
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

static void print_widened_bounds(Arena *arena, const Row *row) {
  for (size_t i = 0; i < row->result.bound_count; i++) {
    const OutputBound *bound = &row->result.bounds[i];
    if (!bound->tolerance.is_widened) continue;
    printf("%s: %s is held to %s.\n", output_safe(arena, title_of(arena, row)),
           output_safe(arena, bound->output), tolerance_describe(arena, &bound->tolerance));
  }
}

static void print_kernel_check(Arena *arena, const Row *row) {
  const KernelCheck *check = &row->result.kernel_check;
  if (!check->has_run || check->message) return;
  printf("%s: no kernel is wrong. The check covered %.4g%% of the elements that they wrote.\n",
         output_safe(arena, title_of(arena, row)), floor(1e4 * check->coverage) / 100);
}

static void print_step_times(Arena *arena, const Row *row) {
  if (isnan(row->result.token_ms)) return;
  printf("%s: %s for the %s, and %s for each %s after it.\n",
         output_safe(arena, title_of(arena, row)), text_of_time(arena, row->result.prompt_ms),
         row->is_decoder ? "prompt" : "first step", text_of_time(arena, row->result.token_ms),
         row->is_decoder ? "token" : "step");
}

static void print_continuation(Arena *arena, const Row *row) {
  printf("\n%s", row->text ? output_safe_lines(arena, row->text) : "tokens:");
  for (size_t i = 0; !row->text && i < row->result.token_count; i++)
    printf(" %lld", (long long)row->result.tokens[i]);
  putchar('\n');
}

static void print_text(const Run *run, const char *trace) {
  Arena *arena = run->call->arena;
  const Row *end = run->rows + run->row_count;
  Table table = {.arena = arena, .layout = "lllrrrrrr"};
  table_row(&table, "MODEL", "CASE", "STATUS", "MAX ERROR", "OF BOUND", "SENSITIVITY", "COMPILE",
            "TIME", "DISPATCHES");
  const Platform *platform = NULL;
  for (const Row *row = run->rows; row < end; row++) {
    const Result *result = &row->result;
    int64_t dispatches = result->execution.dispatches;
    if (result->platform.device) platform = &result->platform;
    table_row(
        &table, row->model, result->case_name, status_name(result->status),
        text_of_error(arena, result->max_abs_error), text_of_share(arena, share_used(result)),
        text_of_share(arena, least_sensitive(result)),
        result->execution.is_cached ? "cached" : text_of_time(arena, result->execution.compile_ms),
        text_of_time(arena, result->median_ms),
        dispatches < 0 ? "" : arena_printf(arena, "%lld", (long long)dispatches));
  }
  if (platform) print_platform(arena, run->target.backend->name, platform);
  table_print(&table);
  const char *last_message = NULL;
  for (const Row *row = run->rows; row < end; row++) {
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
  for (const Row *row = run->rows; row < end; row++) {
    if (!row->digest || row->result.status != STATUS_MISMATCH) continue;
    puts("\n`tank triage`, with the same model and target, finds the operation at fault.");
    break;
  }
  if (trace) printf("\nTrace, for ui.perfetto.dev: %s\n", output_safe(arena, trace));
}

// ---- The command

static bool is_ir_file(const char *argument) {
  return path_has_extension(argument, ".mlir") || path_has_extension(argument, ".mlirbc");
}

static Error *check_usage(const Invocation *call) {
  Words words = call->arguments;
  if (option_given(call, "input") + option_given(call, "text") + option_given(call, "case") > 1)
    return error_new(ERROR_INPUT, "give only one of --case, --input and --text");
  if (option_given(call, "generate") && !has_own_inputs(call))
    return error_new(ERROR_INPUT, "--generate continues a prompt; give one with --text or --input");
  static const char *const for_running[] = {"profile", "trace", "output-dir", "generate"};
  for (size_t i = 0; option_given(call, "compile-only") && i < COUNT_OF(for_running); i++)
    if (option_given(call, for_running[i]))
      return error_new(ERROR_INPUT, "--%s does not go with --compile-only, which runs nothing",
                       for_running[i]);
  for (size_t i = 0; words.count > 1 && i < words.count; i++)
    if (is_ir_file(words.items[i]))
      return error_new(ERROR_INPUT, "a file runs alone: %s", words.items[i]);
  if (path_has_extension(words.items[0], ".pt2") && file_exists(words.items[0]))
    return error_new(ERROR_INPUT, "%s must be in the tank first; `tank import` puts it there",
                     words.items[0]);
  const char *misplaced = is_ir_file(words.items[0]) ? "remote" : "function";
  if (option_given(call, misplaced))
    return error_new(ERROR_INPUT, "--%s does not go with %s", misplaced, words.items[0]);
  return NULL;
}

static Error *run_main(Invocation *call) {
  Run run = {.call = call};
  int64_t repeat = 1, new_tokens = 0;
  Error *err;
  if ((err = check_usage(call)) || (err = target_from_options(call, &run.target, &run.request)) ||
      (err = option_integer(call, "repeat", 0, RUN_MAX_REPEAT, &repeat)) ||
      (err = option_integer(call, "generate", 1, MAX_CASE_STEPS, &new_tokens)))
    return err;
  run.request.repeat = (size_t)repeat;
  run.request.new_tokens = (size_t)new_tokens;
  run.target.profile = option_given(call, "profile") || option_given(call, "trace");

  const char *first = call->arguments.items[0], *trace = NULL;
  if ((err = is_ir_file(first) ? run_ir_file(&run, first) : run_refs(&run))) return err;
  if (run.row_count == 0) return NULL;
  if (run.target.profile) err = write_trace(&run, &trace);
  (call->json ? print_json : print_text)(&run, err ? NULL : trace);
  return err;
}

static const Option options[] = {
    {"case", "CASE", "run only this case"},
    {"input", "X.npy", "an input, in the function's order", .repeats = true},
    {"text", "STRING", "a row of the batch, or a language model's prompt", .repeats = true},
    {"generate", "N", "continue the prompt by N tokens, always taking the likeliest"},
    {"output-dir", "DIR", "write output_<k>.npy there, for the first case or the one named"},
    {"repeat", "N", "time this many inferences after the checked one (default: 1)"},
    {"function", "NAME", "the function of FILE.mlir to run, if it has several"},
    {"profile", NULL, "time each kernel, and write a trace that Perfetto opens"},
    {"trace", "FILE", "profile, and write the trace there and not in the tank"},
    {"dump", "DIR", "write each step of the compiler there"},
    COMPILE_ONLY_OPTION,
    SOURCE_OPTIONS,
    TARGET_OPTIONS,
    {NULL},
};

const Command run_command = {
    .name = "run",
    .arguments = "REF...|FILE.mlir",
    .min_arguments = 1,
    .max_arguments = SIZE_MAX,
    .summary = "run models on a device, and compare with their goldens",
    .details =
        "With --input or --text, those run in place of the stored cases and nothing is compared.",
    .example = "tank run minilm-l12 --text 'Hello, World!' --output-dir out",
    .options = options,
    .run = run_main,
};
