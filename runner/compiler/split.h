// Cuts long reductions into partial results and a reduction of those. They then run in parallel,
// round less, and stay under the limit that some drivers put on loops.
#pragma once

#include "runner/compiler/program.h"

void program_split_reductions(Program *program);
