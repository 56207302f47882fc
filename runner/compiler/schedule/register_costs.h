// Chooses the tile of the form "matmul.registers", from a model of a CPU driver's costs.
#pragma once

#include "runner/compiler/schedule/form.h"

Schedule register_tile_choose(const Problem *problem);
