// A model's inputs, and the symbols that stand for their dynamic dimensions.
#pragma once

#include "gen/onnx/model.h"
#include "tank/artifact/artifact.h"

typedef struct Dimension Dimension;
struct Dimension {
  const char *name;
  int64_t sample;
  int64_t min, max;          // If they are equal, the dimension is static.
  size_t axis;               // Where it first stands.
  const Dimension *tied_to;  // If set, it is that one, under another name.
};

typedef struct {
  Port *ports;
  size_t count;
  Map dimensions;  // Each Dimension by its name, in the order in which they first stand.
} Inputs;

// Each dimension starts out fixed at 1.
MUST_CHECK Error *inputs_read(const OnnxModel *model, Inputs *out_inputs);

// Checks the samples, and fixes each dimension at its size in them.
MUST_CHECK Error *inputs_measure(Inputs *inputs, const Tensor *samples, size_t count);

// The declared type of an input or an output, which must be a tensor of one of tank's dtypes.
MUST_CHECK Error *declared_dtype(const ValueInfoProto *info, DType *out_dtype);
