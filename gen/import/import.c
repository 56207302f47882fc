// The table of importers, and the steps that they share.
#include "gen/import/importer.h"

#include <string.h>

#include "gen/import/shark.h"
#include "gen/import/stablehlo.h"
#include "gen/pt2/pt2.h"
#include "tank/constraint.h"
#include "tank/digest.h"
#include "tank/file.h"
#include "tank/folder.h"
#include "tank/loose.h"
#include "tank/npy.h"
#include "tank/outline.h"
#include "tank/text.h"
#include "tank/zip.h"

void intake_warn(Intake *intake, const char *format, ...) {
  va_list args;
  va_start(args, format);
  *ARENA_PUSH(intake->arena, intake->result.warnings, intake->result.warning_count) =
      arena_vprintf(intake->arena, format, args);
  va_end(args);
}

Error *intake_read_mlir(Intake *intake, const char *path, Bytes ir, const char *function) {
  Loose loose = {.path = path, .ir = ir, .function = function, .is_for_keeping = true};
  if (stablehlo_recognize(ir)) {
    Error *err = stablehlo_convert(intake->arena, path, ir, &loose.ir);
    if (err) return err;
    loose.path = arena_printf(intake->arena, "%s (as linalg)", path);
  }
  Artifact *artifact = &intake->result.artifact;
  Error *err = loose_read(intake->arena, &loose, artifact);
  if (err) return err;
  Digest digest = digest_of(ir);
  artifact->provenance =
      json_in_arena(intake->arena, json_pack("{s:s, s:s, s:s}", "imported", intake->result.format,
                                             "source", digest_text(&digest).text, "goldens",
                                             intake->golden_count ? "user" : "none"));
  return NULL;
}

static Error *check_count(Arena *arena, const Port *ports, size_t port_count, size_t given,
                          const char *option) {
  if (given == port_count) return NULL;
  Text types = {0};
  for (size_t i = 0; i < port_count && i < 12; i++)
    text_printf(&types, "%s%s", i ? ", " : "",
                shape_describe(arena, &ports[i].shape, ports[i].dtype));
  return error_new(ERROR_INPUT, "the function needs %zu %s%s (%s%s), but got %zu", port_count,
                   option, port_count == 1 ? "" : "s", text_finish(&types, arena),
                   port_count > 12 ? ", ..." : "", given);
}

static Error *check_golden(Arena *arena, const Port *port, const Tensor *golden, size_t index) {
  if (port_accepts(port, golden)) return NULL;
  return error_new(ERROR_INPUT, "golden %zu is %s, but the function returns %s there", index,
                   shape_describe(arena, &golden->shape, golden->dtype),
                   shape_describe(arena, &port->shape, port->dtype));
}

// What the request says, or else `otherwise`.
static Tolerance choose_tolerance(const ImportRequest *request, Tolerance otherwise) {
  return (Tolerance){request->atol < 0 ? otherwise.atol : request->atol,
                     request->rtol < 0 ? otherwise.rtol : request->rtol};
}

Error *intake_add_case(Intake *intake) {
  Arena *arena = intake->arena;
  Artifact *artifact = &intake->result.artifact;
  Error *err =
      check_count(arena, artifact->inputs, artifact->input_count, intake->input_count, "input");
  if (!err && intake->golden_count)
    err = check_count(arena, artifact->outputs, artifact->output_count, intake->golden_count,
                      "golden");
  if (err) return err;
  loose_adopt_signs(artifact->inputs, intake->inputs, intake->input_count);
  loose_adopt_signs(artifact->outputs, intake->goldens, intake->golden_count);
  if ((err = constraints_check(artifact, intake->inputs, intake->input_count))) return err;

  Case *only = ARENA_PUSH(arena, artifact->cases, artifact->case_count);
  *only = (Case){.name = "sample", .inputs = intake->inputs};
  if (!intake->golden_count) return NULL;
  Tolerance *tolerances = arena_alloc(arena, intake->golden_count, sizeof *tolerances);
  for (size_t i = 0; i < intake->golden_count; i++) {
    if ((err = check_golden(arena, &artifact->outputs[i], &intake->goldens[i], i))) return err;
    double usual = dtype_info(intake->goldens[i].dtype)->tolerance;
    tolerances[i] = choose_tolerance(intake->request, (Tolerance){usual, usual});
  }
  only->goldens = intake->goldens;
  only->tolerances = tolerances;
  return NULL;
}

// ---- The importers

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
  Loose loose = {.path = path_join(intake->arena, intake->request->path, "model.mlir"),
                 .ir = artifact->ir,
                 .function = artifact->function};
  if ((err = loose_read(intake->arena, &loose, &signature))) return err;
  if (signature.input_count != artifact->input_count + artifact->weight_count ||
      signature.output_count != artifact->output_count)
    return error_new(ERROR_INPUT, "%s has other arguments or results than artifact.json lists",
                     loose.path);

  for (Case *item = artifact->cases; item < artifact->cases + artifact->case_count; item++) {
    if (!item->goldens) continue;
    Tolerance *tolerances = arena_alloc(intake->arena, artifact->output_count, sizeof *tolerances);
    for (size_t i = 0; i < artifact->output_count; i++)
      tolerances[i] = choose_tolerance(intake->request, item->tolerances[i]);
    item->tolerances = tolerances;
  }
  return NULL;
}

static Error *read_pt2(Intake *intake) {
  const ImportRequest *request = intake->request;
  if (request->function)
    return error_new(ERROR_INPUT, "%s has just one function, so name none", request->path);
  Pt2Options options = {.name = request->name,
                        .inputs = intake->inputs,
                        .input_count = intake->input_count,
                        .goldens = intake->goldens,
                        .golden_count = intake->golden_count,
                        .atol = request->atol,
                        .rtol = request->rtol,
                        .progress = request->progress};
  Pt2Import imported;
  Error *err = pt2_import(intake->arena, intake->bytes, &options, &imported);
  if (err) return error_wrap(err, "%s", request->path);
  intake->result.artifact = imported.artifact;
  for (size_t i = 0; i < imported.warning_count; i++)
    intake_warn(intake, "%s", imported.warnings[i]);
  return NULL;
}

static Error *read_mlir(Intake *intake) {
  const ImportRequest *request = intake->request;
  Error *err = intake_read_mlir(intake, request->path, intake->bytes, request->function);
  return err ? err : error_wrap(intake_add_case(intake), "%s", request->path);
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

static Error *read_tensors(Arena *arena, const char *const *paths, size_t count,
                           Tensor **out_tensors) {
  *out_tensors = arena_alloc(arena, count, sizeof(Tensor));
  Error *err = NULL;
  for (size_t i = 0; i < count && !err; i++) err = npy_read(arena, paths[i], &(*out_tensors)[i]);
  return err;
}

static Error *open_source(Intake *intake) {
  const ImportRequest *request = intake->request;
  if (directory_exists(request->path)) {
    if (!request->input_count && !request->golden_count && !request->function) return NULL;
    return error_new(ERROR_INPUT,
                     "%s is a folder, which brings its own function, inputs and goldens",
                     request->path);
  }
  Error *err = file_map(intake->arena, request->path, &intake->bytes);
  if (err) return err;
  if (!request->name)
    return error_new(ERROR_INPUT, "%s needs a name in the tank; give it with --name",
                     request->path);
  intake->input_count = request->input_count;
  intake->golden_count = request->golden_count;
  err = read_tensors(intake->arena, request->inputs, request->input_count, &intake->inputs);
  return err ? err
             : read_tensors(intake->arena, request->goldens, request->golden_count,
                            &intake->goldens);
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
  for (size_t i = 0; i < artifact->case_count; i++)
    intake.result.has_goldens |= artifact->cases[i].goldens != NULL;
  *out_import = intake.result;
  return NULL;
}
