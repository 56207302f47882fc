// The op that a node of an exported program calls, which PyTorch names its target:
// "torch.ops.aten.add_.Tensor", "_operator.mul" or "torch.ops.higher_order.cond".
#pragma once

#include "gen/pt2/archive.h"
#include "gen/pt2/call.h"

// The higher-order ops that only run their subgraph under some setting.
#define GRAPH_WRAPPERS "wrap_with_set_grad_enabled wrap_with_autocast"

typedef struct {
  const AtenOp *op;  // NULL if the table lacks it.
  const char *name;  // Without the "_" or "_copy" that the next two stand for.
  bool in_place;
  bool copies;
} OpTarget;

OpTarget target_find(Arena *arena, const char *target);

// Whether it is one of those higher-order ops, whose `names` have spaces between.
bool target_is_higher_order(const char *target, const char *names);

// Whether the node is a check that tank skips, wrapped in `with_effects`. That op takes a token and
// gives the next one, which only keeps ops with side effects in order.
bool target_is_ordered_check(Arena *arena, const json_t *node);

// The path of the innermost module that a node came from, or "".
const char *target_module_of(Arena *arena, const json_t *node);

// One error that lists every op which the table lacks, with its count and its first module.
MUST_CHECK Error *targets_check(const Export *export);

// Whether the program, or a subgraph of it, calls `target`.
bool targets_include(const Export *export, const char *target);
