// Each connection has a thread, and each request its own view of the database. A mutex serialises
// writes, and a semaphore bounds the pages that are being made, and so their memory.
#include "nightly/dashboard/server.h"

#include <fcntl.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <netdb.h>
#include <openssl/crypto.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nightly/dashboard/connection_limiter.h"
#include "nightly/dashboard/importer.h"
#include "nightly/dashboard/site.h"
#include "store/store.h"
#include "tank/formats/gzip.h"

enum {
  MAX_CONNECTIONS = 4096,
  MAX_READERS = 16,
  STACK_BYTES = 1 << 20,
  IDLE_SECONDS = 150,
  BUSY_SECONDS = 10,  // A download that finds no room is asked to wait so long.
  MAX_FORM_BYTES = 64 << 10,
  MIN_GZIP_BYTES = 2048,
  MAX_GZIP_BYTES = 64 << 20
};

struct Server {
  Arena *arena;
  Site site;
  Progress *progress;
  const char *url;
  ConnectionLimiter *limiter;
  struct MHD_Daemon *daemon;
  sem_t reading;
  pthread_mutex_t writing;
  Results *writer;  // Used under `writing`.
  Importer importer;
};

typedef struct {
  Server *server;
  struct MHD_Connection *connection;
  Arena *arena;
  Request request;
  Text body;
  size_t received_bytes;
  size_t limit_bytes;  // Of a body that is kept.
  bool is_throttled;   // Its address has sent too many wrong tokens.
} Exchange;

static const char *header_of(const Exchange *exchange, const char *name) {
  return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name) ?: "";
}

static const char *after_prefix(const char *text, const char *prefix) {
  return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static int socket_of(struct MHD_Connection *connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

// Compares digests, which have a fixed length, so the time that this takes reveals nothing about
// the token.
static void check_token(Exchange *exchange, const char *offered) {
  const Server *server = exchange->server;
  if (!server->site.token || !offered || exchange->request.has_token) return;
  Digest a = digest_of(bytes_of_string(server->site.token)),
         b = digest_of(bytes_of_string(offered));
  bool is_right = CRYPTO_memcmp(a.hex, b.hex, sizeof a.hex) == 0;
  const struct sockaddr *address =
      MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
          ->client_addr;
  exchange->is_throttled = !limiter_admits_token(server->limiter, address, is_right);
  exchange->request.has_token = is_right && !exchange->is_throttled;
}

// ---- Replies

static enum MHD_Result send_response(Exchange *exchange, struct MHD_Response *response,
                                     const Reply *reply) {
  if (!response) return MHD_NO;
  const Header headers[] = {
      {"Content-Type", reply->type},
      {"Cache-Control", "no-cache"},
      {"X-Content-Type-Options", "nosniff"},
      {"Content-Security-Policy",
       "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors "
       "'self'"},
      reply->header,
  };
  for (size_t i = 0; i < COUNT_OF(headers); i++)
    if (headers[i].name) MHD_add_response_header(response, headers[i].name, headers[i].value);
  enum MHD_Result result = MHD_queue_response(exchange->connection, reply->status, response);
  MHD_destroy_response(response);
  return result;
}

static enum MHD_Result send_reply(Exchange *exchange, Reply reply) {
  if (reply.status >= 500)
    progress_note(exchange->server->progress, "/%s: %s", exchange->request.path, reply.fault);
  bool compresses = reply.body.size >= MIN_GZIP_BYTES && reply.body.size <= MAX_GZIP_BYTES &&
                    !strstr(reply.type, "zip") &&
                    strstr(header_of(exchange, "Accept-Encoding"), "gzip");
  Bytes body = compresses ? gzip_compress(exchange->arena, reply.body) : reply.body;
  struct MHD_Response *response =
      MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_PERSISTENT);
  if (response && compresses) MHD_add_response_header(response, "Content-Encoding", "gzip");
  if (response) MHD_add_response_header(response, "Vary", "Accept-Encoding");
  return send_response(exchange, response, &reply);
}

static enum MHD_Result send_error(Exchange *exchange, Error *err) {
  return send_reply(exchange,
                    site_refuse(&exchange->server->site, exchange->arena, &exchange->request, err));
}

static Reply refusal(Exchange *exchange, unsigned status, const char *message) {
  return site_refuse_with(&exchange->server->site, exchange->arena, &exchange->request, status,
                          message);
}

// ---- The tank as a remote

// Takes "bytes=A-" and "bytes=A-B". Any other range is ignored, as HTTP allows.
static bool parse_range(const char *header, uint64_t *first, uint64_t *end) {
  const char *range = after_prefix(header, "bytes=");
  char *rest;
  if (!range || *range == '-') return false;
  uint64_t from = strtoull(range, &rest, 10), last = UINT64_MAX;
  if (rest == range || *rest != '-') return false;
  rest++;
  if (*rest) last = strtoull(rest, &rest, 10);
  if (*rest || last < from) return false;
  *first = from;
  if (last < *end) *end = last + 1;
  return true;
}

static enum MHD_Result send_blob(Exchange *exchange, const char *hex) {
  Arena *arena = exchange->arena;
  Digest digest;
  struct stat status;
  Error *err = digest_parse(hex, &digest);
  if (err) return send_error(exchange, error_recode(err, ERROR_NOT_FOUND));
  if (!limiter_admits_download(exchange->server->limiter, arena)) {
    Reply reply = refusal(exchange, 429, "too many downloads are under way");
    reply.header = (Header){"Retry-After", arena_printf(arena, "%d", BUSY_SECONDS)};
    return send_reply(exchange, reply);
  }
  int fd = open(arena_printf(arena, "%s/blobs/sha256/%s", exchange->server->site.tank, digest.hex),
                O_RDONLY | O_CLOEXEC);
  if (fd < 0 || fstat(fd, &status) != 0) {
    err = error_from_errno("blob %s", digest.hex);
    if (fd >= 0) close(fd);
    return send_error(exchange, err);
  }
  uint64_t size = (uint64_t)status.st_size, first = 0, end = size;
  Reply reply = {200, "application/octet-stream", .header = {"Accept-Ranges", "bytes"}};
  if (parse_range(header_of(exchange, "Range"), &first, &end)) {
    if (first >= size) {
      close(fd);
      reply = refusal(exchange, 416, "the range starts past the end of the blob");
      reply.header = (Header){"Content-Range", arena_printf(arena, "bytes */%" PRIu64, size)};
      return send_reply(exchange, reply);
    }
    reply.status = 206;
    reply.header = (Header){
        "Content-Range",
        arena_printf(arena, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, first, end - 1, size)};
  }
  return send_response(exchange, MHD_create_response_from_fd_at_offset64(end - first, fd, first),
                       &reply);
}

static enum MHD_Result send_ref(Exchange *exchange, const char *tag) {
  Store *store;
  Digest digest;
  Error *err;
  if ((err = tag_check(tag)) ||
      (err = store_open(exchange->arena, exchange->server->site.tank, &store)) ||
      (err = store_snapshot(store, tag, &digest)))
    return send_error(exchange, err);
  const char *line = arena_printf(exchange->arena, "%s\n", digest_text(&digest).text);
  return send_reply(exchange, (Reply){200, "text/plain", bytes_of_string(line)});
}

// ---- Requests

static enum MHD_Result add_parameter(void *parameters, enum MHD_ValueKind kind, const char *key,
                                     const char *value) {
  // A query may hold any bytes, and the database and JSON take only UTF-8.
  Arena *arena = ((Map *)parameters)->arena;
  map_set(parameters, key, json_string_value(json_in_arena(arena, json_of_text(value))));
  return MHD_YES;
}

static void add_form(Map *parameters, const char *body) {
  char *rest = arena_strdup(parameters->arena, body);
  for (char *plus = rest; (plus = strchr(plus, '+'));) *plus = ' ';
  for (char *value; (value = strsep(&rest, "&"));) {
    const char *key = strsep(&value, "=");
    if (value) MHD_http_unescape(value);
    add_parameter(parameters, MHD_POSTDATA_KIND, key, value);
  }
}

static Reply read_page(Exchange *exchange) {
  const Site *site = &exchange->server->site;
  Query query = {.arena = exchange->arena};
  Error *err = error_recode(results_open(site->tank, &query.results), ERROR_ENVIRONMENT);
  if (err) return site_refuse(site, exchange->arena, &exchange->request, err);
  query_freeze(query);
  Reply reply = site_answer(site, query, &exchange->request);
  results_close(query.results);
  return reply;
}

static enum MHD_Result answer_get(Exchange *exchange) {
  const char *path = exchange->request.path, *name;
  if ((name = after_prefix(path, "blobs/sha256/"))) return send_blob(exchange, name);
  if ((name = after_prefix(path, "refs/"))) return send_ref(exchange, name);

  MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, add_parameter,
                            &exchange->request.parameters);
  while (sem_wait(&exchange->server->reading) != 0) continue;
  Reply reply = read_page(exchange);
  sem_post(&exchange->server->reading);
  return send_reply(exchange, reply);
}

static enum MHD_Result answer_post(Exchange *exchange) {
  Server *server = exchange->server;
  Request *request = &exchange->request;
  request->body = text_bytes(&exchange->body);
  if (strcmp(request->path, "acknowledge") == 0) {
    add_form(&request->parameters, text_string(&exchange->body));
    check_token(exchange, map_get(&request->parameters, "token"));
  }
  if (exchange->is_throttled) {
    Reply reply = refusal(exchange, 429, "too many wrong tokens have come from this address");
    reply.header =
        (Header){"Retry-After", arena_printf(exchange->arena, "%d", WRONG_TOKEN_SECONDS)};
    return send_reply(exchange, reply);
  }
  if (request->has_token && exchange->received_bytes > exchange->limit_bytes)
    return send_reply(exchange, refusal(exchange, 413, "the body is too large"));
  if (request->has_token) pthread_mutex_lock(&server->writing);
  Reply reply = site_answer(
      &server->site, (Query){request->has_token ? server->writer : NULL, exchange->arena}, request);
  if (request->has_token) pthread_mutex_unlock(&server->writing);
  return send_reply(exchange, reply);
}

// Refuses a request early if its headers rule it out. Without the token, the body is kept only up
// to the size of a form.
static enum MHD_Result begin_exchange(Exchange *exchange, const char *url, const char *method) {
  Request *request = &exchange->request;
  request->path = arena_strdup(exchange->arena, url + (*url == '/'));
  request->parameters = (Map){exchange->arena};
  request->is_post = strcmp(method, "POST") == 0;
  if (request->is_post)
    check_token(exchange, after_prefix(header_of(exchange, "Authorization"), "Bearer "));
  if (request->has_token)
    limiter_stop_waiting(exchange->server->limiter, socket_of(exchange->connection));
  exchange->limit_bytes = request->has_token ? MAX_RECORD_BYTES : MAX_FORM_BYTES;
  if (!request->is_post && strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
    Reply reply =
        refusal(exchange, 405, "this server takes GET, HEAD and POST; as a remote it is read-only");
    reply.header = (Header){"Allow", "GET, HEAD, POST"};
    return send_reply(exchange, reply);
  }
  if (strtoull(header_of(exchange, "Content-Length"), NULL, 10) > MAX_RECORD_BYTES)
    return send_reply(exchange, refusal(exchange, 413, "the body is too large"));
  return MHD_YES;
}

static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state) {
  Exchange *exchange = *state;
  if (!exchange) {
    Arena *arena = arena_create();
    *state = exchange =
        arena_copy(arena, &(Exchange){server, connection, arena}, 1, sizeof *exchange);
    return begin_exchange(exchange, url, method);
  }
  if (!*size) {
    limiter_stop_waiting(exchange->server->limiter, socket_of(connection));
    return exchange->request.is_post ? answer_post(exchange) : answer_get(exchange);
  }
  exchange->received_bytes += *size;
  if (exchange->received_bytes <= exchange->limit_bytes)
    text_append(&exchange->body, data, *size);
  else
    text_free(&exchange->body);
  *size = 0;
  return exchange->received_bytes <= 2 * (size_t)MAX_RECORD_BYTES ? MHD_YES : MHD_NO;
}

static void on_completion(void *server, struct MHD_Connection *connection, void **state,
                          enum MHD_RequestTerminationCode reason) {
  Exchange *exchange = *state;
  if (!exchange) return;
  ConnectionLimiter *limiter = exchange->server->limiter;
  limiter_stop_waiting(limiter, socket_of(connection));
  if (reason == MHD_REQUEST_TERMINATED_COMPLETED_OK)
    limiter_start_waiting(limiter, socket_of(connection));
  text_free(&exchange->body);
  arena_destroy(exchange->arena);
}

static void on_connection(void *limiter, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event) {
  if (event == MHD_CONNECTION_NOTIFY_STARTED)
    limiter_start_waiting(limiter, socket_of(connection));
  else
    limiter_stop_waiting(limiter, socket_of(connection));
}

// ---- The server

static Error *listen_on(Server *server, const char *address, int *out_fd) {
  const char *colon = strrchr(address, ':');
  char *end = NULL;
  unsigned long port = colon ? strtoul(colon + 1, &end, 10) : 0;
  if (!colon || colon == address || end == colon + 1 || *end || port > UINT16_MAX)
    return error_new(ERROR_INPUT, "expected HOST:PORT, such as 127.0.0.1:8080 or 0.0.0.0:8080");
  int length = (int)(colon - address), brackets = *address == '[' && colon[-1] == ']';
  const char *host = arena_printf(server->arena, "%.*s", length - 2 * brackets, address + brackets);

  struct addrinfo *found;
  int status = getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
  if (status) return error_new(ERROR_ENVIRONMENT, "%s", gai_strerror(status));
  int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  socklen_t size = found->ai_addrlen;
  char service[NI_MAXSERV];
  Error *err = NULL;
  if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
      bind(fd, found->ai_addr, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
      getsockname(fd, found->ai_addr, &size) != 0 ||
      getnameinfo(found->ai_addr, size, NULL, 0, service, sizeof service, NI_NUMERICSERV) != 0) {
    err = error_from_errno("opening the port");
    if (fd >= 0) close(fd);
  } else {
    server->url = arena_printf(server->arena, "http://%.*s:%s", length, address, service);
    *out_fd = fd;
  }
  freeaddrinfo(found);
  return err;
}

// Takes all the file descriptors that the system allows. A connection may need two.
static unsigned count_connections(void) {
  enum { OTHER_FILES = 8 * MAX_READERS, MIN_CONNECTIONS = 16 };
  struct rlimit files = {0};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = MIN(files.rlim_max, 2 * MAX_CONNECTIONS + OTHER_FILES);
  setrlimit(RLIMIT_NOFILE, &files);
  return (unsigned)MAX(((int)files.rlim_cur - OTHER_FILES) / 2, MIN_CONNECTIONS);
}

Error *server_start(const ServerOptions *options, Server **out_server) {
  Arena *arena = arena_create();
  Server *server = arena_alloc(arena, 1, sizeof *server);
  unsigned max_connections = count_connections();
  *server = (Server){arena,
                     {options->tank, options->token},
                     options->progress,
                     .limiter = limiter_create(arena, max_connections),
                     .writing = PTHREAD_MUTEX_INITIALIZER};
  sem_init(&server->reading, 0, MAX_READERS);
  int fd = -1;
  Error *err =
      error_wrap(listen_on(server, options->address, &fd), "listening on %s", options->address)
          ?: results_open(options->tank, &server->writer);
  server->importer = (Importer){server->writer, &server->writing, options->progress, {arena}};
  if (!err)
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_COMPLETED,
        on_completion, server, MHD_OPTION_NOTIFY_CONNECTION, on_connection, server->limiter,
        MHD_OPTION_CONNECTION_LIMIT, max_connections, MHD_OPTION_THREAD_STACK_SIZE,
        (size_t)STACK_BYTES, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
  if (server->daemon) {
    *out_server = server;
    return NULL;
  }
  if (fd >= 0) close(fd);
  server_stop(server);
  return err ?: error_from_errno("starting the server");
}

void server_stop(Server *server) {
  if (!server) return;
  if (server->daemon) MHD_stop_daemon(server->daemon);
  results_close(server->writer);
  arena_destroy(server->arena);
}

const char *server_url(const Server *server) { return server->url; }

void server_import(Server *server, const char *directory) {
  importer_scan(&server->importer, directory);
}
