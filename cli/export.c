// tank export: a stored artifact as plain files.
#include <stdio.h>

#include "cli/cases.h"
#include "cli/catalog.h"
#include "cli/output.h"
#include "gen/import/shark.h"
#include "tank/artifact/folder.h"
#include "tank/mlir/specialize.h"

static Error *write_files(Invocation *call, const Artifact *artifact, const char *directory) {
  return folder_write(artifact, directory);
}

static Error *write_shark(Invocation *call, const Artifact *artifact, const char *directory) {
  return shark_write(call->arena, artifact, directory, call->progress);
}

typedef struct {
  const char *name;
  MUST_CHECK Error *(*write)(Invocation *call, const Artifact *artifact, const char *directory);
  bool inlines_weights;
  bool holds_one_case;
} Format;

static const Format formats[] = {
    {"files", write_files},
    {"inline", write_files, .inlines_weights = true},
    {"shark", write_shark, .inlines_weights = true, .holds_one_case = true},
};

static Error *find_format(const Invocation *call, const Format **out_format) {
  const char *names[COUNT_OF(formats) + 1] = {0};
  for (size_t i = 0; i < COUNT_OF(formats); i++) names[i] = formats[i].name;
  size_t index = 0;
  Error *err = option_choice(call, "format", names, &index);
  *out_format = &formats[index];
  return err;
}

static Error *keep_case(Arena *arena, Artifact *artifact, const char *name) {
  const Case *found = NULL;
  Error *err = cases_find(arena, artifact, name, &found);
  if (err) return error_prefix(err, "%s", artifact->name);
  artifact->cases += found - artifact->cases;
  artifact->case_count = 1;
  return NULL;
}

static Error *write_as(Invocation *call, const Format *format, Artifact *artifact,
                       const char *directory) {
  bool is_static = format->holds_one_case || option_given(call, "case");
  if (is_static && !artifact->case_count) return error_new(ERROR_INPUT, "it has no case");
  if (format->holds_one_case && artifact_has_state(artifact))
    return error_new(ERROR_INPUT, "it has state, which the format %s cannot hold", format->name);
  // One IR serves all the steps of a case, and their shapes may differ.
  const Case *only_case = is_static && !artifact_has_state(artifact) ? artifact->cases : NULL;
  Error *err = NULL;
  if (only_case || format->inlines_weights)
    err = specialize_artifact(call->arena, artifact, only_case, format->inlines_weights, artifact);
  return err ? err : format->write(call, artifact, directory);
}

static Error *run(Invocation *call) {
  const char *directory = call->arguments.items[1], *case_name = option_value(call, "case");
  const Format *format = NULL;
  Store *store;
  Entry entry;
  Artifact artifact;
  Error *err;
  if (!*directory) return error_new(ERROR_INPUT, "the folder's name is empty");
  if ((err = find_format(call, &format))) return err;
  if ((err = store_open(call->arena, call->tank, &store))) return err;
  if ((err = store_resolve_one(store, call->arena, call->arguments.items[0], &entry))) return err;
  if ((err = store_load(store, call->arena, &entry, &artifact))) return err;
  if (case_name && (err = keep_case(call->arena, &artifact, case_name))) return err;
  if ((err = write_as(call, format, &artifact, directory)))
    return error_wrap(err, "exporting %s", entry.name);

  output_json(call, catalog_entry_to_json(&entry));
  output_json(call,
              json_pack("{ss so}", "format", format->name, "directory", json_of_text(directory)));
  if (!call->json) printf("Exported %s to %s\n", entry.name, output_safe(call->arena, directory));
  return NULL;
}

const Command export_command = {
    .name = "export",
    .arguments = "REF DIR",
    .min_arguments = 2,
    .max_arguments = 2,
    .summary = "write a model's IR, weights, inputs and goldens as files",
    .details =
        "The format `files` gives artifact.json, model.mlir, weights/NAME.npy, and for each case\n"
        "cases/CASE/input_K.npy and golden_K.npy. Files of those names in DIR are replaced.\n"
        "`inline` is the same, but with the weights inside model.mlir, ready for iree-compile.\n"
        "`shark` gives a SHARK tank folder of one case, by default the first.",
    .example = "tank export embedding-bag-toy bag/",
    .options = (const Option[]){{"format", "FORMAT", "files (the default), inline or shark"},
                                {"case", "CASE",
                                 "only this case, with its static shapes unless there is state"},
                                {0}},
    .run = run,
};
