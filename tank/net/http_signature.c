// The part of tank/net/http.h that makes version 4 signatures, as Amazon's S3 and Google Cloud
// Storage check them. libcurl can sign too, but its releases disagree on a path with an escape.
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>
#include <time.h>

#include "tank/base/digest.h"
#include "tank/base/hex.h"
#include "tank/base/text.h"
#include "tank/base/words.h"
#include "tank/net/http.h"

static Bytes hmac(Arena *arena, Bytes key, const char *text) {
  uint8_t *code = arena_alloc(arena, SHA256_DIGEST_LENGTH, 1);
  HMAC(EVP_sha256(), key.data, (int)key.size, (const uint8_t *)text, strlen(text), code, NULL);
  return (Bytes){code, SHA256_DIGEST_LENGTH};
}

// The key is hashed with each part of the scope in turn.
static const char *sign(Arena *arena, const HttpCredentials *keys, const char *scope,
                        const char *text) {
  Bytes key = bytes_of_string(arena_printf(arena, "%s%s", keys->signing->name, keys->password));
  char *rest = arena_strdup(arena, scope);
  for (const char *part; (part = strsep(&rest, "/"));) key = hmac(arena, key, part);
  Bytes code = hmac(arena, key, text);
  return hex_encode(code, arena_alloc(arena, 2 * code.size + 1, 1));
}

typedef struct {
  const char *names;    // With semicolons between.
  const char *lines;    // "name:value", each with a line end.
  const char *payload;  // Its SHA-256.
} SignedHeaders;

// The host is signed, and the service's own headers, whose names are in lower case.
static SignedHeaders select_headers(Arena *arena, const HttpCredentials *keys, const char *url,
                                    const char *date, const char *const *headers) {
  const char *prefix = keys->signing->header_prefix, **lines = NULL;
  size_t count = 0;
  *ARENA_PUSH(arena, lines, count) = arena_printf(arena, "host: %s", url_authority(arena, url));
  *ARENA_PUSH(arena, lines, count) = date;
  if (keys->header) *ARENA_PUSH(arena, lines, count) = keys->header;
  for (; *headers; headers++)
    if (strncmp(*headers, prefix, strlen(prefix)) == 0) *ARENA_PUSH(arena, lines, count) = *headers;
  words_sort(lines, count);

  Text names = {0}, canonical = {0};
  const char *payload = "";
  for (size_t i = 0; i < count; i++) {
    int length = (int)strcspn(lines[i], ":");
    const char *value = lines[i] + length + strlen(": ");
    text_printf(&names, "%s%.*s", i ? ";" : "", length, lines[i]);
    text_printf(&canonical, "%.*s:%s\n", length, lines[i], value);
    if (strstr(lines[i], "-content-sha256: ")) payload = value;
  }
  return (SignedHeaders){text_finish(&names, arena), text_finish(&canonical, arena), payload};
}

const char *const *http_sign(Arena *arena, const HttpCredentials *keys, const char *method,
                             const char *url, const char *const *headers) {
  const HttpSigning *signing = keys->signing;
  char now[sizeof "20261225T030000Z"];
  strftime(now, sizeof now, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
  const char *date = arena_printf(arena, "%sdate: %s", signing->header_prefix, now),
             *scope = arena_printf(arena, "%.8s/%s", now, signing->scope),
             *algorithm = arena_printf(arena, "%s-HMAC-SHA256", signing->name);
  SignedHeaders chosen = select_headers(arena, keys, url, date, headers);
  const char *request =
      arena_printf(arena, "%s\n%s\n%s\n%s\n%s\n%s", method, url_path(arena, url),
                   url_query(arena, url), chosen.lines, chosen.names, chosen.payload);
  const char *text = arena_printf(arena, "%s\n%s\n%s\n%s", algorithm, now, scope,
                                  digest_of(bytes_of_string(request)).hex);
  const char *added[] = {
      date,
      arena_printf(arena, "Authorization: %s Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                   algorithm, keys->user, scope, chosen.names, sign(arena, keys, scope, text)),
      NULL};
  return arena_copy(arena, added, COUNT_OF(added), sizeof *added);
}
