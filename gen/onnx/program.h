// Walks a model's graph, with its subgraphs and functions, and has each node translated.
#pragma once

#include "gen/onnx/call.h"
#include "gen/onnx/inputs.h"

typedef struct {
  OnnxModel *model;
  Inputs inputs;
  const Tensor *samples;  // Optional.
} Program;

// Names all the ops that tank lacks, with their counts and opsets.
MUST_CHECK Error *program_check_operators(const OnnxModel *model);

// Builds the model in an empty graph, which then holds any fault.
Translator program_translate(const Program *program, Graph *graph);

// The subgraph in one of a node's attributes. After a fault it is an empty one.
const GraphProto *program_subgraph(Call *call, const char *attribute);

// Translates a subgraph of the call on these inputs, and returns a value for each of its outputs.
Value *program_run(Call *call, const GraphProto *subgraph, const Value *inputs, size_t count);
