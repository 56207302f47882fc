// Tensors that a spec spells out, as a weight or as a case's input.
#pragma once

#include "tank/artifact/artifact.h"
#include "tank/formats/document.h"

// Nested lists of numbers, as a tensor of `port`'s dtype and rank.
MUST_CHECK Error *spec_tensor_read(Arena *arena, const DocNode *node, const Port *port,
                                   Tensor *out_tensor);
