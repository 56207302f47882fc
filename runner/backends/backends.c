#include "runner/backends/backends.h"

#include <string.h>

#include "tank/base/suggest.h"

// Each is defined as `<name>_backend`. The first is the default.
#define BACKENDS(X) X(vulkan) X(iree_vulkan) X(iree_cpu) X(command)

#define DECLARE(name) extern const Backend name##_backend;
BACKENDS(DECLARE)

#define ROW(name) &name##_backend,
static const Backend *const backends[] = {BACKENDS(ROW)};

Error *backend_find(const char *name, const Backend **out_backend) {
  Suggestion suggestion = {.wanted = name};
  for (size_t i = 0; i < COUNT_OF(backends); i++) {
    if (!name || strcasecmp(backends[i]->name, name) == 0) {
      *out_backend = backends[i];
      return NULL;
    }
    suggestion_offer(&suggestion, backends[i]->name);
  }
  return suggestion_append_choices(&suggestion, error_new(ERROR_INPUT, "no back end \"%s\"", name));
}

Error *target_check(Arena *arena, const Target *target) {
  const Backend *backend = target->backend;
  if (target->checks_kernels && backend != &vulkan_backend)
    return error_new(ERROR_INPUT, "only the vulkan back end can check kernels, not %s",
                     backend->name);
  if (target->checks_kernels && target->compiles_only)
    return error_new(ERROR_INPUT, "kernels that are only compiled cannot be checked");
  if (target->device && !*target->device) return error_new(ERROR_INPUT, "the device has no name");
  if (backend->check_commands) return backend->check_commands(arena, target);
  if (target->compile_command || target->run_command || target->version_command)
    return error_new(ERROR_INPUT, "commands are for the command back end, not %s", backend->name);
  if (!backend->is_external &&
      (target->dynamic_shapes || target->run_flag_count || target->tools_directory))
    return error_new(ERROR_INPUT,
                     "dynamic shapes, run flags and tools are for outside back ends, not %s",
                     backend->name);
  return NULL;
}
