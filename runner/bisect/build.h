// A build of a compiler or a driver, as a target.
#pragma once

#include "runner/backend.h"

typedef struct {
  const char *name;  // As the user gave it.
  Target target;
} Build;

// `path` is a folder of tools or a Vulkan driver's manifest, and takes the place of those of
// `base`. Its links are followed now, once. A path that is not there is ERROR_NOT_FOUND. Whether
// the build works is not looked at.
MUST_CHECK Error *build_open(Arena *arena, const Target *base, const char *path, Build *out_build);
