#include "gen/pt2/pt2.h"

#include <inttypes.h>

#include "gen/pt2/program.h"
#include "tank/base/digest.h"

typedef struct Pt2Source {
  Arena *arena;
  Export export;
  InputTypes types;
  Pt2Import result;
} Importer;

static void warn(Importer *importer, const char *warning) {
  *ARENA_PUSH(importer->arena, importer->result.warnings, importer->result.warning_count) = warning;
}

static Error *try_build(const Importer *importer) {
  Arena *arena = arena_create();
  Graph *graph = graph_create(arena);
  program_build(&importer->export, &importer->types, graph);
  Error *err = graph_check(graph);
  arena_destroy(arena);
  return err;
}

// Makes a symbol dynamic if the graph can be built for all its values. PyTorch traces as if every
// size were 2 or more, and then lets 0 and 1 through; here they pass only if the shapes work out.
static void free_symbol(Importer *importer, Symbol *symbol) {
  enum { TRACED_MIN = 2 };
  symbol->fixed = false;
  if (symbol->min == TRACED_MIN) symbol->min = 1;
  Error *err;
  while ((err = try_build(importer)) && symbol->min < TRACED_MIN && symbol->min < symbol->hint) {
    error_free(err);
    symbol->min++;
  }
  if (!err) return;
  symbol->fixed = true;
  warn(importer,
       arena_printf(importer->arena, "the dynamic size %s is fixed at %" PRId64 ", since %s",
                    symbol->name, symbol->hint, err->message));
  error_free(err);
}

static Error *build_graph(Importer *importer, Graph *graph) {
  enum { MAX_SYMBOLS = 1000 };
  Error *err = input_types_read(&importer->export, &importer->types);
  size_t count = importer->types.symbol_count;
  if (!err && count > MAX_SYMBOLS)
    err = error_new(ERROR_INPUT, "it has over %d dynamic sizes", MAX_SYMBOLS);
  if (err || (count > 0 && (err = try_build(importer)))) return err;
  for (size_t i = 0; i < count; i++) free_symbol(importer, importer->types.symbols[i]);
  program_build(&importer->export, &importer->types, graph);
  return graph_check(graph);
}

Error *pt2_import(Arena *arena, Bytes archive, Pt2Import *out_import) {
  Importer *importer = arena_alloc(arena, 1, sizeof *importer);
  Graph *graph = graph_create(arena);
  *importer = (Importer){arena, .result = {.graph = graph, .source = importer}};
  Error *err;
  if ((err = export_open(arena, archive, &importer->export)) ||
      (err = program_check_ops(&importer->export)) || (err = build_graph(importer, graph)))
    return err;

  Artifact *artifact = &importer->result.artifact;
  Digest digest = digest_of(archive);
  artifact->provenance = json_in_arena(
      arena, json_pack("{ss ss ss}", "imported", "pt2", "source", digest_text(&digest).text,
                       "torch", json_text_at(importer->export.program, "torch_version")));
  if ((err = graph_lower(graph, artifact))) return err;
  *out_import = importer->result;
  return NULL;
}

Error *pt2_read_samples(const Pt2Import *import, const Tensor **out_inputs) {
  return export_read_samples(&import->source->export, out_inputs);
}
