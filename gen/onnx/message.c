#include "gen/onnx/message.h"

#include <string.h>

#include "tank/os/file.h"

// Two bytes of a file can ask for a struct of a hundred, and one byte of a list for eight.
enum { BASE_BYTES = 256 << 20, BYTES_PER_FILE_BYTE = 12, LARGE_BYTES = 256 << 10 };

static void *allocate(void *context, size_t size_bytes) {
  MessageReader *reader = context;
  reader->is_exhausted |= size_bytes > reader->left_bytes;
  if (reader->is_exhausted) return NULL;
  reader->left_bytes -= size_bytes;
  if (size_bytes < LARGE_BYTES) return arena_alloc(reader->arena, size_bytes, 1);

  // The library copies each tensor out of the file, whose pages would then hold it a second time.
  file_drop_pages(reader->file);
  void *memory = NULL;
  error_free(arena_alloc_large(reader->arena, size_bytes, &memory));
  reader->is_exhausted = !memory;
  return memory;
}

static void leave_to_arena(void *context, void *memory) {}

Error *message_refuse_pointer(Bytes file) {
  static const char start[] = "version https://git-lfs";
  if (file.size < strlen(start) || memcmp(file.data, start, strlen(start)) != 0) return NULL;
  return error_new(ERROR_INPUT, "it is a Git LFS pointer; `git lfs pull` gets the file itself");
}

Error *message_open(Arena *arena, const char *path, MessageReader *out_reader) {
  Bytes file;
  Error *err = file_map(arena, path, &file);
  if (err) return err;
  *out_reader = (MessageReader){arena, file, BASE_BYTES + BYTES_PER_FILE_BYTE * file.size};
  return NULL;
}

Error *message_parse(MessageReader *reader, const ProtobufCMessageDescriptor *type, Bytes bytes,
                     void **out_message) {
  if (bytes.size > INT32_MAX)
    return error_new(ERROR_INPUT, "it is past protobuf's limit of 2 GiB; use external data");
  ProtobufCAllocator allocator = {allocate, leave_to_arena, reader};
  *out_message = protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.data);
  if (bytes.data == reader->file.data) file_drop_pages(reader->file);
  if (*out_message) return NULL;
  if (reader->is_exhausted)
    return error_new(ERROR_INPUT,
                     "parsing it takes over the limit of %d MiB and %d times its own size",
                     BASE_BYTES >> 20, BYTES_PER_FILE_BYTE);
  return message_refuse_pointer(bytes)
             ?: error_new(ERROR_INPUT, "it is cut short or damaged, and no whole %s", type->name);
}

const char *message_find_entry(EntryProto *const *entries, size_t count, const char *key) {
  for (size_t i = count; i-- > 0;)
    if (strcmp(entries[i]->key, key) == 0) return entries[i]->value;
  return NULL;
}
