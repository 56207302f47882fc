// A footprint lists the files that a run of a tool depended on: each path that it looked up, found
// or not, with a stamp, which is a digest of the path's state. While no stamp changes, the tool's
// result can be reused.
#pragma once

#include "tank/base/digest.h"
#include "tank/formats/json.h"

// A folder's path with this suffix stands for the list of names in that folder.
#define FOOTPRINT_LISTING "/*"

typedef struct {
  json_t *files;  // Absolute paths and their stamps. NULL if the tool could not be traced.

  // Each is NULL, or a clause for a message, such as "it connects to a server".
  // Why `files` is NULL, or may lack some of the tool's dependencies.
  const char *incomplete_reason;
  const char *side_effect;  // What it does besides reading files and writing its outputs.
} Footprint;

// Whether `path` is in Python's bytecode cache or a driver's shader cache. Those change all the
// time, and their owners check them against the source files, so footprints leave them out.
bool footprint_ignores(const char *path);

// A digest that changes whenever the file does or, for a listing, whenever the folder's names do.
Digest footprint_stamp(const char *path);

// Stamps `path`, unless `files` has it already. False if JSON cannot hold the path.
bool footprint_add(json_t *files, const char *path);

// A path whose stamp is no longer that in `files`, or NULL.
const char *footprint_find_change(json_t *files);

// A digest of what a tool can depend on without opening a file: the processor, the working folder
// and the environment variables. Variables that only identify a login or a scheduled job are left
// out.
Digest footprint_hash_environment(void);

// Appends a footprint to a file.
MUST_CHECK Error *footprint_write(int fd, const Footprint *footprint);

// Merges all the footprints in a file. A path that occurs twice keeps its earliest stamp.
Footprint footprint_read(Arena *arena, int fd);

// ---- This process's log. Back ends run in forked children, which inherit it.

// After this call, external back ends log the footprint of each tool that they run, and of each
// compilation that they find in the cache.
MUST_CHECK Error *footprint_log_open(void);
bool footprint_log_is_open(void);
MUST_CHECK Error *footprint_log_add(const Footprint *footprint);  // Does nothing without a log.
Footprint footprint_log_read(Arena *arena);
