#include "nightly/job/glob.h"

#include <string.h>

#define SPECIAL "*?[(\\"

void glob_append_literal(Text *glob, const char *text, size_t length) {
  for (size_t i = 0; i < length; i++)
    text_printf(glob, "%s%c", strchr(SPECIAL, text[i]) ? "\\" : "", text[i]);
}

const char *glob_of_name(Arena *arena, const char *name) {
  Text glob = {0};
  glob_append_literal(&glob, name, strlen(name));
  return text_finish(&glob, arena);
}

const char *glob_only_name(Arena *arena, const char *glob) {
  char *name = arena_strdup(arena, glob), *end = name;
  for (const char *at = glob; *at; at++) {
    if (*at == '\\' && at[1])
      at++;
    else if (strchr(SPECIAL, *at))
      return NULL;
    *end++ = *at;
  }
  *end = '\0';
  return name;
}
