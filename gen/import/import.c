// The table of the formats that can be imported, and the shortest of their readers.
#include "gen/import/import.h"

#include "gen/import/carries.h"
#include "gen/import/files.h"
#include "gen/import/onnx.h"
#include "gen/import/shark.h"
#include "gen/import/stablehlo.h"
#include "gen/onnx/onnx.h"
#include "gen/pt2/pt2.h"
#include "tank/artifact/folder.h"
#include "tank/artifact/outline.h"
#include "tank/formats/zip.h"
#include "tank/mlir/ir_file.h"
#include "tank/os/file.h"

static bool is_export(const Importer *importer) { return folder_recognize(importer->path); }
static bool is_shark(const Importer *importer) {
  return shark_recognize(importer->arena, importer->path);
}
static bool is_onnx_folder(const Importer *importer) {
  return onnx_recognize_folder(importer->arena, importer->path);
}
static bool is_onnx(const Importer *importer) { return onnx_recognize(importer->bytes); }
static bool is_pt2(const Importer *importer) { return archive_recognize(importer->bytes); }
static bool is_stablehlo(const Importer *importer) { return stablehlo_recognize(importer->bytes); }
static bool is_any_file(const Importer *importer) { return importer->bytes.size > 0; }

static void override_tolerances(const Importer *importer, Case *step) {
  size_t count = importer->result.artifact.output_count;
  if (!step->goldens) return;
  Tolerance *tolerances = arena_alloc(importer->arena, count, sizeof *tolerances);
  for (size_t i = 0; i < count; i++)
    tolerances[i] =
        tolerance_override(&importer->request->sample.tolerance.numbers, step->tolerances[i]);
  step->tolerances = tolerances;
}

static Error *read_export(Importer *importer) {
  Artifact *artifact = &importer->result.artifact, signature;
  if (carries_are_requested(&importer->request->state))
    return error_new(ERROR_INPUT, "%s is an export, which says itself what it carries",
                     importer->path);
  Error *err = folder_read(importer->arena, importer->path, artifact);
  if (err) return err;
  IrFile ir_file = {.path = path_join(importer->arena, importer->path, "model.mlir"),
                    .ir = artifact->ir,
                    .function = artifact->function};
  if ((err = ir_file_read(importer->arena, &ir_file, &signature))) return err;
  if (signature.input_count != artifact->input_count + artifact->weight_count ||
      signature.output_count != artifact->output_count)
    return error_new(ERROR_INPUT, "%s has other arguments or results than artifact.json lists",
                     ir_file.path);

  for (Case *item = artifact->cases; item < artifact->cases + artifact->case_count; item++)
    for (size_t i = 0; i < case_step_count(item); i++)
      override_tolerances(importer, (Case *)case_step(item, i));
  return NULL;
}

// A first step without inputs has the archive's.
static Error *add_pt2_cases(Importer *importer, const Pt2Import *pt2) {
  size_t count = pt2->artifact.input_count;
  Error *err = NULL;
  for (GivenCase *given = importer->cases; given < importer->cases + importer->case_count;
       given++) {
    GivenTensors *inputs = &given->steps->inputs;
    if (inputs->count || !count) continue;
    *inputs = (GivenTensors){.count = count};
    if ((err = pt2_read_samples(pt2, (const Tensor **)&inputs->items))) return err;
  }
  importer->buffers = pt2->buffers;
  return importer_add_cases(importer, pt2->graph);
}

static Error *read_pt2(Importer *importer) {
  Pt2Import imported;
  Error *err = importer_refuse_function(importer);
  if (err) return err;
  size_t count;
  const char *const *patterns =
      carries_find_patterns(importer->arena, &importer->request->state, &count);
  if ((err = pt2_import(importer->arena, importer->bytes, patterns, count, &imported)))
    return error_wrap(err, "%s", importer->path);
  importer->result.artifact = imported.artifact;
  for (size_t i = 0; i < imported.warning_count; i++)
    importer_warn(importer, "%s", imported.warnings[i]);
  return error_wrap(add_pt2_cases(importer, &imported), "%s", importer->path);
}

static Error *read_mlir(Importer *importer) {
  Error *err =
      importer_read_mlir(importer, importer->path, importer->bytes, importer->request->function);
  if (error_is(err, ERROR_INPUT) && path_has_extension(importer->path, ".onnx"))
    return error_wrap(err, "%s does not start as an ONNX model does, nor is it MLIR",
                      importer->path);
  return err ? err : error_wrap(importer_add_cases(importer, NULL), "%s", importer->path);
}

typedef struct {
  const char *name;
  bool (*recognizes)(const Importer *importer);
  Error *(*read)(Importer *importer);
} SourceFormat;

// The first that recognises the source reads it.
static const SourceFormat formats[] = {
    {"tank", is_export, read_export},
    {"shark", is_shark, shark_read},
    {"onnx", is_onnx_folder, onnx_read_folder},
    {"onnx", is_onnx, onnx_read_file},
    {"pt2", is_pt2, read_pt2},
    {"stablehlo", is_stablehlo, read_mlir},
    {"linalg", is_any_file, read_mlir},
};

static Error *open_source(Importer *importer) {
  const ImportRequest *request = importer->request;
  Error *err = importer_find_file(importer, request->path, &importer->path);
  if (err) return err;
  if (directory_exists(importer->path)) {
    if (!case_has_files(&request->sample) && !request->case_count && !request->function)
      return NULL;
    return error_new(ERROR_INPUT,
                     "%s is a folder, which brings its own function, inputs and goldens",
                     importer->path);
  }
  if ((err = import_map_file(importer->arena, importer->path, &importer->bytes))) return err;
  if (!request->name)
    return error_new(ERROR_INPUT, "%s needs a name in the tank; give it with --name",
                     importer->path);
  return importer_read_cases(importer, request);
}

static Error *record_hub(Importer *importer) {
  const HubSource *hub = importer->request->hub;
  json_object_set_new(importer->result.artifact.provenance, "hub",
                      json_pack("{ss ss* sO}", "repository", hub->repository, "revision",
                                hub->revision, "digests", importer->hub_digests));
  return hub_check_pins_used(hub, importer->hub_digests);
}

Error *import_model(Arena *arena, const ImportRequest *request, Import *out_import) {
  Importer importer = {
      .arena = arena, .request = request, .hub_digests = json_in_arena(arena, json_object())};
  Error *err = request->name ? artifact_check_name(request->name) : NULL;
  if (err || (err = open_source(&importer))) return err;

  const SourceFormat *format = formats;
  while (format < formats + COUNT_OF(formats) && !format->recognizes(&importer)) format++;
  if (format == formats + COUNT_OF(formats))
    return error_new(
        ERROR_INPUT, "%s %s", importer.path,
        directory_exists(importer.path)
            ? "holds neither an export's artifact.json, nor SHARK's inputs.npz, nor a model.onnx"
            : "is empty");
  importer.result.format = format->name;
  if ((err = format->read(&importer)) || (request->hub && (err = record_hub(&importer))))
    return err;

  Artifact *artifact = &importer.result.artifact;
  if (request->name) artifact->name = request->name;
  if ((err = artifact_check_name(artifact->name)))
    return error_wrap(err, "give %s a name with --name", importer.path);
  importer.result.has_goldens = artifact->case_count > 0;
  for (size_t i = 0; i < artifact->case_count; i++)
    importer.result.has_goldens &= case_step(&artifact->cases[i], 0)->goldens != NULL;
  *out_import = importer.result;
  return NULL;
}
