// The part of tank/net/http.h that reads what a server answered.
#include <ctype.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/text.h"
#include "tank/formats/json.h"
#include "tank/formats/xml.h"
#include "tank/net/http.h"

const char *http_header(const HttpResponse *response, const char *name) {
  for (size_t i = 0; i < response->header_count; i++)
    if (strcasecmp(response->headers[i].name, name) == 0) return response->headers[i].value;
  return NULL;
}

const char *http_header_list(Arena *arena, const HttpResponse *response, const char *name) {
  Text list = {0};
  for (size_t i = 0; i < response->header_count; i++)
    if (strcasecmp(response->headers[i].name, name) == 0)
      text_printf(&list, "%s%s", list.size ? ", " : "", response->headers[i].value);
  return text_finish(&list, arena);
}

const char *http_next_page(Arena *arena, const HttpResponse *response) {
  const char *at = http_header_list(arena, response, "Link");
  for (const char *end; (at = strchr(at, '<')) && (end = strchr(at, '>')); at = end) {
    const char *parameters = arena_strndup(arena, end, strcspn(end, "<"));
    if (strcasestr(parameters, "rel=\"next\"") || strcasestr(parameters, "rel=next"))
      return url_resolve(arena, response->url,
                         arena_strndup(arena, at + 1, (size_t)(end - at - 1)));
  }
  return NULL;
}

long http_limit_reset_seconds(const HttpResponse *response) {
  const char *fields = strchr(http_header(response, "RateLimit") ?: "", ';');
  char digits[10];
  if (response->status != 429 || !fields || sscanf(fields, "; r = 0 ; t = %9[0-9]", digits) != 1)
    return 0;
  return strtol(digits, NULL, 10) + 1;  // It is rounded down.
}

// As S3, a registry, the hub or a tank gives it. Empty if there is none.
static const char *find_reason(Arena *arena, const HttpResponse *response) {
  const XmlElement *xml = xml_parse(arena, response->body, "Error");
  const char *code = xml_text(xml, "Code"), *message = xml_text(xml, "Message");
  json_t *document = json_in_arena(arena, json_loads((const char *)response->body.data, 0, NULL));
  json_unpack(document, "{s:[{s?s,s?s}]}", "errors", "code", &code, "message", &message);
  json_unpack(document, "{s:s}", "error", &message);
  const char *detail;  // The distribution spec lets it be of any type.
  if (json_unpack(document, "{s:[{s:s}]}", "errors", "detail", &detail) == 0)
    message = arena_printf(arena, "%s%s%s", message, *message ? ": " : "", detail);
  if (!*message) message = http_header(response, "X-Error-Message") ?: "";
  return arena_printf(arena, "%s%s%s", code, *code && *message ? ": " : "", message);
}

static const char *basic_of(Arena *arena, const HttpCredentials *secrets) {
  if (!secrets->user || !*secrets->user) return NULL;
  const char *pair = arena_printf(arena, "%s:%s", secrets->user, secrets->password ?: "");
  uint8_t *encoded = arena_alloc(arena, strlen(pair) / 3 + 2, 4);
  EVP_EncodeBlock(encoded, (const uint8_t *)pair, (int)strlen(pair));
  return (const char *)encoded;
}

static const char *after(const char *text, char mark) {
  const char *at = text ? strchr(text, mark) : NULL;
  return at ? at + 1 : NULL;
}

const char *http_quote(Arena *arena, const HttpResponse *response, const HttpCredentials *secrets,
                       const char *text) {
  enum { MAX_QUOTED_BYTES = 400 };
  HttpCredentials in_url = {.user = url_user(arena, response->url),
                            .password = url_password(arena, response->url)};
  const char *all[] = {secrets->bearer,
                       secrets->password,
                       basic_of(arena, secrets),
                       in_url.password,
                       basic_of(arena, &in_url),
                       after(secrets->header, ' '),
                       secrets->elsewhere,
                       secrets->elsewhere ? url_escape(arena, secrets->elsewhere, "") : NULL,
                       after(response->url, '?')};
  for (size_t i = 0; i < COUNT_OF(all); i++)
    if (all[i] && *all[i] && strstr(text, all[i])) return "";
  char *line = arena_printf(arena, "%.*s", MAX_QUOTED_BYTES, text);
  for (char *at = line; *at; at++)
    if (iscntrl((unsigned char)*at)) *at = ' ';
  return line;
}

static ErrorCode code_of(int status, const char *reason) {
  // S3's words for a connection that went idle, and for two writes of one key at once.
  static const char *const transient[] = {"RequestTimeout", "OperationAborted"};
  for (size_t i = 0; i < COUNT_OF(transient); i++)
    if (strncmp(reason, transient[i], strlen(transient[i])) == 0) return ERROR_TRANSIENT;
  if (status == 404 || status == 410) return ERROR_NOT_FOUND;
  if (status == 409 || status == 412) return ERROR_CONFLICT;
  bool is_transient =
      status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
  return is_transient ? ERROR_TRANSIENT : ERROR_ENVIRONMENT;
}

Error *http_failure(Arena *arena, const HttpResponse *response, const HttpCredentials *secrets) {
  const char *reason = find_reason(arena, response);
  ErrorCode code = code_of(response->status, reason);
  reason = http_quote(arena, response, secrets, reason);
  return *reason ? error_new(code, "HTTP %d (%s)", response->status, reason)
                 : error_new(code, "HTTP %d", response->status);
}
