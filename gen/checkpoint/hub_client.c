#include "gen/checkpoint/hub_client.h"

#include <string.h>
#include <strings.h>

#include "tank/os/environment.h"
#include "tank/os/file.h"

#define SPACES " \t\r\n"

enum { MAX_WORD_BYTES = 4096 };

static bool is_set(const char *variable) {
  static const char *const words[] = {"1", "on", "yes", "true"};
  for (size_t i = 0; i < COUNT_OF(words); i++)
    if (strcasecmp(environment_get(variable) ?: "", words[i]) == 0) return true;
  return false;
}

bool hub_client_is_offline(void) { return is_set("HF_HUB_OFFLINE"); }

// The path that `variable` gives, or else `name` in the client's home.
static const char *find_path(Arena *arena, const char *variable, const char *name) {
  const char *cache = environment_get("XDG_CACHE_HOME")
                          ?: path_join(arena, environment_get("HOME") ?: "/nonexistent", ".cache");
  const char *home = environment_get("HF_HOME") ?: path_join(arena, cache, "huggingface");
  return environment_get(variable) ?: path_join(arena, home, name);
}

// NULL if the text is blank.
static const char *first_word(Arena *arena, const char *text) {
  text += strspn(text, SPACES);
  return *text ? arena_strndup(arena, text, strcspn(text, SPACES)) : NULL;
}

static const char *read_word(Arena *arena, const char *path) {
  Bytes bytes = bytes_of_string("");
  error_free(file_read(arena, path, MAX_WORD_BYTES, &bytes));
  return first_word(arena, (const char *)bytes.data);
}

const char *hub_client_token(Arena *arena) {
  const char *token = first_word(arena, environment_get("HF_TOKEN") ?: "");
  if (token || is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return token;
  return read_word(arena, find_path(arena, "HF_TOKEN_PATH", "token"));
}

static const char *repository_folder(Arena *arena, const char *repository) {
  int length = (int)strcspn(repository, "/");
  return arena_printf(arena, "%s/models--%.*s%s%s", find_path(arena, "HF_HUB_CACHE", "hub"), length,
                      repository, repository[length] ? "--" : "",
                      repository[length] ? repository + length + 1 : "");
}

const char *hub_client_commit(Arena *arena, const char *repository, const char *revision) {
  return read_word(
      arena, arena_printf(arena, "%s/refs/%s", repository_folder(arena, repository), revision));
}

const char *hub_client_snapshot(Arena *arena, const char *repository, const char *commit) {
  return arena_printf(arena, "%s/snapshots/%s", repository_folder(arena, repository), commit);
}
