// The table of importers.
#include "gen/import/import.h"

#include "gen/import/shark.h"
#include "gen/import/stablehlo.h"
#include "tank/artifact/folder.h"
#include "tank/artifact/outline.h"
#include "tank/formats/zip.h"
#include "tank/mlir/ir_file.h"
#include "tank/os/file.h"

static bool is_export(const Intake *intake) { return folder_recognize(intake->request->path); }
static bool is_shark(const Intake *intake) {
  return shark_recognize(intake->arena, intake->request->path);
}
static bool is_pt2(const Intake *intake) { return archive_recognize(intake->bytes); }
static bool is_stablehlo(const Intake *intake) { return stablehlo_recognize(intake->bytes); }
static bool is_any_file(const Intake *intake) { return intake->bytes.size > 0; }

static Error *read_export(Intake *intake) {
  Artifact *artifact = &intake->result.artifact, signature;
  Error *err = folder_read(intake->arena, intake->request->path, artifact);
  if (err) return err;
  IrFile ir_file = {.path = path_join(intake->arena, intake->request->path, "model.mlir"),
                    .ir = artifact->ir,
                    .function = artifact->function};
  if ((err = ir_file_read(intake->arena, &ir_file, &signature))) return err;
  if (signature.input_count != artifact->input_count + artifact->weight_count ||
      signature.output_count != artifact->output_count)
    return error_new(ERROR_INPUT, "%s has other arguments or results than artifact.json lists",
                     ir_file.path);

  for (Case *item = artifact->cases; item < artifact->cases + artifact->case_count; item++) {
    if (!item->goldens) continue;
    Tolerance *tolerances = arena_alloc(intake->arena, artifact->output_count, sizeof *tolerances);
    for (size_t i = 0; i < artifact->output_count; i++)
      tolerances[i] =
          tolerance_override(&intake->request->sample.tolerance.numbers, item->tolerances[i]);
    item->tolerances = tolerances;
  }
  return NULL;
}

static Error *read_pt2(Intake *intake) {
  const ImportRequest *request = intake->request;
  if (request->function)
    return error_new(ERROR_INPUT, "%s has just one function, so name none", request->path);
  Pt2Import imported;
  Error *err = pt2_import(intake->arena, intake->bytes, &imported);
  if (err) return error_wrap(err, "%s", request->path);
  intake->result.artifact = imported.artifact;
  for (size_t i = 0; i < imported.warning_count; i++)
    intake_warn(intake, "%s", imported.warnings[i]);
  return error_wrap(intake_add_cases(intake, &imported), "%s", request->path);
}

static Error *read_mlir(Intake *intake) {
  const ImportRequest *request = intake->request;
  Error *err = intake_read_mlir(intake, request->path, intake->bytes, request->function);
  return err ? err : error_wrap(intake_add_cases(intake, NULL), "%s", request->path);
}

typedef struct {
  const char *format;
  bool (*recognizes)(const Intake *intake);
  Error *(*read)(Intake *intake);
} Importer;

// The first that recognises the source reads it.
static const Importer importers[] = {
    {"tank", is_export, read_export},   {"shark", is_shark, shark_read},
    {"pt2", is_pt2, read_pt2},          {"stablehlo", is_stablehlo, read_mlir},
    {"linalg", is_any_file, read_mlir},
};

static Error *open_source(Intake *intake) {
  const ImportRequest *request = intake->request;
  if (directory_exists(request->path)) {
    if (!request->sample.input_count && !request->sample.golden_count && !request->case_count &&
        !request->function)
      return NULL;
    return error_new(ERROR_INPUT,
                     "%s is a folder, which brings its own function, inputs and goldens",
                     request->path);
  }
  Error *err = file_map(intake->arena, request->path, &intake->bytes);
  if (err) return err;
  if (!request->name)
    return error_new(ERROR_INPUT, "%s needs a name in the tank; give it with --name",
                     request->path);
  return intake_read_cases(intake);
}

Error *import_model(Arena *arena, const ImportRequest *request, Import *out_import) {
  Intake intake = {.arena = arena, .request = request};
  Error *err = request->name ? artifact_check_name(request->name) : NULL;
  if (err || (err = open_source(&intake))) return err;

  const Importer *importer = importers;
  while (importer < importers + COUNT_OF(importers) && !importer->recognizes(&intake)) importer++;
  if (importer == importers + COUNT_OF(importers))
    return error_new(ERROR_INPUT, "%s %s", request->path,
                     directory_exists(request->path)
                         ? "holds neither an export's artifact.json nor SHARK's inputs.npz"
                         : "is empty");
  intake.result.format = importer->format;
  if ((err = importer->read(&intake))) return err;

  Artifact *artifact = &intake.result.artifact;
  if (request->name) artifact->name = request->name;
  if ((err = artifact_check_name(artifact->name)))
    return error_wrap(err, "give %s a name with --name", request->path);
  intake.result.has_goldens = artifact->case_count > 0;
  for (size_t i = 0; i < artifact->case_count; i++)
    intake.result.has_goldens &= artifact->cases[i].goldens != NULL;
  *out_import = intake.result;
  return NULL;
}
