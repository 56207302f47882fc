#include "store/first_push.h"

#define MARKER "A push by tank began here.\n"

static Blob marker(void) {
  return (Blob){digest_of(bytes_of_string(MARKER)), sizeof MARKER - 1, BLOB_LAYER};
}

Error *first_push_begin(Remote *remote, Arena *arena, const char *tag, bool *out_is_marked) {
  *out_is_marked = false;
  if (!remote->driver->remove) return NULL;
  TagState state = {0};
  Error *err = remote->driver->read_tag(remote, arena, tag, &state);
  if (err || state.text) return err;
  *out_is_marked = true;
  Blob blob = marker();
  return remote->driver->put(remote, arena, &blob, source_of_bytes(arena, bytes_of_string(MARKER)));
}

Error *first_push_end(Remote *remote, Arena *arena) {
  Blob blob = marker();
  return remote->driver->remove(remote, arena, BLOBS_FOLDER, blob.digest.hex);
}

Error *first_push_is_unfinished(Remote *remote, Arena *arena, bool *out_is_unfinished) {
  Blob blob = marker();
  return remote->driver->has(remote, arena, &blob, out_is_unfinished);
}
