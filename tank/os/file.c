#include "tank/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "tank/base/text.h"
#include "tank/os/environment.h"
#include "tank/os/interrupt.h"
#include "tank/os/nonce.h"

static void unmap(void *resource) {
  const Bytes *mapping = resource;
  munmap((void *)mapping->data, mapping->size);
}

static void defer_unmap(Arena *arena, Bytes mapping) {
  arena_defer(arena, unmap, arena_copy(arena, &mapping, 1, sizeof mapping));
}

static Error *map_descriptor(Arena *arena, int fd, const char *path, Bytes *out_bytes) {
  struct stat status;
  if (fstat(fd, &status) != 0) return error_from_errno("%s", path);
  if (!S_ISREG(status.st_mode)) return error_new(ERROR_INPUT, "%s is not a regular file", path);
  if (status.st_size == 0) {
    *out_bytes = bytes_of_string("");
    return NULL;
  }
  void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (data == MAP_FAILED) return error_from_errno("mapping %s", path);
  *out_bytes = (Bytes){data, (size_t)status.st_size};
  defer_unmap(arena, *out_bytes);
  return NULL;
}

Error *file_map(Arena *arena, const char *path, Bytes *out_bytes) {
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // A FIFO must not hang the open.
  if (fd < 0) return error_from_errno("%s", path);
  Error *err = map_descriptor(arena, fd, path, out_bytes);
  close(fd);
  return err;
}

void file_drop_pages(Bytes mapping) {
  if (mapping.size) madvise((void *)mapping.data, mapping.size, MADV_DONTNEED);
}

Error *file_map_joined(Arena *arena, const char *const *paths, size_t count, Bytes *out_bytes) {
  if (count == 1) return file_map(arena, paths[0], out_bytes);
  size_t *offsets = arena_alloc(arena, count + 1, sizeof *offsets);
  for (size_t i = 0; i < count; i++) {
    struct stat status;
    if (stat(paths[i], &status) != 0) return error_from_errno("%s", paths[i]);
    if (!status.st_size || (i + 1 < count && status.st_size % FILE_JOIN_ALIGNMENT_BYTES))
      return error_new(ERROR_INPUT, "%s is cut short", paths[i]);
    offsets[i + 1] = offsets[i] + (size_t)status.st_size;
  }
  uint8_t *room = mmap(NULL, offsets[count], PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return error_from_errno("mapping %s", paths[0]);
  Bytes whole = {room, offsets[count]};
  defer_unmap(arena, whole);
  Error *err = NULL;
  for (size_t i = 0; !err && i < count; i++) {
    int fd = open(paths[i], O_RDONLY | O_CLOEXEC);
    if (fd < 0 || mmap(room + offsets[i], offsets[i + 1] - offsets[i], PROT_READ,
                       MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED)
      err = error_from_errno("mapping %s", paths[i]);
    if (fd >= 0) close(fd);
  }
  if (!err) *out_bytes = whole;
  return err;
}

Error *file_map_scratch(Arena *arena, const char *folder, size_t size_bytes, void **out_data) {
  Error *err = directory_make(folder);
  if (err) return err;
  char *path = arena_printf(arena, "%s/.tmp-XXXXXX", folder);
  int fd = mkostemp(path, O_CLOEXEC);
  if (fd < 0) return error_from_errno("making a scratch file in %s", folder);
  unlink(path);
  // Reserving the space now makes a full disk an error here, and not a SIGBUS later.
  errno = posix_fallocate(fd, 0, (off_t)size_bytes);
  void *data =
      errno ? MAP_FAILED : mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (data == MAP_FAILED) {
    err = error_from_errno("reserving %s in %s", text_of_size(arena, size_bytes), folder);
  } else {
    defer_unmap(arena, (Bytes){data, size_bytes});
    *out_data = data;
  }
  close(fd);
  return err;
}

static Error *too_large(const char *path, size_t limit_bytes) {
  bool is_mib = limit_bytes % (1 << 20) == 0;
  return error_new(ERROR_INPUT, "%s is larger than the limit of %zu %s", path,
                   is_mib ? limit_bytes >> 20 : limit_bytes, is_mib ? "MiB" : "bytes");
}

Error *file_read(Arena *arena, const char *path, size_t limit_bytes, Bytes *out_bytes) {
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return error_from_errno("%s", path);
  struct stat status;
  bool is_too_large =
      fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (size_t)status.st_size > limit_bytes;
  Error *err = is_too_large ? too_large(path, limit_bytes) : NULL;
  Text contents = {0};
  char buffer[1 << 16];
  for (ssize_t size; !err && (size = read(fd, buffer, sizeof buffer)) != 0;) {
    if (size < 0)
      err = errno == EINTR ? NULL : error_from_errno("%s", path);
    else if ((size_t)size > limit_bytes - contents.size)
      err = too_large(path, limit_bytes);
    else
      text_append(&contents, buffer, (size_t)size);
  }
  close(fd);
  if (!err) *out_bytes = text_bytes(&contents);
  arena_defer(arena, free, contents.data);
  return err;
}

Error *file_write_all(int fd, const char *path, Bytes bytes) {
  for (size_t done = 0; done < bytes.size;) {
    ssize_t size = write(fd, bytes.data + done, bytes.size - done);
    if (size < 0 && errno != EINTR) return error_from_errno("writing %s", path);
    if (size > 0) done += (size_t)size;
  }
  return NULL;
}

Error *file_write_parts(const char *path, const Bytes *parts, size_t part_count) {
  Arena *arena = arena_create();
  const char *parent = path_parent(arena, path);
  const char *temporary = arena_printf(arena, "%s/.tmp-%s", parent, nonce_create().hex);
  int fd = -1;
  Error *err;

  interrupt_hold(arena);
  if ((err = directory_make(parent))) goto done;
  fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (fd < 0) err = error_from_errno("writing %s", path);
  for (size_t i = 0; !err && i < part_count; i++) err = file_write_all(fd, path, parts[i]);
  if (err) goto done;
  if (fsync(fd) != 0 || rename(temporary, path) != 0)
    err = error_from_errno("writing %s", path);
  else
    err = directory_sync(parent);
done:
  if (fd >= 0) close(fd);
  if (fd >= 0 && err) unlink(temporary);
  arena_destroy(arena);
  return err;
}

Error *file_write(const char *path, Bytes bytes) { return file_write_parts(path, &bytes, 1); }

Error *file_write_named(const char *path, Bytes bytes) {
  struct stat status;
  if (stat(path, &status) != 0) return file_write(path, bytes);
  if (S_ISREG(status.st_mode)) {
    char *real = realpath(path, NULL);
    Error *err = real ? file_write(real, bytes) : error_from_errno("writing %s", path);
    free(real);
    return err;
  }
  int fd = open(path, O_WRONLY | O_CLOEXEC);
  if (fd < 0) return error_from_errno("writing %s", path);
  Error *err = file_write_all(fd, path, bytes);
  close(fd);
  return err;
}

Error *file_lock(Arena *arena, const char *path) {
  int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (fd < 0) return error_from_errno("%s", path);
  arena_defer_close(arena, fd);
  return TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) ? error_from_errno("locking %s", path) : NULL;
}

bool file_exists(const char *path) { return access(path, F_OK) == 0; }

bool directory_exists(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool directory_is_networked(const char *path) {
  static const uint32_t types[] = {
      0x00006969,  // NFS
      0xFF534D42,  // CIFS
      0xFE534D42,  // SMB 2 and 3
      0x0BD00BD0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00C36400,  // CephFS
      0x01161970,  // GFS2
      0x7461636F,  // OCFS2
      0x5346414F,  // OpenAFS
      0x6B414653,  // The kernel's AFS
      0xAAD7AAEA,  // PanFS
      0x18031977,  // WekaFS
      0x01021997,  // 9P
      0x65735546,  // FUSE, which has GlusterFS, sshfs and virtiofs
  };
  struct statfs status;
  if (statfs(path, &status) != 0) return false;
  for (size_t i = 0; i < COUNT_OF(types); i++)
    if ((uint32_t)status.f_type == types[i]) return true;
  return false;
}

Error *directory_make(const char *path) {
  if (directory_exists(path)) return NULL;
  Arena *arena = arena_create();
  const char *parent = path_parent(arena, path);
  Error *err = strcmp(parent, path) == 0 ? NULL : directory_make(parent);
  arena_destroy(arena);
  if (err || mkdir(path, 0777) == 0) return err;
  if (errno != EEXIST) return error_from_errno("making the folder %s", path);
  return directory_exists(path) ? NULL : error_new(ERROR_INPUT, "%s is not a folder", path);
}

Error *directory_sync(const char *path) {
  int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return error_from_errno("%s", path);
  // EINVAL: some network file systems cannot sync a folder, and need not.
  Error *err = fsync(fd) != 0 && errno != EINVAL ? error_from_errno("syncing %s", path) : NULL;
  close(fd);
  return err;
}

Error *directory_list(Arena *arena, const char *path, const char ***out_names, size_t *out_count) {
  struct dirent **entries;
  int entry_count = scandir(path, &entries, NULL, alphasort);
  if (entry_count < 0) return error_from_errno("%s", path);
  *out_names = NULL;
  *out_count = 0;
  for (int i = 0; i < entry_count; i++) {
    const char *name = entries[i]->d_name;
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
      *ARENA_PUSH(arena, *out_names, *out_count) = arena_strdup(arena, name);
    free(entries[i]);
  }
  free(entries);
  return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  return remove(path) != 0 && errno != ENOENT ? -1 : 0;
}

Error *directory_remove(const char *path) {
  if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT) return NULL;
  return error_from_errno("removing %s", path);
}

Error *directory_prune(Arena *arena, const char *path, int64_t max_age_seconds) {
  const char **names = NULL;
  size_t count = 0;
  Error *err = directory_list(arena, path, &names, &count);
  for (size_t i = 0; !err && i < count; i++) {
    const char *entry = path_join(arena, path, names[i]);
    struct stat status;
    if (stat(entry, &status) == 0 && time(NULL) - status.st_mtime > max_age_seconds)
      err = directory_remove(entry);
  }
  return err;
}

static void remove_temporary(void *path) { error_free(directory_remove(path)); }

Error *directory_make_temporary(Arena *arena, const char **out_path) {
  char *path = arena_printf(arena, "%s/tank-XXXXXX", environment_get("TMPDIR") ?: P_tmpdir);
  if (!mkdtemp(path))
    return error_recode(error_from_errno("making the folder %s", path), ERROR_ENVIRONMENT);
  arena_defer(arena, remove_temporary, path);
  *out_path = path;
  return NULL;
}

const char *path_join(Arena *arena, const char *directory, const char *name) {
  return arena_printf(arena, "%s/%s", directory, name);
}

const char *path_parent(Arena *arena, const char *path) {
  return dirname(arena_strdup(arena, path));
}

const char *path_resolve(Arena *arena, const char *path) {
  char real[PATH_MAX];
  return realpath(path, real) ? arena_strdup(arena, real) : path;
}

bool path_has_extension(const char *path, const char *extension) {
  size_t length = strlen(path), wanted = strlen(extension);
  return length >= wanted && strcasecmp(path + length - wanted, extension) == 0;
}
