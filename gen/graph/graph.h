// A model as a graph of tensor operations, from which come both its goldens and its linalg.
//
// Building never returns an error. The first fault stays in `graph->error`, and from then on every
// builder returns a harmless scalar, so check once, with graph_check, when the graph is built.
// The builders are in gen/ops/ops.h and gen/nn/. All that a graph holds belongs to its
// arena.
#pragma once

#include "gen/graph/size.h"

Graph *graph_create(Arena *arena);

// A copy of the first fault, as ERROR_INPUT, or NULL.
MUST_CHECK Error *graph_check(const Graph *graph);

// Zeroed room for a table that a builder computes. NULL after a fault, such as too many of them.
void *graph_table(Graph *graph, size_t count, size_t size);

// Adds ".part" to the scope and returns the old scope, to be given to graph_leave.
const char *graph_enter(Graph *graph, const char *format, ...) PRINTF_LIKE(2);
void graph_leave(Graph *graph, const char *outer_scope);

// "scope.name".
const char *graph_qualify(const Graph *graph, const char *name);

// Names are taken as they are, without the scope. Every input stays in the function, used or not;
// a weight that no output needs is left out. A weight's elements must outlive the graph.
const Node *graph_input(Graph *graph, const char *name, DType dtype, Shape shape);
const Node *graph_weight(Graph *graph, const char *name, Tensor tensor);
void graph_output(Graph *graph, const char *name, const Node *node);

// Has the reference round what `node` computes to its dtype, as a framework does after each of its
// ops. That matters where a float is then truncated or compared. Returns the node.
const Node *graph_round(Graph *graph, const Node *node);

// Adds a rule of tank/artifact/constraint.h and takes the reference. The bounds of symbols, and the
// rules for inputs that graph_take and graph_bag read directly, are added without being asked.
void graph_require(Graph *graph, json_t *constraint);

// The rules "range" and "offsets", on inputs. Each returns its rule, to which a key may be added.
json_t *graph_require_range(Graph *graph, const Node *input, int64_t min, int64_t max);
json_t *graph_require_offsets(Graph *graph, const Node *offsets, const Node *ids, bool closed);

// For each node, whether some output needs it.
bool *graph_find_live(const Graph *graph, Arena *arena);

// Sets the artifact's function, ir, inputs, outputs, weights and constraints, and "lowered" in its
// provenance (which it makes if that is NULL): how often each kind of op was lowered.
MUST_CHECK Error *graph_lower(Graph *graph, Artifact *artifact);

// Computes the outputs on the host, in f64, and rounds them once. Only a cast rounds on the way,
// unless the graph has `casts_keep_f64`. The bits depend on neither the processor nor the thread
// count. `inputs` must have passed constraints_check. An index out of range or an integer division
// by zero is ERROR_INPUT.
MUST_CHECK Error *graph_evaluate(const Graph *graph, const Tensor *inputs, Arena *arena,
                                 Tensor **out_outputs);

// graph_evaluate, for comparing with PyTorch, which leaves some results open: the order of equal
// elements (graph_any_tie), a float that the integer it is cast to cannot hold, and the bits of a
// computed NaN. If these inputs meet such a choice, `*out_others` are the outputs with each of them
// taken another way. It is NULL if they meet none, or if the other way is an ERROR_INPUT, such as
// an index out of range.
MUST_CHECK Error *graph_evaluate_choices(const Graph *graph, const Tensor *inputs, Arena *arena,
                                         Tensor **out_outputs, Tensor **out_others);

// ---- For the builders of gen/ops and gen/nn

// Appends a copy of `node`, with copies of its operand list and of `attribute_bytes` of its
// attributes, and names it. On a failed graph it returns the harmless scalar.
const Node *graph_add(Graph *graph, Node node, size_t attribute_bytes);

// "f32[batch,384]", for messages.
const char *op_describe(const Graph *graph, const Node *node);

bool op_is_integer(DType dtype);  // Not bool.

// f32 for f16 and bf16, and otherwise `dtype`.
DType op_compute_dtype(DType dtype);
