// Files and folders. A file written here appears whole or not at all.
#pragma once

#include "tank/base/arena.h"

// Maps a regular file, read-only, until the arena is destroyed.
MUST_CHECK Error *file_map(Arena *arena, const char *path, Bytes *out_bytes);

// Gives back the memory of a mapping's pages. They are read from the file again if they are
// touched.
void file_drop_pages(Bytes mapping);

// Maps files end to end, as one. The size of each but the last must be a multiple of 64 KiB.
enum { FILE_JOIN_ALIGNMENT_BYTES = 64 << 10 };
MUST_CHECK Error *file_map_joined(Arena *arena, const char *const *paths, size_t count,
                                  Bytes *out_bytes);

// Zeroed memory that the kernel can write out, to a nameless file in `folder`.
MUST_CHECK Error *file_map_scratch(Arena *arena, const char *folder, size_t size_bytes,
                                   void **out_data);

// Reads a file or pipe, refusing more than `limit_bytes`. A zero byte follows the contents.
MUST_CHECK Error *file_read(Arena *arena, const char *path, size_t limit_bytes, Bytes *out_bytes);

// Replaces `path` with `parts`, joined: writes a temporary file beside it, syncs, renames, and
// syncs the folder. Makes missing folders.
MUST_CHECK Error *file_write_parts(const char *path, const Bytes *parts, size_t part_count);
MUST_CHECK Error *file_write(const char *path, Bytes bytes);

// For a file that the user named: it follows links, and writes into a device or pipe in place.
MUST_CHECK Error *file_write_named(const char *path, Bytes bytes);

// Writes all of `bytes` to a descriptor. `path` is for the message.
MUST_CHECK Error *file_write_all(int fd, const char *path, Bytes bytes);

// Makes the file if need be, waits until no other process has locked it, and holds its lock until
// the arena is destroyed.
MUST_CHECK Error *file_lock(Arena *arena, const char *path);

bool file_exists(const char *path);
bool directory_exists(const char *path);

// Whether other machines may have the folder too, as with NFS.
bool directory_is_networked(const char *path);

// Makes `path` and its parents.
MUST_CHECK Error *directory_make(const char *path);

// Makes renames and unlinks in `path` durable.
MUST_CHECK Error *directory_sync(const char *path);

// The names in `path`, sorted, without "." and "..".
MUST_CHECK Error *directory_list(Arena *arena, const char *path, const char ***out_names,
                                 size_t *out_count);

// Removes `path` and all under it, without following links. A missing path is no error.
MUST_CHECK Error *directory_remove(const char *path);

// Removes each entry of `path` that was last modified longer ago than that.
MUST_CHECK Error *directory_prune(Arena *arena, const char *path, int64_t max_age_seconds);

// A new folder under $TMPDIR, removed when the arena is destroyed.
MUST_CHECK Error *directory_make_temporary(Arena *arena, const char **out_path);

// The absolute path without links, or `path` itself if it is not there.
const char *path_resolve(Arena *arena, const char *path);

const char *path_join(Arena *arena, const char *directory, const char *name);
const char *path_parent(Arena *arena, const char *path);
bool path_has_extension(const char *path, const char *extension);  // ".npy", in either case.
