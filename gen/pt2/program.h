// Runs an exported program symbolically, op by op, to build its graph.
#pragma once

#include "gen/pt2/symbols.h"

// For a program that has passed targets_check. Faults stay in the graph. Each result's rank and
// sizes are held against what the archive declares, as far as the symbols are fixed.
//
// Carried weights follow the model's own inputs, and the new values of all that is carried follow
// its outputs, each in the order of the slots.
void program_build(const Export *export, const InputTypes *types, Graph *graph);
