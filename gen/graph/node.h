// What a graph is made of, and how it records a fault. gen/graph/graph.h builds and uses one.
#pragma once

#include "tank/artifact/artifact.h"
#include "tank/base/map.h"

typedef struct Graph Graph;
typedef struct Op Op;
typedef struct SizeEntry SizeEntry;

// One operation and its one result. A node never changes, and comes after its operands.
typedef struct Node Node;
struct Node {
  const Op *op;
  DType dtype;
  Shape shape;  // Of Sizes.
  const Node *const *operands;
  size_t operand_count;
  const void *attributes;  // The op's own struct.
  const char *kind;        // What is counted and shown: "exp", "matmul". By default the op's name.
  const char *name;        // "encoder.layer.3.attention.softmax.exp"
  size_t index;            // In `graph->nodes`.
  bool rounds;             // See graph_round.
};

typedef struct {
  const char *name;
  const Node *node;
} Output;

struct Graph {
  Arena *arena;
  const Node **nodes;
  size_t node_count;
  const Node **inputs;
  size_t input_count;
  Output *outputs;
  size_t output_count;
  SizeEntry *sizes;
  size_t size_count;
  json_t *constraints;
  Map name_counts;
  const char *scope;  // What the names of new nodes start with. May be set directly.
  size_t table_bytes;
  bool casts_keep_f64;  // In the reference, a cast from one float to another does not round.
  Error *error;
};

extern const Op input_op, weight_op;

// What every builder returns after a fault.
extern const Node harmless_node;

// Records a fault in the current scope, unless there is one already. Returns harmless_node.
const Node *graph_fail(Graph *graph, const char *format, ...) PRINTF_LIKE(2);

// Takes the error, if there is one, as such a fault. Returns whether the graph is free of faults.
bool graph_accept(Graph *graph, Error *err);
