// The cache has a folder for each repository and revision, laid out as the repository is. Beside
// each file NAME, .NAME.state holds the digest that it arrived with, or says that the hub lacks it.
// Both appear by rename, so readers take no lock; writers lock .NAME.lock, so that only one
// downloads. `.commit` holds the commit that the first file came from, and the others are fetched
// from it.
#include "gen/checkpoint/hub.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gen/checkpoint/hub_client.h"
#include "tank/base/digest.h"
#include "tank/base/suggest.h"
#include "tank/net/http.h"
#include "tank/os/environment.h"
#include "tank/os/file.h"

#define ABSENT "absent"

enum { COMMIT_DIGITS = 40 };

typedef struct {
  Arena *arena;
  const HubSource *source;
  const char *name;
  const Digest *pin;  // Optional.
  Progress *progress;
  const char *folder;

  bool absent;
  Bytes bytes;
  Digest digest;
} HubFile;

// Whether `name` is up to `max_parts` plain names with slashes between, and so safe as a path.
static bool is_plain_path(const char *name, int max_parts) {
  if (!isalnum((unsigned char)*name) && *name != '_') return false;
  while (isalnum((unsigned char)*name) || (*name && strchr("._-", *name))) name++;
  return !*name || (*name == '/' && max_parts > 1 && is_plain_path(name + 1, max_parts - 1));
}

// Names that start with a dot are the cache's own, or lead out of it.
static bool is_file_name(const char *name) {
  return *name && !strchr("./", *name) && !strstr(name, "/.") && !strstr(name, "//") &&
         *basename(name);
}

static const char *revision_of(const HubFile *file) {
  return url_escape(file->arena, file->source->revision ? file->source->revision : "main", "");
}

static const char *own_path(const HubFile *file) {
  return path_join(file->arena, file->folder, file->name);
}

static const char *side_path(const HubFile *file, const char *suffix) {
  return arena_printf(file->arena, "%s/.%s.%s", path_parent(file->arena, own_path(file)),
                      basename(file->name), suffix);
}

static Error *map_and_hash(HubFile *file, const char *path) {
  Error *err = file_map(file->arena, path, &file->bytes);
  if (!err) file->digest = digest_of(file->bytes);
  return err;
}

// A copy that is damaged, or is not the pinned one, counts as no copy.
static bool find_cached(HubFile *file) {
  Bytes state = {0};
  Error *err = file_read(file->arena, side_path(file, "state"), sizeof(Digest), &state);
  file->absent = !err && !file->pin && strcmp((const char *)state.data, ABSENT) == 0;
  if (!err && !file->absent) err = map_and_hash(file, own_path(file));
  const char *wanted = file->pin ? file->pin->hex : (const char *)state.data;
  bool found = !err && (file->absent || strcmp(wanted, file->digest.hex) == 0);
  error_free(err);
  return found;
}

// ---- Downloading

typedef struct {
  Sink sink;
  int fd;
  const char *path;
  const char *label;
  Progress *progress;
} Download;

static Error *download_write(Sink *sink, uint64_t offset, Bytes bytes) {
  Download *download = (Download *)sink;
  if (offset == 0 && (ftruncate(download->fd, 0) != 0 || lseek(download->fd, 0, SEEK_SET) != 0))
    return error_from_errno("writing %s", download->path);
  if (offset + bytes.size < sink->total_bytes)
    progress_advance(download->progress, download->label, offset + bytes.size, sink->total_bytes);
  return file_write_all(download->fd, download->path, bytes);
}

// The hub describes a file in the answer that redirects to where it is kept.
static const char *hub_header(const HttpResponse *response, const char *name) {
  while (response->redirect && !http_header(response, name)) response = response->redirect;
  return http_header(response, name) ?: "";
}

bool hub_is_commit(const char *revision) {
  return strlen(revision) == COMMIT_DIGITS && strspn(revision, "0123456789abcdef") == COMMIT_DIGITS;
}

static const char *commit_path(const HubFile *file) {
  return path_join(file->arena, file->folder, ".commit");
}

// A branch may have moved since its first file came. A pinned file is checked by its digest.
static const char *revision_to_ask(const HubFile *file) {
  Bytes commit = bytes_of_string("");
  if (!file->pin) error_free(file_read(file->arena, commit_path(file), COMMIT_DIGITS, &commit));
  return hub_is_commit((const char *)commit.data) ? (const char *)commit.data : revision_of(file);
}

// ERROR_NOT_FOUND only if the hub itself says that this file is what it lacks, since that is
// remembered, and a model is built without its optional files.
static Error *explain(const HubFile *file, const HttpRequest *request, const HttpResponse *response,
                      Error *err) {
  const char *code = http_header(response, "X-Error-Code") ?: "";
  bool is_hub = *code || url_same_origin(response->url, request->url);
  if (strcmp(code, "RevisionNotFound") == 0) {
    const char *asked = revision_to_ask(file);
    error_free(err);
    return strcmp(asked, revision_of(file)) == 0
               ? error_new(ERROR_INPUT, "the hub has no branch, tag or commit \"%s\" for it",
                           file->source->revision ?: "main")
               : error_new(ERROR_INPUT, "the hub no longer has commit %s; delete %s", asked,
                           file->folder);
  }
  if (strcmp(code, "GatedRepo") == 0)
    return error_wrap(err, "it is gated (accept its terms on the hub, and set HF_TOKEN)");
  bool lacks_repository = strcmp(code, "RepoNotFound") == 0;
  if (is_hub && (response->status == 401 || response->status == 403 || lacks_repository))
    return error_wrap(error_recode(err, response->status == 404 ? ERROR_INPUT : ERROR_ENVIRONMENT),
                      "the hub refuses %s (check the name, and set HF_TOKEN if it is private)",
                      file->source->repository);
  bool lacks_file =
      is_hub && error_is(err, ERROR_NOT_FOUND) && (!*code || strcmp(code, "EntryNotFound") == 0);
  return lacks_file || error_is(err, ERROR_INPUT) ? err : error_recode(err, ERROR_ENVIRONMENT);
}

static Error *request_file(HubFile *file, Download *download, HttpResponse *out_response) {
  Arena *arena = file->arena;
  const char *endpoint = environment_get("HF_ENDPOINT") ?: "https://huggingface.co";
  int length = (int)strlen(endpoint);
  if (endpoint[length - 1] == '/') length--;
  HttpRequest request = {
      .url =
          arena_printf(arena, "%.*s/%s/resolve/%s/%s", length, endpoint, file->source->repository,
                       revision_to_ask(file), url_escape(arena, file->name, "/")),
      .credentials.bearer = hub_client_token(arena),
      .sink = &download->sink,
  };
  Error *err = http_send(http_client_create(arena, file->progress), arena, &request, out_response);
  if (err) return explain(file, &request, out_response, err);
  uint64_t size_bytes = download->sink.held_bytes;
  progress_advance(file->progress, download->label, size_bytes, size_bytes);
  return NULL;
}

// For a large file, X-Linked-ETag is its SHA-256 in quotes. The ETag of a CDN is something else.
static Error *accept_download(HubFile *file, const char *path, const HttpResponse *response) {
  Error *err = map_and_hash(file, path);
  if (err) return err;
  const char *tag = hub_header(response, "X-Linked-ETag"),
             *commit = hub_header(response, "X-Repo-Commit");
  if (!*commit && strcasestr(http_header(response, "Content-Type") ?: "", "text/html"))
    return error_new(ERROR_ENVIRONMENT, "%s gave a web page, as a proxy or a network's login does",
                     url_redact(file->arena, response->url));
  size_t digits = strlen(file->digest.hex);
  if (strlen(tag) == digits + 2 && strncasecmp(tag + 1, file->digest.hex, digits) != 0)
    return error_new(ERROR_ENVIRONMENT, "it arrived damaged: its digest is not the hub's %s", tag);
  return hub_is_commit(commit) && !file_exists(commit_path(file))
             ? file_write(commit_path(file), bytes_of_string(commit))
             : NULL;
}

static Error *download_file(HubFile *file) {
  Download download = {
      .sink.write = download_write,
      .path = side_path(file, "partial"),
      .label = path_join(file->arena, file->source->repository, file->name),
      .progress = file->progress,
  };
  download.fd = open(download.path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (download.fd < 0) return error_from_errno("writing %s", download.path);
  const char *path = own_path(file);
  HttpResponse response;
  Error *err = request_file(file, &download, &response);
  file->absent = error_is(err, ERROR_NOT_FOUND);
  if (!err) err = accept_download(file, download.path, &response);
  if (!err && (fsync(download.fd) != 0 || rename(download.path, path) != 0))
    err = error_from_errno("writing %s", path);
  close(download.fd);
  if (err) unlink(download.path);

  if (file->absent) {
    error_free(err);
    // Without config.json there is no such model yet, which is not worth remembering.
    if (!file_exists(path_join(file->arena, file->folder, "config.json"))) return NULL;
  } else if (err) {
    return err;
  }
  return file_write(side_path(file, "state"),
                    bytes_of_string(file->absent ? ABSENT : file->digest.hex));
}

// ---- What Hugging Face's own client has downloaded

// NULL if it does not know the revision.
static const char *client_commit(const HubFile *file) {
  const char *commit = revision_to_ask(file);
  if (!hub_is_commit(commit))
    commit =
        hub_client_commit(file->arena, file->source->repository, file->source->revision ?: "main");
  return commit && hub_is_commit(commit) ? commit : NULL;
}

// Links to the client's copy. If that goes away, the file is downloaded after all.
static Error *link_to_client(HubFile *file, const char *commit, const char *theirs) {
  const char *path = own_path(file);
  unlink(path);
  if (symlink(theirs, path) != 0) return error_from_errno("linking %s", path);
  Error *err = file_exists(commit_path(file))
                   ? NULL
                   : file_write(commit_path(file), bytes_of_string(commit));
  return err ?: file_write(side_path(file, "state"), bytes_of_string(file->digest.hex));
}

// Offline, a file that the client's snapshot lacks counts as absent, but that is not remembered.
static Error *obtain_file(HubFile *file) {
  const char *commit = client_commit(file);
  const char *snapshot =
      commit ? hub_client_snapshot(file->arena, file->source->repository, commit) : NULL;
  char *theirs = snapshot ? realpath(path_join(file->arena, snapshot, file->name), NULL) : NULL;
  if (theirs) {
    arena_defer(file->arena, free, theirs);
    Error *err = map_and_hash(file, theirs);
    // It names a large file by its SHA-256.
    const char *name = basename(theirs), *hex = file->digest.hex;
    const char *wanted = file->pin ? file->pin->hex : strlen(name) == strlen(hex) ? name : hex;
    if (!err && strcmp(wanted, hex) == 0) return link_to_client(file, commit, theirs);
    error_free(err);
  }
  if (!hub_client_is_offline()) return download_file(file);
  file->absent = !theirs && snapshot && directory_exists(snapshot);
  return file->absent ? NULL
                      : error_new(ERROR_ENVIRONMENT, "HF_HUB_OFFLINE is set, and no cache has it");
}

static Error *download_once(HubFile *file) {
  Error *err = directory_make(path_parent(file->arena, own_path(file)));
  if (err) return error_recode(err, ERROR_ENVIRONMENT);
  Arena *held = arena_create();
  if (!(err = file_lock(held, side_path(file, "lock"))) && !find_cached(file))
    err = obtain_file(file);
  arena_destroy(held);
  return err;
}

static Error *find_on_hub(HubFile *file) {
  const HubSource *source = file->source;
  if (!is_plain_path(source->repository, 2))
    return error_new(ERROR_INPUT, "\"%s\" is not a repository's name, such as \"owner/model\"",
                     source->repository);
  // It is escaped, in the URL and as a folder, so only "." and ".." are unsafe.
  if (source->revision && (!*source->revision || *source->revision == '.'))
    return error_new(ERROR_INPUT, "\"%s\" is not a branch, tag or commit", source->revision);
  const char *cache = environment_get("XDG_CACHE_HOME");
  if (!cache && !environment_get("HOME"))
    return error_new(ERROR_ENVIRONMENT, "set XDG_CACHE_HOME or HOME, to keep downloads in");
  if (!cache) cache = path_join(file->arena, getenv("HOME"), ".cache");
  file->folder =
      arena_printf(file->arena, "%s/tank/hub/%s/%s", cache, source->repository, revision_of(file));
  return find_cached(file) ? NULL : error_wrap(download_once(file), "downloading %s", file->name);
}

static Error *find_file(HubFile *file, json_t *digests) {
  const char *name = file->name;
  if (!is_file_name(name)) return error_new(ERROR_INPUT, "\"%s\" is not a file's name", name);
  const char *pin_text = json_string_value(json_object_get(file->source->pins, name));
  Digest pin;
  Error *err;
  if (pin_text && (err = digest_parse(pin_text, &pin))) return error_wrap(err, "%s's pin", name);
  if (pin_text) file->pin = arena_copy(file->arena, &pin, 1, sizeof pin);

  if ((err = file->source->folder ? map_and_hash(file, own_path(file)) : find_on_hub(file)))
    return err;
  if (file->absent) return error_new(ERROR_NOT_FOUND, "the hub has no %s for it", name);
  if (file->pin && !digest_equal(file->pin, &file->digest))
    return error_new(ERROR_INPUT, "%s has the digest %s, but is pinned to %s", name,
                     digest_text(&file->digest).text, digest_text(file->pin).text);
  json_object_set_new(digests, name, json_string(digest_text(&file->digest).text));
  return NULL;
}

Error *hub_map_file(Arena *arena, const HubSource *source, const char *name, Progress *progress,
                    json_t *digests, Bytes *out_bytes) {
  HubFile file = {arena, source, name, .progress = progress, .folder = source->folder};
  Error *err = find_file(&file, digests);
  if (!err) *out_bytes = file.bytes;
  return err;
}

Error *hub_find_file(Arena *arena, const HubSource *source, const char *name, Progress *progress,
                     json_t *digests, const char **out_path) {
  HubFile file = {arena_create(), source, name, .progress = progress, .folder = source->folder};
  Error *err = find_file(&file, digests);
  if (!err) *out_path = path_join(arena, file.folder, name);
  arena_destroy(file.arena);
  return err;
}

Error *hub_check_pins_used(const HubSource *source, const json_t *digests) {
  const char *pinned, *name;
  const json_t *digest;
  json_object_foreach ((json_t *)source->pins, pinned, digest) {
    if (json_object_get(digests, pinned)) continue;
    Suggestion suggestion = {.wanted = pinned};
    json_object_foreach ((json_t *)digests, name, digest) suggestion_offer(&suggestion, name);
    return suggestion_append(
        &suggestion, error_new(ERROR_INPUT, "%s is pinned, but is not among its files", pinned));
  }
  return NULL;
}
