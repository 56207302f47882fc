// A remote that any static HTTP server provides, from the folder of a directory remote. It can only
// be read.
#include <string.h>

#include "store/driver.h"
#include "tank/net/http.h"
#include "tank/os/environment.h"

typedef struct {
  HttpClient *client;
  const char *base;
  const char *query;  // With its "?", or empty. Some hosts take a signature there.
  const char *token;
} Web;

static Error *web_open(Remote *remote, Arena *arena, const char *location) {
  Web *web = remote->state = arena_alloc(arena, 1, sizeof *web);
  size_t length = strcspn(location, "?");
  web->query = location + length;
  web->base = arena_strndup(arena, location, length - (location[length - 1] == '/'));
  web->token = environment_get("TANK_REMOTE_TOKEN");
  web->client = http_client_create(arena, remote->options.progress);
  remote->name = url_redact(arena, location);
  return NULL;
}

static Error *web_send(const Web *web, Arena *arena, const char *folder, const char *name,
                       HttpRequest request, HttpResponse *response) {
  request.url = arena_printf(arena, "%s/%s/%s%s", web->base, folder, name, web->query);
  request.credentials.bearer = web->token;
  Error *err = http_send(web->client, arena, &request, response);
  return response->status == 401
             ? error_wrap(err, "TANK_REMOTE_TOKEN is %s", web->token ? "refused" : "not set")
             : err;
}

static Error *web_read_tag(Remote *remote, Arena *arena, const char *tag, TagState *out_state) {
  // Blobs never change and any cache may keep them, but a tag moves.
  HttpRequest request = {.headers = (const char *[]){"Cache-Control: no-cache", NULL}};
  HttpResponse response;
  Error *err = web_send(remote->state, arena, TAGS_FOLDER, tag, request, &response);
  *out_state = (TagState){.text = err ? NULL : (const char *)response.body.data};
  return error_unless_absent(err);
}

static Error *web_get(Remote *remote, Arena *arena, const Blob *blob, Sink *sink) {
  HttpResponse response;
  return web_send(remote->state, arena, BLOBS_FOLDER, blob->digest.hex, (HttpRequest){.sink = sink},
                  &response);
}

const Driver web_driver = {.open = web_open, .read_tag = web_read_tag, .get = web_get};
