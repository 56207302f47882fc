// The steps that all formats share. Those about cases are in cases.c.
#include "gen/import/importer.h"

#include "gen/import/stablehlo.h"
#include "tank/base/digest.h"
#include "tank/mlir/ir_file.h"

void importer_warn(Importer *importer, const char *format, ...) {
  va_list args;
  va_start(args, format);
  *ARENA_PUSH(importer->arena, importer->result.warnings, importer->result.warning_count) =
      arena_vprintf(importer->arena, format, args);
  va_end(args);
}

Error *importer_refuse_function(const Importer *importer) {
  if (!importer->request->function) return NULL;
  return error_new(ERROR_INPUT, "%s has just one function, so name none", importer->path);
}

Error *importer_find_file(Importer *importer, const char *path, const char **out_path) {
  const ImportRequest *request = importer->request;
  *out_path = path;
  if (!request->hub) return NULL;
  return error_wrap(hub_find_file(importer->arena, request->hub, path, request->progress,
                                  importer->hub_digests, out_path),
                    "%s", request->hub->folder ?: request->hub->repository);
}

Error *importer_read_mlir(Importer *importer, const char *path, Bytes ir, const char *function) {
  IrFile ir_file = {.path = path, .ir = ir, .function = function, .is_for_import = true};
  if (stablehlo_recognize(ir)) {
    Error *err = stablehlo_convert(importer->arena, path, ir, &ir_file.ir);
    if (err) return err;
    ir_file.path = arena_printf(importer->arena, "%s (as linalg)", path);
  }
  Artifact *artifact = &importer->result.artifact;
  Error *err = ir_file_read(importer->arena, &ir_file, artifact);
  if (err) return err;
  Digest digest = digest_of(ir);
  artifact->provenance =
      json_in_arena(importer->arena, json_pack("{s:s, s:s}", "imported", importer->result.format,
                                               "source", digest_text(&digest).text));
  return NULL;
}
