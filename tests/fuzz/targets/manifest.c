// What a remote sends: a manifest or a snapshot's index, or a bundle of an artifact's files.
#include "store/manifest.h"

#include <string.h>

#include "store/snapshot.h"
#include "tank/artifact/demand.h"
#include "tank/artifact/layout.h"
#include "tank/artifact/outline.h"
#include "tank/artifact/state.h"
#include "tank/os/file.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/fuzz.h"

static void check_entry(Arena *arena, const Entry *entry) {
  Entry again;
  REQUIRE(name_is_valid(entry->name));
  json_t *descriptor = json_in_arena(arena, entry_to_descriptor(entry));
  REQUIRE_OK(entry_from_descriptor(arena, descriptor, &again));
  REQUIRE(json_equal(descriptor, json_in_arena(arena, entry_to_descriptor(&again))));
}

static void check_manifest(Arena *arena, Manifest *manifest) {
  Manifest again;
  Bytes bytes = manifest_format(arena, manifest);
  REQUIRE_OK(manifest_parse(arena, bytes, &again));
  REQUIRE(fuzz_same_bytes(bytes, manifest_format(arena, &again)));
  for (size_t i = 1; i < manifest->layer_count; i++) {
    const char *path = arena_printf(arena, "/%s/", manifest->layers[i].blob.title);
    REQUIRE(!strstr(path, "/../") && !strstr(path, "//"));
  }
}

static Error *read_document(Arena *arena, Bytes input) {
  Manifest manifest;
  Error *err = manifest_parse(arena, input, &manifest);
  if (!err) check_manifest(arena, &manifest);
  error_free(err);
  Snapshot snapshot = {0};
  Names wanted = {(const char *[]){"model"}, input.size % 2};
  if ((err = index_parse(arena, input, input.size % 3, wanted, &snapshot))) return err;
  for (size_t i = 0; i < snapshot.entries.count; i++)
    check_entry(arena, &snapshot.entries.items[i]);
  return NULL;
}

static Error *read_artifact(Arena *arena, Bytes outline, Bundle bundle) {
  Artifact artifact, again;
  FileTree tree = {.arena = arena};
  Error *err = outline_parse(arena, outline, &artifact);
  for (const Attachment *file = bundle.members; !err && file < bundle.members + bundle.count;
       file++)
    if (path_has_extension(file->path, ".npz"))
      err = tree_add_pack(&tree, file->path, file->bytes, true);
    else
      tree_add(&tree, file->path, file->bytes);
  if (err || (err = layout_fill(&tree, &artifact))) return err;

  REQUIRE_OK(outline_format(arena, &artifact, &outline));
  REQUIRE_OK(outline_parse(arena, outline, &again));
  for (size_t i = 0; i < artifact.weight_count; i++) fuzz_check_tensor(&artifact.weights[i].tensor);
  error_free(demands_check(artifact.demands, &(Counter){"dispatches", 1}, 1));
  for (size_t i = 0; !err && i < artifact.case_count; i++)
    err = state_check_inputs(&artifact, &artifact.cases[i]);
  return err;
}

Error *fuzz_manifest(Arena *arena, Bytes input) {
  Bundle bundle = bundle_split(arena, input);
  const Bytes *outline = bundle_find(bundle, OUTLINE_PATH);
  return outline ? read_artifact(arena, *outline, bundle) : read_document(arena, input);
}
