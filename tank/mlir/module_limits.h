// What a module may ask for. A few lines of IR can stand for more than any machine holds.
#pragma once

#include "tank/mlir/module.h"

// Refuses a tensor whose static sizes are too large, and calls that are too many to inline.
MUST_CHECK Error *module_check_limits(Module *module);
