// What a Target's `device` means, on every back end.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "tank/base/words.h"

// A short number is an index. A longer one, such as 4090, is part of a name, and gives -1.
static inline long device_index(const char *wanted) {
  size_t digits = wanted ? strspn(wanted, "0123456789") : 0;
  return digits && digits <= 2 && !wanted[digits] ? strtol(wanted, NULL, 10) : -1;
}

// A NULL `wanted` matches any device.
static inline bool device_is_wanted(const char *wanted, size_t index, const char *name,
                                    const char *driver) {
  if (device_index(wanted) >= 0) return (size_t)device_index(wanted) == index;
  return !wanted || pattern_found_in(wanted, name) || pattern_found_in(wanted, driver);
}
