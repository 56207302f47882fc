// Fetching: manifests, then the layers that the store lacks, then the names and tags of the
// artifacts that are whole.
#include <stdlib.h>
#include <string.h>

#include "store/meter.h"
#include "store/names.h"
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
  Error *err = remote_insist(batch->meter.remote, download.blob, download_attempt, &download);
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

typedef struct {
  const Store *store;
  FetchMode mode;
  Blobs blobs;
  bool *is_there;
} Survey;

static void survey_one(void *context, size_t index) {
  const Survey *survey = context;
  const Blob *blob = &survey->blobs.items[index];
  bool is_trusted = survey->mode == FETCH_MISSING && blob->kind == BLOB_LAYER;
  survey->is_there[index] =
      (is_trusted ? blob_is_present : blob_is_sound)(survey->store->root, blob);
}

// Those of the settled `blobs` that the store lacks.
static Blobs find_lacking(const Store *store, Arena *arena, Blobs blobs, FetchMode mode) {
  Survey survey = {store, mode, blobs, arena_alloc(arena, blobs.count, sizeof(bool))};
  parallel_for(blobs.count, survey_one, &survey);
  Blobs lacking = {0};
  for (size_t i = 0; i < blobs.count; i++)
    if (!survey.is_there[i]) *ARENA_PUSH(arena, lacking.items, lacking.count) = blobs.items[i];
  return lacking;
}

typedef struct {
  Remote *remote;
  const Store *store;
  Arena *arena;
  FetchMode mode;
  Error *err;  // The first. Work goes on for the artifacts that it does not touch.
} Fetch;

static bool concerns_one_artifact(const Error *err) {
  return err->code == ERROR_DAMAGED || err->code == ERROR_INPUT || err->code == ERROR_NEWER;
}

// Returns those of `blobs` that did not arrive.
static Blobs bring(Fetch *fetch, Blobs blobs) {
  blobs_settle(&blobs);
  Blobs lacking = find_lacking(fetch->store, fetch->arena, blobs, fetch->mode);
  if (fetch->err && !concerns_one_artifact(fetch->err)) return lacking;
  Error *err = remote_download(fetch->remote, fetch->store, lacking);
  if (!err) return (Blobs){0};
  fetch->err = error_first(fetch->err, err);
  return find_lacking(fetch->store, fetch->arena, lacking, fetch->mode);
}

static bool lacks_any(Blobs lacking, const Manifest *manifest) {
  for (size_t i = 0; i < manifest->layer_count; i++)
    if (blobs_find(lacking, &manifest->layers[i].blob)) return true;
  return false;
}

// Returns the entries that are whole now, as their manifests describe them.
static Entries bring_artifacts(Fetch *fetch, Entries entries) {
  Arena *arena = fetch->arena;
  Blobs documents = {0}, layers = {0};
  for (size_t i = 0; i < entries.count; i++)
    *ARENA_PUSH(arena, documents.items, documents.count) = entry_blob(&entries.items[i]);
  Blobs lacking = bring(fetch, documents);

  Manifest **manifests = arena_alloc(arena, entries.count, sizeof *manifests);
  for (size_t i = 0; i < entries.count; i++) {
    Blob blob = entry_blob(&entries.items[i]);
    if (blobs_find(lacking, &blob)) continue;
    Entries one = {&entries.items[i], 1};
    fetch->err = error_first(fetch->err,
                             remote_read_manifests(fetch->store->files, arena, one, &manifests[i]));
    if (manifests[i]) manifest_add_blobs(arena, manifests[i], &layers);
  }
  lacking = bring(fetch, layers);

  Entries whole = {0};
  int format = 1;
  for (size_t i = 0; i < entries.count; i++) {
    if (!manifests[i] || lacks_any(lacking, manifests[i])) continue;
    *ARENA_PUSH(arena, whole.items, whole.count) = manifests[i]->entry;
    if (manifests[i]->format > format) format = manifests[i]->format;
  }
  Error *err = store_raise_format(fetch->store, arena, format);
  fetch->err = error_first(fetch->err, err);
  return err ? (Entries){0} : whole;
}

static Error *record_tags(const Store *store, Arena *arena, Entries entries, TagEdit edit) {
  while (entries.count) {
    const char *tag = entries.items[0].tag;
    Entries tagged = {0}, rest = {0};
    for (const Entry *entry = entries.items; entry < entries.items + entries.count; entry++) {
      if (!entry->tag) continue;
      Entries *side = tag && strcmp(entry->tag, tag) == 0 ? &tagged : &rest;
      *ARENA_PUSH(arena, side->items, side->count) = *entry;
    }
    Error *err = tag ? tag_update(store->files, NULL, tag, edit, tagged, NULL) : NULL;
    if (err) return err;
    entries = rest;
  }
  return NULL;
}

static Error *fetch_entries(Remote *remote, const Store *store, Entries entries, FetchMode mode,
                            TagEdit edit) {
  Fetch fetch = {remote, store, arena_create(), mode};
  Error *err = store_lock(store, fetch.arena, ACCESS_WRITE);
  if (!err) err = remote_lock(remote, fetch.arena, ACCESS_READ);
  if (!err) {
    Entries whole = bring_artifacts(&fetch, entries);
    err = record_tags(store, fetch.arena, whole, fetch.err ? TAG_MERGE : edit);
    err = error_first(names_write(store, whole), err);
  }
  arena_destroy(fetch.arena);
  return error_wrap(error_first(fetch.err, err), "fetching from %s", remote->name);
}

Error *remote_fetch_entries(Remote *remote, const Store *store, Entries entries, FetchMode mode) {
  return fetch_entries(remote, store, entries, mode, TAG_MERGE);
}

Error *remote_fetch(Remote *remote, const Store *store, Arena *arena, Selection selection,
                    FetchMode mode, Entries *out_entries) {
  Arena *held = arena_create();
  Entries entries = {0};
  Error *err = remote_lock(remote, held, ACCESS_READ);
  if (!err) err = remote_list(remote, store, arena, selection, &entries);
  if (!err)
    err =
        fetch_entries(remote, store, entries, mode, selection.ref_count ? TAG_MERGE : TAG_REPLACE);
  arena_destroy(held);
  if (!err && out_entries) *out_entries = entries;
  return err;
}
