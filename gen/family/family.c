#include "gen/family/family.h"

#include <float.h>
#include <string.h>
#include <sys/stat.h>

#include "tank/os/file.h"

bool spec_tolerance_is_fixed(const DocNode *tolerance) {
  const char *word = "";
  error_free(document_string(tolerance, &word));
  return strcmp(word, "fixed") == 0;
}

Error *spec_read_tolerance(const DocNode *item, ToleranceOverride *override) {
  const DocNode *atol = document_get(item, "atol"), *rtol = document_get(item, "rtol");
  override->has_atol |= atol != NULL;
  override->has_rtol |= rtol != NULL;
  Error *err = document_number(atol, 0, DBL_MAX, &override->tolerance.atol);
  return err ? err : document_number(rtol, 0, DBL_MAX, &override->tolerance.rtol);
}

const char *spec_resolve_path(Arena *arena, const Spec *spec, const char *path) {
  return *path == '/' ? path : path_join(arena, path_parent(arena, spec->source->path), path);
}

static bool fingerprint_file(Hasher *hasher, const char *path) {
  struct stat status;
  if (stat(path, &status) != 0) return false;
  int64_t facts[] = {(int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec};
  hasher_update(hasher, (Bytes){(const uint8_t *)facts, sizeof facts});
  return true;
}

bool fingerprint_path(Hasher *hasher, const char *path) {
  if (!directory_exists(path)) return fingerprint_file(hasher, path);
  Arena *arena = arena_create();
  const char **names;
  size_t count;
  Error *err = directory_list(arena, path, &names, &count);
  bool is_known = !err;
  for (size_t i = 0; is_known && i < count; i++)
    is_known = fingerprint_path(hasher, path_join(arena, path, names[i]));
  error_free(err);
  arena_destroy(arena);
  return is_known;
}
