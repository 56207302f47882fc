// tank import: puts a user's own model into the store.
#include "gen/import/import.h"

#include <stdio.h>

#include "cli/catalog.h"
#include "cli/output.h"
#include "cli/target.h"
#include "gen/import/files.h"
#include "store/store.h"
#include "tank/artifact/constant_check.h"
#include "tank/base/text.h"

static void warn(Arena *arena, Import *import, const char *warning) {
  *ARENA_PUSH(arena, import->warnings, import->warning_count) = arena_strdup(arena, warning);
}

static void warn_of_weak_checks(Arena *arena, Import *import) {
  if (!import->has_goldens)
    warn(arena, import,
         "there are no goldens, so a run compares nothing and a nightly fails; give them with "
         "--golden");
  for (size_t i = 0; import->has_goldens && i < import->artifact.output_count; i++) {
    Error *weakness = constant_check_output(&import->artifact, i);
    if (weakness) warn(arena, import, weakness->message);
    error_free(weakness);
  }
}

static void print_result(Invocation *call, const Import *import, const Entry *entry) {
  json_t *warnings = json_in_arena(call->arena, json_array());
  for (size_t i = 0; i < import->warning_count; i++) {
    json_array_append_new(warnings, json_of_text(import->warnings[i]));
    progress_note(call->progress, "tank: warning: %s", import->warnings[i]);
  }
  output_json(call, catalog_entry_to_json(entry));
  output_json(call, json_pack("{ss sO}", "format", import->format, "warnings", warnings));
  if (!call->json)
    printf("Imported %s (%s, %s) as %s\n", entry->name, import->format,
           text_of_size(call->arena, entry->size_bytes), digest_text(&entry->digest).text);
}

static Error *read_state(const Invocation *call, StateRequest *state) {
  Words carries = option_values(call, "carry"), stops = option_values(call, "stop-id");
  int64_t *ids = arena_alloc(call->arena, stops.count, sizeof *ids);
  *state =
      (StateRequest){carries.items, carries.count, .stop_ids = ids, .stop_id_count = stops.count,
                     .tokenizer = option_value(call, "tokenizer")};
  Error *err = option_integer(call, "capacity", 1, INT32_MAX, &state->capacity);
  for (size_t i = 0; !err && i < stops.count; i++)
    err = option_parse_integer("stop-id", stops.items[i], 0, INT32_MAX, &ids[i]);
  return err;
}

static Error *run_import(Invocation *call) {
  Words inputs = option_values(call, "input"), goldens = option_values(call, "golden");
  ImportRequest request = {
      .path = call->arguments.items[0],
      .name = option_value(call, "name"),
      .function = option_value(call, "function"),
      .sample.call = {inputs.items, inputs.count, goldens.items, goldens.count},
      .progress = call->progress,
  };
  const char *cases = option_value(call, "cases");
  Store *store;
  Import import;
  Entry entry;
  Error *err;
  if ((err = override_from_options(call, &request.sample.tolerance.numbers)) ||
      (err = read_state(call, &request.state)) ||
      (cases && (err = import_find_cases(call->arena, cases, &request))) ||
      (err = store_open(call->arena, call->tank, &store)) ||
      (err = import_model(call->arena, &request, &import)) ||
      (err = store_put(store, call->arena, &import.artifact, &entry)))
    return err;
  warn_of_weak_checks(call->arena, &import);
  print_result(call, &import, &entry);
  return NULL;
}

const Command import_command = {
    .name = "import",
    .arguments = "PATH",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "add your own model: PyTorch, ONNX, linalg, StableHLO or a SHARK folder",
    .details =
        "PATH is a torch.export archive (.pt2); an ONNX model, or a folder in ONNX's test layout;\n"
        "MLIR text or bytecode, in linalg, StableHLO or MHLO; a SHARK tank folder; or a folder\n"
        "from `tank export` or `tank triage --reproducer`. Tensors are .npy or TensorProto files.\n"
        "MLIR needs its inputs and goldens. An archive has sample inputs, and ONNX gets seeded\n"
        "ones. For those two, without --golden, the goldens come from tank's own reference.\n"
        "A case in --cases may have steps: folders step_0, step_1 and so on.",
    .example = "tank import model.mlir --name my-model --input x.npy --golden y.npy",
    .options =
        (const Option[]){
            {"name", "NAME", "what to call it (default for a folder: its own name)"},
            {"input", "X.npy", "an input, in the function's order", .repeats = true},
            {"golden", "Y.npy", "an expected output, in the function's order", .repeats = true},
            {"cases", "DIR",
             "more cases: a folder for each, with input_<k>.npy and golden_<k>.npy"},
            {"carry", "OUT=IN",
             "carry an output into the next step; or a buffer that a .pt2 writes", .repeats = true},
            {"capacity", "N", "make it a decoder, whose cache holds N tokens"},
            {"stop-id", "ID", "a token that ends the decoder's text", .repeats = true},
            {"tokenizer", "FILE", "the decoder's tokenizer.json"},
            {"function", "NAME", "the entry function (default: the only public one)"},
            {"atol", "A", "a fixed absolute tolerance (default: calibrated for each output)"},
            {"rtol", "R", "a fixed relative tolerance (default: calibrated for each output)"},
            {0},
        },
    .run = run_import,
};
