// Runs an exported program symbolically, op by op, to build its graph.
#pragma once

#include "gen/pt2/symbols.h"

// One error that lists every op which the table lacks, with its count and its first module.
MUST_CHECK Error *program_check_ops(const Export *export);

// Whether the program, or a subgraph of it, calls `target`.
bool program_calls(const Export *export, const char *target);

// For a program that has passed that check. Faults stay in the graph. Each result's rank and sizes
// are held against what the archive declares, as far as the symbols are fixed.
//
// Carried weights follow the model's own inputs, and the new values of all that is carried follow
// its outputs, each in the order of the slots.
void program_build(const Export *export, const InputTypes *types, Graph *graph);
