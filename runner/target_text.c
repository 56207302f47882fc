#include "runner/target_text.h"

#include <string.h>

#include "tank/base/words.h"

void command_line_add(Text *line, Arena *arena, const char *name, const char *value) {
  if (value) text_printf(line, "%s--%s=%s", line->size ? " " : "", name, word_quote(arena, value));
}

const char *target_describe_environment(Arena *arena, const Target *target) {
  Text text = {0};
  for (const char *const *setting = target->environment; setting && *setting; setting++) {
    int length = (int)strcspn(*setting, "=") + 1;
    text_printf(&text, "%s%.*s%s", text.size ? " " : "", length, *setting,
                word_quote(arena, *setting + length));
  }
  return text_finish(&text, arena);
}

static void add_tools(Text *line, Arena *arena, const Target *target) {
  for (size_t i = 0; i < target->run_flag_count; i++)
    command_line_add(line, arena, "run-flag", target->run_flags[i]);
  command_line_add(line, arena, "tools", target->tools_directory);
  command_line_add(line, arena, "compile-command", target->compile_command);
  command_line_add(line, arena, "run-command", target->run_command);
  command_line_add(line, arena, "version-command", target->version_command);
}

const char *target_describe_flags(Arena *arena, const Target *target) {
  Text line = {0};
  text_puts(&line, words_join(arena, target->flags, target->flag_count));
  add_tools(&line, arena, target);
  return text_finish(&line, arena);
}

const char *target_describe_command(Arena *arena, const Target *target, const char *words) {
  const char *environment = target_describe_environment(arena, target);
  Text line = {0};
  text_printf(&line, "%s%stank %s", environment, *environment ? " " : "", words);
  command_line_add(&line, arena, "backend", target->backend->name);
  command_line_add(&line, arena, "device", target->device);
  for (size_t i = 0; i < target->flag_count; i++)
    command_line_add(&line, arena, "flag", target->flags[i]);
  add_tools(&line, arena, target);
  command_line_add(&line, arena, "shapes", target->dynamic_shapes ? "dynamic" : NULL);
  command_line_add(&line, arena, "check", target->checks_kernels ? "kernels" : NULL);
  if (target->compiles_only) text_puts(&line, " --compile-only");
  return text_finish(&line, arena);
}

const char *target_describe_run(Arena *arena, const Target *target, const char *ref) {
  return target_describe_command(arena, target,
                                 arena_printf(arena, "run %s", word_quote(arena, ref)));
}
