// What `tank run` says of its results: text, JSON, and a trace of the kernels.
#pragma once

#include "cli/command.h"
#include "runner/run.h"

// The result of one case, or the failure to load a model.
typedef struct {
  const char *model;
  const char *digest;  // NULL for a FILE.mlir.
  Result result;
  const Port *ports;  // Of the outputs, where they were kept. A carried one has no name.
  const char *text;   // Of the generated tokens, if the model has a tokenizer.
  bool is_decoder;
} RunRow;

typedef struct {
  const char *backend;
  RunRow *rows;
  size_t row_count;
} RunOutput;

// Writes the profiles as a trace for Perfetto. If there are none, `*out_path` stays as it is.
MUST_CHECK Error *run_output_write_trace(const Invocation *call, const RunOutput *output,
                                         const char **out_path);

// As text, or into the document of --json. `trace` is that path, or NULL.
void run_output_print(Invocation *call, const RunOutput *output, const char *trace);
