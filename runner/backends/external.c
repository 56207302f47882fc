#include "runner/backends/external.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner/backends/cache.h"
#include "runner/backends/tracer.h"
#include "runner/dump.h"
#include "tank/formats/npy.h"
#include "tank/mlir/specialize.h"
#include "tank/os/clock.h"
#include "tank/os/file.h"

External *external_create(const Artifact *artifact, const Target *target) {
  Arena *arena = arena_create();
  External *session = arena_alloc(arena, 1, sizeof *session);
  *session = (External){.arena = arena, .artifact = artifact, .target = target, .device = ""};
  return session;
}

void external_close(Session *session) {
  if (session) arena_destroy(((External *)session)->arena);
}

// Unlike file_write, this does not sync, since the file is temporary. The file is executable, since
// a compiler's output may be a program.
static Error *write_scratch(const char *path, Bytes head, Bytes body) {
  int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
  Error *err = fd < 0 ? error_from_errno("writing %s", path) : file_write_all(fd, path, head);
  if (!err) err = file_write_all(fd, path, body);
  if (fd >= 0) close(fd);
  return error_recode(err, ERROR_ENVIRONMENT);
}

static Error *write_tensor(Arena *arena, const char *path, const Tensor *tensor) {
  return write_scratch(path, npy_header(arena, tensor),
                       (Bytes){tensor->data, tensor_size_bytes(tensor)});
}

static const char **number_files(Arena *arena, const char *folder, const char *stem, size_t count) {
  const char **paths = arena_alloc(arena, count, sizeof *paths);
  for (size_t i = 0; i < count; i++)
    paths[i] = arena_printf(arena, "%s/%s_%zu.npy", folder, stem, i);
  return paths;
}

static bool compiles_with_inputs(const External *session) {
  return session->compile_template && strstr(session->compile_template, "{inputs}");
}

// Gives the tools a $TMPDIR that holds only their inputs and outputs, since the target's may be
// shared. Changing the variable is safe, because only this back end runs in this process.
static Error *make_scratch(External *session) {
  const Artifact *artifact = session->artifact;
  Error *err = directory_make_temporary(session->arena, &session->scratch);
  if (err) return err;
  setenv("TMPDIR", session->scratch, 1);
  session->weight_paths =
      number_files(session->arena, session->scratch, "weight", artifact->weight_count);
  if (session->target->compiles_only && !compiles_with_inputs(session)) return NULL;
  for (size_t i = 0; !err && i < artifact->weight_count; i++)
    err = write_tensor(session->arena, session->weight_paths[i], &artifact->weights[i].tensor);
  return err;
}

static Error *write_arguments(External *session, const Tensor *inputs, Arena *arena,
                              const char *folder, Workspace *workspace) {
  const Artifact *artifact = session->artifact;
  Error *err = NULL;
  workspace->arguments =
      number_files(arena, folder, "input", artifact->input_count + artifact->weight_count);
  for (size_t i = 0; !err && i < artifact->input_count; i++)
    err = write_tensor(arena, workspace->arguments[i], &inputs[i]);
  for (size_t i = 0; !err && i < artifact->weight_count; i++)
    workspace->arguments[artifact->input_count + i] = session->weight_paths[i];
  return err;
}

static const Placeholder *list_placeholders(const External *session, Arena *arena,
                                            const Workspace *workspace, size_t repeat) {
  const Artifact *artifact = session->artifact;
  const Target *target = session->target;
  const char **repeat_text = arena_alloc(arena, 1, sizeof *repeat_text);
  *repeat_text = arena_printf(arena, "%zu", repeat);
  Placeholder rows[] = {
      {"ir", &workspace->ir, 1},
      {"compiled", &workspace->compiled, 1},
      {"function", &artifact->function, 1},
      {"device", &session->device, 1},
      {"flags", target->flags, target->flag_count},
      {"run_flags", target->run_flags, target->run_flag_count},
      {"inputs", workspace->arguments, artifact->input_count + artifact->weight_count},
      {"outputs", workspace->outputs, artifact->output_count},
      {"repeat", repeat_text, 1},
      {"timings", &workspace->timings, 1},
      {NULL},
  };
  return arena_copy(arena, rows, COUNT_OF(rows), sizeof *rows);
}

Error *external_check_template(Arena *arena, const char *template) {
  External session = {
      .artifact = &(Artifact){.function = ""}, .target = &(Target){0}, .device = ""};
  Workspace workspace = {.ir = "", .compiled = "", .timings = ""};
  return template_expand(arena, template, list_placeholders(&session, arena, &workspace, 0),
                         &(CommandLine){0});
}

// Hashes `word` without the workspace's folder, whose name differs in each run.
static void hash_around(Hasher *hasher, const char *word, const char *folder) {
  for (const char *at; (at = strstr(word, folder)); word = at + strlen(folder))
    hasher_update(hasher, (Bytes){(const uint8_t *)word, (size_t)(at - word)});
  tool_hash_word(hasher, word);
}

static Digest cache_key(const External *session, Bytes ir, CommandLine line, const char *folder) {
  Hasher *hasher = hasher_create();
  tool_hash_word(hasher, digest_of(ir).hex);
  tool_hash_word(hasher, session->compiler->hex);
  tool_hash_word(hasher, footprint_hash_environment().hex);
  tool_hash_word(hasher, session->compile_template);
  for (size_t i = 0; i < line.count; i++) hash_around(hasher, line.words[i], folder);
  Digest key = hasher_finish(hasher);
  hasher_destroy(hasher);
  return key;
}

// Runs a tool, under the tracer if `out_footprint` or the log wants its footprint.
static Error *run_traced(const External *session, Arena *arena, CommandLine line, ErrorCode failure,
                         const char **out_output, Footprint *out_footprint) {
  if (!out_footprint && !footprint_log_is_open()) return tool_run(arena, line, failure, out_output);
  Tracer *tracer = tracer_start(arena, session->scratch);
  Error *err = tool_run(arena, line, failure, out_output);
  Footprint footprint = tracer_finish(tracer);
  if (out_footprint) *out_footprint = footprint;
  return error_first(footprint_log_add(&footprint), err);
}

static Error *compile(const External *session, Arena *arena, Bytes ir, const Workspace *workspace,
                      Execution *execution) {
  CommandLine line;
  Error *err = tool_expand(arena, session->target, session->compile_template,
                           workspace->placeholders, &line);
  if (err) return err;
  // A compiler that is given the input tensors may embed them, so its output is not cached.
  bool may_cache = session->compiler && !compiles_with_inputs(session);
  const char *cache = may_cache ? session->target->cache_directory : NULL;
  Digest key =
      cache ? cache_key(session, ir, line, path_parent(arena, workspace->ir)) : (Digest){0};
  CacheEntry entry = {0};
  if (cache && cache_find(arena, cache, &key, &entry)) {
    printf("Compiled earlier, and cached as %s\n", key.hex);
    execution->is_cached = true;
    execution->compile_ms = entry.compile_ms;
    return footprint_log_add(&entry.footprint)
               ?: write_scratch(workspace->compiled, entry.contents, (Bytes){0});
  }
  double start_ms = clock_now_ms();
  if ((err =
           run_traced(session, arena, line, ERROR_COMPILE, NULL, cache ? &entry.footprint : NULL)))
    return err;
  execution->compile_ms = entry.compile_ms = clock_now_ms() - start_ms;
  if (!file_exists(workspace->compiled))
    return error_new(ERROR_COMPILE, "%s succeeded, but wrote nothing", basename(line.words[0]));
  if (cache && !(err = file_map(arena, workspace->compiled, &entry.contents)))
    cache_keep(cache, &key, &entry);
  error_free(err);
  return NULL;
}

Error *external_compile(Session *opaque, const Inference *inference, Arena *arena,
                        Executable **out_workspace, Execution *execution) {
  External *session = opaque;
  const Tensor *inputs = inference->inputs;
  const Artifact *artifact = session->artifact;
  const Target *target = session->target;
  Specialization how = {.inputs = target->dynamic_shapes ? NULL : inputs};
  Workspace *workspace = *out_workspace = arena_alloc(arena, 1, sizeof *workspace);
  const char *folder;
  Bytes ir = {0};
  Error *err;
  if ((!session->scratch && (err = make_scratch(session))) ||
      (err = directory_make_temporary(arena, &folder)))
    return err;
  *workspace = (Workspace){
      .ir = path_join(arena, folder, "model.mlir"),
      .compiled = path_join(arena, folder, session->compile_template ? "compiled" : "model.mlir"),
      .timings = path_join(arena, folder, "timings"),
      .outputs = number_files(arena, folder, "output", artifact->output_count),
  };
  // A compiler that is given the input tensors may embed them, so it runs for each step.
  const Workspace *earlier = compiles_with_inputs(session) ? NULL : inference->earlier;
  if (earlier) {
    workspace->ir = earlier->ir;
    workspace->compiled = earlier->compiled;
  } else if ((err = specialize_ir(arena, artifact, how, &ir)) ||
             (err = write_scratch(workspace->ir, ir, (Bytes){0})) ||
             (inference->dump_directory &&
              (err = file_write(path_join(arena, inference->dump_directory, DUMP_IR_NAME), ir)))) {
    return err;
  }
  if ((err = write_arguments(session, inputs, arena, folder, workspace))) return err;
  workspace->placeholders = list_placeholders(session, arena, workspace, inference->repeat);
  execution->outputs = arena_alloc(arena, artifact->output_count, sizeof(Tensor));
  execution->output_count = artifact->output_count;
  if (!session->compile_template || earlier) return NULL;
  return compile(session, arena, ir, workspace, execution);
}

Error *external_run(const External *session, Arena *arena, const Workspace *workspace,
                    const char *template, const char **out_output) {
  CommandLine line;
  Error *err = tool_expand(arena, session->target, template, workspace->placeholders, &line);
  return err ?: run_traced(session, arena, line, ERROR_CRASH, out_output, NULL);
}

Error *external_time(const External *session, Arena *arena, const Workspace *workspace,
                     const char *template) {
  CommandLine line;
  Error *err = tool_expand(arena, session->target, template, workspace->placeholders, &line);
  if (err) return err;
  Footprint program = {json_in_arena(arena, json_object())};
  footprint_add(program.files, line.words[0]);
  return footprint_log_add(&program) ?: tool_run(arena, line, ERROR_CRASH, NULL);
}

Error *external_trace_once(External *session, Arena *arena, const Workspace *workspace,
                           const char *template) {
  if (session->has_traced_run || !footprint_log_is_open()) return NULL;
  session->has_traced_run = true;
  Workspace traced = *workspace;
  const char *folder;
  Error *err = directory_make_temporary(arena, &folder);
  if (err) return err;
  traced.outputs = number_files(arena, folder, "output", session->artifact->output_count);
  traced.timings = path_join(arena, folder, "timings");
  traced.placeholders = list_placeholders(session, arena, &traced, 1);
  return external_run(session, arena, &traced, template, NULL);
}

Error *external_read_output(const External *session, Arena *arena, const Workspace *workspace,
                            size_t index, Tensor *out_tensor) {
  const char *path = workspace->outputs[index];
  if (!file_exists(path))
    return error_new(ERROR_CRASH, "the runner succeeded, but wrote no %s", basename(path));
  Error *err = npy_read(arena, path, out_tensor);
  if (err) return error_recode(err, ERROR_CRASH);

  // MLIR's integers are signless, so a runner cannot know whether the output is signed.
  DType wanted = session->artifact->outputs[index].dtype;
  if (dtype_is_alike(wanted, out_tensor->dtype)) out_tensor->dtype = wanted;
  return NULL;
}
