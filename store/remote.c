// Opening a remote, and reading its documents.
#include <string.h>
#include <sys/param.h>

#include "store/names.h"
#include "store/ref.h"
#include "tank/artifact/outline.h"
#include "tank/base/text.h"
#include "tank/base/words.h"
#include "tank/os/parallel.h"

enum { DAMAGE_TRIES = 3, MANIFESTS_AT_ONCE = 64 };

// Each driver is defined as `<name>_driver`.
// clang-format off
#define SCHEMES(X) \
  X("file://", directory) X("http://", web) X("https://", web) \
  X("s3://", bucket) X("gs://", bucket) X("oci://", registry) \
  /* end */
// clang-format on

#define DECLARE(prefix, name) extern const Driver name##_driver;
SCHEMES(DECLARE)

#define ROW(prefix, name) {prefix, &name##_driver},
static const struct {
  const char *prefix;
  const Driver *driver;
} schemes[] = {SCHEMES(ROW)};

#define LISTED(prefix, name) " " prefix

Error *remote_open(Arena *arena, const char *location, RemoteOptions options, Remote **out_remote) {
  const char *separator = strstr(location, "://");
  const Driver *driver = separator ? NULL : &directory_driver;
  for (size_t i = 0; i < COUNT_OF(schemes); i++)
    if (strncasecmp(location, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
      driver = schemes[i].driver;
  if (!driver)
    return error_new(
        ERROR_INPUT,
        "no kind of remote starts with %.*s://; give a folder or one of" SCHEMES(LISTED),
        (int)(separator - location), location);
  Remote *remote = arena_alloc(arena, 1, sizeof *remote);
  remote->driver = driver;
  remote->options = options;
  char *trimmed = arena_strdup(arena, location);
  const char *start = trimmed + (separator ? separator - location + 3 : 0);
  for (char *end = trimmed + strlen(trimmed); end > start + 1 && end[-1] == '/';) *--end = '\0';
  if (!*start) return error_new(ERROR_INPUT, "\"%s\" names no remote", location);
  remote->name = trimmed;
  Error *err = driver->open(remote, arena, trimmed);
  if (!err) *out_remote = remote;
  return err;
}

const char *remote_name(const Remote *remote) { return remote->name; }

Traffic remote_traffic(const Remote *remote) {
  return (Traffic){remote->moved_bytes, remote->moved_blobs};
}

Error *remote_lock(Remote *remote, Arena *arena, Access access) {
  return remote->driver->lock ? remote->driver->lock(remote, arena, access) : NULL;
}

Error *remote_list_tags(Remote *remote, Arena *arena, const char ***out_tags, size_t *out_count) {
  Listing listing = {0};
  Error *err =
      remote->driver->list ? remote->driver->list(remote, arena, TAGS_FOLDER, &listing) : NULL;
  if (err) return err;
  Names tags = {0};
  for (size_t i = 0; i < listing.count; i++)
    if (name_is_valid(listing.items[i].name))
      *ARENA_PUSH(arena, tags.items, tags.count) = listing.items[i].name;
  words_sort(tags.items, tags.count);
  *out_tags = tags.items;
  *out_count = tags.count;
  return NULL;
}

Error *remote_list(Remote *remote, const Store *cache, Arena *arena, Selection selection,
                   Entries *out_entries) {
  Arena *held = arena_create();
  Error *err = remote_lock(remote, held, ACCESS_READ);
  if (!err) err = selection_resolve((Scope){remote, cache}, arena, selection, out_entries);
  arena_destroy(held);
  return err;
}

Error *remote_insist(Remote *remote, const Blob *blob, Error *(*attempt)(void *context),
                     void *context) {
  for (int tries = 1;; tries++) {
    Error *err = attempt(context);
    if (error_is(err, ERROR_NOT_FOUND)) {
      error_free(err);
      return blob_missing(blob);
    }
    if (!error_is(err, ERROR_DAMAGED) || tries == DAMAGE_TRIES) return err;
    progress_note(remote->options.progress, "%s: %s; fetching it again", remote->name,
                  err->message);
    error_free(err);
  }
}

// ---- Documents

typedef struct {
  Sink sink;
  Remote *remote;
  const Store *cache;
  const Blob *blob;
  Text text;
} Reading;

static Error *reading_write(Sink *sink, uint64_t offset, Bytes bytes) {
  Reading *reading = (Reading *)sink;
  if (offset + bytes.size > MIN(reading->blob->size_bytes, MAX_DOCUMENT_BYTES))
    return blob_damaged(reading->blob);
  reading->text.size = offset;
  text_append(&reading->text, bytes.data, bytes.size);
  return NULL;
}

static Error *read_from(Remote *remote, Reading *reading) {
  Arena *arena = arena_create();
  reading->sink = (Sink){.write = reading_write};
  reading->text.size = 0;
  Error *err = remote->driver->get(remote, arena, reading->blob, &reading->sink);
  arena_destroy(arena);
  if (err) return err;
  remote->moved_bytes += reading->text.size;
  remote->moved_blobs++;
  Digest found = digest_of(text_bytes(&reading->text));
  return digest_equal(&found, &reading->blob->digest) ? NULL : blob_damaged(reading->blob);
}

static Error *read_from_remote(void *context) {
  return read_from(((Reading *)context)->remote, context);
}

static Error *read_document(void *context, size_t index) {
  Reading *reading = (Reading *)context + index;
  Error *err = reading->cache ? read_from(reading->cache->files, reading) : NULL;
  if (reading->cache && !err) return NULL;
  error_free(err);
  if ((err = remote_insist(reading->remote, reading->blob, read_from_remote, reading))) return err;
  store_keep_document(reading->cache, &reading->blob->digest, text_bytes(&reading->text));
  return NULL;
}

Error *remote_read_documents(Remote *remote, const Store *cache, Arena *arena, Blobs blobs,
                             Bytes **out_documents) {
  Reading *readings = arena_alloc(arena, blobs.count, sizeof *readings);
  for (size_t i = 0; i < blobs.count; i++)
    readings[i] = (Reading){.remote = remote, .cache = cache, .blob = &blobs.items[i]};
  Error *err = parallel_try(TRANSFER_THREADS, blobs.count, read_document, readings);
  *out_documents = arena_alloc(arena, blobs.count, sizeof(Bytes));
  for (size_t i = 0; i < blobs.count; i++)
    (*out_documents)[i] = text_finish_bytes(&readings[i].text, arena);
  return err;
}

static Error *parse_manifest_of(Arena *arena, const Entry *entry, Bytes bytes, Manifest *manifest) {
  Error *err = manifest_parse(arena, bytes, manifest);
  if (!err && strcmp(manifest->entry.name, entry->name) != 0)
    err = error_new(ERROR_INPUT, "it is that of %s", manifest->entry.name);
  manifest->entry.tag = entry->tag;
  return error_wrap(err, "the manifest of %s", entry->name);
}

Error *remote_read_manifests(Remote *remote, Arena *arena, Entries entries,
                             Manifest **out_manifests) {
  Manifest *manifests = arena_alloc(arena, entries.count, sizeof *manifests);
  Error *err = NULL;
  for (size_t start = 0; !err && start < entries.count; start += MANIFESTS_AT_ONCE) {
    Arena *scratch = arena_create();
    Blob blobs[MANIFESTS_AT_ONCE];
    size_t count = MIN(MANIFESTS_AT_ONCE, entries.count - start);
    for (size_t i = 0; i < count; i++) blobs[i] = entry_blob(&entries.items[start + i]);
    Bytes *documents = NULL;
    err = remote_read_documents(remote, NULL, scratch, (Blobs){blobs, count}, &documents);
    for (size_t i = 0; !err && i < count; i++)
      err =
          parse_manifest_of(arena, &entries.items[start + i], documents[i], &manifests[start + i]);
    arena_destroy(scratch);
  }
  if (!err) *out_manifests = manifests;
  return err;
}

Error *remote_list_blobs(Remote *remote, Arena *arena, Entries entries, Blobs *manifests,
                         Blobs *layers) {
  Manifest *read = NULL;
  Error *err = remote_read_manifests(remote, arena, entries, &read);
  for (size_t i = 0; !err && i < entries.count; i++) {
    *ARENA_PUSH(arena, manifests->items, manifests->count) = entry_blob(&entries.items[i]);
    manifest_add_blobs(arena, &read[i], layers);
  }
  return err;
}
