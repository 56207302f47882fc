// The two ends of a transfer. Each call says where its bytes belong, so that a transfer can resume
// or start again: `offset` is either 0 or the end of the call before.
#pragma once

#include "tank/base/arena.h"

typedef struct Source Source;
struct Source {
  // Fills all of `buffer`.
  MUST_CHECK Error *(*read)(Source *source, uint64_t offset, void *buffer, size_t size);
  uint64_t size_bytes;
};

Source *source_of_bytes(Arena *arena, Bytes bytes);

typedef struct Sink Sink;
struct Sink {
  // An `offset` of 0 discards all that came before.
  MUST_CHECK Error *(*write)(Sink *sink, uint64_t offset, Bytes bytes);
  uint64_t held_bytes;   // What it has already, and where the next write goes.
  uint64_t total_bytes;  // Of the whole, where the sender says so before its first write.
};

// Writes at `held_bytes`, and advances it.
MUST_CHECK static inline Error *sink_append(Sink *sink, Bytes bytes) {
  Error *err = sink->write(sink, sink->held_bytes, bytes);
  if (!err) sink->held_bytes += bytes.size;
  return err;
}
