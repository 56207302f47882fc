// Imports an ONNX model, through the same graph as the zoo. All that is returned belongs to the
// arena. Errors do not name the model's file, which is the caller's to add.
#pragma once

#include "gen/graph/graph.h"

typedef struct OnnxModel OnnxModel;

// Whether `bytes` start as a model does. A truncated one still counts.
bool onnx_recognize(Bytes bytes);

// Parses the file. Its external data need not be there yet.
MUST_CHECK Error *onnx_open(Arena *arena, const char *path, OnnxModel **out_model);

// The files that hold the model's external data, each once. They are relative to the model's
// folder, and none has a ".." in it.
const char *const *onnx_external_files(const OnnxModel *model, size_t *out_count);

// The inputs that a caller gives, in order: those without an initializer. A dynamic dimension is
// DIM_DYNAMIC and has a rule, whose symbol is the model's name for it if it has one.
MUST_CHECK Error *onnx_inputs(OnnxModel *model, const Port **out_ports, size_t *out_count);

typedef struct {
  Artifact artifact;  // Without a name or cases.
  const Graph *graph;
  const char **warnings;  // Dynamic sizes that had to be fixed.
  size_t warning_count;

  // For each input, whether its value decides a shape or the like. The graph then holds only for
  // the sample's value. The warning and the constraint are the caller's to add.
  const bool *is_fixed;
} OnnxImport;

// `samples` has a tensor for each input. With a count of 0, what would be fixed at a sample's size
// or value is an error.
MUST_CHECK Error *onnx_import(OnnxModel *model, const Tensor *samples, size_t sample_count,
                              OnnxImport *out_import);

// Reads a file that holds one TensorProto. `*out_name` is the name in it, or "". Unlike the others,
// its errors name the file.
MUST_CHECK Error *onnx_read_tensor(Arena *arena, const char *path, Tensor *out_tensor,
                                   const char **out_name);
