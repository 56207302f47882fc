// Loads an artifact. Blobs are hashed through a small buffer and then mapped, so that only the
// pages which a caller touches count as its memory.
#include <string.h>

#include "store/documents.h"
#include "store/lock.h"
#include "store/store.h"
#include "tank/artifact/layout.h"
#include "tank/artifact/outline.h"
#include "tank/os/file.h"
#include "tank/os/parallel.h"

typedef struct {
  const Store *store;
  Blobs blobs;
} Check;

static Error *verify_one(void *context, size_t index) {
  const Check *check = context;
  return blob_verify(check->store->root, &check->blobs.items[index]);
}

static Error *read_outline(const Store *store, Arena *arena, const Manifest *manifest,
                           Artifact *artifact) {
  const Blob *blob = &manifest->layers[1].blob;
  if (strcmp(blob->title, OUTLINE_PATH) != 0)
    return error_new(ERROR_INPUT, "its first layer is not " OUTLINE_PATH);
  Bytes bytes;
  Error *err;
  if ((err = blob_verify(store->root, blob))) return err;
  if ((err = file_map(arena, blob_path(arena, store->root, &blob->digest), &bytes))) return err;
  if ((err = outline_parse(arena, bytes, artifact))) return err;
  if (strcmp(artifact->name, manifest->entry.name) == 0) return NULL;
  return error_new(ERROR_INPUT, OUTLINE_PATH " is that of %s", artifact->name);
}

// Maps the file that starts at layer `*at`, and moves past it.
static Error *map_file(const Store *store, const Manifest *manifest, size_t *at, FileTree *tree) {
  const Layer *first = &manifest->layers[*at], *end = manifest->layers + manifest->layer_count;
  const char **paths = NULL;
  size_t count = 0;
  for (const Layer *layer = first; layer < end; layer++) {
    if (count && !(first->whole && layer->whole && strcmp(first->whole, layer->whole) == 0)) break;
    *ARENA_PUSH(tree->arena, paths, count) =
        blob_path(tree->arena, store->root, &layer->blob.digest);
  }
  *at += count;
  Bytes bytes;
  Error *err = file_map_joined(tree->arena, paths, count, &bytes);
  if (err) return err;
  if (first->role == LAYER_PACK) return tree_add_pack(tree, first->blob.title, bytes, true);
  tree_add(tree, first->whole ? first->whole : first->blob.title, bytes);
  return NULL;
}

static Error *fill_outline(const Store *store, Arena *arena, const Manifest *manifest,
                           Artifact *artifact) {
  Check check = {.store = store};
  manifest_add_blobs(arena, manifest, &check.blobs);
  blobs_sort_unique(&check.blobs);
  FileTree tree = {.arena = arena};
  Error *err = parallel_try(parallel_thread_count(), check.blobs.count, verify_one, &check);
  for (size_t at = 2; !err && at < manifest->layer_count;)
    err = map_file(store, manifest, &at, &tree);
  return err ? err : layout_fill(&tree, artifact);
}

static Error *fill_ir(const Store *store, Arena *arena, const Manifest *manifest,
                      Artifact *artifact) {
  size_t first = 0;
  for (size_t at = 2; at < manifest->layer_count; at++) {
    const Layer *layer = &manifest->layers[at];
    if (strcmp(layer->whole ? layer->whole : layer->blob.title, IR_PATH) != 0) continue;
    Error *err = blob_verify(store->root, &layer->blob);
    if (err) return err;
    if (!first) first = at;
  }
  FileTree tree = {.arena = arena};
  Error *err = first ? map_file(store, manifest, &first, &tree) : NULL;
  if (err) return err;
  const Bytes *ir = tree_find(&tree, IR_PATH);
  if (ir) artifact->ir = *ir;
  return ir ? NULL : error_new(ERROR_INPUT, "it has no " IR_PATH);
}

typedef Error *Filler(const Store *store, Arena *arena, const Manifest *manifest,
                      Artifact *artifact);

static Error *load(const Store *store, Arena *arena, Entry entry, Filler *fill,
                   Artifact *out_artifact) {
  Arena *held = arena_create();
  Manifest *manifest = NULL;
  Artifact artifact;
  Error *err = store_lock(store, held, ACCESS_READ);
  if (!err) err = remote_read_manifests(store->files, held, (Entries){&entry, 1}, &manifest);
  if (!err) err = read_outline(store, arena, manifest, &artifact);
  if (!err && fill) err = fill(store, arena, manifest, &artifact);
  arena_destroy(held);
  if (!err) *out_artifact = artifact;
  if (!error_is(err, ERROR_DAMAGED)) return error_wrap(err, "%s", entry.name);
  Error *with_hint = error_new(ERROR_DAMAGED, "%s: %s; generate or fetch the model again",
                               entry.name, err->message);
  error_free(err);
  return with_hint;
}

Error *store_load(const Store *store, Arena *arena, const Entry *entry, Artifact *out_artifact) {
  return load(store, arena, *entry, fill_outline, out_artifact);
}

Error *store_load_outline(const Store *store, Arena *arena, const Entry *entry,
                          Artifact *out_artifact) {
  return load(store, arena, *entry, NULL, out_artifact);
}

Error *store_load_ir(const Store *store, Arena *arena, const Entry *entry, Artifact *out_artifact) {
  return load(store, arena, *entry, fill_ir, out_artifact);
}
