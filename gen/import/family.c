// The family of specs that name a model in a file, which is imported again when that changes.
#include "gen/family/family.h"

#include "gen/checkpoint/hub_spec.h"
#include "gen/import/import.h"
#include "gen/import/onnx.h"

static Error *read_paths(Arena *arena, const Spec *spec, const DocNode *list,
                         const char *const **out_paths, size_t *out_count) {
  const char **paths = NULL;
  Error *err = document_strings(arena, list, &paths, out_count);
  for (size_t i = 0; !err && i < *out_count; i++)
    paths[i] = spec_resolve_path(arena, spec, paths[i]);
  *out_paths = paths;
  return err;
}

static Error *read_call(Arena *arena, const Spec *spec, const DocNode *node, CallFiles *files) {
  return read_paths(arena, spec, document_get(node, "inputs"), &files->inputs, &files->input_count)
             ?: read_paths(arena, spec, document_get(node, "goldens"), &files->goldens,
                           &files->golden_count);
}

static Error *read_steps(Arena *arena, const Spec *spec, const DocNode *node, CaseFiles *files) {
  DocItems items = document_list(document_get(node, "steps"));
  if (items.count && case_has_files(files))
    return document_error(node, "give either `steps`, or `inputs` and `goldens`");
  CallFiles *steps = arena_alloc(arena, items.count, sizeof *steps);
  files->steps = steps;
  files->step_count = items.count;
  Error *err = NULL;
  for (size_t i = 0; !err && i < items.count; i++)
    err = document_check_keys(&items.items[i], NULL, KEYS("inputs", "goldens"))
              ?: read_call(arena, spec, &items.items[i], &steps[i]);
  return err;
}

#define CASE_KEYS "inputs", "goldens", "steps", "tolerance"

// The keys that the spec itself and each of its cases may have.
static Error *read_files(Arena *arena, const Spec *spec, const DocNode *node, CaseFiles *files) {
  const DocNode *tolerance = document_get(node, "tolerance");
  Error *err = read_call(arena, spec, node, &files->call) ?: read_steps(arena, spec, node, files);
  if (err) return err;
  files->tolerance.is_fixed |= spec_tolerance_is_fixed(tolerance);
  if (spec_tolerance_is_fixed(tolerance)) return NULL;
  err = document_check_keys(tolerance, NULL, KEYS("atol", "rtol", "why"));
  return err ? err : spec_read_tolerance(tolerance, &files->tolerance.numbers);
}

// Leaves `*out_hub` NULL without a `repository`.
static Error *read_hub(Arena *arena, const Spec *spec, HubSource **out_hub) {
  HubSource hub = {0};
  Error *err = hub_read_source(arena, spec, &hub);
  if (err) return err;
  if (hub.repository) *out_hub = arena_copy(arena, &hub, 1, sizeof hub);
  const DocNode *stray =
      document_get(spec->source->root, "revision") ?: document_get(spec->source->root, "digests");
  if (hub.repository || !stray) return NULL;
  return document_error(stray, "`%s` needs a `repository`", stray->key);
}

static Error *read_state(Arena *arena, const Spec *spec, StateRequest *state) {
  const DocNode *root = spec->source->root;
  DocItems stops = document_list(document_get(root, "stop_ids"));
  int64_t *ids = arena_alloc(arena, stops.count, sizeof *ids);
  const char **carries = NULL;
  Error *err = document_strings(arena, document_get(root, "carry"), &carries, &state->carry_count)
                   ?: document_integer(document_get(root, "capacity"), 1, INT32_MAX, &state->capacity)
                   ?: document_string(document_get(root, "tokenizer"), &state->tokenizer);
  for (size_t i = 0; !err && i < stops.count; i++)
    err = document_integer(&stops.items[i], 0, INT32_MAX, &ids[i]);
  state->carries = carries;
  state->stop_ids = ids;
  state->stop_id_count = stops.count;
  if (state->tokenizer) state->tokenizer = spec_resolve_path(arena, spec, state->tokenizer);
  return err;
}

static Error *read_request(Arena *arena, const Spec *spec, ImportRequest *request) {
  const DocNode *root = spec->source->root;
  DocItems items = document_list(document_get(root, "cases"));
  CaseFiles *cases = arena_alloc(arena, items.count, sizeof *cases);
  *request = (ImportRequest){.name = spec->name, .cases = cases, .case_count = items.count};
  Error *err;
  if ((err = document_string(document_get(root, "source"), &request->path)) ||
      (err = document_string(document_get(root, "function"), &request->function)) ||
      (err = read_files(arena, spec, root, &request->sample)) ||
      (err = read_state(arena, spec, &request->state)) ||
      (err = read_hub(arena, spec, &request->hub)))
    return err;
  if (!request->hub) request->path = spec_resolve_path(arena, spec, request->path);
  for (size_t i = 0; !err && i < items.count; i++) {
    const DocNode *item = &items.items[i];
    cases[i] =
        (CaseFiles){arena_printf(arena, "case-%zu", i), .tolerance = request->sample.tolerance};
    if (!(err = document_check_keys(item, NULL, KEYS("name", CASE_KEYS))) &&
        !(err = document_string(document_get(item, "name"), &cases[i].name)))
      err = read_files(arena, spec, item, &cases[i]);
  }
  return err;
}

static Error *generate(Arena *arena, const Spec *spec, const GenOptions *options,
                       Artifact *artifact) {
  const DocNode *source = document_get(spec->source->root, "source");
  ImportRequest request;
  Import import;
  Error *err = read_request(arena, spec, &request);
  request.progress = options->progress;
  if (request.hub) request.hub->folder = options->checkpoint;
  if (err || (err = document_wrap(source, import_model(arena, &request, &import)))) return err;
  if (!import.has_goldens)
    return document_error(source, "%s has no goldens%s; list them under `goldens`", request.path,
                          request.case_count ? " for one of its cases" : "");
  for (size_t i = 0; i < import.warning_count; i++)
    progress_note(options->progress, "%s: warning: %s", spec->name, import.warnings[i]);

  json_object_update(artifact->provenance, import.artifact.provenance);
  import.artifact.provenance = artifact->provenance;
  if (json_array_size(artifact->labels)) import.artifact.labels = artifact->labels;
  if (artifact->demands) import.artifact.demands = artifact->demands;
  *artifact = import.artifact;
  return NULL;
}

static bool fingerprint_call(Hasher *hasher, const CallFiles *files) {
  bool is_known = true;
  for (size_t i = 0; is_known && i < files->input_count; i++)
    is_known = fingerprint_path(hasher, files->inputs[i]);
  for (size_t i = 0; is_known && i < files->golden_count; i++)
    is_known = fingerprint_path(hasher, files->goldens[i]);
  return is_known;
}

static bool fingerprint_files(Hasher *hasher, const CaseFiles *files) {
  bool is_known = fingerprint_call(hasher, &files->call);
  for (size_t i = 0; is_known && i < files->step_count; i++)
    is_known = fingerprint_call(hasher, &files->steps[i]);
  return is_known;
}

static bool fingerprint_source(const Spec *spec, const ImportRequest *request, Hasher *hasher) {
  if (request->state.tokenizer && !fingerprint_path(hasher, request->state.tokenizer)) return false;
  if (request->hub) return hub_fingerprint(spec, hasher);
  return fingerprint_path(hasher, request->path) && onnx_fingerprint_data(hasher, request->path);
}

static bool fingerprint(const Spec *spec, Hasher *hasher) {
  Arena *arena = arena_create();
  ImportRequest request;
  Error *err = read_request(arena, spec, &request);
  bool is_known = !err && fingerprint_source(spec, &request, hasher) &&
                  fingerprint_files(hasher, &request.sample);
  for (size_t i = 0; is_known && i < request.case_count; i++)
    is_known = fingerprint_files(hasher, &request.cases[i]);
  error_free(err);
  arena_destroy(arena);
  return is_known;
}

const Family import_family = {
    .name = "import",
    .required_keys = KEYS("source"),
    .optional_keys = KEYS("repository", "revision", "digests", "function", CASE_KEYS, "cases",
                          "carry", "capacity", "stop_ids", "tokenizer"),
    .generate = generate,
    .fingerprint = fingerprint,
    .path_keys = KEYS("source", "inputs", "goldens", "steps", "tokenizer"),
};
