// What an import is asked to read, and what it gives back.
#pragma once

#include "gen/checkpoint/hub.h"
#include "tank/calibrate/calibrate.h"

enum { MAX_IMPORT_CASES = 1000 };

// The paths of one call's tensors, as .npy or TensorProto files. A .pt2 has inputs of its own.
typedef struct {
  const char *const *inputs;
  size_t input_count;
  const char *const *goldens;
  size_t golden_count;
} CallFiles;

typedef struct {
  const char *name;
  CallFiles call;
  const CallFiles *steps;  // In place of `call`.
  size_t step_count;
  ToleranceRequest tolerance;
} CaseFiles;

static inline bool case_has_files(const CaseFiles *files) {
  return files->call.input_count || files->call.golden_count || files->step_count;
}

typedef struct {
  // Each is "OUTPUT=INPUT", by name or number; or a glob pattern for what a .pt2 writes in place.
  const char *const *carries;
  size_t carry_count;

  // Makes the model a Decoder. Of the ports that are not carried, the inputs are the tokens and
  // their position, and the first output is the logits.
  int64_t capacity;
  const int64_t *stop_ids;
  size_t stop_id_count;
  const char *tokenizer;  // Optional: the path of a tokenizer.json.
} StateRequest;

typedef struct {
  const char *path;
  HubSource *hub;        // Optional: the repository in which `path` lies.
  const char *name;      // NULL: a folder's own.
  const char *function;  // NULL: the only public one.

  // The case "sample", which is left out if it has no files and there are others. A folder brings
  // its own cases, and takes only this one's tolerance.
  CaseFiles sample;
  const CaseFiles *cases;
  size_t case_count;
  StateRequest state;
  Progress *progress;
} ImportRequest;

typedef struct {
  Artifact artifact;
  const char *format;     // "pt2", "onnx", "linalg", "stablehlo", "shark" or "tank".
  bool has_goldens;       // In every case.
  const char **warnings;  // What is doubtful, but no reason to refuse the model.
  size_t warning_count;
} Import;
