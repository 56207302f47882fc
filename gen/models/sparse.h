// What recommendation models share: their inputs, and the ways in which a table is pooled.
#pragma once

#include "gen/models/model.h"

typedef struct {
  const char *table;
  int64_t rows;
  int64_t bag_size;  // 0 leaves it to the case.
  bool has_padding;
  int64_t padding;
  bool is_hashed;  // Any integer is an id.
} Feature;

// Inputs that hold the ids of one feature, or of several in turn.
typedef struct {
  const Node *ids;
  const Node *offsets;  // NULL if the ids have two dimensions.
  const Node *weights;  // Optional.
  bool closed;
  const Feature *features;
  size_t feature_count;
} SparseInput;

typedef struct {
  const Node *dense;  // Optional.
  const SparseInput *sparse;
  size_t sparse_count;
} SparseInputs;

// model_finish, with cases drawn for these inputs.
MUST_CHECK Error *sparse_finish(Model *model, const SparseInputs *inputs);

// Declares `values` and `offsets`, as torchrec's KeyedJaggedTensor has them.
SparseInput sparse_jagged_input(Graph *graph, const Feature *features, size_t feature_count);

// One feature's bags of a jagged input, lacking a table.
Bag sparse_jagged_bag(Graph *graph, const SparseInput *input, size_t feature);

Size sparse_batch(Graph *graph);
MUST_CHECK Error *sparse_read_mode(const DocNode *node, BagMode *mode);

// A table in the current scope, uniform in +-`scale`; or with a scale of 0, in +-sqrt(1 / rows).
const Node *sparse_table(Model *model, const char *name, DType dtype, Shape shape, double scale);

typedef enum { QR_NONE, QR_MULT, QR_ADD, QR_CONCAT } QrOperation;

// A table in the model's dtype, and the ways in which it is made smaller. An int8 one takes none.
typedef struct {
  int64_t rows;
  int64_t dim;
  double scale;
  QrOperation qr;  // Tables for id / collisions and id % collisions, pooled and then combined.
  int64_t collisions;
  int64_t pooled_dim;  // Unless 0 or `dim`: the table's own width, from which it is projected.
} Compressed;

// Reads `qr` and `collisions`.
MUST_CHECK Error *sparse_read_qr(const DocNode *spec, Compressed *table);

// `bag` lacks only its table. Its ids are an input.
const Node *sparse_pool(Model *model, const Compressed *table, Bag bag);
