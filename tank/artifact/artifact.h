// An artifact in memory: one IR, its weights and its cases. gen/ makes one, store/ keeps it, and
// runner/ sees nothing else. All that it points to belongs to the arena that it was made in.
//
// The entry function takes `inputs`, then `weights`, and returns `outputs`.
#pragma once

#include "tank/artifact/tolerance.h"
#include "tank/base/tensor.h"
#include "tank/formats/json.h"

// A dynamic dimension's size is `scale * symbol + offset`, which ties the inputs' sizes together.
typedef struct {
  const char *symbol;  // NULL where the size is static, or tied to nothing.
  int64_t scale;
  int64_t offset;
} DimRule;

// An input or output of the entry function.
typedef struct {
  const char *name;
  DType dtype;
  Shape shape;
  DimRule rules[MAX_RANK];
} Port;

static inline bool port_accepts(const Port *port, const Tensor *tensor) {
  return tensor->dtype == port->dtype && shape_fits(&tensor->shape, &port->shape);
}

typedef struct {
  const char *name;
  Tensor tensor;
} Weight;

typedef struct {
  const char *name;
  const Tensor *inputs;         // One for each input.
  const Tensor *goldens;        // One for each output, or NULL if there is nothing to compare.
  const Tolerance *tolerances;  // One for each golden.
} Case;

// A file that travels with the model, such as "tokenizer/vocab.txt".
typedef struct {
  const char *path;
  Bytes bytes;
} Attachment;

typedef struct {
  const char *name;
  const char *function;
  Bytes ir;  // MLIR, as text or bytecode.

  Port *inputs;
  size_t input_count;
  Port *outputs;
  size_t output_count;
  Weight *weights;
  size_t weight_count;
  Case *cases;
  size_t case_count;
  Attachment *attachments;
  size_t attachment_count;

  // These are kept as they stand in artifact.json, and any may be NULL.
  json_t *labels;       // An array of strings, by which models are chosen.
  json_t *constraints;  // Rules for the inputs' values: tank/artifact/constraint.h.
  json_t *demands;      // What a run's counters must show: tank/artifact/demand.h.
  json_t *provenance;   // Spec, sources, who made the goldens, lowering counts.
} Artifact;

// The entry function's arguments: `inputs`, and then the weights.
Tensor *artifact_arguments(Arena *arena, const Artifact *artifact, const Tensor *inputs);

// The oldest version of artifact.json that can hold the artifact. A tank or a manifest that holds
// it has at least the same version.
int artifact_format(const Artifact *artifact);
