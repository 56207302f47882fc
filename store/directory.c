// Two files are locked with flock, which is released if the process is killed. `lock` is shared by
// readers and writers, and held alone by gc. `refs.lock` makes one step of comparing and replacing
// a tag, or a store's format.
#include "store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/version.h"
#include "tank/os/file.h"

static Error *directory_open(Remote *remote, Arena *arena, const char *location) {
  const char *separator = strstr(location, "://");
  remote->name = separator ? separator + strlen("://") : location;
  return store_refuse_newer(arena, remote->name);
}

Remote *directory_remote(Arena *arena, const char *root, Progress *progress) {
  Remote remote = {.driver = &directory_driver, .name = root, .options.progress = progress};
  return arena_copy(arena, &remote, 1, sizeof remote);
}

static const char *path_of(Arena *arena, const Remote *remote, const char *folder,
                           const char *name) {
  return arena_printf(arena, "%s/%s/%s", remote->name, folder, name);
}

static Error *lock_file(Arena *arena, int fd, const char *path, int operation, Progress *progress) {
  arena_defer_close(arena, fd);
  if (flock(fd, operation | LOCK_NB) == 0) return NULL;
  if (errno == EWOULDBLOCK)
    progress_note(progress, "waiting for other processes to let go of %s", path);
  return TEMP_FAILURE_RETRY(flock(fd, operation)) ? error_from_errno("locking %s", path) : NULL;
}

static Error *lock_to_write(Arena *arena, const char *path, int operation, Progress *progress) {
  int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (fd < 0 && errno == EACCES && file_exists(path))
    fd = open(path, O_RDONLY | O_CLOEXEC);  // The file belongs to another user.
  return fd < 0 ? error_from_errno("locking %s", path)
                : lock_file(arena, fd, path, operation, progress);
}

Error *directory_lock_swaps(Arena *arena, const char *root) {
  return lock_to_write(arena, path_join(arena, root, TAGS_FOLDER ".lock"), LOCK_EX, NULL);
}

static Error *directory_lock(Remote *remote, Arena *arena, Access access) {
  const char *path = path_join(arena, remote->name, "lock");
  Progress *progress = remote->options.progress;
  if (access == ACCESS_READ) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    // Reading is correct without the lock, which only keeps gc from removing blobs meanwhile.
    if (fd >= 0) error_free(lock_file(arena, fd, path, LOCK_SH, progress));
    return NULL;
  }
  Error *err = access == ACCESS_WRITE ? directory_make(remote->name) : NULL;
  return err ? err
             : lock_to_write(arena, path, access == ACCESS_SWEEP ? LOCK_EX : LOCK_SH, progress);
}

static Error *directory_read_tag(Remote *remote, Arena *arena, const char *tag,
                                 TagState *out_state) {
  Bytes bytes = {0};
  Error *err = file_read(arena, path_of(arena, remote, TAGS_FOLDER, tag), MAX_TAG_BYTES, &bytes);
  *out_state = (TagState){.text = (const char *)bytes.data};
  return error_unless_absent(err);
}

static Error *directory_swap_tag(Remote *remote, Arena *arena, const char *tag, TagState expected,
                                 Bytes index) {
  Arena *held = arena_create();
  TagState now = {0};
  Error *err = blobs_sync(remote->name);
  if (!err) err = directory_lock_swaps(held, remote->name);
  if (!err) err = directory_read_tag(remote, arena, tag, &now);
  if (!err) err = tag_expect(now, expected);
  if (!err)
    err = file_write(path_of(arena, remote, TAGS_FOLDER, tag),
                     bytes_of_string(tag_text(arena, index)));
  arena_destroy(held);
  return err;
}

static Error *directory_get(Remote *remote, Arena *arena, const Blob *blob, Sink *sink) {
  return sink_fill_from_file(sink, blob_path(arena, remote->name, &blob->digest));
}

static Error *directory_has(Remote *remote, Arena *arena, const Blob *blob, bool *out_has) {
  // Manifests and indexes are small enough to hash, so a damaged one counts as missing and is
  // written again.
  *out_has = blob->kind == BLOB_LAYER ? blob_is_present(remote->name, blob)
                                      : blob_is_intact(remote->name, blob);
  return NULL;
}

static Error *directory_put(Remote *remote, Arena *arena, const Blob *blob, Source *source) {
  return blob_copy(remote->name, blob, source);
}

static Error *directory_list_folder(Remote *remote, Arena *arena, const char *folder,
                                    Listing *out_listing) {
  const char **names = NULL;
  size_t count = 0;
  Error *err = error_unless_absent(
      directory_list(arena, path_join(arena, remote->name, folder), &names, &count));
  *out_listing = (Listing){0};
  for (size_t i = 0; i < count; i++) {
    struct stat status;
    if (lstat(path_of(arena, remote, folder, names[i]), &status) == 0 && !S_ISDIR(status.st_mode))
      *ARENA_PUSH(arena, out_listing->items, out_listing->count) =
          (Listed){names[i], (uint64_t)status.st_size};
  }
  return err;
}

static Error *directory_remove_file(Remote *remote, Arena *arena, const char *folder,
                                    const char *name) {
  const char *path = path_of(arena, remote, folder, name);
  if (unlink(path) != 0) return error_unless_absent(error_from_errno("removing %s", path));
  // The removal of a name or tag is synced. Otherwise a power cut could restore it after its blobs
  // are deleted.
  return strcmp(folder, BLOBS_FOLDER) == 0 ? NULL : directory_sync(path_parent(arena, path));
}

const Driver directory_driver = {
    .open = directory_open,
    .read_tag = directory_read_tag,
    .get = directory_get,
    .has = directory_has,
    .put = directory_put,
    .swap_tag = directory_swap_tag,
    .list = directory_list_folder,
    .remove = directory_remove_file,
    .lock = directory_lock,
};
