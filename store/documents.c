#include "store/documents.h"

#include <string.h>
#include <sys/param.h>

#include "store/lock.h"
#include "tank/base/text.h"
#include "tank/os/parallel.h"

enum { DAMAGE_TRIES = 3, MANIFESTS_AT_ONCE = 64 };

void store_keep_document(const Store *cache, const Digest *digest, Bytes bytes) {
  if (!cache) return;
  Arena *held = arena_create();
  Error *err = store_lock(cache, held, ACCESS_WRITE);
  error_free(err ? err : blob_write(cache->root, &(Blob){*digest, bytes.size}, &bytes, 1));
  arena_destroy(held);
}

Error *remote_retry(Remote *remote, const Blob *blob, Error *(*attempt)(void *context),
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

typedef struct {
  Sink sink;
  Remote *remote;
  const Store *cache;
  const Blob *blob;
  Text text;
} DocumentRead;

static Error *document_write(Sink *sink, uint64_t offset, Bytes bytes) {
  DocumentRead *document = (DocumentRead *)sink;
  if (offset + bytes.size > MIN(document->blob->size_bytes, MAX_OCI_DOCUMENT_BYTES))
    return blob_damaged(document->blob);
  document->text.size = offset;
  text_append(&document->text, bytes.data, bytes.size);
  return NULL;
}

static Error *read_from(Remote *remote, DocumentRead *document) {
  Arena *arena = arena_create();
  document->sink = (Sink){.write = document_write};
  document->text.size = 0;
  Error *err = remote->driver->get(remote, arena, document->blob, &document->sink);
  arena_destroy(arena);
  if (err) return err;
  remote->moved_bytes += document->text.size;
  remote->moved_blobs++;
  Digest found = digest_of(text_bytes(&document->text));
  return digest_equal(&found, &document->blob->digest) ? NULL : blob_damaged(document->blob);
}

static Error *read_from_remote(void *context) {
  return read_from(((DocumentRead *)context)->remote, context);
}

static Error *read_document(void *context, size_t index) {
  DocumentRead *document = (DocumentRead *)context + index;
  Error *err = document->cache ? read_from(document->cache->files, document) : NULL;
  if (document->cache && !err) return NULL;
  error_free(err);
  if ((err = remote_retry(document->remote, document->blob, read_from_remote, document)))
    return err;
  store_keep_document(document->cache, &document->blob->digest, text_bytes(&document->text));
  return NULL;
}

Error *remote_read_documents(Remote *remote, const Store *cache, Arena *arena, Blobs blobs,
                             Bytes **out_documents) {
  DocumentRead *documents = arena_alloc(arena, blobs.count, sizeof *documents);
  for (size_t i = 0; i < blobs.count; i++)
    documents[i] = (DocumentRead){.remote = remote, .cache = cache, .blob = &blobs.items[i]};
  Error *err = parallel_try(TRANSFER_THREADS, blobs.count, read_document, documents);
  *out_documents = arena_alloc(arena, blobs.count, sizeof(Bytes));
  for (size_t i = 0; i < blobs.count; i++)
    (*out_documents)[i] = text_finish_bytes(&documents[i].text, arena);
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
