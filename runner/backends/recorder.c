#include "runner/backends/recorder.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "tank/os/file.h"

Recorder recorder_create(Arena *arena, const char *scratch) {
  char real[PATH_MAX];
  return (Recorder){
      .arena = arena,
      .footprint = {json_in_arena(arena, json_object())},
      .written = {arena},
      .touched = {arena},
      .scratch = scratch && realpath(scratch, real) ? arena_strdup(arena, real) : NULL,
  };
}

static bool is_under(const char *path, const char *folder) {
  size_t length = folder ? strlen(folder) : 0;
  return length && strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

// Whether a path is one that differs with each run.
static bool is_transient(const Recorder *recorder, const char *path) {
  return is_under(path, recorder->scratch) || is_under(path, "/proc") || is_under(path, "/sys");
}

// `path` with the links followed in as much of it as exists.
static const char *resolve(Arena *arena, const char *path) {
  char real[PATH_MAX];
  if (realpath(path, real)) return arena_strdup(arena, real);
  const char *last = strrchr(path, '/');
  if (!last || last == path) return path;
  return arena_printf(arena, "%s%s",
                      resolve(arena, arena_strndup(arena, path, (size_t)(last - path))), last);
}

static void note_special_file(Recorder *recorder, const char *path) {
  enum { MEMORY_MAJOR = 1, TERMINAL_MAJOR = 5, PSEUDO_TERMINAL_MAJOR = 136 };
  Footprint *footprint = &recorder->footprint;
  struct stat status;
  if (stat(path, &status) != 0) return;
  unsigned kind = major(status.st_rdev);
  if (S_ISFIFO(status.st_mode) && !footprint->incomplete_reason)
    footprint->incomplete_reason = arena_printf(recorder->arena, "it uses the pipe %s", path);
  if (S_ISCHR(status.st_mode) && kind != MEMORY_MAJOR && kind != TERMINAL_MAJOR &&
      kind != PSEUDO_TERMINAL_MAJOR && !footprint->side_effect)
    footprint->side_effect = arena_printf(recorder->arena, "it uses the device %s", path);
}

static void add_path(Recorder *recorder, Arena *arena, const char *path, PathAccess access) {
  const char *real = resolve(arena, path);
  if (is_transient(recorder, real) || footprint_ignores(path)) return;
  if (is_transient(recorder, path)) path = real;

  if (access == PATH_WRITE || access == PATH_APPEND)
    map_add(&recorder->touched, resolve(arena, path_parent(arena, path)));
  if (access == PATH_WRITE) map_add(&recorder->written, path);
  if (access == PATH_APPEND) return;
  if (access == PATH_LIST) path = arena_printf(arena, "%s" FOOTPRINT_LISTING, real);
  note_special_file(recorder, path);
  if (!footprint_add(recorder->footprint.files, path))
    recorder->footprint.incomplete_reason = "it uses a file whose name is not UTF-8";
}

void recorder_add(Recorder *recorder, const char *path, PathAccess access) {
  if (access == PATH_READ && json_object_get(recorder->footprint.files, path)) return;
  Arena *arena = arena_create();
  add_path(recorder, arena, path, access);
  arena_destroy(arena);
}

// Removes the paths under a folder that the tool created, even if it later deleted the folder.
static void forget_under(json_t *files, const char *folder) {
  const char *path;
  json_t *stamp;
  void *next;
  json_object_foreach_safe(files, next, path, stamp) {
    if (is_under(path, folder) && strcmp(path, folder) != 0) json_object_del(files, path);
  }
}

Footprint recorder_finish(Recorder *recorder) {
  Arena *arena = recorder->arena;
  Footprint *footprint = &recorder->footprint;
  for (size_t i = 0; i < recorder->written.count; i++) {
    const char *path = recorder->written.entries[i].key;
    const char *before = json_string_value(json_object_get(footprint->files, path));
    bool has_changed = before && strcmp(before, footprint_stamp(path).hex) != 0;
    if (has_changed && !footprint->side_effect)
      footprint->side_effect = arena_printf(arena, "it writes %s", path);
    if (has_changed || !file_exists(path)) forget_under(footprint->files, path);
    if (has_changed) json_object_del(footprint->files, path);
  }
  for (size_t i = 0; i < recorder->touched.count; i++) {
    const char *listing =
        arena_printf(arena, "%s" FOOTPRINT_LISTING, recorder->touched.entries[i].key);
    if (json_object_del(footprint->files, listing) == 0) footprint_add(footprint->files, listing);
  }
  return *footprint;
}
