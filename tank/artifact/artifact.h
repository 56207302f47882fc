// An artifact in memory: one IR, its weights and its cases. gen/ makes one, store/ keeps it, and
// runner/ sees nothing else. All that it points to belongs to the arena that it was made in.
//
// The entry function takes `inputs`, then `weights`, and returns `outputs`. It is pure, even in a
// model with state: there, some outputs are carried into inputs from one step of a case to the
// next. tank/artifact/state.h says what is stored of those.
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

// An output that is an input of the next step. Both ports have the same dtype and static shape, and
// no port is in two carries.
typedef struct {
  size_t output;
  size_t input;
} Carry;

// One call of the function, or a list of steps. A step is a Case of one call, whose name is unused.
// Go through either kind with case_step_count and case_step.
typedef struct Case {
  const char *name;
  const Tensor *inputs;         // One for each input.
  const Tensor *goldens;        // One for each output, or NULL if there is nothing to compare.
  const Tolerance *tolerances;  // One for each golden.

  // With these, the three above are NULL. Either all steps have goldens, or none has.
  const struct Case *steps;
  size_t step_count;
} Case;

enum { MAX_CASE_STEPS = 1 << 16 };

static inline size_t case_step_count(const Case *item) { return item->step_count ?: 1; }

// Steps are numbered from 0, for users too.
static inline const Case *case_step(const Case *item, size_t step) {
  return item->step_count ? &item->steps[step] : item;
}

// What makes a model with state a language model that can continue a text. Its other inputs are all
// carried, and start as zeros.
typedef struct {
  // An input of integers, such as [1, ?]: the step's tokens. Its one dynamic size is their number,
  // and any other is 1. Without a dynamic size, the model takes one token in each step.
  size_t tokens;
  // An input of integers. With one element, it is the number of tokens in the earlier steps. With a
  // dynamic size like that of `tokens`, it counts on from there.
  size_t position;
  // An output of floats, with the vocabulary as its last axis. Its last row scores the next token.
  size_t logits;
  int64_t capacity;         // The most tokens that the cache holds.
  const int64_t *stop_ids;  // The tokens that end a text.
  size_t stop_id_count;
} Decoder;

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
  Carry *carries;
  size_t carry_count;
  const Decoder *decoder;  // Optional.

  // These are kept as they stand in artifact.json, and any may be NULL.
  json_t *labels;       // An array of strings, by which models are chosen.
  json_t *constraints;  // Rules for the inputs' values: tank/artifact/constraint.h.
  json_t *demands;      // What a run's counters must show: tank/artifact/demand.h.
  json_t *provenance;   // Spec, sources, who made the goldens, lowering counts.
} Artifact;

// The entry function's arguments: `inputs`, and then the weights.
Tensor *artifact_arguments(Arena *arena, const Artifact *artifact, const Tensor *inputs);

// Whether it has carries, a decoder, or a case of steps.
bool artifact_has_state(const Artifact *artifact);

// The oldest version of artifact.json that can hold the artifact. A tank or a manifest that holds
// it has at least the same version.
int artifact_format(const Artifact *artifact);
