// Imports the run records that workers leave in a folder.
#pragma once

#include <pthread.h>

#include "nightly/history/results.h"
#include "tank/base/map.h"
#include "tank/base/progress.h"

typedef struct {
  Results *results;
  pthread_mutex_t *writing;  // Held while `results` is used.
  Progress *progress;        // Told of each fault.
  Map stamps;                // For each path, a Digest of the time and size that its file had.
} Importer;

// Imports the records in `directory` that are new or changed since the last call.
void importer_scan(Importer *importer, const char *directory);
