// Stores an artifact: its layers, then its manifest, then its name.
#include "store/lock.h"
#include "store/names.h"
#include "store/packing.h"
#include "store/store.h"
#include "tank/os/parallel.h"

typedef struct {
  const Store *store;
  PendingLayers layers;
} Put;

static Error *write_layer(const Store *store, PendingLayer *pending) {
  Hasher *hasher = hasher_create();
  for (size_t i = 0; i < pending->part_count; i++) hasher_update(hasher, pending->parts[i]);
  Blob *blob = &pending->layer.blob;
  blob->digest = hasher_finish(hasher);
  hasher_destroy(hasher);
  if (blob_is_intact(store->root, blob)) return NULL;
  return blob_write(store->root, blob, pending->parts, pending->part_count);
}

static Error *put_layer(void *context, size_t index) {
  const Put *put = context;
  return write_layer(put->store, &put->layers.items[index]);
}

static Error *put_all(const Store *store, Arena *arena, const Artifact *artifact, Entry *entry) {
  Put put = {.store = store};
  Error *err;
  if ((err = packing_plan(arena, artifact, MAX_LAYER_BYTES, &put.layers))) return err;
  if ((err = store_lock(store, arena, ACCESS_WRITE))) return err;
  // Twice the processors, so that they go on hashing while some threads wait for the disk.
  if ((err = parallel_try(2 * parallel_thread_count(), put.layers.count, put_layer, &put)))
    return err;

  Manifest manifest = {*entry, artifact_format(artifact)};
  for (size_t i = 0; i < put.layers.count; i++)
    *ARENA_PUSH(arena, manifest.layers, manifest.layer_count) = put.layers.items[i].layer;
  if ((err = store_raise_format(store, manifest.format))) return err;
  Bytes bytes = manifest_format(arena, &manifest);
  if (bytes.size > MAX_OCI_DOCUMENT_BYTES)
    return error_new(ERROR_INPUT, "its manifest is past the limit of %d MiB",
                     MAX_OCI_DOCUMENT_BYTES >> 20);
  *entry = manifest.entry;
  if ((err = write_layer(store, &(PendingLayer){{entry_blob(entry)}, &bytes, 1}))) return err;
  return names_write(store, (Entries){entry, 1});
}

Error *store_put(const Store *store, Arena *arena, const Artifact *artifact, Entry *out_entry) {
  Entry entry = {.name = arena_strdup(arena, artifact->name)};
  entry.labels =
      json_in_arena(arena, artifact->labels ? json_deep_copy(artifact->labels) : json_array());
  Arena *scratch = arena_create();
  Error *err = put_all(store, scratch, artifact, &entry);
  arena_destroy(scratch);
  if (!err) *out_entry = entry;
  return error_wrap(err, "storing %s", artifact->name);
}
