#include "tank/base/format.h"

#include <inttypes.h>

Error *format_check(const char *subject, int64_t version, int newest) {
  if (version < 1) return error_new(ERROR_INPUT, "%s has no format that tank writes", subject);
  if (version <= newest) return NULL;
  return error_new(ERROR_NEWER,
                   "%s has format %" PRId64 ", and this tank reads up to %d; use a newer tank",
                   subject, version, newest);
}
