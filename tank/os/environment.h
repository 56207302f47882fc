// Settings from the environment.
#pragma once

#include <stdlib.h>

// NULL if the variable is not set, or is empty.
static inline const char *environment_get(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}
