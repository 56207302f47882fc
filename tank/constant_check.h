// A check that cannot fail is no check.
#pragma once

#include "tank/artifact.h"

// ERROR_INPUT, naming the constant, if one constant in place of that output would pass every case.
MUST_CHECK Error *constant_check_output(const Artifact *artifact, size_t output);
