// HTTP(S) through libcurl, for networks that fail.
//
// - Transient faults (a cut or stalled connection, 408, 429, 500, 502 to 504) are tried again, with
//   back-off or when Retry-After or RateLimit says. A download into a Sink resumes where it
//   stopped.
// - Credentials go only to the request's own scheme, host and port, wherever it is redirected.
// - Messages show no credentials, and no URL's user or query.
//
// TANK_HTTP_RETRIES and TANK_HTTP_STALL_SECONDS set the number of retries and the time limit for a
// stalled connection. The usual variables name the trusted certificates (docs/remotes.md).
#pragma once

#include "tank/base/arena.h"
#include "tank/base/progress.h"
#include "tank/base/stream.h"
#include "tank/net/url.h"

// Keeps connections open between requests, until its arena is destroyed. Threads may share it.
// Retries, and servers' warnings, are noted on `progress`.
typedef struct HttpClient HttpClient;
HttpClient *http_client_create(Arena *arena, Progress *progress);

// How a service wants its requests signed.
typedef struct {
  const char *name;           // "AWS4".
  const char *header_prefix;  // "x-amz-".
  const char *scope;          // "REGION/s3/aws4_request".
} HttpSigning;

// All are optional.
typedef struct {
  const char *bearer;
  const char *user;  // With `password`: Basic, or the keys for `signing`.
  const char *password;
  const HttpSigning *signing;
  const char *header;     // One more secret, as "Name: value".
  const char *elsewhere;  // A secret in the body or the URL's path, which messages must not show.
} HttpCredentials;

typedef struct {
  const char *method;  // NULL is GET.
  const char *url;
  const char *label;           // Stands for the URL in messages, where even its path is secret.
  const char *const *headers;  // "Name: value", ended by NULL.
  HttpCredentials credentials;
  Bytes body;                // For POST and PUT,
  Source *source;            // or this in its place.
  Sink *sink;                // Takes the body of a success. Without it, the response does,
  size_t limit_bytes;        // up to this size (0 is 16 MiB).
  bool keep_redirect;        // A redirect is a success, and is not followed.
  const char *certificates;  // A file of those to trust, in place of the usual ones.
} HttpRequest;

typedef struct {
  const char *name;
  const char *value;
} HttpHeader;

typedef struct HttpResponse {
  int status;       // 0 if there was no answer.
  const char *url;  // After redirects. It may hold secrets.
  HttpHeader *headers;
  size_t header_count;
  Bytes body;  // A zero byte follows it.
  int retries;
  const struct HttpResponse *redirect;  // That led here, or NULL.
} HttpResponse;

// Anything but 2xx is an error: ERROR_NOT_FOUND for 404 and 410, ERROR_CONFLICT for 409 and 412,
// ERROR_TRANSIENT for a fault that outlasted the retries, and otherwise ERROR_ENVIRONMENT. A bad
// URL or header is ERROR_INPUT. `out_response` may be NULL; it is set on failure too.
MUST_CHECK Error *http_send(HttpClient *client, Arena *arena, const HttpRequest *request,
                            HttpResponse *out_response);

// The two headers that sign a request now, and a NULL. `headers` are the request's own, ended by
// NULL, and one of them must give the payload's SHA-256. The URL is signed as it is written, so it
// must be escaped and have its query sorted.
const char *const *http_sign(Arena *arena, const HttpCredentials *keys, const char *method,
                             const char *url, const char *const *headers);

// In any case of `name`. NULL if it is not there.
const char *http_header(const HttpResponse *response, const char *name);

// All of that name, with commas between. Empty if there are none.
const char *http_header_list(Arena *arena, const HttpResponse *response, const char *name);

// From `Link: <url>; rel="next"`. NULL after the last page.
const char *http_next_page(Arena *arena, const HttpResponse *response);

// How long a 429 asks us to wait, by `RateLimit: "name";r=0;t=55`. 0 if it does not say.
long http_limit_reset_seconds(const HttpResponse *response);

// `text`, which the server wrote, as one short line. Empty if it repeats a secret or the URL's
// query.
const char *http_quote(Arena *arena, const HttpResponse *response, const HttpCredentials *secrets,
                       const char *text);

// The error for its status, which quotes the server's reason.
MUST_CHECK Error *http_failure(Arena *arena, const HttpResponse *response,
                               const HttpCredentials *secrets);
