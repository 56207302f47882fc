// The table of importers.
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

static bool is_export(const Intake *intake) { return folder_recognize(intake->path); }
static bool is_shark(const Intake *intake) { return shark_recognize(intake->arena, intake->path); }
static bool is_onnx_folder(const Intake *intake) {
  return onnx_recognize_folder(intake->arena, intake->path);
}
static bool is_onnx(const Intake *intake) { return onnx_recognize(intake->bytes); }
static bool is_pt2(const Intake *intake) { return archive_recognize(intake->bytes); }
static bool is_stablehlo(const Intake *intake) { return stablehlo_recognize(intake->bytes); }
static bool is_any_file(const Intake *intake) { return intake->bytes.size > 0; }

static void override_tolerances(const Intake *intake, Case *step) {
  size_t count = intake->result.artifact.output_count;
  if (!step->goldens) return;
  Tolerance *tolerances = arena_alloc(intake->arena, count, sizeof *tolerances);
  for (size_t i = 0; i < count; i++)
    tolerances[i] =
        tolerance_override(&intake->request->sample.tolerance.numbers, step->tolerances[i]);
  step->tolerances = tolerances;
}

static Error *read_export(Intake *intake) {
  Artifact *artifact = &intake->result.artifact, signature;
  if (carries_are_requested(&intake->request->state))
    return error_new(ERROR_INPUT, "%s is an export, which says itself what it carries",
                     intake->path);
  Error *err = folder_read(intake->arena, intake->path, artifact);
  if (err) return err;
  IrFile ir_file = {.path = path_join(intake->arena, intake->path, "model.mlir"),
                    .ir = artifact->ir,
                    .function = artifact->function};
  if ((err = ir_file_read(intake->arena, &ir_file, &signature))) return err;
  if (signature.input_count != artifact->input_count + artifact->weight_count ||
      signature.output_count != artifact->output_count)
    return error_new(ERROR_INPUT, "%s has other arguments or results than artifact.json lists",
                     ir_file.path);

  for (Case *item = artifact->cases; item < artifact->cases + artifact->case_count; item++)
    for (size_t i = 0; i < case_step_count(item); i++)
      override_tolerances(intake, (Case *)case_step(item, i));
  return NULL;
}

// A first step without inputs has the archive's.
static Error *add_pt2_cases(Intake *intake, const Pt2Import *pt2) {
  size_t count = pt2->artifact.input_count;
  Error *err = NULL;
  for (GivenCase *given = intake->cases; given < intake->cases + intake->case_count; given++) {
    GivenTensors *inputs = &given->steps->inputs;
    if (inputs->count || !count) continue;
    *inputs = (GivenTensors){.count = count};
    if ((err = pt2_read_samples(pt2, (const Tensor **)&inputs->items))) return err;
  }
  intake->buffers = pt2->buffers;
  return intake_add_cases(intake, pt2->graph);
}

static Error *read_pt2(Intake *intake) {
  Pt2Import imported;
  Error *err = intake_refuse_function(intake);
  if (err) return err;
  size_t count;
  const char *const *patterns =
      carries_find_patterns(intake->arena, &intake->request->state, &count);
  if ((err = pt2_import(intake->arena, intake->bytes, patterns, count, &imported)))
    return error_wrap(err, "%s", intake->path);
  intake->result.artifact = imported.artifact;
  for (size_t i = 0; i < imported.warning_count; i++)
    intake_warn(intake, "%s", imported.warnings[i]);
  return error_wrap(add_pt2_cases(intake, &imported), "%s", intake->path);
}

static Error *read_mlir(Intake *intake) {
  Error *err = intake_read_mlir(intake, intake->path, intake->bytes, intake->request->function);
  if (error_is(err, ERROR_INPUT) && path_has_extension(intake->path, ".onnx"))
    return error_wrap(err, "%s does not start as an ONNX model does, nor is it MLIR", intake->path);
  return err ? err : error_wrap(intake_add_cases(intake, NULL), "%s", intake->path);
}

typedef struct {
  const char *format;
  bool (*recognizes)(const Intake *intake);
  Error *(*read)(Intake *intake);
} Importer;

// The first that recognises the source reads it.
static const Importer importers[] = {
    {"tank", is_export, read_export},
    {"shark", is_shark, shark_read},
    {"onnx", is_onnx_folder, onnx_read_folder},
    {"onnx", is_onnx, onnx_read_file},
    {"pt2", is_pt2, read_pt2},
    {"stablehlo", is_stablehlo, read_mlir},
    {"linalg", is_any_file, read_mlir},
};

static Error *open_source(Intake *intake) {
  const ImportRequest *request = intake->request;
  Error *err = intake_find_file(intake, request->path, &intake->path);
  if (err) return err;
  if (directory_exists(intake->path)) {
    if (!case_has_files(&request->sample) && !request->case_count && !request->function)
      return NULL;
    return error_new(ERROR_INPUT,
                     "%s is a folder, which brings its own function, inputs and goldens",
                     intake->path);
  }
  if ((err = import_map_file(intake->arena, intake->path, &intake->bytes))) return err;
  if (!request->name)
    return error_new(ERROR_INPUT, "%s needs a name in the tank; give it with --name", intake->path);
  return intake_read_cases(intake, request);
}

static Error *record_hub(Intake *intake) {
  const HubSource *hub = intake->request->hub;
  json_object_set_new(intake->result.artifact.provenance, "hub",
                      json_pack("{ss ss* sO}", "repository", hub->repository, "revision",
                                hub->revision, "digests", intake->hub_digests));
  return hub_check_pins_used(hub, intake->hub_digests);
}

Error *import_model(Arena *arena, const ImportRequest *request, Import *out_import) {
  Intake intake = {
      .arena = arena, .request = request, .hub_digests = json_in_arena(arena, json_object())};
  Error *err = request->name ? artifact_check_name(request->name) : NULL;
  if (err || (err = open_source(&intake))) return err;

  const Importer *importer = importers;
  while (importer < importers + COUNT_OF(importers) && !importer->recognizes(&intake)) importer++;
  if (importer == importers + COUNT_OF(importers))
    return error_new(
        ERROR_INPUT, "%s %s", intake.path,
        directory_exists(intake.path)
            ? "holds neither an export's artifact.json, nor SHARK's inputs.npz, nor a model.onnx"
            : "is empty");
  intake.result.format = importer->format;
  if ((err = importer->read(&intake)) || (request->hub && (err = record_hub(&intake)))) return err;

  Artifact *artifact = &intake.result.artifact;
  if (request->name) artifact->name = request->name;
  if ((err = artifact_check_name(artifact->name)))
    return error_wrap(err, "give %s a name with --name", intake.path);
  intake.result.has_goldens = artifact->case_count > 0;
  for (size_t i = 0; i < artifact->case_count; i++)
    intake.result.has_goldens &= case_step(&artifact->cases[i], 0)->goldens != NULL;
  *out_import = intake.result;
  return NULL;
}
