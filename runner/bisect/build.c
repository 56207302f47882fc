#include "runner/bisect/build.h"

#include "runner/backends/iree.h"
#include "tank/os/file.h"

static Error *use_tools(Arena *arena, const char *path, Target *target) {
  if (!target->backend->is_external)
    return error_new(ERROR_INPUT,
                     "%s is a folder, but the %s back end has no tools; name a driver's manifest "
                     "(.json), or the --backend whose programs are in it",
                     path, target->backend->name);
  if (target->tools_directory)
    return error_new(ERROR_INPUT, "%s is a folder of tools, so --tools cannot be given too", path);
  target->tools_directory = path_resolve(arena, path);
  return NULL;
}

// Loaders before 1.3.207 know only the second variable.
static Error *use_driver(Arena *arena, const char *path, Target *target) {
  if (!path_has_extension(path, ".json"))
    return error_new(ERROR_INPUT, "%s is neither a folder of tools nor a driver's manifest (.json)",
                     path);
  if (target->backend == &iree_cpu_backend)
    return error_new(ERROR_INPUT, "%s is a Vulkan driver's manifest, but iree-cpu uses no driver",
                     path);
  const char *manifest = path_resolve(arena, path), **settings = NULL;
  size_t count = 0;
  for (const char *const *own = target->environment; own && *own; own++)
    *ARENA_PUSH(arena, settings, count) = *own;
  *ARENA_PUSH(arena, settings, count) = arena_printf(arena, "VK_DRIVER_FILES=%s", manifest);
  *ARENA_PUSH(arena, settings, count) = arena_printf(arena, "VK_ICD_FILENAMES=%s", manifest);
  *ARENA_PUSH(arena, settings, count) = NULL;
  target->environment = settings;
  return NULL;
}

Error *build_open(Arena *arena, const Target *base, const char *path, Build *out_build) {
  *out_build = (Build){path, *base};
  if (directory_exists(path)) return use_tools(arena, path, &out_build->target);
  if (file_exists(path)) return use_driver(arena, path, &out_build->target);
  return error_new(ERROR_NOT_FOUND, "there is no build %s", path);
}
