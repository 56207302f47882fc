// Fetching: manifests, then the layers that the store lacks, then the names and tags of the
// artifacts that are whole.
#include <string.h>

#include "store/documents.h"
#include "store/download.h"
#include "store/lock.h"
#include "store/names.h"
#include "store/remote.h"
#include "tank/os/parallel.h"

typedef struct {
  const Store *store;
  FetchMode mode;
  Blobs blobs;
  bool *is_there;
} LocalCheck;

static void check_one(void *context, size_t index) {
  const LocalCheck *check = context;
  const Blob *blob = &check->blobs.items[index];
  bool is_trusted = check->mode == FETCH_MISSING && blob->kind == BLOB_LAYER;
  check->is_there[index] =
      (is_trusted ? blob_is_present : blob_is_intact)(check->store->root, blob);
}

// Those of the sorted `blobs` that the store lacks.
static Blobs find_missing(const Store *store, Arena *arena, Blobs blobs, FetchMode mode) {
  LocalCheck check = {store, mode, blobs, arena_alloc(arena, blobs.count, sizeof(bool))};
  parallel_for(blobs.count, check_one, &check);
  Blobs lacking = {0};
  for (size_t i = 0; i < blobs.count; i++)
    if (!check.is_there[i]) *ARENA_PUSH(arena, lacking.items, lacking.count) = blobs.items[i];
  return lacking;
}

typedef struct {
  Remote *remote;
  const Store *store;
  Arena *arena;
  FetchMode mode;
  Error *err;  // The first error. The artifacts that it does not affect are still fetched.
} Fetch;

static bool concerns_one_artifact(const Error *err) {
  return err->code == ERROR_DAMAGED || err->code == ERROR_INPUT || err->code == ERROR_NEWER;
}

// Returns those of `blobs` that did not arrive.
static Blobs fetch_blobs(Fetch *fetch, Blobs blobs) {
  blobs_sort_unique(&blobs);
  Blobs lacking = find_missing(fetch->store, fetch->arena, blobs, fetch->mode);
  if (fetch->err && !concerns_one_artifact(fetch->err)) return lacking;
  Error *err = remote_download(fetch->remote, fetch->store, lacking);
  if (!err) return (Blobs){0};
  fetch->err = error_first(fetch->err, err);
  return find_missing(fetch->store, fetch->arena, lacking, fetch->mode);
}

static bool lacks_any(Blobs lacking, const Manifest *manifest) {
  for (size_t i = 0; i < manifest->layer_count; i++)
    if (blobs_find(lacking, &manifest->layers[i].blob)) return true;
  return false;
}

// Returns the entries that are whole now, as their manifests describe them.
static Entries fetch_artifacts(Fetch *fetch, Entries entries) {
  Arena *arena = fetch->arena;
  Blobs documents = {0}, layers = {0};
  for (size_t i = 0; i < entries.count; i++)
    *ARENA_PUSH(arena, documents.items, documents.count) = entry_blob(&entries.items[i]);
  Blobs lacking = fetch_blobs(fetch, documents);

  Manifest **manifests = arena_alloc(arena, entries.count, sizeof *manifests);
  for (size_t i = 0; i < entries.count; i++) {
    Blob blob = entry_blob(&entries.items[i]);
    if (blobs_find(lacking, &blob)) continue;
    Entries one = {&entries.items[i], 1};
    fetch->err = error_first(fetch->err,
                             remote_read_manifests(fetch->store->files, arena, one, &manifests[i]));
    if (manifests[i]) manifest_add_blobs(arena, manifests[i], &layers);
  }
  lacking = fetch_blobs(fetch, layers);

  Entries whole = {0};
  int format = 1;
  for (size_t i = 0; i < entries.count; i++) {
    if (!manifests[i] || lacks_any(lacking, manifests[i])) continue;
    *ARENA_PUSH(arena, whole.items, whole.count) = manifests[i]->entry;
    if (manifests[i]->format > format) format = manifests[i]->format;
  }
  Error *err = store_raise_format(fetch->store, format);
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
    Entries whole = fetch_artifacts(&fetch, entries);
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
