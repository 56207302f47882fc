#include "gen/graph/node.h"

#include "gen/graph/op.h"

const Op input_op = {.name = "input"};    // Its attribute is its place among the inputs.
const Op weight_op = {.name = "weight"};  // Its attribute is a Tensor.

const Node harmless_node = {.op = &input_op, .dtype = DTYPE_F32, .kind = "", .name = ""};

const Node *graph_fail(Graph *graph, const char *format, ...) {
  if (graph->error) return &harmless_node;
  va_list args;
  va_start(args, format);
  graph->error = error_new(ERROR_INPUT, "%s%s%s", graph->scope, *graph->scope ? ": " : "",
                           arena_vprintf(graph->arena, format, args));
  va_end(args);
  return &harmless_node;
}

bool graph_accept(Graph *graph, Error *err) {
  if (err) graph_fail(graph, "%s", err->message);
  error_free(err);
  return !graph->error;
}
