#include "tank/artifact/folder.h"

#include <unistd.h>

#include "tank/artifact/layout.h"
#include "tank/artifact/outline.h"
#include "tank/base/allowance.h"
#include "tank/os/file.h"
#include "tank/os/interrupt.h"
#include "tank/os/parallel.h"

enum { WRITER_COUNT = 8 };  // They mostly wait for the disk.

typedef struct {
  const char *directory;
  ArtifactFiles files;
} Export;

static Error *write_file(void *context, size_t index) {
  const Export *export = context;
  const ArtifactFile *file = &export->files.items[index];
  Arena *arena = arena_create();
  Bytes parts[2];
  layout_contents(arena, file, parts);
  Error *err = interrupt_check()
                   ?: file_write_parts(path_join(arena, export->directory, file->path), parts, 2);
  arena_destroy(arena);
  return err;
}

Error *folder_write(const Artifact *artifact, const char *directory) {
  Arena *arena = arena_create();
  Export export = {.directory = directory};
  Bytes outline;
  Error *err;
  if ((err = outline_format(arena, artifact, &outline))) goto done;
  if ((err = layout_list(arena, artifact, &export.files))) goto done;
  // Blocks the signal in all the writers. Otherwise an idle thread could receive it, and end the
  // process while others write.
  interrupt_hold(arena);
  // An older export must not look whole while its files are being replaced.
  const char *outline_path = path_join(arena, directory, OUTLINE_PATH);
  if (file_exists(outline_path) && unlink(outline_path) != 0) {
    err = error_from_errno("removing %s", outline_path);
    goto done;
  }
  if ((err = parallel_try(WRITER_COUNT, export.files.count, write_file, &export))) goto done;
  err = file_write(outline_path, outline);
done:
  arena_destroy(arena);
  return err;
}

bool folder_recognize(const char *directory) {
  Arena *arena = arena_create();
  bool found = file_exists(path_join(arena, directory, OUTLINE_PATH));
  arena_destroy(arena);
  return found;
}

static Error *add_packs(FileTree *tree, const char *directory, const char *folder) {
  for (size_t i = 0;; i++) {
    const char *path = arena_printf(tree->arena, PACK_PATH_FORMAT, folder, i);
    const char *full_path = path_join(tree->arena, directory, path);
    if (!file_exists(full_path)) return NULL;
    Bytes bytes;
    Error *err = file_map(tree->arena, full_path, &bytes);
    if (err || (err = tree_add_pack(tree, path, bytes, false))) return err;
  }
}

// Looks for a plain file, then for its chunks, and then in a pack.
static Error *add_file(FileTree *tree, const char *directory, const char *path) {
  Arena *arena = tree->arena;
  const char *plain = path_join(arena, directory, path), **pieces = NULL;
  size_t count = 0;
  if (file_exists(plain)) {
    *ARENA_PUSH(arena, pieces, count) = plain;
  } else {
    for (const char *chunk;
         file_exists(chunk = arena_printf(arena, CHUNK_PATH_FORMAT, plain, count));)
      *ARENA_PUSH(arena, pieces, count) = chunk;
  }
  if (!count) {
    Error *err =
        tree_find(tree, path) ? NULL : add_packs(tree, directory, path_parent(arena, path));
    return err || tree_find(tree, path) ? err : error_new(ERROR_INPUT, "%s is missing", path);
  }
  Bytes bytes;
  Error *err = file_map_joined(arena, pieces, count, &bytes);
  if (!err) tree_add(tree, path, bytes);
  return err;
}

Error *folder_read(Arena *arena, const char *directory, Artifact *out_artifact) {
  Bytes outline;
  Artifact artifact;
  ArtifactFiles files = {0};
  // A reproducer's packs are compressed.
  FileTree tree = {.arena = arena, .inflatable_bytes = ALLOWANCE_FREE_BYTES};
  Error *err = file_map(arena, path_join(arena, directory, OUTLINE_PATH), &outline);
  if (err) return err;
  if (!(err = outline_parse(arena, outline, &artifact)))
    err = layout_list(arena, &artifact, &files);
  for (size_t i = 0; !err && i < files.count; i++)
    err = add_file(&tree, directory, files.items[i].path);
  if (err || (err = layout_fill(&tree, &artifact))) return error_wrap(err, "%s", directory);
  *out_artifact = artifact;
  return NULL;
}
