#include "gen/import/stablehlo.h"

#include <ctype.h>
#include <string.h>

#include "tank/base/embedded.h"
#include "tank/mlir/module.h"
#include "tank/os/environment.h"
#include "tank/os/file.h"
#include "tank/os/process.h"

// The first operation of the family in `text`, such as "stablehlo.sort". An attribute such as
// mhlo.num_replicas, which converted modules keep, never follows an equals sign.
static Bytes find_operation(Bytes text) {
  static const char *const prefixes[] = {"stable", "m", "c", "v"};
  const uint8_t *end = text.data + text.size, *at = text.data;
  for (; (at = memmem(at, (size_t)(end - at), "hlo.", 4)); at += 4) {
    const uint8_t *start = at, *stop = at + 4;
    while (start > text.data && islower(start[-1])) start--;
    while (stop < end && (isalnum(*stop) || *stop == '_')) stop++;
    const uint8_t *lead = start;
    while (lead > text.data && (isspace(lead[-1]) || lead[-1] == '"')) lead--;
    if (lead == text.data || lead[-1] != '=') continue;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
      if (strlen(prefixes[i]) == (size_t)(at - start) &&
          !memcmp(start, prefixes[i], (size_t)(at - start)))
        return (Bytes){start, (size_t)(stop - start)};
  }
  return (Bytes){0};
}

bool stablehlo_recognize(Bytes ir) {
  if (!module_is_bytecode(ir)) return ir.size && find_operation(ir).size;
  // Bytecode's table of strings holds each dialect's name, between terminators.
#define HOLDS(dialect) memmem(ir.data, ir.size, "\0" dialect, sizeof(dialect) + 1)
  return HOLDS("stablehlo") || HOLDS("mhlo") || HOLDS("chlo") || HOLDS("vhlo");
#undef HOLDS
}

typedef struct {
  const char *name;
  const char *const *argv;
  bool is_installed;
} Converter;

static Error *run_converter(Arena *arena, const Converter *converter, const char *target,
                            Bytes *out_linalg) {
  ProcessReport report;
  Error *err = process_run(arena, NULL, converter->argv, &report);
  if (error_is(err, ERROR_CRASH)) {
    Error *refusal = error_new(ERROR_INPUT, "%s cannot convert it to linalg: %.1000s",
                               converter->name, *report.log ? report.log : err->message);
    error_free(err);
    return refusal;
  }
  if (err || (err = file_map(arena, target, out_linalg))) return err;
  Bytes left = find_operation(*out_linalg);
  return left.size
             ? error_new(ERROR_INPUT, "%s has no linalg for %.*s; write that step another way",
                         converter->name, (int)left.size, (const char *)left.data)
             : NULL;
}

static bool has_jaxlib(Arena *arena, const char *python) {
  Error *err =
      process_run(arena, NULL, (const char *[]){python, "-c", "import jaxlib", NULL}, NULL);
  bool is_there = !err;
  error_free(err);
  return is_there;
}

static Error *write_scripts(Arena *arena, const char *folder) {
  static const char prefix[] = "gen/import/";
  Error *err = NULL;
  for (const Embedded *file = embedded_files; !err && file->path; file++)
    if (strncmp(file->path, prefix, strlen(prefix)) == 0)
      err = file_write(path_join(arena, folder, file->path + strlen(prefix)),
                       bytes_of_string(file->text));
  return err;
}

Error *stablehlo_convert(Arena *arena, const char *path, Bytes ir, Bytes *out_linalg) {
  const char *folder, *python = environment_get("TANK_PYTHON") ?: "python3";
  Error *err = process_make_scratch(arena, &folder);
  if (err) return err;
  const char *script = path_join(arena, folder, "stablehlo_to_linalg.py"),
             *target = path_join(arena, folder, "linalg.mlir");
  const char *source = *path == '-' ? path_join(arena, ".", path) : path;
  if ((err = write_scripts(arena, folder))) return err;

  const Converter converters[] = {
      {"jaxlib", (const char *[]){python, script, source, target, NULL}, has_jaxlib(arena, python)},
      {"iree-opt",
       (const char *[]){
           "iree-opt",
           "--pass-pipeline=builtin.module(iree-stablehlo-input-transformation-pipeline)", source,
           "-o", target, NULL},
       process_find_program(arena, "iree-opt") != NULL},
  };
  for (size_t i = 0; i < COUNT_OF(converters); i++) {
    if (!converters[i].is_installed) continue;
    Error *fault = run_converter(arena, &converters[i], target, out_linalg);
    if (!fault) {
      error_free(err);
      return NULL;
    }
    err = error_first(err, fault);
  }
  if (err) return error_wrap(err, "%s", path);
  return error_new(ERROR_ENVIRONMENT,
                   "%s is StableHLO or MHLO, and nothing here converts that to linalg; `pip "
                   "install jaxlib` (for %s, or the Python that TANK_PYTHON names), or put "
                   "iree-opt on PATH with `pip install iree-base-compiler`",
                   path, python);
}
