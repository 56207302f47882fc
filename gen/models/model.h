// What the families that build a graph share: weights, cases, tolerances and goldens.
#pragma once

#include "gen/checkpoint/checkpoint.h"
#include "gen/family/family.h"
#include "gen/models/quantize.h"
#include "gen/models/random.h"

// The spec's keys that are read here.
#define MODEL_KEYS "seed", "weights", "tolerance", "cases"
#define SOURCE_KEYS "repository", "revision", "folder", "digests", "config"
#define PRECISION_KEYS "dtype", "quantization"
#define CASE_KEYS "name", "inputs", "tolerance"

#define MAX_ROWS (INT64_C(1) << 40)
#define MAX_WEIGHT_BYTES ((uint64_t)1 << 38)  // Of all the weights that a model draws or converts.
enum {
  MAX_WIDTH = 1 << 20,
  MAX_BATCH = 1 << 24,
  MAX_PARTS = 1024,  // Layers, tables or features.
  MAX_CASES = 1000,
};

typedef struct {
  double centre;
  double spread;  // The standard deviation of a normal distribution, or half a uniform one's width.
  bool is_normal;
} Distribution;

typedef struct PendingWeight PendingWeight;

typedef struct {
  Arena *arena;
  const DocNode *spec;
  const GenOptions *options;
  Artifact *artifact;
  Graph *graph;
  Random random;
  const Checkpoint *checkpoint;  // NULL for seeded weights.
  DType dtype;                   // Of parameters.
  Quantization quantization;     // Of matrices.
  bool is_baseline;              // See model_baseline.
  PendingWeight *weights;
  size_t weight_count;
  Error *err;  // The graph's fault, if it came through model_fail.
} Model;

MUST_CHECK Error *model_open(Arena *arena, const Spec *spec, const GenOptions *options,
                             Artifact *artifact, Model *out_model);

// Reads PRECISION_KEYS. `quantizations` are the names of those that the family offers.
MUST_CHECK Error *model_read_precision(Model *model, const char *const *quantizations);

// Reads SOURCE_KEYS. If they name a checkpoint, it is opened, and its tokenizer and its origin go
// into the artifact. Otherwise the spec has a `config`, which is the family's to read.
MUST_CHECK Error *model_open_source(Model *model, const Spec *spec);

// The same model in f32 and not quantized, with an empty graph in `arena`, to measure a quantized
// one against. Build the graph again, fill the weights, and evaluate it. It cannot be lowered.
Model model_baseline(const Model *model, Arena *arena);

// Keeps `err`, if it is the first, as the graph's fault. Returns a harmless scalar.
const Node *model_fail(Model *model, Error *err);

// A weight in the current scope. It has no elements until the graph is whole, so that a model which
// is too large costs nothing to refuse.
const Node *model_weight(Model *model, const char *name, DType dtype, Shape shape,
                         Distribution distribution);

// A weight of the model's dtype, and one that is also quantized as the model says. Both are made
// from the checkpoint's weight of that name. Without a checkpoint they are drawn as f32, so that
// each form of a model stands for the same numbers.
const Node *model_parameter(Model *model, const char *name, Shape shape, Distribution distribution);
Matrix model_matrix(Model *model, const char *name, int64_t rows, int64_t columns,
                    Distribution distribution);

// Gives the weights their elements. A seeded one is drawn from its distribution, unless the spec's
// `weights` spells it out. Integers are rounded down. model_finish calls this.
MUST_CHECK Error *model_fill_weights(Model *model);

// Refuses each of `keys` that the spec has, since it would do nothing without `needed`.
MUST_CHECK Error *model_refuse_keys(const DocNode *spec, const char *const *keys,
                                    const char *needed);

// How a family makes the inputs of a case that does not spell them out.
typedef struct {
  const char *default_cases;  // YAML, for a spec without `cases`.
  const char *const *keys;    // Of a case, CASE_KEYS among them.
  MUST_CHECK Error *(*sample)(Model *model, const void *context, const DocNode *spec_case,
                              Random random, Tensor *out_inputs);
  // For a model with state: gives the inputs of one more step, or leaves them NULL to end the case.
  MUST_CHECK Error *(*next_step)(Model *model, const void *context, const DocNode *spec_case,
                                 const Case *so_far, Tensor **out_inputs);
  const void *context;
} Sampler;

// Lowers the graph into the artifact, and adds the cases with their goldens.
MUST_CHECK Error *model_finish(Model *model, const Sampler *sampler);
