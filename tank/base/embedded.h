// Files that the binary carries: the zoo, shaders, schemas and the dashboard's assets.
// The Makefile's EMBEDDED says which.
#pragma once

#include <stddef.h>

typedef struct {
  const char *path;  // From the repository's root: "tank/zoo/dlrm-dot.yaml".
  const char *text;  // Terminated.
  size_t size;
} Embedded;

// Sorted by path, and ended by a row without one.
extern const Embedded embedded_files[];

// The file at `path`, which must be there.
const char *embedded_text(const char *path);
