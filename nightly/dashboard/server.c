// Each connection has a thread, and each request its own view of the database. A mutex serialises
// writes, and a semaphore bounds the pages that are being made, and so their memory.
#include "nightly/dashboard/server.h"

#include <netdb.h>
#include <openssl/crypto.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "nightly/dashboard/downloads.h"
#include "nightly/dashboard/exchange.h"
#include "nightly/dashboard/importer.h"
#include "tank/base/digest.h"

enum {
  MAX_CONNECTIONS = 4096,
  MAX_READERS = 16,
  STACK_BYTES = 1 << 20,
  IDLE_SECONDS = 150,
  MAX_FORM_BYTES = 64 << 10,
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

static int socket_of(struct MHD_Connection *connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

// Compares digests, which have a fixed length, so the time that this takes reveals nothing about
// the token.
static void check_token(Exchange *exchange, const char *offered) {
  if (!exchange->site->token || !offered || exchange->request.has_token) return;
  Digest a = digest_of(bytes_of_string(exchange->site->token)),
         b = digest_of(bytes_of_string(offered));
  bool is_right = CRYPTO_memcmp(a.hex, b.hex, sizeof a.hex) == 0;
  const struct sockaddr *address =
      MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
          ->client_addr;
  exchange->is_throttled = !limiter_admits_token(exchange->limiter, address, is_right);
  exchange->request.has_token = is_right && !exchange->is_throttled;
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
  const Site *site = exchange->site;
  Query query = {.arena = exchange->arena};
  Error *err = error_recode(results_open(site->tank, &query.results), ERROR_ENVIRONMENT);
  if (err) return site_refuse(site, exchange->arena, &exchange->request, err);
  query_freeze(query);
  Reply reply = site_answer(site, query, &exchange->request);
  results_close(query.results);
  return reply;
}

static enum MHD_Result answer_get(Server *server, Exchange *exchange) {
  const char *path = exchange->request.path, *name;
  if ((name = text_after_prefix_any_case(path, "blobs/sha256/")))
    return downloads_send_blob(exchange, name);
  if ((name = text_after_prefix_any_case(path, "refs/"))) return downloads_send_ref(exchange, name);

  MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, add_parameter,
                            &exchange->request.parameters);
  while (sem_wait(&server->reading) != 0) continue;
  Reply reply = read_page(exchange);
  sem_post(&server->reading);
  return exchange_reply(exchange, reply);
}

static enum MHD_Result answer_post(Server *server, Exchange *exchange) {
  Request *request = &exchange->request;
  request->body = text_bytes(&exchange->body);
  if (strcmp(request->path, "acknowledge") == 0) {
    add_form(&request->parameters, text_string(&exchange->body));
    check_token(exchange, map_get(&request->parameters, "token"));
  }
  if (exchange->is_throttled) {
    Reply reply =
        exchange_refusal(exchange, 429, "too many wrong tokens have come from this address");
    reply.header =
        (Header){"Retry-After", arena_printf(exchange->arena, "%d", WRONG_TOKEN_SECONDS)};
    return exchange_reply(exchange, reply);
  }
  if (request->has_token && exchange->received_bytes > exchange->limit_bytes)
    return exchange_reply(exchange, exchange_refusal(exchange, 413, "the body is too large"));
  if (request->has_token) pthread_mutex_lock(&server->writing);
  Reply reply = site_answer(
      &server->site, (Query){request->has_token ? server->writer : NULL, exchange->arena}, request);
  if (request->has_token) pthread_mutex_unlock(&server->writing);
  return exchange_reply(exchange, reply);
}

// Refuses a request early if its headers rule it out. Without the token, the body is kept only up
// to the size of a form.
static enum MHD_Result begin_exchange(Exchange *exchange, const char *url, const char *method) {
  Request *request = &exchange->request;
  request->path = arena_strdup(exchange->arena, url + (*url == '/'));
  request->parameters = (Map){exchange->arena};
  request->is_post = strcmp(method, "POST") == 0;
  if (request->is_post)
    check_token(exchange,
                text_after_prefix_any_case(exchange_header(exchange, "Authorization"), "Bearer "));
  if (request->has_token) limiter_stop_waiting(exchange->limiter, socket_of(exchange->connection));
  exchange->limit_bytes = request->has_token ? MAX_RECORD_BYTES : MAX_FORM_BYTES;
  if (!request->is_post && strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
    Reply reply = exchange_refusal(
        exchange, 405, "this server takes GET, HEAD and POST; as a remote it is read-only");
    reply.header = (Header){"Allow", "GET, HEAD, POST"};
    return exchange_reply(exchange, reply);
  }
  if (strtoull(exchange_header(exchange, "Content-Length"), NULL, 10) > MAX_RECORD_BYTES)
    return exchange_reply(exchange, exchange_refusal(exchange, 413, "the body is too large"));
  return MHD_YES;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state) {
  Server *server = context;
  Exchange *exchange = *state;
  if (!exchange) {
    Arena *arena = arena_create();
    *state = exchange = arena_alloc(arena, 1, sizeof *exchange);
    *exchange = (Exchange){&server->site, server->limiter, server->progress, connection, arena};
    return begin_exchange(exchange, url, method);
  }
  if (!*size) {
    limiter_stop_waiting(exchange->limiter, socket_of(connection));
    return exchange->request.is_post ? answer_post(server, exchange) : answer_get(server, exchange);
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
  ConnectionLimiter *limiter = exchange->limiter;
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
