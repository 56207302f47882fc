// tank show: what an artifact holds and where it came from.
#include <inttypes.h>
#include <stdio.h>

#include "cli/catalog.h"
#include "cli/output.h"
#include "tank/artifact/outline.h"
#include "tank/artifact/state.h"
#include "tank/base/text.h"

static const char *describe_port(Arena *arena, const Port *port) {
  Text text = {0};
  text_printf(&text, "%s[", dtype_info(port->dtype)->name);
  for (size_t i = 0; i < port->shape.rank; i++) {
    const DimRule *rule = &port->rules[i];
    if (i) text_puts(&text, ",");
    if (port->shape.dims[i] != DIM_DYNAMIC) {
      text_printf(&text, "%lld", (long long)port->shape.dims[i]);
      continue;
    }
    if (rule->symbol && rule->scale != 1) text_printf(&text, "%lld*", (long long)rule->scale);
    text_puts(&text, rule->symbol ? rule->symbol : "?");
    if (rule->offset) text_printf(&text, "%+lld", (long long)rule->offset);
  }
  text_puts(&text, "]");
  return text_finish(&text, arena);
}

// Carried ports are left to add_carries.
static void add_ports(Table *table, const char *title, const Artifact *artifact, const Port *ports,
                      size_t count, const Carry *(*carry_of)(const Artifact *, size_t)) {
  for (size_t i = 0; i < count; i++) {
    if (carry_of(artifact, i)) continue;
    table_row(table, title,
              arena_printf(table->arena, "%s: %s", ports[i].name,
                           describe_port(table->arena, &ports[i])));
    title = "";
  }
}

static void add_carries(Table *table, const Artifact *artifact) {
  enum { CARRIES_SHOWN = 4 };
  Arena *arena = table->arena;
  uint64_t size_bytes = 0;
  for (size_t i = 0; i < artifact->carry_count; i++) {
    const Port *from = &artifact->outputs[artifact->carries[i].output],
               *to = &artifact->inputs[artifact->carries[i].input];
    size_bytes += tensor_size_bytes(&(Tensor){to->dtype, to->shape});
    if (i < CARRIES_SHOWN)
      table_row(
          table, i ? "" : "carried",
          arena_printf(arena, "%s -> %s: %s", from->name, to->name, describe_port(arena, to)));
  }
  if (artifact->carry_count > CARRIES_SHOWN)
    table_row(table, "",
              arena_printf(arena, "and %zu more; %s in all", artifact->carry_count - CARRIES_SHOWN,
                           text_of_size(arena, size_bytes)));
}

static const char *describe_decoder(Arena *arena, const Artifact *artifact) {
  const Decoder *decoder = artifact->decoder;
  Text text = {0};
  text_printf(&text, "%s scores the token after %s; the cache holds %s",
              artifact->outputs[decoder->logits].name, artifact->inputs[decoder->tokens].name,
              text_of_count(arena, (size_t)decoder->capacity, "token"));
  for (size_t i = 0; i < decoder->stop_id_count; i++)
    text_printf(&text, "%s%" PRId64, i ? " or " : "; a text ends at ", decoder->stop_ids[i]);
  return text_finish(&text, arena);
}

// How far quantizing moved the model from the f32 one, as its provenance has it.
static void add_quantization(Table *table, json_t *measured) {
  Arena *arena = table->arena;
  const char *scheme = json_string_value(json_object_get(measured, "scheme")), *output;
  if (!scheme) return;
  table_row(table, "quantized", arena_printf(arena, "%s; compared with the f32 model:", scheme));
  json_int_t tokens;
  double agreement, divergence;
  if (json_unpack(measured, "{sI sF sF}", "tokens", &tokens, "top_token_agreement", &agreement,
                  "kl_divergence", &divergence) == 0)
    table_row(
        table, "",
        arena_printf(arena, "  top-token agreement %.3g%%, KL divergence %.3g, over %s",
                     100 * agreement, divergence, text_of_count(arena, (size_t)tokens, "token")));
  json_t *share;
  json_object_foreach (json_object_get(measured, "relative_rms"), output, share)
    table_row(table, "",
              arena_printf(arena, "  %s differs by %.2g%% of its RMS", output,
                           100 * json_number_value(share)));
}

// ---- Cases

static const char *describe_inputs(Arena *arena, const Artifact *artifact, const Case *step) {
  enum { INPUTS_SHOWN = 3 };
  Text text = {0};
  for (size_t i = 0, count = 0; i < artifact->input_count && count <= INPUTS_SHOWN; i++) {
    if (carry_of_input(artifact, i)) continue;
    const Tensor *input = &step->inputs[i];
    text_printf(
        &text, " %s",
        count++ < INPUTS_SHOWN ? shape_describe(arena, &input->shape, input->dtype) : "...");
  }
  return text_finish(&text, arena);
}

static const char *describe_case(Arena *arena, const Artifact *artifact, const Case *item) {
  Text text = {0};
  text_printf(&text, "%s:%s", item->name, describe_inputs(arena, artifact, case_step(item, 0)));
  if (item->step_count > 1)
    text_printf(&text, ", then%s%s; %zu steps", describe_inputs(arena, artifact, &item->steps[1]),
                item->step_count > 2 ? " and so on" : "", item->step_count);
  if (!case_step(item, 0)->goldens) text_puts(&text, "; no goldens");
  return text_finish(&text, arena);
}

static const char *describe_bound(Arena *arena, const char *name, const Tolerance *tolerance) {
  return arena_printf(arena, "  %s: %s%s", name, tolerance->is_calibrated ? "calibrated, " : "",
                      tolerance_describe(arena, tolerance));
}

// A tolerance that is more than two numbers gets a row of its own.
static void add_case(Table *table, const char *title, const Artifact *artifact, const Case *item) {
  Arena *arena = table->arena;
  const char *line = describe_case(arena, artifact, item);
  for (size_t i = 0; item->goldens && i < artifact->output_count; i++) {
    const Tolerance *tolerance = &item->tolerances[i];
    const char *name = artifact->outputs[i].name;
    if (tolerance_is_extended(tolerance)) {
      table_row(table, title, line);
      title = "";
      line = describe_bound(arena, name, tolerance);
    } else if (!i || !tolerance_equal(tolerance, tolerance - 1)) {
      line = arena_printf(arena, "%s; %s%s%s", line, i ? name : "", i ? " " : "",
                          tolerance_describe(arena, tolerance));
    }
  }
  table_row(table, title, line);
}

static bool is_looser(const Tolerance *a, const Tolerance *b) {
  return a->sensitivity != b->sensitivity ? a->sensitivity > b->sensitivity : a->atol > b->atol;
}

// There is a tolerance for each output of each step. This shows an output's loosest, and the
// loosest of all the carried ones.
static void add_case_with_state(Table *table, const char *title, const Artifact *artifact,
                                const Case *item) {
  Arena *arena = table->arena;
  table_row(table, title, describe_case(arena, artifact, item));
  const Tolerance *last = case_step(item, case_step_count(item) - 1)->tolerances, *carried = NULL;
  for (size_t i = 0; last && i < artifact->output_count; i++) {
    const Tolerance *loosest = &last[i];
    if (carry_of_output(artifact, i)) {
      if (!carried || is_looser(loosest, carried)) carried = loosest;
      continue;
    }
    for (size_t k = 0; k < item->step_count; k++)
      if (is_looser(&item->steps[k].tolerances[i], loosest))
        loosest = &item->steps[k].tolerances[i];
    table_row(table, "", describe_bound(arena, artifact->outputs[i].name, loosest));
  }
  if (carried)
    table_row(table, "", describe_bound(arena, artifact->outputs[carried - last].name, carried));
}

// ---- The whole

static void print_outline(Arena *arena, const Entry *entry, const Artifact *artifact) {
  Table table = {.arena = arena, .layout = "ll"};
  table_row(&table, "name", entry->name);
  table_row(&table, "digest", digest_text(&entry->digest).text);
  table_row(&table, "size", text_of_size(arena, entry->size_bytes));
  if (json_array_size(entry->labels))
    table_row(&table, "labels", catalog_join(arena, entry->labels));
  table_row(&table, "function", artifact->function);
  add_ports(&table, "inputs", artifact, artifact->inputs, artifact->input_count, carry_of_input);
  add_ports(&table, "outputs", artifact, artifact->outputs, artifact->output_count,
            carry_of_output);
  add_carries(&table, artifact);
  if (artifact->decoder) table_row(&table, "decoder", describe_decoder(arena, artifact));
  uint64_t weight_bytes = 0;
  for (size_t i = 0; i < artifact->weight_count; i++)
    weight_bytes += tensor_size_bytes(&artifact->weights[i].tensor);
  table_row(&table, "weights",
            arena_printf(arena, "%s, %s", text_of_count(arena, artifact->weight_count, "tensor"),
                         text_of_size(arena, weight_bytes)));
  add_quantization(&table, json_object_get(artifact->provenance, "quantization"));
  for (size_t i = 0; i < artifact->case_count; i++)
    (artifact_has_state(artifact) ? add_case_with_state : add_case)(&table, i ? "" : "cases",
                                                                    artifact, &artifact->cases[i]);
  for (size_t i = 0; i < artifact->attachment_count; i++)
    table_row(&table, i ? "" : "files", artifact->attachments[i].path);
  table_print(&table);
}

// An object has a line for each member. Anything else stands on one line.
static void print_tree(Arena *arena, int depth, const char *key, json_t *value) {
  printf("%*s%s:", 2 * depth, "", output_safe(arena, key));
  if (!json_is_object(value)) {
    const char *text = json_is_string(value) ? json_string_value(value)
                                             : json_format(arena, value, JSON_REAL_PRECISION(15));
    printf(" %s\n", output_safe(arena, text));
    return;
  }
  putchar('\n');
  json_t *member;
  json_object_foreach (value, key, member) print_tree(arena, depth + 1, key, member);
}

static Error *run(Invocation *call) {
  Arena *arena = call->arena;
  Store *store;
  Entry entry;
  Artifact artifact;
  Error *err;
  if ((err = store_open(arena, call->tank, &store))) return err;
  if ((err = store_resolve_one(store, arena, call->arguments.items[0], &entry))) return err;
  if ((err = store_load_outline(store, arena, &entry, &artifact))) return err;
  if (call->json) {
    json_t *outline, *document;
    if ((err = outline_to_json(arena, &artifact, &outline))) return err;
    json_object_update_missing(document = catalog_entry_to_json(&entry), outline);
    output_json(call, document);
    return NULL;
  }
  print_outline(arena, &entry, &artifact);
  if (artifact.demands || artifact.provenance) putchar('\n');
  if (artifact.demands) print_tree(arena, 0, "demands", artifact.demands);
  if (artifact.provenance) print_tree(arena, 0, "provenance", artifact.provenance);
  return NULL;
}

const Command show_command = {
    .name = "show",
    .arguments = "REF",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "describe a model: its inputs, outputs, cases and provenance",
    .details =
        "The provenance says under `lowered` how often each op was lowered. --json adds every\n"
        "weight, and the rules for the inputs' values. Of a case of steps, only the loosest\n"
        "tolerances are shown without --json.",
    .example = "tank show minilm-l12",
    .run = run,
};
