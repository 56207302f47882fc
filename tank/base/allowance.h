// How much memory the reading of one file may take, however its parts are compressed, nested,
// shared or repeated: ALLOWANCE_RATIO times its size, plus ALLOWANCE_FREE_BYTES.
#pragma once

#include <stdint.h>

#include "tank/base/error.h"

enum { ALLOWANCE_RATIO = 100, ALLOWANCE_FREE_BYTES = 256 << 20 };

typedef struct {
  uint64_t limit_bytes;
  uint64_t spent_bytes;
} Allowance;

Allowance allowance_for(size_t file_bytes);

// Call it before allocating. Going past the limit is ERROR_INPUT.
MUST_CHECK Error *allowance_spend(Allowance *allowance, uint64_t size_bytes);
