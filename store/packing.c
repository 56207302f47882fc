// A large tensor is a blob of its own, so that artifacts share it. Small ones are packed, folder by
// folder, so that a change to one case leaves the weights and the other cases alone. The threshold
// for small is raised until the layers are few enough for any registry.
#include "store/packing.h"

#include <string.h>
#include <sys/param.h>

#include "tank/artifact/layout.h"
#include "tank/artifact/outline.h"
#include "tank/formats/npz.h"
#include "tank/os/file.h"

enum {
  FIRST_SMALL_BYTES = 1 << 20,
  LAST_SMALL_BYTES = 32 << 20,
  PACK_SIZE_FACTOR = 7,  // With its headers, the largest pack stays under MAX_LAYER_BYTES.
  MAX_PACK_ENTRIES = 4096,
  FIXED_LAYERS = 2,  // The config and the outline.
};

// A file, or the tensors of a pack.
typedef struct {
  const ArtifactFile *file;
  const char *pack_path;
  NpzEntry *entries;
  size_t entry_count;
  size_t size_bytes;
} Group;

typedef struct {
  Group *items;
  size_t count;
} Groups;

static Groups group_files(Arena *arena, ArtifactFiles files, size_t small_bytes) {
  Groups groups = {0};
  const char *folder = "";
  size_t open_pack = 0, pack_count = 0;  // Of `folder`.
  for (const ArtifactFile *file = files.items; file < files.items + files.count; file++) {
    size_t size_bytes = file->tensor ? tensor_size_bytes(file->tensor) : file->bytes->size;
    if (!file->tensor || size_bytes >= small_bytes) {
      *ARENA_PUSH(arena, groups.items, groups.count) = (Group){file, .size_bytes = size_bytes};
      continue;
    }
    const char *parent = path_parent(arena, file->path), *name = file->path + strlen(parent) + 1;
    if (strcmp(parent, folder) != 0) pack_count = 0;
    folder = parent;
    if (!pack_count || groups.items[open_pack].entry_count == MAX_PACK_ENTRIES ||
        groups.items[open_pack].size_bytes + size_bytes > PACK_SIZE_FACTOR * small_bytes) {
      open_pack = groups.count;
      ARENA_PUSH(arena, groups.items, groups.count)->pack_path =
          arena_printf(arena, PACK_PATH_FORMAT, folder, pack_count++);
    }
    Group *pack = &groups.items[open_pack];
    pack->size_bytes += size_bytes;
    *ARENA_PUSH(arena, pack->entries, pack->entry_count) =
        (NpzEntry){arena_strndup(arena, name, strlen(name) - strlen(".npy")), *file->tensor};
  }
  return groups;
}

static size_t count_layers(Groups groups, size_t chunk_bytes) {
  size_t count = FIXED_LAYERS;
  for (size_t i = 0; i < groups.count; i++) count += 1 + groups.items[i].size_bytes / chunk_bytes;
  return count;
}

static Groups choose_groups(Arena *arena, ArtifactFiles files, size_t chunk_bytes) {
  Groups best = group_files(arena, files, FIRST_SMALL_BYTES);
  for (size_t small_bytes = 2 * (size_t)FIRST_SMALL_BYTES;
       small_bytes <= LAST_SMALL_BYTES && count_layers(best, chunk_bytes) > PORTABLE_REFERENCES;
       small_bytes *= 2) {
    Groups coarser = group_files(arena, files, small_bytes);
    if (coarser.count < best.count) best = coarser;
  }
  return best;
}

static void add_layer(Arena *arena, PendingLayers *layers, Layer layer, const Bytes *parts,
                      size_t count) {
  for (size_t i = 0; i < count; i++) layer.blob.size_bytes += parts[i].size;
  *ARENA_PUSH(arena, layers->items, layers->count) =
      (PendingLayer){layer, arena_copy(arena, parts, count, sizeof *parts), count};
}

static void add_file(Arena *arena, PendingLayers *layers, const ArtifactFile *file,
                     size_t chunk_bytes) {
  Bytes parts[2];
  layout_contents(arena, file, parts);
  if (parts[0].size + parts[1].size <= chunk_bytes) {
    add_layer(arena, layers, (Layer){{.title = file->path}, LAYER_FILE}, parts, 2);
    return;
  }
  Bytes rest = parts[1];
  for (size_t i = 0; rest.size; i++, parts[0].size = 0) {
    parts[1] = (Bytes){rest.data, MIN(rest.size, chunk_bytes - parts[0].size)};
    const char *title = arena_printf(arena, CHUNK_PATH_FORMAT, file->path, i);
    add_layer(arena, layers, (Layer){{.title = title}, LAYER_CHUNK, file->path}, parts, 2);
    rest = (Bytes){rest.data + parts[1].size, rest.size - parts[1].size};
  }
}

Error *packing_plan(Arena *arena, const Artifact *artifact, size_t chunk_bytes,
                    PendingLayers *out_layers) {
  Bytes config = bytes_of_string(EMPTY_CONFIG), outline;
  ArtifactFiles files;
  Error *err;
  if ((err = outline_format(arena, artifact, &outline))) return err;
  if ((err = layout_list(arena, artifact, &files))) return err;

  PendingLayers layers = {0};
  add_layer(arena, &layers, (Layer){.role = LAYER_CONFIG}, &config, 1);
  add_layer(arena, &layers, (Layer){{.title = OUTLINE_PATH}, LAYER_FILE}, &outline, 1);
  Groups groups = choose_groups(arena, files, chunk_bytes);
  for (const Group *group = groups.items; group < groups.items + groups.count; group++) {
    if (group->file) {
      add_file(arena, &layers, group->file, chunk_bytes);
      continue;
    }
    Bytes *parts;
    size_t count;
    if ((err = npz_format(arena, group->entries, group->entry_count, &parts, &count))) return err;
    add_layer(arena, &layers, (Layer){{.title = group->pack_path}, LAYER_PACK}, parts, count);
  }
  if (layers.count > MAX_LAYERS)
    return error_new(ERROR_INPUT, "it would take %zu blobs; the limit is %d", layers.count,
                     MAX_LAYERS);
  *out_layers = layers;
  return NULL;
}
