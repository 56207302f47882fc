// The median of some times or ratios.
#pragma once

#include <stddef.h>

// Leaves `values` sorted. NaN if there are none.
double median_in_place(double *values, size_t count);
