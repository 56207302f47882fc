#include "tank/net/url.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>

#include "tank/base/text.h"

const char *url_escape(Arena *arena, const char *text, const char *kept) {
  Text escaped = {0};
  for (const char *at = text; *at; at++) {
    if (isalnum((unsigned char)*at) || strchr("-._~", *at) || strchr(kept, *at))
      text_append(&escaped, at, 1);
    else
      text_printf(&escaped, "%%%02X", (unsigned char)*at);
  }
  return text_finish(&escaped, arena);
}

static void release(void *url) { curl_url_cleanup(url); }

// NULL if `text` is malformed.
static CURLU *parse(Arena *arena, const char *text) {
  CURLU *url = curl_url();
  arena_defer(arena, release, url);
  return curl_url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) ? NULL : url;
}

static const char *part_of(Arena *arena, CURLU *url, CURLUPart part, unsigned flags) {
  char *text;
  if (curl_url_get(url, part, &text, flags) != CURLUE_OK) return "";
  arena_defer(arena, curl_free, text);
  return text;
}

const char *url_resolve(Arena *arena, const char *base, const char *reference) {
  CURLU *url = parse(arena, base);
  if (!url || curl_url_set(url, CURLUPART_URL, reference, 0)) return NULL;
  return part_of(arena, url, CURLUPART_URL, 0);
}

const char *url_authority(Arena *arena, const char *url) {
  CURLU *parsed = parse(arena, url);
  const char *port = part_of(arena, parsed, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  return arena_printf(arena, "%s%s%s", part_of(arena, parsed, CURLUPART_HOST, 0), *port ? ":" : "",
                      port);
}

const char *url_path(Arena *arena, const char *url) {
  return part_of(arena, parse(arena, url), CURLUPART_PATH, 0);
}

const char *url_query(Arena *arena, const char *url) {
  return part_of(arena, parse(arena, url), CURLUPART_QUERY, 0);
}

bool url_same_origin(const char *a, const char *b) {
  static const CURLUPart parts[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT};
  Arena *arena = arena_create();
  CURLU *first = parse(arena, a), *second = parse(arena, b);
  bool same = first && second;
  for (size_t i = 0; same && i < COUNT_OF(parts); i++)
    same = strcasecmp(part_of(arena, first, parts[i], CURLU_DEFAULT_PORT),
                      part_of(arena, second, parts[i], CURLU_DEFAULT_PORT)) == 0;
  arena_destroy(arena);
  return same;
}

bool url_is_downgrade(const char *from, const char *to) {
  return strncasecmp(from, "https:", 6) == 0 && strncasecmp(to, "https:", 6) != 0;
}

const char *url_user(Arena *arena, const char *url) {
  return part_of(arena, parse(arena, url), CURLUPART_USER, CURLU_URLDECODE);
}

const char *url_password(Arena *arena, const char *url) {
  return part_of(arena, parse(arena, url), CURLUPART_PASSWORD, CURLU_URLDECODE);
}

const char *url_redact(Arena *arena, const char *url) {
  static const CURLUPart secrets[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
                                      CURLUPART_FRAGMENT};
  CURLU *parsed = parse(arena, url);
  if (!parsed) return "a malformed URL";
  for (size_t i = 0; i < COUNT_OF(secrets); i++) curl_url_set(parsed, secrets[i], NULL, 0);
  return part_of(arena, parsed, CURLUPART_URL, 0);
}
