#include "gen/import/onnx.h"

#include <stdlib.h>
#include <string.h>

#include "gen/family/family.h"
#include "gen/import/files.h"
#include "gen/import/seeded.h"
#include "gen/onnx/onnx.h"
#include "tank/artifact/constraint.h"
#include "tank/base/digest.h"
#include "tank/base/text.h"
#include "tank/os/file.h"

#define SET_PREFIX "test_data_set_"

static Error *fetch_external_data(Importer *importer, const OnnxModel *model) {
  const char *own = importer->request->path, *path;
  int folder_length = (int)(basename(own) - own);
  size_t count;
  const char *const *files = onnx_external_files(model, &count);
  Error *err = NULL;
  for (size_t i = 0; !err && i < count; i++) {
    const char *file = files[i] + (strncmp(files[i], "./", 2) == 0 ? 2 : 0);
    err = importer_find_file(
        importer, arena_printf(importer->arena, "%.*s%s", folder_length, own, file), &path);
  }
  return err;
}

// "[2, -1]", with no more than a few elements.
static const char *describe_value(Arena *arena, const Tensor *value) {
  enum { MAX_LISTED = 8 };
  size_t count = shape_count(&value->shape);
  Text text = {0};
  for (size_t i = 0; i < count && i < MAX_LISTED; i++)
    text_printf(&text, "%s%.9g", i ? ", " : "", tensor_f64(value, i));
  const char *elements = text_finish(&text, arena);
  if (!value->shape.rank) return elements;
  return arena_printf(arena, "[%s%s]", elements, count > MAX_LISTED ? ", ..." : "");
}

static void fix_input(Importer *importer, const char *name, const Tensor *value) {
  Artifact *artifact = &importer->result.artifact;

  json_array_insert_new(artifact->constraints, 0, constraint_of_value(name, value));
  importer_warn(importer, "the input %s is fixed at %s, since it decides a shape", name,
                describe_value(importer->arena, value));
}

// The mapping ends here, so that the file's pages do not count twice against memory.
static Error *digest_file(const char *path, Digest *out_digest) {
  Arena *arena = arena_create();
  Bytes bytes;
  Error *err = import_map_file(arena, path, &bytes);
  if (!err) *out_digest = digest_of(bytes);
  arena_destroy(arena);
  return err;
}

static Error *translate(Importer *importer, OnnxModel *model, const Digest *digest) {
  const Port *ports;
  size_t port_count;
  Error *err = onnx_inputs(model, &ports, &port_count);
  if (err) return err;
  GivenStep *first = importer->cases->steps;
  given_sort_by_name(&first->inputs, ports, port_count);
  bool is_seeded = port_count && !first->inputs.count && !first->goldens.count;
  Artifact signature = {.inputs = (Port *)ports, .input_count = port_count};
  OnnxImport imported;
  if ((!is_seeded &&
       (err = constraints_check(&signature, first->inputs.items, first->inputs.count))) ||
      (err = onnx_import(model, first->inputs.items, first->inputs.count, &imported)))
    return err;

  Artifact *artifact = &importer->result.artifact;
  *artifact = imported.artifact;

  json_object_update_new(artifact->provenance, json_pack("{ss ss}", "imported", "onnx", "source",
                                                         digest_text(digest).text));
  for (size_t i = 0; i < imported.warning_count; i++)
    importer_warn(importer, "%s", imported.warnings[i]);
  for (size_t i = 0; i < first->inputs.count; i++)
    if (imported.is_fixed[i]) fix_input(importer, ports[i].name, &first->inputs.items[i]);
  if (!is_seeded) return importer_add_cases(importer, imported.graph);

  importer_warn(importer, "no inputs were given, so the case %s has seeded ones",
                importer->cases->name);
  first->inputs = (GivenTensors){.count = port_count};
  err = seeded_inputs(importer->arena, artifact, &first->inputs.items)
            ?: importer_add_cases(importer, imported.graph);
  return error_is(err, ERROR_INPUT)
             ? error_wrap(err, "give each input with --input, since seeded ones do not suit it")
             : err;
}

static Error *read_model(Importer *importer, const char *path) {
  Digest digest;
  OnnxModel *model;
  Error *err = digest_file(path, &digest);
  if (err) return err;
  if (!(err = onnx_open(importer->arena, path, &model)) &&
      !(err = fetch_external_data(importer, model)))
    err = translate(importer, model, &digest);
  return error_wrap(err, "%s", path);
}

Error *onnx_read_file(Importer *importer) {
  return importer_refuse_function(importer) ?: read_model(importer, importer->path);
}

bool onnx_fingerprint_data(Hasher *hasher, const char *path) {
  Arena *arena = arena_create();
  Bytes bytes = {0};
  OnnxModel *model;
  size_t count = 0;
  const char *const *files = NULL;
  error_free(file_map(arena, path, &bytes));
  Error *err = NULL;
  if (onnx_recognize(bytes) && !(err = onnx_open(arena, path, &model)))
    files = onnx_external_files(model, &count);
  bool is_known = !err;
  for (size_t i = 0; is_known && i < count; i++)
    is_known = fingerprint_path(hasher, path_join(arena, path_parent(arena, path), files[i]));
  error_free(err);
  arena_destroy(arena);
  return is_known;
}

// ---- Folders

static bool is_model_file(const char *name) {
  return *name != '.' && path_has_extension(name, ".onnx");
}

bool onnx_recognize_folder(Arena *arena, const char *directory) {
  const char **names;
  size_t count = 0;
  error_free(directory_list(arena, directory, &names, &count));
  for (size_t i = 0; i < count; i++)
    if (is_model_file(names[i])) return true;
  return false;
}

// ONNX's model zoo gives each model's file a name of its own.
static Error *choose_model(const char *directory, const char *const *names, size_t count,
                           const char **out_name) {
  const char *first = NULL, *second = NULL;
  for (size_t i = 0; i < count; i++) {
    *out_name = names[i];
    if (strcasecmp(names[i], "model.onnx") == 0) return NULL;
    if (is_model_file(names[i])) *(first ? &second : &first) = names[i];
  }
  *out_name = first;
  if (first && !second) return NULL;
  return error_new(ERROR_INPUT, "%s holds both %s and %s; name the file to import", directory,
                   first, second);
}

static int compare_numbered(const void *a, const void *b) {
  return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

Error *onnx_read_folder(Importer *importer) {
  Arena *arena = importer->arena;
  const char **names, *model;
  size_t count;
  Error *err = directory_list(arena, importer->path, &names, &count);
  if (err || (err = choose_model(importer->path, names, count, &model))) return err;
  qsort(names, count, sizeof *names, compare_numbered);

  ImportRequest request = *importer->request;
  CaseFiles *sets = NULL;
  for (size_t i = 0; !err && i < count; i++) {
    const char *folder = path_join(arena, importer->path, names[i]);
    if (strncasecmp(names[i], SET_PREFIX, strlen(SET_PREFIX)) != 0 || !directory_exists(folder))
      continue;
    CaseFiles *set = ARENA_PUSH(arena, sets, request.case_count);
    *set = (CaseFiles){names[i], .tolerance = request.sample.tolerance};
    err = import_find_tensors(arena, folder, "output", set);
  }
  request.cases = sets;
  if (err || (err = importer_read_cases(importer, &request)) ||
      (err = read_model(importer, path_join(arena, importer->path, model))))
    return err;
  importer->result.artifact.name = import_folder_name(arena, importer->path);
  return NULL;
}
