#include "tank/artifact/layout.h"

#include <ctype.h>
#include <string.h>

#include "tank/artifact/outline.h"
#include "tank/artifact/state.h"
#include "tank/formats/npy.h"
#include "tank/formats/zip.h"
#include "tank/net/url.h"
#include "tank/os/file.h"

enum { MAX_COMPONENT_LENGTH = 240, MAX_PATH_LENGTH = 1024, MAX_FILES = 1 << 20 };

const char *layout_escape(Arena *arena, const char *name) {
  return *name == '.' ? arena_printf(arena, "%%2E%s", url_escape(arena, name + 1, ""))
                      : url_escape(arena, name, "");
}

// No component is empty, or starts with a dot: that rules out "/etc", ".." and ".git" alike.
Error *layout_check_path(const char *path) {
  bool is_safe = strlen(path) <= MAX_PATH_LENGTH;
  for (const char *at = path; is_safe && *at; at++)
    is_safe = !iscntrl((unsigned char)*at) && *at != '\\';
  for (const char *at = path; is_safe; at++) {
    size_t length = strcspn(at, "/");
    is_safe = length && length <= MAX_COMPONENT_LENGTH && *at != '.';
    if (!*(at += length)) break;
  }
  return is_safe ? NULL : error_new(ERROR_INPUT, "\"%.300s\" is not a safe path for a file", path);
}

static bool is_reserved(const char *path) {
  static const char *const reserved[] = {OUTLINE_PATH, IR_PATH, "weights", "cases"};
  size_t length = strcspn(path, "/");
  for (size_t i = 0; i < COUNT_OF(reserved); i++)
    if (strlen(reserved[i]) == length && strncmp(path, reserved[i], length) == 0) return true;
  return false;
}

// A case's steps share its folder, and so its packs.
static void list_step(Arena *arena, const Artifact *artifact, const Case *item, size_t index,
                      const char *folder, ArtifactFiles *files) {
  const Case *step = case_step(item, index);
  const char *prefix = item->step_count ? arena_printf(arena, "step_%zu_", index) : "";
  for (size_t i = 0; step->inputs && i < artifact->input_count; i++)
    if (state_input_is_stored(artifact, item, index, i))
      *ARENA_PUSH(arena, files->items, files->count) = (ArtifactFile){
          arena_printf(arena, "%s/%sinput_%zu.npy", folder, prefix, i), &step->inputs[i]};
  for (size_t i = 0; step->goldens && i < artifact->output_count; i++)
    if (state_is_compared(artifact, item, index, i))
      *ARENA_PUSH(arena, files->items, files->count) = (ArtifactFile){
          arena_printf(arena, "%s/%sgolden_%zu.npy", folder, prefix, i), &step->goldens[i]};
}

Error *layout_list(Arena *arena, const Artifact *artifact, ArtifactFiles *out_files) {
  ArtifactFiles files = {0};
  *ARENA_PUSH(arena, files.items, files.count) = (ArtifactFile){IR_PATH, .bytes = &artifact->ir};
  for (size_t i = 0; i < artifact->weight_count; i++) {
    const Weight *weight = &artifact->weights[i];
    *ARENA_PUSH(arena, files.items, files.count) = (ArtifactFile){
        arena_printf(arena, "weights/%s.npy", layout_escape(arena, weight->name)), &weight->tensor};
  }
  for (size_t i = 0; i < artifact->case_count; i++) {
    const Case *item = &artifact->cases[i];
    const char *folder = path_join(arena, "cases", layout_escape(arena, item->name));
    for (size_t k = 0; k < case_step_count(item); k++)
      list_step(arena, artifact, item, k, folder, &files);
  }
  for (size_t i = 0; i < artifact->attachment_count; i++) {
    const Attachment *attachment = &artifact->attachments[i];
    if (is_reserved(attachment->path))
      return error_new(ERROR_INPUT, "an attachment cannot be called %.300s", attachment->path);
    *ARENA_PUSH(arena, files.items, files.count) =
        (ArtifactFile){attachment->path, .bytes = &attachment->bytes};
  }

  Map seen = {arena};
  for (size_t i = 0; i < files.count; i++) {
    const char *path = files.items[i].path;
    Error *err = layout_check_path(path);
    if (err) return err;
    if (!map_add(&seen, path)) return error_new(ERROR_INPUT, "two files would be called %s", path);
  }
  *out_files = files;
  return NULL;
}

void layout_contents(Arena *arena, const ArtifactFile *file, Bytes out_parts[2]) {
  const Tensor *tensor = file->tensor;
  out_parts[0] = tensor ? npy_header(arena, tensor) : bytes_of_string("");
  out_parts[1] = tensor ? (Bytes){tensor->data, tensor_size_bytes(tensor)} : *file->bytes;
}

void tree_add(FileTree *tree, const char *path, Bytes bytes) {
  tree->files.arena = tree->arena;
  map_set(&tree->files, path, arena_copy(tree->arena, &bytes, 1, sizeof bytes));
}

const Bytes *tree_find(const FileTree *tree, const char *path) {
  return map_get(&tree->files, path);
}

Error *tree_add_pack(FileTree *tree, const char *path, Bytes bytes, bool is_verified) {
  Archive *archive;
  Error *err = archive_open(tree->arena, path, bytes, &archive);
  if (err) return err;
  if (tree->files.count + archive->entry_count > MAX_FILES)
    return error_new(ERROR_INPUT, "there are more than the limit of %d files", MAX_FILES);
  archive->is_verified = is_verified;
  const char *folder = path_parent(tree->arena, path);
  uint64_t left_bytes = bytes.size + tree->inflatable_bytes;
  for (size_t i = 0; i < archive->entry_count; i++) {
    const ArchiveEntry *entry = &archive->entries[i];
    if (entry->size_bytes > left_bytes)
      return error_new(ERROR_INPUT, "%s is compressed, beyond what a pack may be", path);
    left_bytes -= entry->size_bytes;
    Bytes file;
    if ((err = archive_read(archive, entry, &file))) return err;
    const char *entry_path = path_join(tree->arena, folder, entry->path);
    if (!tree_find(tree, entry_path)) tree_add(tree, entry_path, file);
  }
  if (left_bytes < tree->inflatable_bytes) tree->inflatable_bytes = left_bytes;
  return NULL;
}

static Error *fill_tensor(Arena *arena, const char *path, Bytes bytes, Tensor *declared) {
  Tensor found;
  Error *err = npy_parse(arena, path, bytes, &found);
  if (err) return err;
  if (found.dtype != declared->dtype || !shape_equal(&found.shape, &declared->shape))
    return error_new(ERROR_INPUT, "%s holds %s, but " OUTLINE_PATH " says %s", path,
                     shape_describe(arena, &found.shape, found.dtype),
                     shape_describe(arena, &declared->shape, declared->dtype));
  declared->data = found.data;
  return NULL;
}

Error *layout_fill(const FileTree *tree, Artifact *outline) {
  ArtifactFiles files = {0};
  Error *err = layout_list(tree->arena, outline, &files);
  for (size_t i = 0; !err && i < files.count; i++) {
    const ArtifactFile *file = &files.items[i];
    const Bytes *bytes = tree_find(tree, file->path);
    if (!bytes)
      err = error_new(ERROR_INPUT, "%s is missing", file->path);
    else if (file->tensor)
      err = fill_tensor(tree->arena, file->path, *bytes, (Tensor *)file->tensor);
    else
      *(Bytes *)file->bytes = *bytes;
  }
  return err;
}
