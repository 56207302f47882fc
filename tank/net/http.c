// Redirects are followed here and not by libcurl, which would carry secret headers and signatures
// to the next host.
#include "tank/net/http.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tank/base/text.h"
#include "tank/base/version.h"
#include "tank/os/clock.h"
#include "tank/os/environment.h"

enum {
  DEFAULT_RETRIES = 5,
  UNREACHABLE_RETRIES = 2,  // A machine without a network should learn so quickly.
  DEFAULT_STALL_SECONDS = 60,
  FIRST_PAUSE_MS = 200,
  MAX_PAUSE_MS = 30000,
  MAX_RETRY_AFTER_SECONDS = 600,
  MAX_REDIRECTS = 10,
  MAX_IDLE_HANDLES = 32,
  DEFAULT_LIMIT_BYTES = 16 << 20,
  MAX_FAILURE_BYTES = 64 << 10,
  MAX_WARNINGS_BYTES = 4 << 10,
  BUFFER_BYTES = 256 << 10,
};

struct HttpClient {
  Progress *progress;
  int retries;
  double stall_ms;
  pthread_mutex_t lock;
  CURL *idle[MAX_IDLE_HANDLES];  // Each keeps its connections.
  size_t idle_count;
  Text warnings;  // Those that have been noted.
};

// One request, over all its tries.
typedef struct {
  HttpClient *client;
  Arena *arena;
  const HttpRequest *request;
  CURL *curl;
  HttpResponse response;
  const char *validator;  // The ETag of what the sink holds, if it is known.

  // Of the hop in progress.
  const char *method;
  bool has_begun;
  Text body;
  uint64_t sent_bytes;
  curl_off_t moved_bytes;
  double moved_at_ms;
  Error *fault;  // Why one of our callbacks stopped it.
  CURLcode result;
  char detail[CURL_ERROR_SIZE];  // libcurl's words for the result.
} Call;

static double setting(const char *name, double fallback) {
  const char *text = environment_get(name);
  if (!text) return fallback;
  char *end;
  double value = strtod(text, &end);
  return value >= 0 && value < 1e6 && !*end ? value : fallback;
}

static void client_close(void *resource) {
  HttpClient *client = resource;
  while (client->idle_count) curl_easy_cleanup(client->idle[--client->idle_count]);
  text_free(&client->warnings);
  pthread_mutex_destroy(&client->lock);
}

HttpClient *http_client_create(Arena *arena, Progress *progress) {
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) abort();
  HttpClient *client = arena_alloc(arena, 1, sizeof *client);
  client->progress = progress;
  client->retries = (int)setting("TANK_HTTP_RETRIES", DEFAULT_RETRIES);
  client->stall_ms = 1e3 * setting("TANK_HTTP_STALL_SECONDS", DEFAULT_STALL_SECONDS);
  pthread_mutex_init(&client->lock, NULL);
  arena_defer(arena, client_close, client);
  return client;
}

static CURL *handle_take(HttpClient *client) {
  pthread_mutex_lock(&client->lock);
  CURL *curl = client->idle_count ? client->idle[--client->idle_count] : curl_easy_init();
  pthread_mutex_unlock(&client->lock);
  if (!curl) abort();
  return curl;
}

static void handle_return(HttpClient *client, CURL *curl) {
  curl_easy_reset(curl);
  pthread_mutex_lock(&client->lock);
  if (client->idle_count < MAX_IDLE_HANDLES)
    client->idle[client->idle_count++] = curl;
  else
    curl_easy_cleanup(curl);
  pthread_mutex_unlock(&client->lock);
}

static bool is_success(int status) { return status >= 200 && status < 300; }

// ---- One hop

// Sets the sink's position to where the response's body starts.
static Error *begin_download(Call *call, Sink *sink) {
  const char *range = http_header(&call->response, "Content-Range");
  const char *wanted = arena_printf(call->arena, "bytes %" PRIu64 "-", sink->held_bytes);
  if (call->response.status != 206) {
    sink->held_bytes = 0;
  } else if (!range || strncasecmp(range, wanted, strlen(wanted)) != 0) {
    sink->held_bytes = 0;
    return error_new(ERROR_TRANSIENT, "the server sent another range than was asked for");
  }
  const char *etag = http_header(&call->response, "ETag");
  call->validator = etag && *etag == '"' ? etag : NULL;
  curl_off_t length = -1;
  curl_easy_getinfo(call->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
  if (length >= 0) sink->total_bytes = sink->held_bytes + (uint64_t)length;
  return sink_append(sink, bytes_of_string(""));
}

static Error *begin_response(Call *call) {
  HttpResponse *response = &call->response;
  long status = 0;
  curl_easy_getinfo(call->curl, CURLINFO_RESPONSE_CODE, &status);
  response->status = (int)status;
  for (struct curl_header *header = NULL;
       (header = curl_easy_nextheader(call->curl, CURLH_HEADER, -1, header));)
    *ARENA_PUSH(call->arena, response->headers, response->header_count) = (HttpHeader){
        arena_strdup(call->arena, header->name), arena_strdup(call->arena, header->value)};
  call->has_begun = true;
  Sink *sink = call->request->sink;
  return sink && is_success(response->status) ? begin_download(call, sink) : NULL;
}

static Error *receive(Call *call, Bytes bytes) {
  Error *err = call->has_begun ? NULL : begin_response(call);
  if (err) return err;
  bool succeeded = is_success(call->response.status);
  if (succeeded && call->request->sink) return sink_append(call->request->sink, bytes);
  size_t limit_bytes =
      call->request->limit_bytes ? call->request->limit_bytes : DEFAULT_LIMIT_BYTES;
  if (!succeeded) limit_bytes = MAX_FAILURE_BYTES;
  if (bytes.size > limit_bytes - call->body.size)
    return error_new(ERROR_ENVIRONMENT, "the answer is larger than the limit of %s",
                     text_of_size(call->arena, limit_bytes));
  text_append(&call->body, bytes.data, bytes.size);
  return NULL;
}

static size_t on_write(char *data, size_t one, size_t size, void *context) {
  Call *call = context;
  call->fault = receive(call, (Bytes){(const uint8_t *)data, size});
  return call->fault ? CURL_WRITEFUNC_ERROR : size;
}

static uint64_t upload_size(const HttpRequest *request) {
  return request->source ? request->source->size_bytes : request->body.size;
}

static size_t on_read(char *buffer, size_t one, size_t capacity, void *context) {
  Call *call = context;
  Source *source = call->request->source;
  size_t size = MIN(capacity, upload_size(call->request) - call->sent_bytes);
  if (size && !source) memcpy(buffer, call->request->body.data + call->sent_bytes, size);
  if (size && source && (call->fault = source->read(source, call->sent_bytes, buffer, size)))
    return CURL_READFUNC_ABORT;
  call->sent_bytes += size;
  return size;
}

// libcurl sends again by itself when a kept connection turns out to be dead.
static int on_seek(void *context, curl_off_t offset, int origin) {
  if (offset != 0 || origin != SEEK_SET) return CURL_SEEKFUNC_FAIL;
  ((Call *)context)->sent_bytes = 0;
  return CURL_SEEKFUNC_OK;
}

static int on_tick(void *context, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                   curl_off_t up) {
  Call *call = context;
  if (down + up != call->moved_bytes) call->moved_at_ms = clock_now_ms();
  call->moved_bytes = down + up;
  if (call->fault || clock_now_ms() - call->moved_at_ms <= call->client->stall_ms) return 0;
  call->fault = error_new(ERROR_TRANSIENT, "stalled for %g s", call->client->stall_ms / 1e3);
  return 1;
}

static struct curl_slist *set_credentials(Call *call, struct curl_slist *headers) {
  const HttpCredentials *secrets = &call->request->credentials;
  if (secrets->bearer)
    headers = curl_slist_append(
        headers, arena_printf(call->arena, "Authorization: Bearer %s", secrets->bearer));
  if (secrets->signing) {
    const char *const *line =
        http_sign(call->arena, secrets, call->method, call->response.url, call->request->headers);
    while (*line) headers = curl_slist_append(headers, *line++);
  } else if (secrets->user) {
    curl_easy_setopt(call->curl, CURLOPT_USERNAME, secrets->user);
    curl_easy_setopt(call->curl, CURLOPT_PASSWORD, secrets->password);
  }
  return secrets->header ? curl_slist_append(headers, secrets->header) : headers;
}

static struct curl_slist *set_headers(Call *call) {
  const HttpRequest *request = call->request;
  struct curl_slist *headers = NULL;
  for (const char *const *line = request->headers; line && *line; line++)
    headers = curl_slist_append(headers, *line);
  if (url_same_origin(call->response.url, request->url)) headers = set_credentials(call, headers);
  if (request->sink && request->sink->held_bytes) {
    headers = curl_slist_append(
        headers, arena_printf(call->arena, "Range: bytes=%" PRIu64 "-", request->sink->held_bytes));
    if (call->validator)
      headers =
          curl_slist_append(headers, arena_printf(call->arena, "If-Range: %s", call->validator));
  }
  curl_easy_setopt(call->curl, CURLOPT_HTTPHEADER, headers);
  return headers;
}

static void set_certificates(const Call *call) {
  static const char *const variables[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"};
  const char *file = call->request->certificates, *folder = environment_get("SSL_CERT_DIR");
  for (size_t i = 0; !file && i < COUNT_OF(variables); i++) file = environment_get(variables[i]);
  if (file) curl_easy_setopt(call->curl, CURLOPT_CAINFO, file);
  if (file) curl_easy_setopt(call->curl, CURLOPT_PROXY_CAINFO, file);
  if (folder) curl_easy_setopt(call->curl, CURLOPT_CAPATH, folder);
  if (folder) curl_easy_setopt(call->curl, CURLOPT_PROXY_CAPATH, folder);
}

static void set_options(Call *call) {
  CURL *curl = call->curl;
  set_certificates(call);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, call->detail);
  curl_easy_setopt(curl, CURLOPT_URL, call->response.url);
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "tank/" TANK_VERSION);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_write);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, call);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
  curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(strcmp(call->method, "HEAD") == 0));
  if (strcmp(call->method, "PUT") != 0 && strcmp(call->method, "POST") != 0) return;
  curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)BUFFER_BYTES);
  curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)upload_size(call->request));
  curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_read);
  curl_easy_setopt(curl, CURLOPT_READDATA, call);
  curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, on_seek);
  curl_easy_setopt(curl, CURLOPT_SEEKDATA, call);
}

static bool is_unreachable(CURLcode result) {
  return result == CURLE_COULDNT_RESOLVE_HOST || result == CURLE_COULDNT_RESOLVE_PROXY ||
         result == CURLE_COULDNT_CONNECT;
}

static ErrorCode code_of_result(CURLcode result) {
  static const CURLcode transient[] = {
      CURLE_PARTIAL_FILE, CURLE_GOT_NOTHING,  CURLE_SEND_ERROR,         CURLE_RECV_ERROR,
      CURLE_HTTP2,        CURLE_HTTP2_STREAM, CURLE_OPERATION_TIMEDOUT, CURLE_SSL_CONNECT_ERROR};
  for (size_t i = 0; i < COUNT_OF(transient); i++)
    if (result == transient[i]) return ERROR_TRANSIENT;
  return is_unreachable(result) ? ERROR_TRANSIENT : ERROR_ENVIRONMENT;
}

static Error *proxy_needs_login(void) {
  return error_new(ERROR_ENVIRONMENT,
                   "the proxy wants a login (HTTP 407); give it in https_proxy and http_proxy, as "
                   "http://USER:PASSWORD@HOST:PORT");
}

static Error *explain_result(const Call *call) {
  long tunnel_status = 0;
  curl_easy_getinfo(call->curl, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
  if (tunnel_status == 407) return proxy_needs_login();
  if (tunnel_status >= 300)
    return error_new(tunnel_status >= 500 ? ERROR_TRANSIENT : ERROR_ENVIRONMENT,
                     "the proxy refuses the connection (HTTP %ld); hosts in no_proxy go round it",
                     tunnel_status);
  if (call->result == CURLE_PEER_FAILED_VERIFICATION || call->result == CURLE_SSL_CACERT_BADFILE)
    return error_new(ERROR_ENVIRONMENT,
                     "%s; SSL_CERT_FILE must name a PEM file with the authority that signed the "
                     "server's certificate, or that of a proxy which opens TLS",
                     call->detail);
  return error_new(code_of_result(call->result), "%s", curl_easy_strerror(call->result));
}

// Sends one request, and follows no redirect. Any HTTP status is a success here: it fails only if
// no answer came.
static Error *hop(Call *call, const char *url, const HttpResponse *redirect) {
  call->response =
      (HttpResponse){.url = url, .retries = call->response.retries, .redirect = redirect};
  call->has_begun = false;
  call->sent_bytes = 0;
  call->moved_at_ms = clock_now_ms();
  call->fault = NULL;
  curl_easy_reset(call->curl);
  set_options(call);
  struct curl_slist *headers = set_headers(call);
  call->result = curl_easy_perform(call->curl);
  curl_slist_free_all(headers);
  call->response.body = text_finish_bytes(&call->body, call->arena);

  if (call->has_begun && !is_success(call->response.status)) {
    error_free(call->fault);  // For a failing status, an error in reading the body does not matter.
    return NULL;
  }
  if (call->fault) return call->fault;
  if (call->result != CURLE_OK) return explain_result(call);
  return call->has_begun ? NULL : begin_response(call);
}

// ---- One try

static Error *check_status(Call *call) {
  int status = call->response.status;
  Sink *sink = call->request->sink;
  if (is_success(status)) return NULL;
  if (status == 407) return proxy_needs_login();
  if (status == 416 && sink && sink->held_bytes) {
    sink->held_bytes = 0;
    return error_new(ERROR_TRANSIENT, "the server cannot resume the download");
  }
  return http_failure(call->arena, &call->response, &call->request->credentials);
}

static Error *try_once(Call *call, const char *method) {
  const char *url = call->request->url;
  call->method = method;
  for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    Error *err =
        hop(call, url,
            redirects ? arena_copy(call->arena, &call->response, 1, sizeof call->response) : NULL);
    if (err) return err;
    int status = call->response.status;
    const char *location = status / 100 == 3 ? http_header(&call->response, "Location") : NULL;
    if (!location) return check_status(call);
    if (call->request->keep_redirect) return NULL;
    if (!(url = url_resolve(call->arena, url, location)))
      return error_new(ERROR_ENVIRONMENT, "redirected to a malformed URL");
    if (url_is_downgrade(call->response.url, url))
      return error_new(ERROR_ENVIRONMENT, "redirected from HTTPS to %s, which is not secure",
                       url_redact(call->arena, url));
    if (status == 303 && strcmp(method, "HEAD") != 0) call->method = "GET";
  }
  return error_new(ERROR_ENVIRONMENT, "redirected more than %d times", MAX_REDIRECTS);
}

// ---- All the tries

static Error *check_request(const HttpRequest *request) {
  bool is_http =
      !strncasecmp(request->url, "http://", 7) || !strncasecmp(request->url, "https://", 8);
  if (!is_http || !url_same_origin(request->url, request->url))
    return error_new(ERROR_INPUT, "not an http:// or https:// URL");
  const char *bearer = request->credentials.bearer, *secret = request->credentials.header;
  bool has_break = (bearer && strpbrk(bearer, "\r\n")) || (secret && strpbrk(secret, "\r\n"));
  for (const char *const *line = request->headers; line && *line; line++)
    has_break |= strpbrk(*line, "\r\n") != NULL;
  return has_break ? error_new(ERROR_INPUT, "a token or header holds a line break") : NULL;
}

// How long to wait after so many failures in a row. Negative to give up.
static double pause_ms(Call *call, int failures) {
  int retries = call->client->retries;
  if (failures > (is_unreachable(call->result) ? MIN(retries, UNREACHABLE_RETRIES) : retries))
    return -1;
  curl_off_t asked_seconds = 0;
  curl_easy_getinfo(call->curl, CURLINFO_RETRY_AFTER, &asked_seconds);
  return fmax(1e3 * (double)(http_limit_reset_seconds(&call->response) ?: asked_seconds),
              clock_back_off_ms(FIRST_PAUSE_MS, MAX_PAUSE_MS, failures));
}

static Error *send_with_retries(Call *call, const char *method, const char *label) {
  Sink *sink = call->request->sink;
  uint64_t furthest = sink ? sink->held_bytes : 0;
  for (int failures = 1;; failures++, call->response.retries++) {
    Error *err = try_once(call, method);
    if (!error_is(err, ERROR_TRANSIENT)) return err;
    if (sink && sink->held_bytes > furthest) {
      furthest = sink->held_bytes;
      failures = 1;
    }
    double wait_ms = pause_ms(call, failures);
    if (wait_ms < 0) return err;
    if (wait_ms > 1e3 * MAX_RETRY_AFTER_SECONDS)
      return error_wrap(err, "the server asks for a wait of %.0f minutes", ceil(wait_ms / 60e3));
    progress_note(call->client->progress, "%s %s: %s; trying again in %.1f s", method, label,
                  err->message, wait_ms / 1e3);
    error_free(err);
    clock_sleep_ms(wait_ms);
  }
}

// Shows each Warning header once. A registry sends one with every answer when a repository or a
// token is about to expire.
static void note_warnings(const Call *call) {
  static const char start[] = "299 - ";
  HttpClient *client = call->client;
  for (size_t i = 0; i < call->response.header_count; i++) {
    HttpHeader header = call->response.headers[i];
    if (strcasecmp(header.name, "Warning") != 0 || strncmp(header.value, start, strlen(start)) != 0)
      continue;
    const char *text = http_quote(call->arena, &call->response, &call->request->credentials,
                                  header.value + strlen(start));
    pthread_mutex_lock(&client->lock);
    bool is_new =
        client->warnings.size < MAX_WARNINGS_BYTES && !strstr(text_string(&client->warnings), text);
    if (is_new) text_puts(&client->warnings, text);
    pthread_mutex_unlock(&client->lock);
    if (is_new) progress_note(client->progress, "the server warns: %s", text);
  }
}

Error *http_send(HttpClient *client, Arena *arena, const HttpRequest *request,
                 HttpResponse *out_response) {
  const char *method = request->method ? request->method : "GET";
  const char *label = request->label ? request->label : url_redact(arena, request->url);
  Call call = {.client = client, .arena = arena, .request = request};
  call.response = (HttpResponse){.url = request->url, .body = bytes_of_string("")};
  Error *err = check_request(request);
  if (!err) {
    call.curl = handle_take(client);
    err = send_with_retries(&call, method, label);
    handle_return(client, call.curl);
    note_warnings(&call);
  }
  if (out_response) *out_response = call.response;
  return error_wrap(err, "%s %s", method, label);
}
