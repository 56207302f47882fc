// Changes that keep a text's syntax, and so reach the code behind its parser.
#pragma once

#include "gen/models/random.h"
#include "tank/base/arena.h"

// Changes a value in JSON, or a number in any other text. False if it leaves `*bytes` as they are,
// which it also does now and then by choice.
bool mutate_structure(Arena *arena, Random *random, Bytes *bytes);

// The same for a field of an ONNX model.
bool mutate_onnx(Arena *arena, Random *random, Bytes *bytes);

// Small, or near a power of two or an end of the range.
int64_t any_integer(Random *random);

// Below `count`.
static inline size_t pick(Random *random, size_t count) {
  return (size_t)random_between(random, 0, (int64_t)count - 1);
}
