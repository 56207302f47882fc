#include "store/snapshot.h"

#include <stdlib.h>

#include "store/documents.h"
#include "tank/os/parallel.h"

#define SNAPSHOT_TYPE "application/vnd.tank.snapshot"

enum {
  // It stays 1 even for models of a newer format, so that an old release can still find the old
  // models.
  SNAPSHOT_FORMAT = 1,
  BRANCHES = 64,
  MAX_DEPTH = 4,
  MAX_ENTRIES = 500000,
  MAX_INDEXES = 20000,
  MAX_SNAPSHOT_BYTES = 256 << 20,
};

static long branch_of(const char *name, size_t depth) {
  Digest digest = digest_of(bytes_of_string(name));
  digest.hex[2 * depth + 2] = '\0';
  return strtol(digest.hex + 2 * depth, NULL, 16) % BRANCHES;
}

// ---- Reading

static bool is_wanted(const char *branch, size_t depth, Names wanted) {
  if (!wanted.count || wanted.count > BRANCHES) return true;
  for (size_t i = 0; i < wanted.count; i++)
    if (branch_of(wanted.items[i], depth) == strtol(branch, NULL, 10)) return true;
  return false;
}

static Error *parse_child(Arena *arena, json_t *descriptor, size_t depth, Names wanted,
                          Snapshot *snapshot) {
  const char *branch = annotation_of(descriptor, "tank.branch");
  Entries *entries = &snapshot->entries;
  if (entries->count >= MAX_ENTRIES || snapshot->indexes.count >= MAX_INDEXES || depth >= MAX_DEPTH)
    return error_new(ERROR_INPUT, "it is past the limits of %d entries, %d indexes or %d levels",
                     MAX_ENTRIES, MAX_INDEXES, MAX_DEPTH);
  if (!branch)
    return entry_from_descriptor(arena, descriptor,
                                 ARENA_PUSH(arena, entries->items, entries->count));
  Blob child = {.kind = BLOB_INDEX};
  Error *err = descriptor_parse(descriptor, MAX_OCI_DOCUMENT_BYTES, &child);
  if (!err && is_wanted(branch, depth, wanted))
    *ARENA_PUSH(arena, snapshot->indexes.items, snapshot->indexes.count) = child;
  return err;
}

Error *index_parse(Arena *arena, Bytes bytes, size_t depth, Names wanted, Snapshot *snapshot) {
  Arena *scratch = arena_create();
  json_t *document = NULL;
  Error *err = json_parse(scratch, "index", bytes, &document);
  if (!err) err = oci_document_check_format(document, NULL);
  json_t *children = json_object_get(document, "manifests");
  if (!err && !json_is_array(children)) {
    Manifest manifest;
    if (!(err = manifest_parse(arena, bytes, &manifest)))
      *ARENA_PUSH(arena, snapshot->entries.items, snapshot->entries.count) = manifest.entry;
  }
  for (size_t i = 0; !err && i < json_array_size(children); i++)
    err = parse_child(arena, json_array_get(children, i), depth, wanted, snapshot);
  arena_destroy(scratch);
  return err;
}

// Each level of the tree is read in parallel.
static Error *read_levels(Remote *remote, const Store *cache, Arena *arena, Names wanted,
                          Snapshot *snapshot) {
  uint64_t total_bytes = 0;
  Error *err = NULL;
  for (size_t depth = 0, start = 0; !err && start < snapshot->indexes.count; depth++) {
    Blobs level = {snapshot->indexes.items + start, snapshot->indexes.count - start};
    start += level.count;
    for (size_t i = 0; depth && i < level.count; i++) total_bytes += level.items[i].size_bytes;
    if (total_bytes > MAX_SNAPSHOT_BYTES)
      return error_new(ERROR_INPUT, "it is larger than the limit of %d MiB",
                       MAX_SNAPSHOT_BYTES >> 20);
    Arena *scratch = arena_create();
    Bytes *documents = NULL;
    err = remote_read_documents(remote, cache, scratch, level, &documents);
    for (size_t i = 0; !err && i < level.count; i++)
      err = index_parse(arena, documents[i], depth, wanted, snapshot);
    arena_destroy(scratch);
  }
  if (err) return err;
  entries_sort(snapshot->entries);
  const Entry *repeat = entries_find_repeat(snapshot->entries);
  return repeat ? error_new(ERROR_INPUT, "it has two entries called %s", repeat->name) : NULL;
}

Error *snapshot_read(Remote *remote, const Store *cache, Arena *arena, const Digest *root,
                     Names wanted, Snapshot *out_snapshot) {
  *out_snapshot = (Snapshot){0};
  *ARENA_PUSH(arena, out_snapshot->indexes.items, out_snapshot->indexes.count) =
      (Blob){*root, BLOB_SIZE_UNKNOWN, BLOB_INDEX};
  return error_wrap(read_levels(remote, cache, arena, wanted, out_snapshot), "snapshot %.19s",
                    digest_text(root).text);
}

// ---- Writing

typedef struct {
  Blob blob;
  Bytes bytes;
} Index;

typedef struct {
  Remote *remote;
  const Store *cache;
  Index *items;
  size_t count;
} Level;

static Blob build_index(Arena *arena, Entries entries, size_t depth, Level levels[MAX_DEPTH]) {
  Arena *scratch = arena_create();
  json_t *children = json_array();
  Entries branches[BRANCHES] = {0};
  for (size_t i = 0; i < entries.count; i++) {
    if (entries.count <= PORTABLE_REFERENCES || depth + 1 == MAX_DEPTH) {
      json_array_append_new(children, entry_to_descriptor(&entries.items[i]));
    } else {
      Entries *branch = &branches[branch_of(entries.items[i].name, depth)];
      *ARENA_PUSH(scratch, branch->items, branch->count) = entries.items[i];
    }
  }
  for (int i = 0; i < BRANCHES; i++) {
    if (!branches[i].count) continue;
    Blob child = build_index(arena, branches[i], depth + 1, levels);
    json_t *annotations = json_pack("{s:o}", "tank.branch", json_sprintf("%d", i));
    json_array_append_new(children, descriptor_create(INDEX_MEDIA_TYPE, &child, annotations));
  }
  json_t *document = json_in_arena(scratch, oci_document_create(INDEX_MEDIA_TYPE, SNAPSHOT_TYPE,
                                                                SNAPSHOT_FORMAT, json_object()));
  json_object_set_new(document, "manifests", children);
  Bytes bytes = bytes_of_string(json_format(arena, document, JSON_COMPACT));
  arena_destroy(scratch);

  Blob blob = {digest_of(bytes), bytes.size, BLOB_INDEX};
  *ARENA_PUSH(arena, levels[depth].items, levels[depth].count) = (Index){blob, bytes};
  return blob;
}

static Error *put_index(void *context, size_t position) {
  const Level *level = context;
  Remote *remote = level->remote;
  Index *index = &level->items[position];
  if (index->blob.size_bytes > MAX_OCI_DOCUMENT_BYTES)
    return error_new(ERROR_INPUT, "the models' labels are too long for a snapshot");
  Arena *arena = arena_create();
  bool is_there = false;
  Error *err = remote->driver->has(remote, arena, &index->blob, &is_there);
  if (!err && !is_there &&
      !(err = remote->driver->put(remote, arena, &index->blob,
                                  source_of_bytes(arena, index->bytes)))) {
    remote->moved_bytes += index->blob.size_bytes;
    remote->moved_blobs++;
    store_keep_document(level->cache, &index->blob.digest, index->bytes);
  }
  arena_destroy(arena);
  return err;
}

Error *snapshot_write(Remote *remote, const Store *cache, Arena *arena, Entries entries,
                      Bytes *out_root) {
  Level levels[MAX_DEPTH] = {0};
  build_index(arena, entries, 0, levels);
  for (size_t depth = MAX_DEPTH; depth--;) {
    levels[depth].remote = remote;
    levels[depth].cache = cache;
    Error *err = parallel_try(TRANSFER_THREADS, levels[depth].count, put_index, &levels[depth]);
    if (err) return err;
  }
  *out_root = levels[0].items[0].bytes;
  return NULL;
}
