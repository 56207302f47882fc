#include "gen/pt2/pt2.h"

#include <inttypes.h>

#include "gen/pt2/program.h"
#include "tank/compare.h"
#include "tank/constraint.h"
#include "tank/digest.h"

typedef struct {
  Arena *arena;
  const Pt2Options *options;
  Export export;
  InputTypes types;
  Pt2Import result;
} Importer;

static void warn(Importer *importer, const char *warning) {
  *ARENA_PUSH(importer->arena, importer->result.warnings, importer->result.warning_count) = warning;
}

// ---- Dynamic sizes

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

// ---- The case

static Error *check_goldens(Importer *importer, const Case *sample, const Tensor *computed) {
  Arena *arena = importer->arena;
  const Artifact *artifact = &importer->result.artifact;
  if (importer->options->golden_count != artifact->output_count)
    return error_new(ERROR_INPUT, "the model has %zu outputs, so give as many goldens, not %zu",
                     artifact->output_count, importer->options->golden_count);
  for (size_t i = 0; i < artifact->output_count; i++) {
    const char *name = artifact->outputs[i].name;
    const Tensor *golden = &sample->goldens[i];
    Comparison comparison = compare_tensors(&computed[i], golden, sample->tolerances[i]);
    if (!comparison.same_type)
      return error_new(ERROR_INPUT, "golden %zu is %s, but %s is %s", i,
                       shape_describe(arena, &golden->shape, golden->dtype), name,
                       shape_describe(arena, &computed[i].shape, computed[i].dtype));
    if (!comparison.matches)
      warn(
          importer,
          arena_printf(arena, "tank's reference disagrees with golden %zu by up to %.3g: %s", i,
                       comparison.max_abs_error,
                       compare_describe(arena, name, &computed[i], golden, sample->tolerances[i])));
  }
  return NULL;
}

static Error *add_case(Importer *importer, const Graph *graph) {
  const Pt2Options *options = importer->options;
  Artifact *artifact = &importer->result.artifact;
  Case *sample = ARENA_PUSH(importer->arena, artifact->cases, artifact->case_count);
  *sample = (Case){"sample", options->inputs};
  size_t input_count = options->input_count ? options->input_count : artifact->input_count;
  Tensor *computed;
  Error *err = NULL;
  if (!options->input_count && input_count)
    err = export_read_samples(&importer->export, &sample->inputs);
  if (err || (err = constraints_check(artifact, sample->inputs, input_count)) ||
      (err = graph_evaluate(graph, sample->inputs, importer->arena, &computed)))
    return err;

  Tolerance *tolerances = arena_alloc(importer->arena, artifact->output_count, sizeof *tolerances);
  for (size_t i = 0; i < artifact->output_count; i++) {
    double usual = dtype_info(computed[i].dtype)->tolerance;
    tolerances[i] = (Tolerance){options->atol < 0 ? usual : options->atol,
                                options->rtol < 0 ? usual : options->rtol};
  }
  sample->tolerances = tolerances;
  sample->goldens = options->golden_count ? options->goldens : computed;
  return options->golden_count ? check_goldens(importer, sample, computed) : NULL;
}

Error *pt2_import(Arena *arena, Bytes archive, const Pt2Options *options, Pt2Import *out_import) {
  Importer importer = {arena, options};
  Graph *graph = graph_create(arena);
  Error *err;
  if ((err = export_open(arena, archive, &importer.export)) ||
      (err = program_check_ops(&importer.export)) || (err = build_graph(&importer, graph)))
    return err;

  Artifact *artifact = &importer.result.artifact;
  Digest digest = digest_of(archive);
  artifact->name = options->name;
  artifact->provenance = json_in_arena(
      arena, json_pack("{ss ss ss ss}", "imported", "pt2", "source", digest_text(&digest).text,
                       "torch", json_text_at(importer.export.program, "torch_version"), "goldens",
                       options->golden_count ? "user" : "reference"));
  if ((err = graph_lower(graph, artifact)) || (err = add_case(&importer, graph))) return err;
  *out_import = importer.result;
  return NULL;
}
