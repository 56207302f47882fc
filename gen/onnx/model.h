// A parsed model: its messages, with the subgraphs in them, its functions and its tensors.
#pragma once

#include "gen/onnx/tensor.h"
#include "tank/base/pointer_map.h"

// Of subgraphs and calls of functions, together.
enum { MAX_NESTING = 32 };

typedef struct {
  OpsetProto *const *items;
  size_t count;
} Opsets;

// A node, and the opsets of the model or function that it stands in.
typedef struct {
  const NodeProto *node;
  Opsets opsets;
} PlacedNode;

typedef struct OnnxModel OnnxModel;
struct OnnxModel {
  Arena *arena;
  const ModelProto *proto;
  ExternalData external;
  PlacedNode *nodes;  // All of them, also those of subgraphs and functions.
  size_t node_count;

  MessageReader reader;
  Map functions;
  Map right_factors;     // The names of the matrices whose columns a product sums over.
  PointerMap subgraphs;  // By their attributes.
  PointerMap tensors;    // Those that have been read.
};

MUST_CHECK Error *model_parse(Arena *arena, const char *path, OnnxModel *out_model);

// The function that `node` calls, or NULL.
const FunctionProto *model_function(const OnnxModel *model, const NodeProto *node);

// NULL if the attribute holds no graph.
const GraphProto *model_subgraph(const OnnxModel *model, const AttributeProto *attribute);

// Reads each tensor once. A large right factor is transposed, so that each sum reads its elements
// in order, as it does a PyTorch layer's. That is a third faster on a CPU driver.
MUST_CHECK Error *model_tensor(OnnxModel *model, const TensorProto *proto,
                               const StoredTensor **out_stored);

// "" for each name of the default domain.
const char *domain_name(const char *domain);

// 0 if the domain is not among them.
int64_t opset_version(Opsets opsets, const char *domain);
