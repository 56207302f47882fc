// A remote in one repository of an OCI registry.
//
// Each manifest and index also gets a tag of its own, `_<name>.<digest>`, because some registries
// collect the untagged children of a tagged index. No user's tag can start that way.
#include <math.h>
#include <regex.h>
#include <string.h>

#include "store/driver.h"
#include "store/login.h"
#include "tank/formats/json.h"
#include "tank/os/clock.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-:[]"
#define NAME_PART "[a-z0-9]+((\\.|_|__|-+)[a-z0-9]+)*"

enum {
  UPLOAD_SESSIONS = 3,
  MAX_TAG_PAGES = 10000,
  MIN_RECHECK_MS = 50,
  MAX_RECHECK_MS = 3000,
  RECHECK_FACTOR = 3
};

// Some registries say that a tag is absent if it is of a type that was not asked for, and a push
// would then replace someone's image.
static const char *const accept_documents[] = {
    "Accept: " INDEX_MEDIA_TYPE ", " MANIFEST_MEDIA_TYPE
    ", application/vnd.docker.distribution.manifest.list.v2+json"
    ", application/vnd.docker.distribution.manifest.v2+json",
    NULL};

typedef struct {
  Login *login;
  const char *base;  // "https://host/v2/repository".
  bool is_plain;
} Registry;

static bool is_repository(const char *name) {
  regex_t grammar;
  if (regcomp(&grammar, "^" NAME_PART "(/" NAME_PART ")*$", REG_EXTENDED | REG_NOSUB) != 0) abort();
  bool matches = regexec(&grammar, name, 0, NULL, 0) == 0;
  regfree(&grammar);
  return matches;
}

static Error *registry_open(Remote *remote, Arena *arena, const char *location) {
  const char *path = location + strlen("oci://");
  size_t length = strspn(path, HOST_CHARACTERS);
  const char *host = arena_strndup(arena, path, length), *repository = path + length + 1;
  if (!length || path[length] != '/' || !is_repository(repository))
    return error_new(
        ERROR_INPUT,
        "a registry is written oci://HOST/REPOSITORY, with no user; a repository is "
        "lower-case letters and digits, with one of \"._-/\" between; a tag goes in --tag");
  Account account;
  Error *err = docker_find_account(arena, host, remote->options.progress, &account);
  if (err) return err;
  const char *origin = arena_printf(arena, "%s://%s", remote->options.plain_http ? "http" : "https",
                                    docker_is_hub(host) ? DOCKER_HUB_HOST : host);
  Registry registry = {login_create(arena, origin, repository, account, remote->options.progress),
                       arena_printf(arena, "%s/v2/%s", origin, repository),
                       remote->options.plain_http};
  remote->state = arena_copy(arena, &registry, 1, sizeof registry);
  return NULL;
}

// The request's URL may be relative to the repository's.
static Error *call(Remote *remote, Arena *arena, HttpRequest request, HttpResponse *response) {
  const Registry *registry = remote->state;
  if (*request.url == '/') request.url = arena_printf(arena, "%s%s", registry->base, request.url);
  Error *err = login_send(registry->login, arena, request, response);
  // We set no conditions, so a conflict comes from a rule of the registry, such as immutable tags,
  // and not from another writer.
  if (error_is(err, ERROR_CONFLICT)) return error_recode(err, ERROR_ENVIRONMENT);
  bool may_be_plain = err && !registry->is_plain && strstr(err->message, "SSL connect");
  return may_be_plain ? error_wrap(err, "a registry without TLS needs --plain-http") : err;
}

// A registry has no locks, but writing needs a token that allows pushing.
static Error *registry_lock(Remote *remote, Arena *arena, Access access) {
  if (access != ACCESS_READ) login_want_push(((Registry *)remote->state)->login);
  return NULL;
}

static HttpRequest blob_request(Arena *arena, const char *method, const Blob *blob) {
  bool is_layer = blob->kind == BLOB_LAYER;
  const char *path = arena_printf(arena, "/%s/%s", is_layer ? "blobs" : "manifests",
                                  digest_text(&blob->digest).text);
  return (HttpRequest){method, path, .headers = is_layer ? NULL : accept_documents};
}

static Error *registry_get(Remote *remote, Arena *arena, const Blob *blob, Sink *sink) {
  HttpRequest request = blob_request(arena, "GET", blob);
  request.sink = sink;
  return call(remote, arena, request, &(HttpResponse){0});
}

static Error *registry_has(Remote *remote, Arena *arena, const Blob *blob, bool *out_has) {
  Error *err = call(remote, arena, blob_request(arena, "HEAD", blob), &(HttpResponse){0});
  *out_has = !err;
  return error_unless_absent(err);
}

static Error *put_layer(Remote *remote, Arena *arena, const Blob *blob, Source *source) {
  static const char *const headers[] = {"Content-Type: application/octet-stream", NULL};
  for (int sessions = 1;; sessions++) {
    HttpResponse response;
    Error *err = call(remote, arena, (HttpRequest){"POST", "/blobs/uploads/"}, &response);
    if (err) return err;
    const char *url = http_header(&response, "Location");
    if (!url || !(url = url_resolve(arena, response.url, url)))
      return error_new(ERROR_ENVIRONMENT, "the registry gave no place to upload to");
    if (url_is_downgrade(response.url, url))
      return error_new(ERROR_ENVIRONMENT,
                       "the registry asks for an upload without TLS; a proxy before it must send "
                       "X-Forwarded-Proto");
    url = arena_printf(arena, "%s%cdigest=sha256%%3A%s", url, strchr(url, '?') ? '&' : '?',
                       blob->digest.hex);
    err = call(remote, arena, (HttpRequest){"PUT", url, .headers = headers, .source = source},
               &response);
    // A session that took part of a body may refuse the whole of it afterwards.
    bool is_unusable =
        err && err->code != ERROR_DAMAGED && err->code != ERROR_TRANSIENT && response.retries;
    if (!is_unusable || sessions == UPLOAD_SESSIONS) return err;
    error_free(err);
  }
}

static Error *put_document(Remote *remote, Arena *arena, const char *tag, BlobKind kind,
                           Bytes bytes) {
  const char *headers[] = {
      kind == BLOB_INDEX ? "Content-Type: " INDEX_MEDIA_TYPE : "Content-Type: " MANIFEST_MEDIA_TYPE,
      NULL};
  HttpRequest request = {"PUT", arena_printf(arena, "/manifests/%s", tag), .headers = headers,
                         .body = bytes};
  return call(remote, arena, request, &(HttpResponse){0});
}

static Error *registry_put(Remote *remote, Arena *arena, const Blob *blob, Source *source) {
  if (blob->kind == BLOB_LAYER) return put_layer(remote, arena, blob, source);
  uint8_t *data = arena_alloc(arena, source->size_bytes, 1);
  Error *err = source->read(source, 0, data, source->size_bytes);
  const char *tag =
      arena_printf(arena, "_%s.%.12s", blob->title ? blob->title : "_index", blob->digest.hex);
  return err ? err
             : put_document(remote, arena, tag, blob->kind, (Bytes){data, source->size_bytes});
}

// Some registries, such as GitLab's, take only the media types that they know. Pushing an empty
// manifest that uses all of tank's types finds that out before the layers are sent.
static Error *registry_probe(Remote *remote, Arena *arena) {
  Bytes empty = bytes_of_string(EMPTY_CONFIG);
  Blob layer = {digest_of(empty), empty.size, BLOB_LAYER, "empty"};
  Layer layers[] = {
      {layer, LAYER_CONFIG}, {layer, LAYER_FILE}, {layer, LAYER_PACK}, {layer, LAYER_CHUNK}};
  Manifest manifest = {
      {.name = "probe", .labels = json_in_arena(arena, json_array())}, 1, layers, COUNT_OF(layers)};
  Bytes bytes = manifest_format(arena, &manifest);
  Blob document = entry_blob(&manifest.entry);
  bool is_there;
  Error *err = registry_has(remote, arena, &document, &is_there);
  if (err || is_there || (err = put_layer(remote, arena, &layer, source_of_bytes(arena, empty))))
    return err;
  err = registry_put(remote, arena, &document, source_of_bytes(arena, bytes));
  if (!err || !strstr(err->message, "MANIFEST_INVALID")) return err;
  return error_wrap(err,
                    "the registry does not take tank's media types, application/vnd.tank.*; have "
                    "them allowed there, or push to a bucket or another registry");
}

static Error *registry_read_tag(Remote *remote, Arena *arena, const char *tag,
                                TagState *out_state) {
  HttpRequest request = {"HEAD", arena_printf(arena, "/manifests/%s", tag),
                         .headers = accept_documents, .limit_bytes = MAX_OCI_DOCUMENT_BYTES};
  HttpResponse response;
  *out_state = (TagState){0};
  Error *err = call(remote, arena, request, &response);
  if (err) return error_unless_absent(err);
  const char *digest = http_header(&response, "Docker-Content-Digest");
  if (digest && strncmp(digest, "sha256:", strlen("sha256:")) == 0) {
    out_state->text = arena_printf(arena, "%s\n", digest);
    return NULL;
  }
  request.method = "GET";
  if (!(err = call(remote, arena, request, &response)))
    out_state->text = tag_text(arena, response.body);
  return err;
}

static Error *expect_tag(Remote *remote, Arena *arena, const char *tag, TagState expected) {
  TagState now;
  Error *err = registry_read_tag(remote, arena, tag, &now);
  return err ? err : tag_expect(now, expected);
}

// A registry cannot compare and swap. Another writer that read the tag before our write will write
// within about the time that ours took. So we wait a few times that long, and check that the tag is
// still ours.
static Error *registry_swap_tag(Remote *remote, Arena *arena, const char *tag, TagState expected,
                                Bytes index) {
  double started_ms = clock_now_ms();
  Error *err;
  if ((err = expect_tag(remote, arena, tag, expected))) return err;
  if ((err = put_document(remote, arena, tag, BLOB_INDEX, index))) return err;
  clock_sleep_ms(
      fmin(MIN_RECHECK_MS + RECHECK_FACTOR * (clock_now_ms() - started_ms), MAX_RECHECK_MS));
  return expect_tag(remote, arena, tag, (TagState){tag_text(arena, index)});
}

static Error *registry_list(Remote *remote, Arena *arena, const char *folder,
                            Listing *out_listing) {
  *out_listing = (Listing){0};
  const char *url = "/tags/list", *previous = "";
  for (int pages = 0; url; pages++) {
    if (pages == MAX_TAG_PAGES || strcmp(url, previous) == 0)
      return error_new(ERROR_ENVIRONMENT, "the list of tags has no end");
    previous = url;
    HttpResponse response;
    json_t *page;
    Error *err = call(remote, arena, (HttpRequest){.url = url}, &response);
    if (err || (err = json_parse(arena, "the list of tags", response.body, &page)))
      return pages ? err : error_unless_absent(err);
    json_t *tags = json_object_get(page, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++) {
      const char *tag = json_string_value(json_array_get(tags, i));
      if (tag) ARENA_PUSH(arena, out_listing->items, out_listing->count)->name = tag;
    }
    url = http_next_page(arena, &response);
  }
  return NULL;
}

const Driver registry_driver = {
    .open = registry_open,
    .read_tag = registry_read_tag,
    .get = registry_get,
    .has = registry_has,
    .put = registry_put,
    .swap_tag = registry_swap_tag,
    .list = registry_list,
    .lock = registry_lock,
    .probe = registry_probe,
};
