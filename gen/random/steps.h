// The steps of which random models are made. A step takes operands from the draft, and adds one op
// or one layer of a network. It need not check that they fit: if it fails the graph, or its result
// is of no use, it is undone.
#pragma once

#include "gen/random/draft.h"

typedef struct {
  const Node *node;
  bool is_exact;  // As for a Value. It matters only for floats.
} Step;

typedef Step StepMaker(Draft *draft);

// Each list is ended by NULL. A maker that stands in it twice is twice as likely.
extern StepMaker *const elementwise_steps[];
extern StepMaker *const movement_steps[];
extern StepMaker *const reduction_steps[];
extern StepMaker *const layer_steps[];
