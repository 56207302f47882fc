#include "runner/backends/backends.h"

#include <string.h>

#include "runner/backends/external.h"
#include "runner/vulkan/backend.h"
#include "tank/suggest.h"

// The first is the default.
static const Backend *const backends[] = {
    &vulkan_backend,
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

static bool mentions(const Target *target, const char *placeholder) {
  return strstr(target->run_command, placeholder) ||
         (target->compile_command && strstr(target->compile_command, placeholder));
}

static Error *check_commands(Arena *arena, const Target *target) {
  if (!target->run_command)
    return error_new(ERROR_INPUT, "the command back end needs a run command");
  Error *err;
  if ((err = external_check_template(arena, target->run_command)) ||
      (target->compile_command && (err = external_check_template(arena, target->compile_command))))
    return err;
  if (!strstr(target->run_command, "{outputs}"))
    return error_new(ERROR_INPUT, "the run command has no {outputs} to write to");
  if (target->flag_count && !mentions(target, "{flags}"))
    return error_new(ERROR_INPUT, "there are flags, but no command has {flags}");
  if (target->run_flag_count && !mentions(target, "{run_flags}"))
    return error_new(ERROR_INPUT, "there are run flags, but no command has {run_flags}");
  return NULL;
}

Error *target_check(Arena *arena, const Target *target) {
  const Backend *backend = target->backend;
  if (target->device && !*target->device) return error_new(ERROR_INPUT, "the device has no name");
  if (backend == &command_backend) return check_commands(arena, target);
  if (target->compile_command || target->run_command || target->version_command)
    return error_new(ERROR_INPUT, "commands are for the command back end, not %s", backend->name);
  bool is_outside = backend->close == external_close;
  if (!is_outside && (target->dynamic_shapes || target->run_flag_count || target->tools_directory))
    return error_new(ERROR_INPUT,
                     "dynamic shapes, run flags and tools are for outside back ends, not %s",
                     backend->name);
  return NULL;
}
