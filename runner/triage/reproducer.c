#include "runner/triage/reproducer.h"

#include <string.h>
#include <unistd.h>

#include "runner/backends/iree.h"
#include "runner/backends/pin.h"
#include "runner/target_text.h"
#include "runner/triage/fault.h"
#include "runner/triage/findings.h"
#include "runner/triage/standalone.h"
#include "tank/artifact/folder.h"
#include "tank/artifact/layout.h"
#include "tank/base/text.h"
#include "tank/base/version.h"
#include "tank/base/words.h"
#include "tank/formats/npy.h"
#include "tank/formats/zip.h"
#include "tank/mlir/specialize.h"
#include "tank/os/file.h"
#include "tank/os/process.h"

#define FINDINGS_PATH "findings.json"
#define STATIC_IR_PATH "static.mlir"

enum { PLAIN_BYTES = 64 << 10, SHOWN_IR_BYTES = 6000, SHOWN_LOG_BYTES = 3000 };

Error *reproducer_check_directory(const char *directory) {
  Arena *arena = arena_create();
  const char **names;
  size_t count = 0;
  Error *err = directory_list(arena, directory, &names, &count);
  if (error_is(err, ERROR_NOT_FOUND)) {
    error_free(err);
    err = NULL;
  } else if (!err && count) {
    err =
        error_new(ERROR_INPUT, "%s is not empty; name a new folder for the reproducer", directory);
  }
  arena_destroy(arena);
  return err;
}

// Moves a folder's large tensors, which reducer_sparsify has left mostly zero, into one compressed
// pack.
static Error *pack_large_files(Arena *arena, const char *folder) {
  if (!directory_exists(folder)) return NULL;
  const char **names;
  size_t count = 0, packed_count = 0;
  ArchiveFile *packed = NULL;
  Error *err = directory_list(arena, folder, &names, &count);
  for (size_t i = 0; !err && i < count; i++) {
    ArchiveFile file = {names[i], path_join(arena, folder, names[i])};
    Bytes bytes;
    if (!(err = file_map(arena, file.source, &bytes)) && bytes.size > PLAIN_BYTES)
      *ARENA_PUSH(arena, packed, packed_count) = file;
  }
  if (err || !packed_count) return err;
  err =
      archive_write(arena_printf(arena, PACK_PATH_FORMAT, folder, (size_t)0), packed, packed_count);
  for (size_t i = 0; !err && i < packed_count; i++)
    if (unlink(packed[i].source) != 0) err = error_from_errno("removing %s", packed[i].source);
  return err;
}

static const char *case_folder(Arena *arena, const Artifact *piece) {
  return arena_printf(arena, "cases/%s", layout_escape(arena, piece->cases->name));
}

static Error *write_tensors(const Reducer *reducer, const json_t *findings, const char *directory) {
  Arena *arena = reducer->arena;
  Artifact piece = reducer->piece;
  const json_t *culprit = json_object_get(findings, "culprit");
  if (reducer->is_cut)
    piece.provenance = json_in_arena(
        arena,
        json_pack("{s{sO sO ss} ss}", "reproduces", "model", json_object_get(findings, "model"),
                  "case", json_object_get(findings, "case"), "operation",
                  findings_text(culprit, "name"), "goldens", "host evaluation in f64"));
  const char *folder = path_join(arena, directory, case_folder(arena, &piece));
  const Execution *execution = &reducer->result.execution;
  Error *err = folder_write(&piece, directory);
  for (size_t i = 0; !err && i < execution->output_count; i++)
    err = npy_write(arena_printf(arena, "%s/actual_%zu.npy", folder, i), &execution->outputs[i]);
  if (!err) err = pack_large_files(arena, folder);
  return err ? err : pack_large_files(arena, path_join(arena, directory, "weights"));
}

// ---- The report

// An indented block, in which nothing is Markdown.
static void put_block(Text *text, const char *lines, size_t size) {
  for (size_t at = 0; at < size;) {
    const char *end = memchr(lines + at, '\n', size - at);
    size_t length = end ? (size_t)(end - lines) - at : size - at;
    text_puts(text, "\n    ");
    for (size_t i = at; i < at + length; i++)
      text_append(text, lines[i] == '\r' ? " " : &lines[i], 1);
    at += length + 1;
  }
  text_puts(text, "\n\n");
}

static void put_section(Text *text, const char *lead, const char *lines) {
  text_printf(text, "%s\n", lead);
  put_block(text, lines, strlen(lines));
}

// A piece has the shapes that IREE was given already. The whole model may not.
static Error *write_ir_for_iree(const Reducer *reducer, const char *directory,
                                const char **out_path) {
  bool is_as_stored = reducer->is_cut || reducer->target.dynamic_shapes;
  *out_path = is_as_stored ? IR_PATH : STATIC_IR_PATH;
  if (is_as_stored) return NULL;
  Bytes ir;
  return specialize_ir(reducer->arena, &reducer->piece,
                       (Specialization){reducer->piece.cases->inputs}, &ir)
             ?: file_write(path_join(reducer->arena, directory, STATIC_IR_PATH), ir);
}

static Error *put_iree_commands(Text *text, const Reducer *reducer, const char *directory) {
  Arena *arena = reducer->arena;
  const char *ir_path, *lines;
  Error *err;
  if ((err = write_ir_for_iree(reducer, directory, &ir_path)) ||
      (err = iree_describe_commands(arena, &reducer->piece, &reducer->target, &reducer->result,
                                    ir_path, &lines)))
    return err;
  const char *folders[] = {"weights", case_folder(arena, &reducer->piece)};
  for (size_t i = 0; i < COUNT_OF(folders) && strstr(lines, "iree-run-module"); i++) {
    const char *pack = arena_printf(arena, PACK_PATH_FORMAT, folders[i], (size_t)0);
    if (file_exists(path_join(arena, directory, pack)))
      lines = arena_printf(arena, "python3 -m zipfile -e %s %s\n%s", word_quote(arena, pack),
                           word_quote(arena, folders[i]), lines);
  }
  put_section(
      text, "To see it with IREE alone (the last command fails while the fault is there):", lines);
  return NULL;
}

static Error *write_report(const Reducer *reducer, const json_t *findings, const char *directory) {
  Arena *arena = reducer->arena;
  const Result *result = &reducer->result;
  Target pinned = target_pin(arena, &reducer->target);
  Text text = {0};
  text_printf(&text, "# A %s on the %s back end\n\n", status_name(result->status),
              findings_text(findings, "backend"));
  put_section(&text, "What is wrong in the whole model:", findings_text(findings, "summary"));
  if (reducer->is_out_of_time)
    text_puts(&text,
              "Triage ran out of time, so this reproducer may be larger than the fault needs.\n\n");
  put_section(&text, "Where it ran:",
              arena_printf(arena, "device:   %s\ndriver:   %s\ncompiler: %s\nfound by: tank %s",
                           findings_text(findings, "device"), findings_text(findings, "driver"),
                           findings_text(findings, "build"), TANK_VERSION));
  put_section(&text, "What this reproducer gives there:", result->message);
  if (file_exists(path_join(arena, directory, STANDALONE_PATH)))
    put_section(&text,
                "To see it with only the Vulkan loader (it exits with 1 while the fault is there):",
                "cc " STANDALONE_PATH " -lvulkan -lm -o reproduce && ./reproduce");
  Error *err = target_is_iree(&pinned) ? put_iree_commands(&text, reducer, directory) : NULL;
  put_section(&text, "To run it with tank, and keep it as a regression case:",
              arena_printf(arena, "tank import . --name reproducer\n%s",
                           target_describe_run(arena, &pinned, "reproducer")));
  text_puts(&text,
            "`model.mlir` takes `cases/*/input_<k>.npy` and then `weights/`, in the order of\n"
            "`artifact.json`. `golden_<k>.npy` is what it should return, evaluated in f64.\n");
  if (result->execution.output_count) text_puts(&text, "`actual_<k>.npy` is what came back.\n");
  text_puts(&text, "Any large tensors are in `pack-0.npz`.\n\n");
  if (reducer->is_cut && reducer->piece.ir.size <= SHOWN_IR_BYTES) {
    text_puts(&text, "`model.mlir`:\n");
    put_block(&text, (const char *)reducer->piece.ir.data, reducer->piece.ir.size);
  }
  size_t log_size = strlen(result->log);
  if (log_size && result->status != STATUS_MISMATCH) {
    text_puts(&text, "The log starts:\n");
    put_block(&text, result->log, log_size < SHOWN_LOG_BYTES ? log_size : SHOWN_LOG_BYTES);
  }
  Bytes report = text_finish_bytes(&text, arena);
  return err ?: file_write(path_join(arena, directory, "README.md"), report);
}

typedef struct {
  const Reducer *reducer;
  const char *directory;
} Destination;

static Error *write_standalone(void *context, Channel *channel) {
  const Destination *destination = context;
  const Reducer *reducer = destination->reducer;
  ProbedRun probed;
  Error *err = probed_run_open(reducer->arena, &reducer->piece, &reducer->target, &probed);
  const KernelFault *fault = err ? NULL : probed.walk.fault;
  if (!fault || !fault->judgement.wrong_count) return err;
  return standalone_write(probe_player(probed.probe), fault, &reducer->result.platform,
                          destination->directory);
}

Error *reproducer_write(Reducer *reducer, const json_t *findings, const char *directory) {
  Arena *arena = reducer->arena;
  Error *err = write_tensors(reducer, findings, directory);
  if (!err && reducer_is_on_vulkan(reducer) && reducer->result.status == STATUS_MISMATCH)
    err = process_call(arena, &(ProcessOptions){reducer->request->run.timeout_ms}, write_standalone,
                       &(Destination){reducer, directory}, NULL);
  if (!err && *reducer->result.log)
    err = file_write(path_join(arena, directory, "log.txt"), bytes_of_string(reducer->result.log));
  if (!err)
    err = file_write(path_join(arena, directory, FINDINGS_PATH),
                     bytes_of_string(json_format(arena, findings, JSON_INDENT(2))));
  if (!err) err = write_report(reducer, findings, directory);
  return error_wrap(err, "writing the reproducer");
}
