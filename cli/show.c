// tank show: what an artifact holds and where it came from.
#include <stdio.h>

#include "cli/catalog.h"
#include "cli/output.h"
#include "tank/artifact/outline.h"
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

static void add_ports(Table *table, const char *title, const Port *ports, size_t count) {
  for (size_t i = 0; i < count; i++)
    table_row(table, i ? "" : title,
              arena_printf(table->arena, "%s: %s", ports[i].name,
                           describe_port(table->arena, &ports[i])));
}

static const char *describe_case(Arena *arena, const Artifact *artifact, const Case *item) {
  enum { INPUTS_SHOWN = 3 };
  Text text = {0};
  text_printf(&text, "%s:", item->name);
  for (size_t i = 0; i < artifact->input_count && i < INPUTS_SHOWN; i++)
    text_printf(&text, " %s", shape_describe(arena, &item->inputs[i].shape, item->inputs[i].dtype));
  if (artifact->input_count > INPUTS_SHOWN) text_puts(&text, " ...");
  if (!item->goldens) text_puts(&text, "; no goldens");
  return text_finish(&text, arena);
}

// A row for each case. A tolerance that is more than two numbers gets a row of its own.
static void add_cases(Table *table, const Artifact *artifact) {
  Arena *arena = table->arena;
  for (const Case *item = artifact->cases; item < artifact->cases + artifact->case_count; item++) {
    const char *line = describe_case(arena, artifact, item),
               *title = item == artifact->cases ? "cases" : "";
    size_t count = item->goldens ? artifact->output_count : 0;
    for (const Tolerance *tolerance = item->tolerances; tolerance < item->tolerances + count;
         tolerance++) {
      size_t i = (size_t)(tolerance - item->tolerances);
      const char *name = artifact->outputs[i].name, *text = tolerance_describe(arena, tolerance);
      if (tolerance_is_extended(tolerance)) {
        table_row(table, title, line);
        title = "";
        line = arena_printf(arena, "  %s: %s%s", name,
                            tolerance->is_calibrated ? "calibrated, " : "", text);
      } else if (!i || !tolerance_equal(tolerance, tolerance - 1)) {
        line = arena_printf(arena, "%s; %s%s%s", line, i ? name : "", i ? " " : "", text);
      }
    }
    table_row(table, title, line);
  }
}

static void print_outline(Arena *arena, const Entry *entry, const Artifact *artifact) {
  Table table = {.arena = arena, .layout = "ll"};
  table_row(&table, "name", entry->name);
  table_row(&table, "digest", digest_text(&entry->digest).text);
  table_row(&table, "size", text_of_size(arena, entry->size_bytes));
  if (json_array_size(entry->labels))
    table_row(&table, "labels", catalog_join(arena, entry->labels));
  table_row(&table, "function", artifact->function);
  add_ports(&table, "inputs", artifact->inputs, artifact->input_count);
  add_ports(&table, "outputs", artifact->outputs, artifact->output_count);
  uint64_t weight_bytes = 0;
  for (size_t i = 0; i < artifact->weight_count; i++)
    weight_bytes += tensor_size_bytes(&artifact->weights[i].tensor);
  table_row(&table, "weights",
            arena_printf(arena, "%s, %s", text_of_count(arena, artifact->weight_count, "tensor"),
                         text_of_size(arena, weight_bytes)));
  add_cases(&table, artifact);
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
        "weight, and the rules for the inputs' values.",
    .example = "tank show minilm-l12",
    .run = run,
};
