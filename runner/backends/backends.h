// The table of back ends.
#pragma once

#include "runner/backend.h"

// NULL gives the default.
MUST_CHECK Error *backend_find(const char *name, const Backend **out_backend);
