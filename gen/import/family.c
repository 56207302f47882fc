// The family of specs that name a model in a file, which is imported again when that changes.
#include "gen/family.h"

#include <float.h>

#include "gen/import/import.h"

static Error *read_paths(Arena *arena, const Spec *spec, const char *key,
                         const char *const **out_paths, size_t *out_count) {
  const char **paths = NULL;
  Error *err = document_strings(arena, document_get(spec->source->root, key), &paths, out_count);
  for (size_t i = 0; !err && i < *out_count; i++)
    paths[i] = spec_resolve_path(arena, spec, paths[i]);
  *out_paths = paths;
  return err;
}

static Error *read_request(Arena *arena, const Spec *spec, ImportRequest *request) {
  const DocNode *root = spec->source->root, *tolerance = document_get(root, "tolerance");
  *request = (ImportRequest){.name = spec->name, .atol = -1, .rtol = -1};
  Error *err;
  if ((err = document_string(document_get(root, "source"), &request->path)) ||
      (err = document_string(document_get(root, "function"), &request->function)) ||
      (err = read_paths(arena, spec, "inputs", &request->inputs, &request->input_count)) ||
      (err = read_paths(arena, spec, "goldens", &request->goldens, &request->golden_count)) ||
      (err = document_check_keys(tolerance, NULL, KEYS("atol", "rtol", "why"))) ||
      (err = document_number(document_get(tolerance, "atol"), 0, DBL_MAX, &request->atol)) ||
      (err = document_number(document_get(tolerance, "rtol"), 0, DBL_MAX, &request->rtol)))
    return err;
  request->path = spec_resolve_path(arena, spec, request->path);
  return NULL;
}

static Error *generate(Arena *arena, const Spec *spec, const Workshop *workshop,
                       Artifact *artifact) {
  const DocNode *source = document_get(spec->source->root, "source");
  ImportRequest request;
  Import import;
  Error *err = read_request(arena, spec, &request);
  request.progress = workshop->progress;
  if (err || (err = document_wrap(source, import_model(arena, &request, &import)))) return err;
  if (!import.has_goldens)
    return document_error(source, "%s has no goldens; list them under `goldens`", request.path);
  for (size_t i = 0; i < import.warning_count; i++)
    progress_note(workshop->progress, "%s: warning: %s", spec->name, import.warnings[i]);

  json_object_update(artifact->provenance, import.artifact.provenance);
  import.artifact.provenance = artifact->provenance;
  if (json_array_size(artifact->labels)) import.artifact.labels = artifact->labels;
  if (artifact->demands) import.artifact.demands = artifact->demands;
  *artifact = import.artifact;
  return NULL;
}

static bool fingerprint(const Spec *spec, Hasher *hasher) {
  Arena *arena = arena_create();
  ImportRequest request;
  Error *err = read_request(arena, spec, &request);
  bool is_known = !err && fingerprint_path(hasher, request.path);
  for (size_t i = 0; is_known && i < request.input_count; i++)
    is_known = fingerprint_path(hasher, request.inputs[i]);
  for (size_t i = 0; is_known && i < request.golden_count; i++)
    is_known = fingerprint_path(hasher, request.goldens[i]);
  error_free(err);
  arena_destroy(arena);
  return is_known;
}

const Family import_family = {
    .name = "import",
    .required_keys = KEYS("source"),
    .optional_keys = KEYS("function", "inputs", "goldens", "tolerance"),
    .generate = generate,
    .fingerprint = fingerprint,
    .path_keys = KEYS("source", "inputs", "goldens"),
};
