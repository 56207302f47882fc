// The cache has a folder for each repository and revision, laid out as the repository is. Beside
// each file NAME, .NAME.state holds the digest that it arrived with, or says that the hub lacks it.
// Both appear by rename, so readers take no lock; writers lock .NAME.lock, so that only one
// downloads.
#include "gen/checkpoint/hub.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "tank/digest.h"
#include "tank/environment.h"
#include "tank/file.h"
#include "tank/http.h"

#define ABSENT "absent"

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

static const char *revision_of(const HubFile *file) {
  return url_escape(file->arena, file->source->revision ? file->source->revision : "main", "");
}

static const char *side_path(const HubFile *file, const char *suffix) {
  return arena_printf(file->arena, "%s/.%s.%s", file->folder, file->name, suffix);
}

static Error *map_and_hash(HubFile *file) {
  Error *err =
      file_map(file->arena, path_join(file->arena, file->folder, file->name), &file->bytes);
  if (!err) file->digest = digest_of(file->bytes);
  return err;
}

// A copy that is damaged, or is not the pinned one, counts as no copy.
static bool find_cached(HubFile *file) {
  Bytes state = {0};
  Error *err = file_read(file->arena, side_path(file, "state"), sizeof(Digest), &state);
  file->absent = !err && !file->pin && strcmp((const char *)state.data, ABSENT) == 0;
  if (!err && !file->absent) err = map_and_hash(file);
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

static Error *request_file(HubFile *file, Download *download) {
  Arena *arena = file->arena;
  const char *endpoint =
      environment_get("HF_ENDPOINT") ? getenv("HF_ENDPOINT") : "https://huggingface.co";
  int length = (int)strlen(endpoint);
  if (endpoint[length - 1] == '/') length--;
  HttpRequest request = {
      .url = arena_printf(arena, "%.*s/%s/resolve/%s/%s", length, endpoint,
                          file->source->repository, revision_of(file), file->name),
      .credentials.bearer = environment_get("HF_TOKEN"),
      .sink = &download->sink,
  };
  HttpResponse response;
  Error *err = http_send(http_client_create(arena, file->progress), arena, &request, &response);
  if (response.status == 401 || response.status == 403)
    return error_wrap(err, "the hub refuses %s (check the name, and set HF_TOKEN if it is private)",
                      file->source->repository);
  if (err) return error_is(err, ERROR_TRANSIENT) ? error_recode(err, ERROR_ENVIRONMENT) : err;
  uint64_t size_bytes = download->sink.held_bytes;
  progress_advance(file->progress, download->label, size_bytes, size_bytes);
  return NULL;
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
  const char *path = path_join(file->arena, file->folder, file->name);
  Error *err = request_file(file, &download);
  file->absent = error_is(err, ERROR_NOT_FOUND);
  if (!err && (fsync(download.fd) != 0 || rename(download.path, path) != 0))
    err = error_from_errno("writing %s", path);
  close(download.fd);
  if (err) unlink(download.path);

  if (file->absent) {
    error_free(err);
    // Without config.json there is no such model yet, which is not worth remembering.
    if (!file_exists(path_join(file->arena, file->folder, "config.json"))) return NULL;
  } else if (err || (err = map_and_hash(file))) {
    return err;
  }
  return file_write(side_path(file, "state"),
                    bytes_of_string(file->absent ? ABSENT : file->digest.hex));
}

static Error *download_once(HubFile *file) {
  Error *err = directory_make(file->folder);
  if (err) return error_recode(err, ERROR_ENVIRONMENT);
  const char *path = side_path(file, "lock");
  int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock < 0) return error_from_errno("%s", path);
  while (!err && flock(lock, LOCK_EX) != 0)
    if (errno != EINTR) err = error_from_errno("locking %s", path);
  if (!err && !find_cached(file)) err = download_file(file);
  close(lock);
  return err;
}

static Error *find_on_hub(HubFile *file) {
  const HubSource *source = file->source;
  if (!is_plain_path(source->repository, 2))
    return error_new(ERROR_INPUT, "\"%s\" is not a repository's name, such as \"owner/model\"",
                     source->repository);
  if (source->revision && !is_plain_path(source->revision, INT8_MAX))
    return error_new(ERROR_INPUT, "\"%s\" is not a branch, tag or commit", source->revision);
  const char *cache = environment_get("XDG_CACHE_HOME");
  if (!cache && !environment_get("HOME"))
    return error_new(ERROR_ENVIRONMENT, "set XDG_CACHE_HOME or HOME, to keep downloads in");
  if (!cache) cache = path_join(file->arena, getenv("HOME"), ".cache");
  file->folder =
      arena_printf(file->arena, "%s/tank/hub/%s/%s", cache, source->repository, revision_of(file));
  return find_cached(file) ? NULL : error_wrap(download_once(file), "downloading %s", file->name);
}

Error *hub_map_file(Arena *arena, const HubSource *source, const char *name, Progress *progress,
                    json_t *digests, Bytes *out_bytes) {
  if (!is_plain_path(name, 1)) return error_new(ERROR_INPUT, "\"%s\" is not a file's name", name);
  HubFile file = {arena, source, name, .progress = progress, .folder = source->folder};
  const char *pin_text = json_string_value(json_object_get(source->pins, name));
  Digest pin;
  Error *err;
  if (pin_text && (err = digest_parse(pin_text, &pin))) return error_wrap(err, "%s's pin", name);
  if (pin_text) file.pin = &pin;

  if ((err = source->folder ? map_and_hash(&file) : find_on_hub(&file))) return err;
  if (file.absent) return error_new(ERROR_NOT_FOUND, "the hub has no %s for it", name);
  if (file.pin && !digest_equal(&pin, &file.digest))
    return error_new(ERROR_INPUT, "%s has the digest %s, but is pinned to %s", name,
                     digest_text(&file.digest).text, digest_text(&pin).text);
  json_object_set_new(digests, name, json_string(digest_text(&file.digest).text));
  *out_bytes = file.bytes;
  return NULL;
}
