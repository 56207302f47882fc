#include "runner/dump.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "runner/compiler/compile.h"
#include "tank/os/file.h"

static bool is_compiler_output(const char *name) {
  return compile_is_listing_name(name) ||
         fnmatch("@(plan.txt|shader_+([0-9]).@(txt|comp|spv|driver.txt))", name, FNM_EXTMATCH) == 0;
}

static Error *remove_compiler_output(Arena *arena, const char *directory) {
  const char **names;
  size_t count = 0;
  Error *err = directory_list(arena, directory, &names, &count);
  for (size_t i = 0; !err && i < count; i++) {
    const char *name = names[i], *path = path_join(arena, directory, name);
    if (directory_exists(path)) {
      if (fnmatch("step_+([0-9])", name, FNM_EXTMATCH) != 0) continue;
      err = remove_compiler_output(arena, path);
      rmdir(path);  // It stays if anything else is in it.
    } else if (is_compiler_output(name)) {
      err = directory_remove(path);
    }
  }
  return err;
}

Error *dump_prepare(Arena *arena, const char *directory) {
  return directory_make(directory) ?: remove_compiler_output(arena, directory);
}

Error *dump_check_keeps(Arena *arena, const Backend *backend, const char *directory,
                        const char *ir_path) {
  const char *written = path_resolve(arena, path_join(arena, directory, DUMP_IR_NAME));
  if (!backend->is_external || strcmp(written, path_resolve(arena, ir_path)) != 0) return NULL;
  return error_new(ERROR_INPUT, "a dump into %s would replace %s; choose another folder", directory,
                   ir_path);
}
