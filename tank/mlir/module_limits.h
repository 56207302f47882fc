// Limits on the size of a module, since a few lines of IR can ask for more memory than any machine
// has.
#pragma once

#include "tank/mlir/module.h"

// Refuses a tensor whose static sizes are too large, and calls that are too many to inline.
MUST_CHECK Error *module_check_limits(Module *module);
