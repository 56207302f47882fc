// The steps that the importers share. Those about cases are in cases.c.
#include "gen/import/importer.h"

#include "gen/import/stablehlo.h"
#include "tank/base/digest.h"
#include "tank/mlir/ir_file.h"

void intake_warn(Intake *intake, const char *format, ...) {
  va_list args;
  va_start(args, format);
  *ARENA_PUSH(intake->arena, intake->result.warnings, intake->result.warning_count) =
      arena_vprintf(intake->arena, format, args);
  va_end(args);
}

Error *intake_refuse_function(const Intake *intake) {
  if (!intake->request->function) return NULL;
  return error_new(ERROR_INPUT, "%s has just one function, so name none", intake->path);
}

Error *intake_find_file(Intake *intake, const char *path, const char **out_path) {
  const ImportRequest *request = intake->request;
  *out_path = path;
  if (!request->hub) return NULL;
  return error_wrap(hub_find_file(intake->arena, request->hub, path, request->progress,
                                  intake->hub_digests, out_path),
                    "%s", request->hub->folder ?: request->hub->repository);
}

Error *intake_read_mlir(Intake *intake, const char *path, Bytes ir, const char *function) {
  IrFile ir_file = {.path = path, .ir = ir, .function = function, .is_for_import = true};
  if (stablehlo_recognize(ir)) {
    Error *err = stablehlo_convert(intake->arena, path, ir, &ir_file.ir);
    if (err) return err;
    ir_file.path = arena_printf(intake->arena, "%s (as linalg)", path);
  }
  Artifact *artifact = &intake->result.artifact;
  Error *err = ir_file_read(intake->arena, &ir_file, artifact);
  if (err) return err;
  Digest digest = digest_of(ir);
  artifact->provenance =
      json_in_arena(intake->arena, json_pack("{s:s, s:s}", "imported", intake->result.format,
                                             "source", digest_text(&digest).text));
  return NULL;
}
