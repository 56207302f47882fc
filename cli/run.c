// tank run: models on a device, and a verdict on each case.
#include <stdio.h>
#include <sys/param.h>

#include "cli/cases.h"
#include "cli/output.h"
#include "cli/prompt.h"
#include "cli/run_output.h"
#include "cli/source.h"
#include "cli/target.h"
#include "runner/dump.h"
#include "tank/artifact/layout.h"
#include "tank/artifact/state.h"
#include "tank/formats/npy.h"
#include "tank/mlir/ir_file.h"
#include "tank/os/file.h"

typedef struct {
  Invocation *call;
  Target target;
  RunRequest request;
  ModelSource source;
  RunOutput output;
} Run;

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
  if (!err && run->output.row_count == 0)
    err = write_outputs(call, artifact->output_count, &results[0].execution);
  for (size_t i = 0; !err && i < request->case_count; i++) {
    if (results[i].bad_input) return error_new(ERROR_INPUT, "%s", results[i].message);
    Port *ports = arena_copy(call->arena, artifact->outputs, artifact->output_count, sizeof *ports);
    for (size_t k = 0; k < artifact->output_count; k++)
      ports[k].name =
          carry_of_output(artifact, k) ? NULL : arena_strdup(call->arena, ports[k].name);
    const char *text =
        results[i].tokens ? prompt_continuation(call->arena, artifact, &results[i]) : NULL;
    *ARENA_PUSH(call->arena, run->output.rows, run->output.row_count) =
        (RunRow){arena_strdup(call->arena, artifact->name),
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
  request.keep_outputs = option_given(call, "output-dir") || cases_are_given(call) || !digest;
  Error *err = cases_choose(call, artifact, &request);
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
    if (!(err = dump_prepare(call->arena, run->target.dump_directory)))
      err = run_some(run, &one, digest);
  }
  return err;
}

static Error *run_ir_file(Run *run, const char *path) {
  Arena *arena = run->call->arena;
  IrFile ir_file = {.path = path, .function = option_value(run->call, "function")};
  Artifact artifact;
  const char *dump = option_value(run->call, "dump");
  Error *err;
  if ((err = file_map(arena, path, &ir_file.ir)) ||
      (dump && (err = dump_check_keeps(arena, run->target.backend, dump, path))) ||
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
    *ARENA_PUSH(call->arena, run->output.rows, run->output.row_count) =
        (RunRow){entry->name, digest, result_of_error(call->arena, NULL, err)};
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

static bool is_ir_file(const char *argument) {
  return path_has_extension(argument, ".mlir") || path_has_extension(argument, ".mlirbc");
}

static Error *check_usage(const Invocation *call) {
  Words words = call->arguments;
  if (option_given(call, "input") + option_given(call, "text") + option_given(call, "case") > 1)
    return error_new(ERROR_INPUT, "give only one of --case, --input and --text");
  if (option_given(call, "generate") && !cases_are_given(call))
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
  run.output.backend = run.target.backend->name;
  run.request.repeat = (size_t)repeat;
  run.request.new_tokens = (size_t)new_tokens;
  run.target.profile = option_given(call, "profile") || option_given(call, "trace");

  const char *first = call->arguments.items[0], *trace = NULL;
  if ((err = is_ir_file(first) ? run_ir_file(&run, first) : run_refs(&run))) return err;
  if (run.output.row_count == 0) return NULL;
  if (run.target.profile) err = run_output_write_trace(call, &run.output, &trace);
  run_output_print(call, &run.output, err ? NULL : trace);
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
