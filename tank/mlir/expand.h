// Rewrites operations into simpler ones that mean the same, so that neither the Vulkan compiler nor
// the host's interpreter has to know them. docs/linalg.md lists them.
#pragma once

#include "tank/mlir/module.h"

// Gives ERROR_COMPILE, with the operation's name, for a form that tank cannot run.
MUST_CHECK Error *expand_module(Module *module);
