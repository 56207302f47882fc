#include "store/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tank/os/file.h"
#include "tank/os/nonce.h"

enum { BUFFER_BYTES = 256 << 10, WRITE_BACK_BYTES = 4 << 20 };

static int compare_blobs(const void *a, const void *b) {
  const Blob *first = a, *second = b;
  if (first->size_bytes != second->size_bytes)
    return first->size_bytes > second->size_bytes ? -1 : 1;
  return strcmp(first->digest.hex, second->digest.hex);
}

void blobs_sort_unique(Blobs *blobs) {
  if (!blobs->count) return;
  qsort(blobs->items, blobs->count, sizeof(Blob), compare_blobs);
  size_t kept = 1;
  for (size_t i = 1; i < blobs->count; i++)
    if (compare_blobs(&blobs->items[kept - 1], &blobs->items[i]))
      blobs->items[kept++] = blobs->items[i];
  blobs->count = kept;
}

const Blob *blobs_find(Blobs blobs, const Blob *blob) {
  return blobs.count ? bsearch(blob, blobs.items, blobs.count, sizeof(Blob), compare_blobs) : NULL;
}

const char *blob_path(Arena *arena, const char *root, const Digest *digest) {
  return arena_printf(arena, "%s/" BLOBS_FOLDER "/%s", root, digest->hex);
}

static Error *fault(const Blob *blob, const char *state) {
  DigestText digest = digest_text(&blob->digest);
  if (!blob->title) return error_new(ERROR_DAMAGED, "blob %s is %s", digest.text, state);
  return error_new(ERROR_DAMAGED, "blob %s (%s) is %s", digest.text, blob->title, state);
}

Error *blob_damaged(const Blob *blob) { return fault(blob, "damaged"); }
Error *blob_missing(const Blob *blob) { return fault(blob, "missing"); }

bool blob_fault_is_missing(const Error *err) {
  return error_is(err, ERROR_DAMAGED) && strcmp(strrchr(err->message, ' '), " missing") == 0;
}

bool blob_is_present(const char *root, const Blob *blob) {
  Arena *arena = arena_create();
  struct stat status;
  bool found = stat(blob_path(arena, root, &blob->digest), &status) == 0;
  arena_destroy(arena);
  return found && (uint64_t)status.st_size == blob->size_bytes;
}

// ---- Reading

typedef struct {
  Source source;
  int fd;
  const char *path;
  const Blob *blob;  // NULL for a file that is not to be hashed.
  Hasher *hasher;
} Reader;

static Error *check_digest(Hasher *hasher, const Blob *blob) {
  Digest found = hasher_finish(hasher);
  return digest_equal(&found, &blob->digest) ? NULL : blob_damaged(blob);
}

static Error *reader_read(Source *source, uint64_t offset, void *buffer, size_t size) {
  Reader *reader = (Reader *)source;
  for (size_t done = 0; done < size;) {
    ssize_t count =
        pread(reader->fd, (uint8_t *)buffer + done, size - done, (off_t)(offset + done));
    if (count == 0) return error_new(ERROR_DAMAGED, "%s shrank while it was read", reader->path);
    if (count < 0 && errno != EINTR) return error_from_errno("reading %s", reader->path);
    if (count > 0) done += (size_t)count;
  }
  if (!reader->blob) return NULL;
  if (offset == 0) hasher_finish(reader->hasher);
  hasher_update(reader->hasher, (Bytes){buffer, size});
  return offset + size == source->size_bytes ? check_digest(reader->hasher, reader->blob) : NULL;
}

static void reader_close(void *resource) {
  Reader *reader = resource;
  close(reader->fd);
  hasher_destroy(reader->hasher);
}

static Error *reader_open(Arena *arena, const char *path, Reader **out_reader) {
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // A FIFO must not hang the open.
  if (fd < 0) return error_from_errno("%s", path);
  Reader *reader = arena_alloc(arena, 1, sizeof *reader);
  *reader = (Reader){.source.read = reader_read, .fd = fd, .path = path};
  arena_defer(arena, reader_close, reader);
  struct stat status;
  if (fstat(fd, &status) != 0) return error_from_errno("%s", path);
  if (!S_ISREG(status.st_mode)) return error_new(ERROR_DAMAGED, "%s is not a regular file", path);
  reader->source.size_bytes = (uint64_t)status.st_size;
  *out_reader = reader;
  return NULL;
}

Error *blob_open(Arena *arena, const char *root, const Blob *blob, Source **out_source) {
  Reader *reader = NULL;
  Error *err = reader_open(arena, blob_path(arena, root, &blob->digest), &reader);
  if (error_is(err, ERROR_NOT_FOUND)) {
    error_free(err);
    return blob_missing(blob);
  }
  if (err) return err;
  if (blob->size_bytes != BLOB_SIZE_UNKNOWN && reader->source.size_bytes != blob->size_bytes)
    return blob_damaged(blob);
  reader->blob = blob;
  reader->hasher = hasher_create();
  if (!reader->source.size_bytes && (err = check_digest(reader->hasher, blob))) return err;
  *out_source = &reader->source;
  return NULL;
}

static Error *copy_to_sink(Source *source, Sink *sink) {
  if (sink->held_bytes > source->size_bytes) sink->held_bytes = 0;
  uint8_t *buffer = memory_resize(NULL, BUFFER_BYTES, 1);
  Error *err = NULL;
  while (!err && sink->held_bytes < source->size_bytes) {
    size_t size = MIN(BUFFER_BYTES, source->size_bytes - sink->held_bytes);
    if (!(err = source->read(source, sink->held_bytes, buffer, size)))
      err = sink_append(sink, (Bytes){buffer, size});
  }
  free(buffer);
  return err;
}

Error *sink_fill_from_file(Sink *sink, const char *path) {
  Arena *arena = arena_create();
  Reader *reader = NULL;
  Error *err = reader_open(arena, path, &reader);
  if (!err) err = copy_to_sink(&reader->source, sink);
  arena_destroy(arena);
  return err;
}

static Error *discard(Sink *sink, uint64_t offset, Bytes bytes) { return NULL; }

Error *blob_verify(const char *root, const Blob *blob) {
  Arena *arena = arena_create();
  Source *source = NULL;
  Error *err = blob_open(arena, root, blob, &source);
  if (!err) err = copy_to_sink(source, &(Sink){.write = discard});
  arena_destroy(arena);
  return err;
}

bool blob_is_intact(const char *root, const Blob *blob) {
  Error *err = blob_verify(root, blob);
  bool is_intact = !err;
  error_free(err);
  return is_intact;
}

// ---- Writing

typedef struct {
  Sink sink;
  Arena *arena;
  const char *root;
  const Blob *blob;
  const char *path;
  int fd;
  Hasher *hasher;  // NULL if the caller has already hashed the bytes.
  // The bytes come from the partial file itself, so they are hashed but not written.
  bool is_replaying;
  bool is_unusable;  // Not worth resuming.
} Staging;

static Error *staging_append(Staging *staging, uint64_t offset, Bytes bytes) {
  if (bytes.size > staging->blob->size_bytes - offset) return blob_damaged(staging->blob);
  if (offset == 0 && staging->hasher) hasher_finish(staging->hasher);
  if (staging->hasher) hasher_update(staging->hasher, bytes);
  if (staging->is_replaying) return NULL;
  if (offset == 0 && lseek(staging->fd, 0, SEEK_CUR) != 0 &&
      (ftruncate(staging->fd, 0) != 0 || lseek(staging->fd, 0, SEEK_SET) != 0))
    return error_from_errno("writing %s", staging->path);
  Error *err = file_write_all(staging->fd, staging->path, bytes);
  // Starts write-back while more arrives, so that the final sync is short.
  if (!err && offset / WRITE_BACK_BYTES != (offset + bytes.size) / WRITE_BACK_BYTES)
    sync_file_range(staging->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
  return err;
}

static Error *staging_write(Sink *sink, uint64_t offset, Bytes bytes) {
  Staging *staging = (Staging *)sink;
  Error *err = staging_append(staging, offset, bytes);
  staging->is_unusable |= err != NULL;
  return err;
}

static Error *staging_open(Staging *staging, const char *root, const Blob *blob,
                           const char *suffix) {
  Arena *arena = arena_create();
  *staging =
      (Staging){.sink.write = staging_write, .arena = arena, .root = root, .blob = blob, .fd = -1};
  staging->path =
      arena_printf(arena, "%s/" STAGING_FOLDER "/%s.%s", root, blob->digest.hex, suffix);
  Error *err;
  if ((err = directory_make(path_join(arena, root, STAGING_FOLDER)))) return err;
  if ((err = directory_make(path_join(arena, root, BLOBS_FOLDER)))) return err;
  staging->fd = open(staging->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  return staging->fd < 0 ? error_from_errno("writing %s", staging->path) : NULL;
}

static Error *staging_commit(Staging *staging) {
  const char *path = blob_path(staging->arena, staging->root, &staging->blob->digest);
  if (fsync(staging->fd) != 0 || rename(staging->path, path) != 0)
    return error_from_errno("writing %s", path);
  return NULL;
}

static void staging_close(Staging *staging) {
  if (staging->fd >= 0) close(staging->fd);
  hasher_destroy(staging->hasher);
  arena_destroy(staging->arena);
}

// Writes `parts`, or else `source`, through a file that no other process knows.
static Error *write_hashed(const char *root, const Blob *blob, const Bytes *parts, size_t count,
                           Source *source) {
  Staging staging;
  Error *err = staging_open(&staging, root, blob, nonce_create().hex);
  for (size_t i = 0; !err && i < count; i++) err = sink_append(&staging.sink, parts[i]);
  if (!err && source) err = copy_to_sink(source, &staging.sink);
  if (err || (err = staging_commit(&staging))) unlink(staging.path);
  staging_close(&staging);
  return err;
}

Error *blob_write(const char *root, const Blob *blob, const Bytes *parts, size_t count) {
  return write_hashed(root, blob, parts, count, NULL);
}

Error *blob_copy(const char *root, const Blob *blob, Source *source) {
  return write_hashed(root, blob, NULL, 0, source);
}

// Waits for the partial file's lock. `*out_is_ours` is false if it was renamed or removed since.
static Error *staging_claim(Staging *staging, bool *out_is_ours) {
  if (TEMP_FAILURE_RETRY(flock(staging->fd, LOCK_EX)))
    return error_from_errno("locking %s", staging->path);
  struct stat held, named;
  *out_is_ours = fstat(staging->fd, &held) == 0 && stat(staging->path, &named) == 0 &&
                 held.st_ino == named.st_ino;
  return NULL;
}

static Error *staging_resume(Staging *staging, Error *(*fill)(void *, Sink *), void *context) {
  staging->hasher = hasher_create();
  staging->is_replaying = true;
  // Reads through the descriptor that holds the lock: on NFS, closing another one would drop it.
  Reader own = {
      {reader_read, (uint64_t)lseek(staging->fd, 0, SEEK_END)}, staging->fd, staging->path};
  Error *err = copy_to_sink(&own.source, &staging->sink);
  staging->is_replaying = false;
  if (!err && staging->sink.held_bytes < staging->blob->size_bytes)
    err = fill(context, &staging->sink);
  if (!err &&
      ((err = check_digest(staging->hasher, staging->blob)) || (err = staging_commit(staging))))
    staging->is_unusable = true;
  if (err && (staging->is_unusable || !staging->sink.held_bytes)) unlink(staging->path);
  return err;
}

Error *blob_receive(const char *root, const Blob *blob, Error *(*fill)(void *context, Sink *sink),
                    void *context) {
  for (;;) {
    Staging staging;
    bool is_ours = false;
    Error *err = staging_open(&staging, root, blob, "part");
    if (!err) err = staging_claim(&staging, &is_ours);
    // Another process may have finished the blob while we waited for the lock.
    bool has_arrived = !err && blob_is_intact(root, blob);
    if (is_ours && has_arrived) unlink(staging.path);
    if (is_ours && !has_arrived) err = staging_resume(&staging, fill, context);
    staging_close(&staging);
    if (err || is_ours || has_arrived) return err;
  }
}

Error *blobs_sync(const char *root) {
  Arena *arena = arena_create();
  const char *folder = path_join(arena, root, BLOBS_FOLDER);
  Error *err = directory_make(folder);
  if (!err) err = directory_sync(folder);
  arena_destroy(arena);
  return err;
}
