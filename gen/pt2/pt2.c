#include "gen/pt2/pt2.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "gen/pt2/program.h"
#include "gen/pt2/quantized.h"
#include "gen/pt2/target.h"
#include "tank/base/digest.h"
#include "tank/base/suggest.h"

typedef struct Pt2Source {
  Arena *arena;
  Export export;
  InputTypes types;
  Pt2Import result;
} Pt2Source;

static void warn(Pt2Source *source, const char *warning) {
  *ARENA_PUSH(source->arena, source->result.warnings, source->result.warning_count) = warning;
}

static Error *try_build(const Pt2Source *source) {
  Arena *arena = arena_create();
  Graph *graph = graph_create(arena);
  program_build(&source->export, &source->types, graph);
  Error *err = graph_check(graph);
  arena_destroy(arena);
  return err;
}

// Makes a symbol dynamic if the graph can be built for all its values. PyTorch traces as if every
// size were 2 or more, and then lets 0 and 1 through; here they pass only if the shapes work out.
static void free_symbol(Pt2Source *source, Symbol *symbol) {
  enum { TRACED_MIN = 2 };
  symbol->fixed = false;

  Error *err;
  while ((err = try_build(source)) && symbol->min < TRACED_MIN && symbol->min < symbol->hint) {
    error_free(err);
    symbol->min++;
  }
  if (!err) return;
  symbol->fixed = true;
  warn(source, arena_printf(source->arena, "the dynamic size %s is fixed at %" PRId64 ", since %s",
                            symbol->name, symbol->hint, err->message));
  error_free(err);
}

// ---- Carries

static Error *carry_matches(Export *export, const char *pattern) {
  Suggestion suggestion = {.wanted = pattern};
  bool is_found = false;
  for (Slot *slot = export->slots; slot < export->slots + export->slot_count; slot++) {
    if (!slot->is_written) continue;
    suggestion_offer(&suggestion, slot_name(slot));
    if (fnmatch(pattern, slot_name(slot), 0) == 0) slot->is_carried = is_found = true;
  }
  if (is_found) return NULL;
  if (!suggestion.offer_count)
    return error_new(ERROR_INPUT, "it writes to no buffer or input, so \"%s\" carries nothing",
                     pattern);
  return suggestion_append_choices(
      &suggestion, error_new(ERROR_INPUT, "it writes to no buffer or input \"%s\"", pattern));
}

// The ports are in the order that program_build gives them.
static void list_carries(Pt2Source *source) {
  const Export *export = &source->export;
  Artifact *artifact = &source->result.artifact;
  Tensor *buffers = arena_alloc(source->arena, artifact->input_count, sizeof *buffers);
  size_t next_input = 0, next_buffer = export->input_count;
  for (const Slot *slot = export->slots; slot < export->slots + export->slot_count; slot++) {
    if (slot->kind != SLOT_INPUT && !slot->is_carried) continue;
    size_t input = slot->kind == SLOT_INPUT ? next_input++ : next_buffer++;
    buffers[input] = slot->weight.tensor;
    if (slot->is_carried)
      *ARENA_PUSH(source->arena, artifact->carries, artifact->carry_count) =
          (Carry){.input = input};
  }
  for (size_t i = 0; i < artifact->carry_count; i++)
    artifact->carries[i].output = artifact->output_count - artifact->carry_count + i;
  source->result.buffers = buffers;
}

// ---- The whole

static Error *build_graph(Pt2Source *source, const char *const *patterns, size_t pattern_count,
                          Graph *graph) {
  enum { MAX_SYMBOLS = 1000 };
  Error *err = input_types_read(&source->export, &source->types);
  size_t count = source->types.symbol_count;
  if (!err && count > MAX_SYMBOLS)
    err = error_new(ERROR_INPUT, "it has over %d dynamic sizes", MAX_SYMBOLS);
  if (!err && (count || pattern_count)) err = try_build(source);
  for (size_t i = 0; !err && i < pattern_count; i++)
    err = carry_matches(&source->export, patterns[i]);
  if (err) return err;
  for (size_t i = 0; i < count; i++) free_symbol(source, source->types.symbols[i]);
  program_build(&source->export, &source->types, graph);
  return graph_check(graph);
}

static void warn_of_int4_layout(Pt2Source *source) {
  const char *assumed = int4_assumed_capability();
  if (assumed &&
      targets_include(&source->export, "torch.ops.aten._weight_int4pack_mm_for_cpu.default"))
    warn(source, arena_printf(source->arena,
                              "its int4 weights are read as packed for this processor, which is "
                              "%s; set ATEN_CPU_CAPABILITY to that of the one that packed them",
                              assumed));
}

Error *pt2_import(Arena *arena, Bytes archive, const char *const *patterns, size_t pattern_count,
                  Pt2Import *out_import) {
  Pt2Source *source = arena_alloc(arena, 1, sizeof *source);
  Graph *graph = graph_create(arena);
  *source = (Pt2Source){arena, .result = {.graph = graph, .source = source}};
  Error *err;
  if ((err = export_open(arena, archive, &source->export)) ||
      (err = targets_check(&source->export)) ||
      (err = build_graph(source, patterns, pattern_count, graph)))
    return err;

  Artifact *artifact = &source->result.artifact;
  Digest digest = digest_of(archive);
  artifact->provenance = json_in_arena(
      arena, json_pack("{ss ss ss}", "imported", "pt2", "source", digest_text(&digest).text,
                       "torch", json_text_at(source->export.program, "torch_version")));
  if ((err = graph_lower(graph, artifact))) return err;
  list_carries(source);
  warn_of_int4_layout(source);
  *out_import = source->result;
  return NULL;
}

Error *pt2_read_samples(const Pt2Import *import, const Tensor **out_inputs) {
  const Export *export = &import->source->export;
  const Tensor *samples;
  Error *err = export_read_samples(export, &samples);
  if (err) return err;
  Tensor *inputs =
      arena_copy(export->arena, import->buffers, import->artifact.input_count, sizeof *inputs);
  for (size_t i = 0; i < export->input_count; i++) inputs[i] = samples[i];
  *out_inputs = inputs;
  return NULL;
}
