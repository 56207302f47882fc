#include "tank/base/allowance.h"

#include <inttypes.h>

Allowance allowance_for(size_t file_bytes) {
  return (Allowance){(uint64_t)ALLOWANCE_RATIO * file_bytes + ALLOWANCE_FREE_BYTES};
}

Error *allowance_spend(Allowance *allowance, uint64_t size_bytes) {
  if (size_bytes > allowance->limit_bytes - allowance->spent_bytes)
    return error_new(ERROR_INPUT,
                     "it would expand past the limit of %" PRIu64
                     " MiB for a file of its size; save it uncompressed, with contiguous tensors",
                     allowance->limit_bytes >> 20);
  allowance->spent_bytes += size_bytes;
  return NULL;
}
