// gzip, in memory.
#pragma once

#include "tank/base/arena.h"

bool gzip_is(Bytes bytes);

// `bytes` must be under 4 GiB.
Bytes gzip_compress(Arena *arena, Bytes bytes);

// Damage, and more than `limit_bytes` of contents, are ERROR_INPUT. A zero byte follows the result.
MUST_CHECK Error *gzip_expand(Arena *arena, Bytes bytes, size_t limit_bytes, Bytes *out_bytes);
