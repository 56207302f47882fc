// tank gen: from specs to stored artifacts.
#include <stdio.h>

#include "cli/catalog.h"
#include "cli/output.h"
#include "gen/spec.h"
#include "store/store.h"
#include "tank/base/text.h"

static void list(Invocation *call, Specs specs) {
  Table table = {.arena = call->arena, .layout = "lll"};
  table_row(&table, "MODEL", "LABELS", "DESCRIPTION");
  json_t *models = json_in_arena(call->arena, json_array());
  for (size_t i = 0; i < specs.count; i++) {
    const Spec *spec = specs.items[i];
    table_row(&table, spec->name, catalog_join(call->arena, spec->labels), spec->description);
    json_array_append_new(models, json_pack("{ss sO ss}", "name", spec->name, "labels",
                                            spec->labels, "description", spec->description));
  }
  if (call->json)
    output_json(call, json_pack("{sO}", "models", models));
  else
    table_print(&table);
}

// Each model has an arena of its own, so that memory does not grow with the zoo.
static Error *generate(const Invocation *call, const Store *store, const Spec *spec, json_t *made) {
  GenOptions options = {call->tank, call->progress, option_value(call, "checkpoint")};
  Arena *arena = arena_create();
  Artifact artifact;
  Entry entry;
  Error *err;
  if (!(err = spec_generate(arena, spec, &options, &artifact)) &&
      !(err = store_put(store, arena, &artifact, &entry))) {
    json_array_append_new(made, catalog_entry_to_json(&entry));
    if (!call->json)
      printf("%-26s %.12s  %9s  %s\n", entry.name, entry.digest.hex,
             text_of_size(arena, entry.size_bytes),
             text_of_count(arena, artifact.case_count, "case"));
  }
  arena_destroy(arena);
  return err;
}

static Error *run(Invocation *call) {
  bool lists = option_given(call, "list");
  Words selectors = call->arguments;
  const char *everything = "*";
  if (lists && !selectors.count) selectors = (Words){&everything, 1};
  Specs specs;
  Error *err = specs_select(call->arena, selectors.items, selectors.count, &specs);
  if (err) return err;
  if (lists) {
    list(call, specs);
    return NULL;
  }
  if (option_given(call, "checkpoint") && specs.count != 1)
    return error_new(ERROR_INPUT, "--checkpoint is for one model, but %zu were chosen",
                     specs.count);
  Store *store;
  if ((err = store_open(call->arena, call->tank, &store))) return err;

  json_t *made = json_in_arena(call->arena, json_array());
  json_t *failed = json_in_arena(call->arena, json_array());
  for (size_t i = 0; i < specs.count; i++) {
    const char *name = specs.items[i]->name;
    if (!(err = generate(call, store, specs.items[i], made))) continue;
    json_array_append_new(
        failed, json_pack("{ss so}", "name", name, "message", json_of_text(err->message)));
    output_error(call, error_prefix(err, "%s", name));
  }
  output_json(call, json_pack("{sO sO}", "artifacts", made, "failed", failed));
  return NULL;
}

const Command gen_command = {
    .name = "gen",
    .arguments = "[NAME|GLOB|label:LABEL|SPEC.yaml]...",
    .max_arguments = SIZE_MAX,
    .summary = "generate zoo models, or your own specs, into the store",
    .details =
        "With no argument, generates the default zoo. A model that fails does not stop the\n"
        "others. Checkpoints are downloaded once, and HF_TOKEN and HF_ENDPOINT are honoured.",
    .example = "tank gen 'embedding-*' minilm-l12 my.yaml",
    .options =
        (const Option[]){
            {"list", NULL, "list the models (by default the whole zoo) and generate nothing"},
            {"checkpoint", "DIR", "read the model's checkpoint from this folder, not from the hub"},
            {0},
        },
    .run = run,
};
