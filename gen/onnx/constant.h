// The tensors that a model holds, as nodes: small ones in the IR, and the others as weights.
#pragma once

#include "gen/onnx/call.h"

// A weight is called `name`, with a number after it if that is taken.
Value constant_of_proto(Translator *translator, const TensorProto *proto, const char *name);

// The elements must outlive the graph.
const Node *constant_of_tensor(Translator *translator, Tensor tensor, const char *name);
