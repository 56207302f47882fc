// Reads a zip archive in memory, through libzip (which owns the prefix `zip_`).
//
// However its entries overlap or lie about their sizes, an archive yields no more than its memory
// allowance (see allowance.h). An archive belongs to one thread at a time.
#pragma once

#include "tank/base/allowance.h"
#include "tank/base/arena.h"

typedef struct {
  const char *path;
  uint64_t size_bytes;  // Once inflated.
} ArchiveEntry;

typedef struct {
  const char *name;
  ArchiveEntry *entries;  // In the archive's order, without folders.
  size_t entry_count;
  // The entries' sizes are already charged to it. The caller may spend the rest.
  Allowance allowance;
  bool is_verified;  // Set it to skip the checksums of stored entries, after a stronger check.
  struct ArchiveReader *reader;
} Archive;

// Whether `bytes` start as a zip archive does.
bool archive_recognize(Bytes bytes);

// The archive lasts as long as the arena, and so must `bytes`. `name` stands for the file in
// messages. Faults are ERROR_INPUT.
MUST_CHECK Error *archive_open(Arena *arena, const char *name, Bytes bytes, Archive **out_archive);

// NULL if there is no such entry.
const ArchiveEntry *archive_find(const Archive *archive, const char *path);

// A stored entry is a view of the archive's bytes, at any alignment. A compressed one is inflated
// into the arena, once.
MUST_CHECK Error *archive_read(Archive *archive, const ArchiveEntry *entry, Bytes *out_bytes);

// Both steps. A missing entry is ERROR_INPUT.
MUST_CHECK Error *archive_read_path(Archive *archive, const char *path, Bytes *out_bytes);

typedef struct {
  const char *path;    // In the archive.
  const char *source;  // The file to read.
} ArchiveFile;

// Writes a compressed archive of at least one file.
MUST_CHECK Error *archive_write(const char *path, const ArchiveFile *files, size_t count);
