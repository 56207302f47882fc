// The table of back ends.
#pragma once

#include "runner/backend.h"

extern const Backend iree_vulkan_backend, iree_cpu_backend, command_backend;

// NULL gives the default.
MUST_CHECK Error *backend_find(const char *name, const Backend **out_backend);
