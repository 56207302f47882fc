// The formats that tank stores, and the newest version of each. A release reads every version up to
// its own. CONTRIBUTING.md says how to add one.
#pragma once

#include <stdint.h>

#include "tank/base/error.h"

enum {
  STORE_FORMAT = 3,     // A tank's folder.
  MANIFEST_FORMAT = 3,  // Manifests and snapshots, and with them a remote's layout.
  OUTLINE_FORMAT = 3,   // artifact.json, and the files that it lists. Version 3 adds state.
  RESULTS_FORMAT = 4,   // results.db.
  RECORD_FORMAT = 2,    // A run record. Version 2 adds the status `compiled`.
};

// `subject` begins the message. A version past `newest` is ERROR_NEWER, and one below 1 is
// ERROR_INPUT.
MUST_CHECK Error *format_check(const char *subject, int64_t version, int newest);
