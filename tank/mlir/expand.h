// Rewrites operations into simpler ones that mean the same, so that neither the Vulkan compiler nor
// the host's interpreter has to know them. docs/linalg.md lists them.
#pragma once

#include "tank/mlir/module.h"

// ERROR_COMPILE names an operation that has a form which nothing runs.
MUST_CHECK Error *expand_module(Module *module);
