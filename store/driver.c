#include "store/driver.h"

#include <string.h>

Error *remote_lock(Remote *remote, Arena *arena, Access access) {
  return remote->driver->lock ? remote->driver->lock(remote, arena, access) : NULL;
}

const char *tag_text(Arena *arena, Bytes index) {
  Digest digest = digest_of(index);
  return arena_printf(arena, "%s\n", digest_text(&digest).text);
}

Error *tag_expect(TagState now, TagState expected) {
  bool is_same =
      now.text && expected.text ? strcmp(now.text, expected.text) == 0 : now.text == expected.text;
  return is_same ? NULL : error_new(ERROR_CONFLICT, "other writers keep moving it");
}
