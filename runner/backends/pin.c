#include "runner/backends/pin.h"

#include <fnmatch.h>
#include <string.h>

#include "runner/backends/inventory.h"
#include "runner/backends/iree.h"
#include "tank/base/text.h"
#include "tank/base/words.h"
#include "tank/os/file.h"

// A program's own name stays, since it may act on that: Python finds its virtual environment so.
static const char *pin_program(Arena *arena, const char *path) {
  return path_join(arena, path_resolve(arena, path_parent(arena, path)), basename(path));
}

// Any variable's absolute paths are pinned, and relative ones in those that are known to list
// paths.
static const char *pin_setting(Arena *arena, const char *setting) {
  int name_length = (int)strcspn(setting, "=");
  const char *name = arena_strndup(arena, setting, (size_t)name_length);
  bool lists_paths = fnmatch("*@(PATH|_FILES|_FILENAMES)", name, FNM_EXTMATCH) == 0;
  Text pinned = {0};
  text_printf(&pinned, "%s=", name);
  char *rest = arena_strdup(arena, setting + name_length + 1);
  for (const char *part; (part = strsep(&rest, ":"));) {
    bool is_path = lists_paths || (part[0] == '/' && part[1] != '/');
    text_printf(&pinned, "%s%s", is_path ? path_resolve(arena, part) : part, rest ? ":" : "");
  }
  return text_finish(&pinned, arena);
}

static const char *const *pin_environment(Arena *arena, const Target *target) {
  size_t count;
  const char **settings = inventory_list_variables(arena, target, &count);
  for (const char *const *own = target->environment; own && *own; own++)
    *ARENA_PUSH(arena, settings, count) = *own;
  for (size_t i = 0; i < count; i++) settings[i] = pin_setting(arena, settings[i]);
  *ARENA_PUSH(arena, settings, count) = NULL;
  return settings;
}

static const char *pin_command(Arena *arena, const char *template) {
  const char **words = NULL;
  size_t count = 0;
  if (template) error_free(words_split(arena, template, &words, &count));
  bool has_changed = false;
  for (size_t i = 0; i < count; i++) {
    if (!strchr(words[i], '/') || !file_exists(words[i])) continue;
    const char *pinned = i ? path_resolve(arena, words[i]) : pin_program(arena, words[i]);
    if (strcmp(pinned, words[i]) == 0 || strchr(pinned, '{')) continue;
    words[i] = pinned;
    has_changed = true;
  }
  return has_changed ? words_join(arena, words, count) : template;
}

// The folder that has IREE's programs: where they really are, if each is a link into the same one.
// NULL if PATH finds them in several.
static const char *find_iree(Arena *arena, const Target *target) {
  static const char *const names[] = {"iree-compile", "iree-run-module", "iree-benchmark-module"};
  const char *folders[2] = {0};  // Through the programs' own links, and not.
  bool is_shared[2] = {true, true};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const char *path = tool_find(arena, target, names[i]);
    for (size_t k = 0; path && k < 2; k++) {
      const char *pinned = (k ? pin_program : path_resolve)(arena, path);
      folders[k] = folders[k] ?: path_parent(arena, pinned);
      is_shared[k] &= strcmp(pinned, path_join(arena, folders[k], names[i])) == 0;
    }
  }
  return is_shared[0] ? folders[0] : is_shared[1] ? folders[1] : NULL;
}

Target target_pin(Arena *arena, const Target *target) {
  Target pinned = *target;
  pinned.environment = pin_environment(arena, target);
  if (target->tools_directory)
    pinned.tools_directory = path_resolve(arena, target->tools_directory);
  // A target's own PATH is pinned with its other variables.
  if (target_is_iree(target) && (target->tools_directory || !target_sets_variable(target, "PATH")))
    pinned.tools_directory = find_iree(arena, target) ?: pinned.tools_directory;
  pinned.compile_command = pin_command(arena, target->compile_command);
  pinned.run_command = pin_command(arena, target->run_command);
  pinned.version_command = pin_command(arena, target->version_command);
  return pinned;
}
