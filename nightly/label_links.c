#include "nightly/label_links.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "tank/base/text.h"

// What a host puts between a repository's URL and a commit, or a range.
typedef struct {
  const char *url_glob;
  const char *commit;
  const char *range;
  const char *dots;
} Forge;

static const Forge forges[] = {
    {"*://*.googlesource.com/*", "/+/", "/+log/", ".."},
    {"*://gitlab.*", "/-/commit/", "/-/compare/", "..."},
    {"*", "/commit/", "/compare/", "..."},  // GitHub and Forgejo.
};

typedef struct {
  const char *repository;  // NULL if this is no commit.
  const Forge *forge;
  const char *hash;
} Commit;

static const char *safe_url(Arena *arena, const char *text) {
  if (fnmatch("http?(s)://?*", text, FNM_EXTMATCH | FNM_CASEFOLD) != 0 || strpbrk(text, " \t\r\n"))
    return NULL;
  Text url = {0};
  for (const char *at = text; *at; at++) {
    bool is_plain = isalnum((uint8_t)*at) || strchr("-._~:/?#@!&+,;=%", *at);
    text_printf(&url, is_plain ? "%c" : "%%%02X", (uint8_t)*at);
  }
  return text_finish(&url, arena);
}

static bool is_hash(const char *text) {
  enum { LEAST_DIGITS = 4, MOST_DIGITS = 64 };
  size_t digits = strspn(text, "0123456789abcdefABCDEF");
  return !text[digits] && digits >= LEAST_DIGITS && digits <= MOST_DIGITS;
}

static const char *without_suffix(Arena *arena, const char *text, const char *suffix) {
  size_t length = strlen(text), cut = strlen(suffix);
  bool has_suffix = length >= cut && strcmp(text + length - cut, suffix) == 0;
  return has_suffix ? arena_strndup(arena, text, length - cut) : text;
}

// The label `commit` is in `repository`, and `mesa` or `mesa_commit` in `mesa_repository`. That may
// be written as for `git clone`.
static const char *repository_of(Arena *arena, const json_t *labels, const char *name) {
  const char *key =
      strcmp(name, "commit") == 0
          ? "repository"
          : arena_printf(arena, "%s_repository", without_suffix(arena, name, "_commit"));
  const char *place = json_string_value(json_object_get(labels, key));
  if (!place) return NULL;
  if (fnmatch("git@*:*", place, 0) == 0) {
    const char *host = place + strlen("git@"), *colon = strchr(host, ':');
    place = arena_printf(arena, "https://%.*s/%s", (int)(colon - host), host, colon + 1);
  }
  return safe_url(arena, without_suffix(arena, without_suffix(arena, place, "/"), ".git"));
}

static Commit commit_of_hash(const char *repository, const char *hash) {
  if (!repository || !is_hash(hash)) return (Commit){0};
  const Forge *forge = forges;
  while (fnmatch(forge->url_glob, repository, FNM_CASEFOLD) != 0) forge++;
  return (Commit){repository, forge, hash};
}

static Commit commit_of_url(Arena *arena, const char *url) {
  for (const Forge *forge = forges; forge < forges + COUNT_OF(forges); forge++) {
    const char *middle = strstr(url, forge->commit);
    if (middle && is_hash(middle + strlen(forge->commit)))
      return (Commit){arena_strndup(arena, url, (size_t)(middle - url)), forge,
                      middle + strlen(forge->commit)};
  }
  return (Commit){0};
}

static Commit commit_of(Arena *arena, const json_t *labels, const char *name, const char *value) {
  if (!value) return (Commit){0};
  const char *url = safe_url(arena, value);
  return url ? commit_of_url(arena, url)
             : commit_of_hash(repository_of(arena, labels, name), value);
}

static const char *range_url(Arena *arena, Commit from, Commit to) {
  if (!from.repository || !same_text(from.repository, to.repository)) return NULL;
  return arena_printf(arena, "%s%s%s%s%s", from.repository, from.forge->range, from.hash,
                      from.forge->dots, to.hash);
}

const char *label_url(Arena *arena, const json_t *labels, const char *name, const char *value) {
  if (!value) return NULL;
  const char *url = safe_url(arena, value), *dots = strstr(value, "..");
  if (url) return url;
  const char *repository = repository_of(arena, labels, name);
  if (dots)
    return range_url(
        arena, commit_of_hash(repository, arena_strndup(arena, value, (size_t)(dots - value))),
        commit_of_hash(repository, dots + strspn(dots, ".")));
  Commit commit = commit_of_hash(repository, value);
  return commit.repository ? arena_printf(arena, "%s%s%s", repository, commit.forge->commit, value)
                           : NULL;
}

DifferenceUrls difference_urls(Arena *arena, const json_t *labels, const Difference *difference) {
  const char *name = difference->name;
  if (!json_object_get(labels, name)) return (DifferenceUrls){0};
  return (DifferenceUrls){
      label_url(arena, labels, name, difference->before),
      label_url(arena, labels, name, difference->after),
      range_url(arena, commit_of(arena, labels, name, difference->before),
                commit_of(arena, labels, name, difference->after)),
  };
}
