// Callbacks through which slow work reports its progress to the command line. A NULL Progress
// reports nothing.
#pragma once

#include <stdint.h>

#include "tank/base/error.h"

typedef struct Progress Progress;
struct Progress {
  // Both may be called from any thread.
  void (*advance)(Progress *progress, const char *label, uint64_t done_bytes, uint64_t total_bytes);
  void (*note)(Progress *progress, const char *line);
};

// A transfer ends with a call in which `done_bytes` is `total_bytes`.
void progress_advance(Progress *progress, const char *label, uint64_t done_bytes,
                      uint64_t total_bytes);
void progress_note(Progress *progress, const char *format, ...) PRINTF_LIKE(2);
