// An artifact as a tree of files, which a folder holds as it is and a store as blobs.
//
// For transport, the small tensors of a folder may be packed into `pack-<n>.npz` in that folder,
// and a large file cut into `<path>.part-<n>`. Unzipping the one and joining the other gives the
// plain tree.
#pragma once

#include "tank/artifact/artifact.h"
#include "tank/base/map.h"

#define IR_PATH "model.mlir"
#define PACK_PATH_FORMAT "%s/pack-%zu.npz"
#define CHUNK_PATH_FORMAT "%s.part-%03zu"

// Any file but artifact.json. It points into its artifact, with one of `tensor` and `bytes`.
typedef struct {
  const char *path;  // Relative, and sure to stay inside its folder.
  const Tensor *tensor;
  const Bytes *bytes;
} ArtifactFile;

typedef struct {
  ArtifactFile *items;
  size_t count;
} ArtifactFiles;

// Any name becomes one component of a path, and no two become the same one.
const char *layout_escape(Arena *arena, const char *name);

// Refuses a path that could lead out of a folder.
MUST_CHECK Error *layout_check_path(const char *path);

// Lists the artifact's files, grouped by folder. Refuses names that are unsafe or that clash.
MUST_CHECK Error *layout_list(Arena *arena, const Artifact *artifact, ArtifactFiles *out_files);

// What a file holds: a header, which only a tensor has, and then the rest.
void layout_contents(Arena *arena, const ArtifactFile *file, Bytes out_parts[2]);

// Files by their paths. Start with `{.arena = arena}`.
typedef struct {
  Arena *arena;
  Map files;                  // Of Bytes.
  uint64_t inflatable_bytes;  // How much all its packs together may hold beyond their own size.
} FileTree;

void tree_add(FileTree *tree, const char *path, Bytes bytes);
const Bytes *tree_find(const FileTree *tree, const char *path);  // NULL if it is not there.

// Adds those entries of the pack at `path` that are new. `is_verified` says that its bytes have
// been hashed.
MUST_CHECK Error *tree_add_pack(FileTree *tree, const char *path, Bytes bytes, bool is_verified);

// Fills in the IR, the tensors' data and the attachments of an artifact from outline_parse, as
// views of the tree's files.
MUST_CHECK Error *layout_fill(const FileTree *tree, Artifact *outline);
