// Builds a footprint from what a tool is about to do with each path. Paths are absolute.
#pragma once

#include "runner/backends/footprint.h"
#include "tank/base/map.h"

typedef struct {
  Arena *arena;
  Footprint footprint;
  Map written;          // The paths that it may have changed.
  Map touched;          // The folders in which it may have added or removed a name.
  const char *scratch;  // With symbolic links resolved. NULL if there is none.
} Recorder;

typedef enum {
  PATH_READ,    // Or only to ask whether the path is there.
  PATH_LIST,    // A folder.
  PATH_WRITE,   // Or to create, rename or remove.
  PATH_APPEND,  // To a log, which is neither an input nor an output.
} PathAccess;

// `scratch` is the folder of the tool's inputs and outputs, which the footprint leaves out.
// Optional.
Recorder recorder_create(Arena *arena, const char *scratch);

void recorder_add(Recorder *recorder, const char *path, PathAccess access);

// Call it when the tool has ended. Leaves out the files that the tool wrote itself.
Footprint recorder_finish(Recorder *recorder);
