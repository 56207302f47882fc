#include "runner/backends/backends.h"

#include <strings.h>

#include "tank/suggest.h"

// The first is the default.
static const Backend *const backends[] = {
    &iree_vulkan_backend,
    &iree_cpu_backend,
    &command_backend,
};

Error *backend_find(const char *name, const Backend **out_backend) {
  Suggestion suggestion = {.wanted = name};
  for (size_t i = 0; i < COUNT_OF(backends); i++) {
    if (!name || strcasecmp(backends[i]->name, name) == 0) {
      *out_backend = backends[i];
      return NULL;
    }
    suggestion_offer(&suggestion, backends[i]->name);
  }
  return suggestion_append(&suggestion, error_new(ERROR_INPUT, "no back end \"%s\"", name));
}
