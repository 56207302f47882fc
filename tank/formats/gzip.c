#include "tank/formats/gzip.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

#include "tank/base/text.h"

enum { GZIP_WINDOW = MAX_WBITS + 16, MEMORY_LEVEL = 8 };

bool gzip_is(Bytes bytes) {
  return bytes.size >= 2 && bytes.data[0] == 0x1f && bytes.data[1] == 0x8b;
}

Bytes gzip_compress(Arena *arena, Bytes bytes) {
  assert(bytes.size < UINT_MAX);
  z_stream stream = {.next_in = bytes.data, .avail_in = (uInt)bytes.size};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                   Z_DEFAULT_STRATEGY))
    abort();
  stream.avail_out = (uInt)deflateBound(&stream, bytes.size);
  uint8_t *packed = stream.next_out = arena_alloc(arena, stream.avail_out, 1);
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) abort();
  Bytes result = {packed, stream.total_out};
  deflateEnd(&stream);
  return result;
}

Error *gzip_expand(Arena *arena, Bytes bytes, size_t limit_bytes, Bytes *out_bytes) {
  z_stream stream = {.next_in = bytes.data, .avail_in = (uInt)MIN(bytes.size, UINT_MAX)};
  if (inflateInit2(&stream, GZIP_WINDOW)) abort();
  Text contents = {0};
  int status = Z_OK;
  while (status == Z_OK && contents.size <= limit_bytes) {
    uint8_t buffer[1 << 14];
    stream.next_out = buffer;
    stream.avail_out = sizeof buffer;
    status = inflate(&stream, Z_NO_FLUSH);
    text_append(&contents, buffer, sizeof buffer - stream.avail_out);
  }
  Error *err = NULL;
  if (contents.size > limit_bytes)
    err = error_new(ERROR_INPUT, "expands past the limit of %s", text_of_size(arena, limit_bytes));
  else if (status != Z_STREAM_END || stream.avail_in)
    err = error_new(ERROR_INPUT, "damaged gzip data: %s", stream.msg ?: "it has the wrong length");
  else
    *out_bytes = text_bytes(&contents);
  inflateEnd(&stream);
  arena_defer(arena, free, contents.data);
  return err;
}
