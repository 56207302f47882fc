// The family of specs that name a model in a file, which is imported again when that changes.
#include "gen/family/family.h"

#include "gen/import/import.h"

static Error *read_paths(Arena *arena, const Spec *spec, const DocNode *list,
                         const char *const **out_paths, size_t *out_count) {
  const char **paths = NULL;
  Error *err = document_strings(arena, list, &paths, out_count);
  for (size_t i = 0; !err && i < *out_count; i++)
    paths[i] = spec_resolve_path(arena, spec, paths[i]);
  *out_paths = paths;
  return err;
}

// The keys that the spec itself and each of its cases may have.
static Error *read_files(Arena *arena, const Spec *spec, const DocNode *node, CaseFiles *files) {
  const DocNode *tolerance = document_get(node, "tolerance");
  Error *err;
  if ((err = read_paths(arena, spec, document_get(node, "inputs"), &files->inputs,
                        &files->input_count)) ||
      (err = read_paths(arena, spec, document_get(node, "goldens"), &files->goldens,
                        &files->golden_count)))
    return err;
  files->tolerance.is_fixed |= spec_tolerance_is_fixed(tolerance);
  if (spec_tolerance_is_fixed(tolerance)) return NULL;
  err = document_check_keys(tolerance, NULL, KEYS("atol", "rtol", "why"));
  return err ? err : spec_read_tolerance(tolerance, &files->tolerance.numbers);
}

static Error *read_request(Arena *arena, const Spec *spec, ImportRequest *request) {
  const DocNode *root = spec->source->root;
  DocItems items = document_list(document_get(root, "cases"));
  CaseFiles *cases = arena_alloc(arena, items.count, sizeof *cases);
  *request = (ImportRequest){.name = spec->name, .cases = cases, .case_count = items.count};
  Error *err;
  if ((err = document_string(document_get(root, "source"), &request->path)) ||
      (err = document_string(document_get(root, "function"), &request->function)) ||
      (err = read_files(arena, spec, root, &request->sample)))
    return err;
  request->path = spec_resolve_path(arena, spec, request->path);
  for (size_t i = 0; !err && i < items.count; i++) {
    const DocNode *item = &items.items[i];
    cases[i] =
        (CaseFiles){arena_printf(arena, "case-%zu", i), .tolerance = request->sample.tolerance};
    if (!(err = document_check_keys(item, NULL, KEYS("name", "inputs", "goldens", "tolerance"))) &&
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

static bool fingerprint_files(Hasher *hasher, const CaseFiles *files) {
  bool is_known = true;
  for (size_t i = 0; is_known && i < files->input_count; i++)
    is_known = fingerprint_path(hasher, files->inputs[i]);
  for (size_t i = 0; is_known && i < files->golden_count; i++)
    is_known = fingerprint_path(hasher, files->goldens[i]);
  return is_known;
}

static bool fingerprint(const Spec *spec, Hasher *hasher) {
  Arena *arena = arena_create();
  ImportRequest request;
  Error *err = read_request(arena, spec, &request);
  bool is_known =
      !err && fingerprint_path(hasher, request.path) && fingerprint_files(hasher, &request.sample);
  for (size_t i = 0; is_known && i < request.case_count; i++)
    is_known = fingerprint_files(hasher, &request.cases[i]);
  error_free(err);
  arena_destroy(arena);
  return is_known;
}

const Family import_family = {
    .name = "import",
    .required_keys = KEYS("source"),
    .optional_keys = KEYS("function", "inputs", "goldens", "tolerance", "cases"),
    .generate = generate,
    .fingerprint = fingerprint,
    .path_keys = KEYS("source", "inputs", "goldens"),
};
