#include "runner/backends/footprint.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tank/base/words.h"
#include "tank/os/file.h"

enum { SMALL_FILE_BYTES = 1 << 20, MAX_CPUINFO_BYTES = 16 << 20 };

// ---- Stamps

static void hash_text(Hasher *hasher, const char *text) {
  hasher_update(hasher, (Bytes){(const uint8_t *)text, strlen(text) + 1});
}

static Digest finish(Hasher *hasher, Arena *arena) {
  Digest digest = hasher_finish(hasher);
  hasher_destroy(hasher);
  arena_destroy(arena);
  return digest;
}

bool footprint_ignores(const char *path) {
  static const char *const caches[] = {"__pycache__", "mesa_shader_cache", "radv_builtin_shaders",
                                       "GLCache", "ComputeCache"};
  for (size_t i = 0; i < COUNT_OF(caches); i++) {
    const char *at = strstr(path, caches[i]);
    if (at && (at == path || at[-1] == '/')) return true;
  }
  return false;
}

static void hash_listing(Hasher *hasher, Arena *arena, const char *folder) {
  const char **names = NULL;
  size_t count = 0;
  error_free(directory_list(arena, folder, &names, &count));
  for (size_t i = 0; i < count; i++)
    if (!footprint_ignores(names[i])) hash_text(hasher, names[i]);
}

// The ctime is hashed because no program can set it. A container image may give all its files the
// same times, so a small file's contents are hashed too. A folder's times are not, since they
// change with any file in it.
static void hash_file(Hasher *hasher, Arena *arena, const char *path) {
  char link[PATH_MAX] = "";
  if (readlink(path, link, sizeof link - 1) > 0) hash_text(hasher, link);
  struct stat status = {0};
  int64_t kind[] = {stat(path, &status) == 0 ? 0 : errno, status.st_mode};
  hasher_update(hasher, (Bytes){(const uint8_t *)kind, sizeof kind});
  if (!S_ISREG(status.st_mode)) return;

  int64_t state[] = {(int64_t)status.st_ino, status.st_size,        status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  hasher_update(hasher, (Bytes){(const uint8_t *)state, sizeof state});
  Bytes contents = bytes_of_string("");
  if (status.st_size <= SMALL_FILE_BYTES)
    error_free(file_read(arena, path, SMALL_FILE_BYTES, &contents));
  hasher_update(hasher, contents);
}

Digest footprint_stamp(const char *path) {
  Arena *arena = arena_create();
  Hasher *hasher = hasher_create();
  const char *last = strrchr(path, '/');
  if (last && strcmp(last, FOOTPRINT_LISTING) == 0)
    hash_listing(hasher, arena, arena_strndup(arena, path, (size_t)(last - path) + 1));
  else
    hash_file(hasher, arena, path);
  return finish(hasher, arena);
}

bool footprint_add(json_t *files, const char *path) {
  return json_object_get(files, path) ||
         json_object_set_new(files, path, json_string(footprint_stamp(path).hex)) == 0;
}

const char *footprint_find_change(json_t *files) {
  const char *path;
  json_t *stamp;
  json_object_foreach (files, path, stamp)
    if (strcmp(json_string_value(stamp) ?: "", footprint_stamp(path).hex) != 0) return path;
  return NULL;
}

// ---- The environment

static bool is_session_variable(const char *setting) {
  static const char *const patterns[] = {
      "@(_|OLDPWD|SHLVL|TMPDIR|HOSTNAME|STY|WINDOWID|TMUX|TMUX_PANE)=*",
      "@(INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|JOB_COMPLETION_INDEX)=*",
      "@(SSH|XDG_SESSION|TRIGGER|SLURM|SLURMD|RUNNER|ACTIONS)_*",
  };
  for (size_t i = 0; i < COUNT_OF(patterns); i++)
    if (fnmatch(patterns[i], setting, FNM_EXTMATCH) == 0) return true;
  return false;
}

// The first processor's model and features. Other lines, such as its speed, keep changing.
static void hash_processor(Hasher *hasher, Arena *arena) {
  Bytes facts = bytes_of_string("");
  error_free(file_read(arena, "/proc/cpuinfo", MAX_CPUINFO_BYTES, &facts));
  char *rest = arena_strdup(arena, (const char *)facts.data);
  for (const char *line; (line = strsep(&rest, "\n")) && *line;)
    if (fnmatch("@(model|flags|Features|CPU part)*", line, FNM_EXTMATCH) == 0)
      hash_text(hasher, line);
}

Digest footprint_hash_environment(void) {
  Arena *arena = arena_create();
  Hasher *hasher = hasher_create();
  hash_processor(hasher, arena);
  char folder[PATH_MAX];
  hash_text(hasher, getcwd(folder, sizeof folder) ?: "");

  const char **settings = NULL;
  size_t count = 0;
  for (char **setting = environ; *setting; setting++)
    if (!is_session_variable(*setting)) *ARENA_PUSH(arena, settings, count) = *setting;
  words_sort(settings, count);
  for (size_t i = 0; i < count; i++) hash_text(hasher, settings[i]);
  return finish(hasher, arena);
}

// ---- Files of footprints, each a line of JSON

Error *footprint_write(int fd, const Footprint *footprint) {
  Arena *arena = arena_create();
  json_t *line = json_in_arena(
      arena, json_pack("[O? o o]", footprint->files, json_of_text(footprint->incomplete_reason),
                       json_of_text(footprint->side_effect)));
  const char *text = arena_printf(arena, "%s\n", json_format(arena, line, JSON_COMPACT));
  Error *err = file_write_all(fd, "a tool's footprint", bytes_of_string(text));
  arena_destroy(arena);
  return err;
}

Footprint footprint_read(Arena *arena, int fd) {
  Footprint all = {json_in_arena(arena, json_object())};
  Bytes text = bytes_of_string("");
  Error *err = file_read(arena, arena_printf(arena, "/proc/self/fd/%d", fd), SIZE_MAX, &text);
  char *rest = arena_strdup(arena, (const char *)text.data);
  for (const char *line; !err && (line = strsep(&rest, "\n")) && *line;) {
    json_t *parts;
    if ((err = json_parse(arena, "a tool's footprint", bytes_of_string(line), &parts))) break;
    json_object_update_missing(all.files, json_array_get(parts, 0));
    all.incomplete_reason = all.incomplete_reason ?: json_string_value(json_array_get(parts, 1));
    all.side_effect = all.side_effect ?: json_string_value(json_array_get(parts, 2));
    if (json_is_null(json_array_get(parts, 0)))
      return (Footprint){.incomplete_reason = json_string_value(json_array_get(parts, 1))};
  }
  if (err || !text.size) all = (Footprint){.incomplete_reason = "its trace was lost"};
  error_free(err);
  return all;
}

static int log_fd = -1;

Error *footprint_log_open(void) {
  log_fd = memfd_create("footprints", MFD_CLOEXEC);
  return log_fd < 0 ? error_from_errno("making a log of footprints") : NULL;
}

bool footprint_log_is_open(void) { return log_fd >= 0; }

Error *footprint_log_add(const Footprint *footprint) {
  return footprint_log_is_open() ? footprint_write(log_fd, footprint) : NULL;
}

Footprint footprint_log_read(Arena *arena) { return footprint_read(arena, log_fd); }
