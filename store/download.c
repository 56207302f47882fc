#include "store/download.h"

#include <stdlib.h>

#include "store/documents.h"
#include "store/meter.h"
#include "tank/os/parallel.h"

typedef struct {
  const Store *store;
  Blobs blobs;
  Meter meter;
  Error **damage;  // For each blob.
} Batch;

typedef struct {
  Sink sink;
  Batch *batch;
  const Blob *blob;
  Sink *file;
  uint64_t furthest;
} Download;

static Error *download_write(Sink *sink, uint64_t offset, Bytes bytes) {
  Download *download = (Download *)sink;
  download->file->held_bytes = offset;
  Error *err = sink_append(download->file, bytes);
  if (!err) meter_advance(&download->batch->meter, &download->furthest, offset, bytes.size);
  return err;
}

static Error *download_fill(void *context, Sink *file) {
  Download *download = context;
  Remote *remote = download->batch->meter.remote;
  download->file = file;
  download->sink = (Sink){download_write, file->held_bytes};
  Arena *arena = arena_create();
  Error *err = remote->driver->get(remote, arena, download->blob, &download->sink);
  arena_destroy(arena);
  if (!err) remote->moved_blobs++;
  return err;
}

static Error *download_attempt(void *context) {
  Download *download = context;
  return blob_receive(download->batch->store->root, download->blob, download_fill, download);
}

static Error *download_one(void *context, size_t index) {
  Batch *batch = context;
  Download download = {.batch = batch, .blob = &batch->blobs.items[index]};
  Error *err = remote_retry(batch->meter.remote, download.blob, download_attempt, &download);
  if (!error_is(err, ERROR_DAMAGED)) return err;
  batch->damage[index] = err;
  return NULL;
}

Error *remote_download(Remote *remote, const Store *store, Blobs blobs) {
  Batch batch = {store, blobs, .damage = memory_alloc(blobs.count, sizeof(Error *))};
  meter_start(&batch.meter, remote, "fetching", blobs);
  Error *err = parallel_try(TRANSFER_THREADS, blobs.count, download_one, &batch);
  for (size_t i = 0; i < blobs.count; i++) err = error_first(err, batch.damage[i]);
  free(batch.damage);
  if (!err) meter_finish(&batch.meter);
  return err;
}
