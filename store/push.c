// Publishing: layers, then manifests, then the snapshot, then the tag. In that order, a reader
// never finds a reference to something that is not there yet.
#include <string.h>

#include "store/documents.h"
#include "store/first_push.h"
#include "store/lock.h"
#include "store/meter.h"
#include "store/remote.h"
#include "tank/os/parallel.h"

typedef struct {
  Remote *remote;
  Blobs blobs;
  bool *is_there;
} RemoteCheck;

static Error *check_one(void *context, size_t index) {
  const RemoteCheck *check = context;
  Arena *arena = arena_create();
  Error *err = check->remote->driver->has(check->remote, arena, &check->blobs.items[index],
                                          &check->is_there[index]);
  arena_destroy(arena);
  return err;
}

static Error *find_missing(Remote *remote, Arena *arena, Blobs blobs, Blobs *out_missing) {
  blobs_sort_unique(&blobs);
  RemoteCheck check = {remote, blobs, arena_alloc(arena, blobs.count, sizeof(bool))};
  Error *err = parallel_try(TRANSFER_THREADS, blobs.count, check_one, &check);
  *out_missing = (Blobs){0};
  for (size_t i = 0; i < blobs.count; i++)
    if (!check.is_there[i])
      *ARENA_PUSH(arena, out_missing->items, out_missing->count) = blobs.items[i];
  return err;
}

typedef struct {
  const Store *store;
  Blobs blobs;
  Meter meter;
} Batch;

typedef struct {
  Source source;
  Source *file;
  Meter *meter;
  uint64_t furthest;
} Upload;

static Error *upload_read(Source *source, uint64_t offset, void *buffer, size_t size) {
  Upload *upload = (Upload *)source;
  Error *err = upload->file->read(upload->file, offset, buffer, size);
  if (!err) meter_advance(upload->meter, &upload->furthest, offset, size);
  return err;
}

static Error *upload_one(void *context, size_t index) {
  Batch *batch = context;
  Remote *remote = batch->meter.remote;
  const Blob *blob = &batch->blobs.items[index];
  Upload upload = {{upload_read, blob->size_bytes}, .meter = &batch->meter};
  Arena *arena = arena_create();
  Error *err = blob_open(arena, batch->store->root, blob, &upload.file);
  if (!err) err = remote->driver->put(remote, arena, blob, &upload.source);
  if (error_is(err, ERROR_NOT_FOUND))
    err->code = ERROR_ENVIRONMENT;  // The folder, bucket or upload has been removed.
  if (!err) remote->moved_blobs++;
  arena_destroy(arena);
  return err;
}

static Error *send_missing(Remote *remote, const Store *store, Arena *arena, Blobs blobs) {
  Batch batch = {.store = store};
  Error *err = find_missing(remote, arena, blobs, &batch.blobs);
  if (err) return err;
  meter_start(&batch.meter, remote, "pushing", batch.blobs);
  if (!(err = parallel_try(TRANSFER_THREADS, batch.blobs.count, upload_one, &batch)))
    meter_finish(&batch.meter);
  return err;
}

static Error *begin_writing(Remote *remote, Arena *arena, const char *tag) {
  if (!remote->driver->put) return error_new(ERROR_INPUT, "this kind of remote can only be read");
  Error *err = tag_check(tag);
  return err ? err : remote_lock(remote, arena, ACCESS_WRITE);
}

static Error *check_entries(Arena *arena, Entries entries) {
  if (!entries.count)
    return error_new(ERROR_INPUT, "there is nothing to push; `tank gen` makes models");
  entries.items = arena_copy(arena, entries.items, entries.count, sizeof(Entry));
  entries_sort(entries);
  const Entry *repeat = entries_find_repeat(entries);
  return repeat ? error_new(ERROR_INPUT, "a tag cannot hold two versions of %s", repeat->name)
                : NULL;
}

static Error *push(Remote *remote, const Store *store, Arena *arena, Entries entries,
                   const char *tag, Digest *out_snapshot) {
  Blobs layers = {0}, manifests = {0};
  bool is_first;
  Error *err;
  if ((err = check_entries(arena, entries))) return err;
  if ((err = store_lock(store, arena, ACCESS_READ))) return err;
  if ((err = begin_writing(remote, arena, tag))) return err;
  if ((err = remote_list_blobs(store->files, arena, entries, &manifests, &layers))) return err;
  if ((err = tag_refuse_newer(remote, store, tag))) return err;
  if (remote->driver->probe && (err = remote->driver->probe(remote, arena))) return err;
  if ((err = first_push_begin(remote, arena, tag, &is_first))) return err;
  if ((err = send_missing(remote, store, arena, layers))) return err;
  if ((err = send_missing(remote, store, arena, manifests))) return err;
  if ((err = tag_update(remote, store, tag, TAG_MERGE, entries, out_snapshot))) return err;
  if (is_first) error_free(first_push_end(remote, arena));  // Or else gc removes the marker.
  if (strcmp(tag, TAG_LATEST) == 0) return NULL;
  // Failing to record the tag locally, as in a read-only store, does not fail the push.
  if ((err = tag_update(store->files, NULL, tag, TAG_MERGE, entries, NULL)))
    progress_note(remote->options.progress, "the store will not know this tag: %s", err->message);
  error_free(err);
  return NULL;
}

Error *remote_push(Remote *remote, const Store *store, Entries entries, const char *tag,
                   Digest *out_snapshot) {
  Arena *arena = arena_create();
  Error *err = push(remote, store, arena, entries, tag ? tag : TAG_LATEST, out_snapshot);
  arena_destroy(arena);
  return error_wrap(err, "pushing to %s", remote->name);
}

static Error *retag(Remote *remote, Arena *arena, const char *from, const char *tag,
                    Digest *out_snapshot) {
  Entries entries = {0};
  Blobs layers = {0}, manifests = {0}, missing;
  Error *err;
  if ((err = begin_writing(remote, arena, tag))) return err;
  if ((err = remote_list(remote, NULL, arena, (Selection){.tag = from}, &entries))) return err;
  if ((err = remote_list_blobs(remote, arena, entries, &manifests, &layers))) return err;
  if ((err = find_missing(remote, arena, layers, &missing))) return err;
  if (missing.count) return blob_missing(&missing.items[0]);
  return tag_update(remote, NULL, tag, TAG_REPLACE, entries, out_snapshot);
}

Error *remote_retag(Remote *remote, const char *from, const char *tag, Digest *out_snapshot) {
  if (!tag) tag = TAG_LATEST;
  Arena *arena = arena_create();
  Error *err = retag(remote, arena, from, tag, out_snapshot);
  arena_destroy(arena);
  return error_wrap(err, "%s stays where it is", tag);
}
