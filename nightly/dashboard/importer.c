#include "nightly/dashboard/importer.h"

#include <sys/stat.h>

#include "tank/base/digest.h"
#include "tank/os/file.h"

// Keeps `stamp` for `path`, and says whether it differs from the last one.
static bool update_stamp(Importer *importer, const char *path, const char *stamp) {
  Digest digest = digest_of(bytes_of_string(stamp));
  MapEntry *entry = map_entry(&importer->stamps, path);
  if (!entry->value) entry->value = arena_alloc(importer->stamps.arena, 1, sizeof digest);
  bool differs = !digest_equal(entry->value, &digest);
  *(Digest *)entry->value = digest;
  return differs;
}

// A bad record is tried again when its file changes; any other fault, at the next call.
static void import_file(Importer *importer, Arena *arena, const char *path) {
  struct stat status;
  if (stat(path, &status) != 0 ||
      !update_stamp(importer, path,
                    arena_printf(arena, "%ld.%ld %ld", status.st_mtim.tv_sec,
                                 status.st_mtim.tv_nsec, status.st_size)))
    return;
  pthread_mutex_lock(importer->writing);
  Error *err = results_import(importer->results, path);
  pthread_mutex_unlock(importer->writing);
  if (!err) return;
  if (err->code != ERROR_INPUT && err->code != ERROR_NEWER && err->code != ERROR_CONFLICT)
    update_stamp(importer, path, "");
  progress_note(importer->progress, "not imported: %s", err->message);
  error_free(err);
}

void importer_scan(Importer *importer, const char *directory) {
  Arena *arena = arena_create();
  const char **paths = NULL;
  size_t count = 0;
  Error *err = directory_exists(directory) ? record_list(arena, directory, &paths, &count) : NULL;
  if (update_stamp(importer, directory, err ? err->message : "") && err)
    progress_note(importer->progress, "%s", err->message);
  error_free(err);
  for (size_t i = 0; i < count; i++) import_file(importer, arena, paths[i]);
  arena_destroy(arena);
}
