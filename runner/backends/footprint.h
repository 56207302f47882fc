// A footprint lists the files that a run of a tool depended on: each path that it looked up, found
// or not, with a stamp, which is a digest of the path's state. While no stamp changes, the tool's
// result can be reused.
#pragma once

#include "tank/base/digest.h"
#include "tank/formats/json.h"

// Ends a path that stands for the names in a folder, and not for the folder itself.
#define FOOTPRINT_LISTING "/*"

typedef struct {
  json_t *files;  // Absolute paths and their stamps. NULL if the tool could not be traced.

  // Each is NULL, or a clause for a message, such as "it connects to a server".
  const char *incomplete_reason;  // Why the files are missing, or are not all of the tool.
  const char *side_effect;        // What it does besides reading files and writing its outputs.
} Footprint;

// Whether `path` is in the cache of a Python or a driver, which check for themselves that it fits
// files that do count. It changes all the time, and is no part of a footprint.
bool footprint_ignores(const char *path);

// Differs whenever the file does, and whenever a folder's listing does.
Digest footprint_stamp(const char *path);

// Stamps `path`, unless `files` has it already. False if JSON cannot hold the path.
bool footprint_add(json_t *files, const char *path);

// A path whose stamp is no longer that in `files`, or NULL.
const char *footprint_find_change(json_t *files);

// What a tool can read without opening a file: the processor, the working folder and the variables.
// Those that only tell one login or one scheduled job from the next are left out.
Digest footprint_hash_environment(void);

// Appends a footprint to a file.
MUST_CHECK Error *footprint_write(int fd, const Footprint *footprint);

// All the footprints in a file, as one. A path keeps its earliest stamp.
Footprint footprint_read(Arena *arena, int fd);

// ---- This process's log. Back ends run in forked children, which inherit it.

// From now on, outside back ends log each tool that they run, or whose work they find cached.
MUST_CHECK Error *footprint_log_open(void);
bool footprint_log_is_open(void);
MUST_CHECK Error *footprint_log_add(const Footprint *footprint);  // Does nothing without a log.
Footprint footprint_log_read(Arena *arena);
