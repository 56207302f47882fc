// Parses the messages of schema.proto into an arena, within a bound on memory.
#pragma once

#include <build/onnx/schema.pb-c.h>

#include "tank/base/arena.h"

typedef struct {
  Arena *arena;
  Bytes file;
  size_t left_bytes;
  bool is_exhausted;
} MessageReader;

MUST_CHECK Error *message_open(Arena *arena, const char *path, MessageReader *out_reader);

// `bytes` are the file, or a field of a message in it. `*out_message` is a struct of that `type`.
MUST_CHECK Error *message_parse(MessageReader *reader, const ProtobufCMessageDescriptor *type,
                                Bytes bytes, void **out_message);

// The value of `key`, or NULL.
const char *message_find_entry(EntryProto *const *entries, size_t count, const char *key);

// Names what a file is that only stands for the real one.
MUST_CHECK Error *message_refuse_pointer(Bytes file);
