// tank's own compiler and runtime.
#pragma once

#include "runner/backend.h"

extern const Backend vulkan_backend;
