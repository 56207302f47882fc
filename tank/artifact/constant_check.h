// Finds goldens and tolerances that a device could pass without computing anything.
#pragma once

#include "tank/artifact/artifact.h"

// ERROR_INPUT, naming the constant, if one constant in place of that output would pass every case.
MUST_CHECK Error *constant_check_output(const Artifact *artifact, size_t output);

// Whether zeros would pass in place of a golden that has other values among those compared.
bool constant_zeros_pass(const Tensor *golden, const Tolerance *tolerance);
