#include "runner/backends/inventory.h"

#include <fnmatch.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner/backends/iree.h"
#include "runner/vulkan/adapter.h"
#include "runner/vulkan/backend.h"
#include "tank/base/map.h"
#include "tank/base/text.h"
#include "tank/base/words.h"
#include "tank/os/file.h"
#include "tank/os/process.h"

// ---- Variables

static bool matches_any(const char *const *patterns, size_t count, const char *text) {
  for (size_t i = 0; i < count; i++)
    if (fnmatch(patterns[i], text, FNM_EXTMATCH) == 0) return true;
  return false;
}

static bool changes_a_driver(const char *name) {
  static const char *const patterns[] = {
      "@(VK|MESA|NIR|GALLIUM|GALLIVM|LP|LVP|SWIFTSHADER|IREE)_*",
      "@(RADV|ACO|AMD|AMDGPU|AMDVLK)_*",
      "@(ANV|INTEL|NVK|NAK|NOUVEAU|TU|IR3|FD|HK|AGX|ASAHI|PAN|PANVK|V3D|V3DV|MVK)_*",
      "__@(GL|NV|VK)_*",
      "@(DRI_PRIME|CUDA_VISIBLE_DEVICES|LD_PRELOAD|LD_LIBRARY_PATH)",
  };
  return matches_any(patterns, COUNT_OF(patterns), name);
}

// By its name, or since its value is a URL with a user or a query in it.
static bool may_be_secret(const char *name, const char *value) {
  static const char *const names[] = {"*@(TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|KEY|COOKIE|LICENSE)*",
                                      "*_@(PASS|PWD|PAT)"};
  return matches_any(names, COUNT_OF(names), name) || fnmatch("*://*[@?]*", value, 0) == 0;
}

bool target_sets_variable(const Target *target, const char *name) {
  size_t length = strlen(name);
  for (const char *const *own = target->environment; own && *own; own++)
    if (strncmp(*own, name, length) == 0 && (*own)[length] == '=') return true;
  return false;
}

const char **inventory_list_variables(Arena *arena, const Target *target, size_t *out_count) {
  const char **settings = NULL;
  *out_count = 0;
  for (char **setting = environ; *setting; setting++) {
    const char *equals = strchr(*setting, '=');
    if (!equals) continue;
    const char *name = arena_strndup(arena, *setting, (size_t)(equals - *setting));
    if (changes_a_driver(name) && !may_be_secret(name, equals + 1) &&
        !target_sets_variable(target, name) && word_quote(arena, name) == name)
      *ARENA_PUSH(arena, settings, *out_count) = *setting;
  }
  words_sort(settings, *out_count);
  return settings;
}

static json_t *variables_of(Arena *arena, const Target *target) {
  json_t *variables = json_in_arena(arena, json_object());
  size_t count;
  const char **settings = inventory_list_variables(arena, target, &count);
  for (size_t i = 0; i < count; i++) {
    size_t length = strcspn(settings[i], "=");
    json_object_setn_new(variables, settings[i], length, json_of_text(settings[i] + length + 1));
  }
  return variables;
}

// ---- Finding the binaries

typedef struct {
  Arena *arena;
  const Target *target;
  Map paths;  // With their links resolved.
  Map ours;   // Those that tank itself had loaded.
  const char *layers;
} Survey;

static void add_path(Map *paths, const char *path) {
  char *real = realpath(path, NULL);
  if (real && !directory_exists(real)) map_add(paths, real);
  free(real);
}

static int add_loaded(struct dl_phdr_info *info, size_t size, void *paths) {
  add_path(paths, info->dlpi_name);
  return 0;
}

// The loader gives a device the layers that are active in its instance, implicit ones included.
static Error *survey_vulkan(Survey *survey) {
  enum { MAX_LAYERS = 64 };
  Adapters adapters;
  Error *err = adapters_list(survey->arena, &adapters);
  if (err) return err;
  VkLayerProperties *layers = arena_alloc(survey->arena, MAX_LAYERS, sizeof *layers);
  uint32_t count = MAX_LAYERS;
  if ((err = vulkan_error(vkEnumerateDeviceLayerProperties(adapters.items->handle, &count, layers),
                          "listing the layers")))
    return err;
  Text names = {0};
  for (uint32_t i = 0; i < count; i++)
    text_printf(&names, "%s%s", i ? " " : "", layers[i].layerName);
  survey->layers = text_finish(&names, survey->arena);
  Map loaded = {survey->arena};
  dl_iterate_phdr(add_loaded, &loaded);
  for (const MapEntry *entry = loaded.entries; entry < loaded.entries + loaded.count; entry++)
    if (!map_find(&survey->ours, entry->key)) map_add(&survey->paths, entry->key);
  return NULL;
}

// A program that is missing or fails is left for the run to report.
static void survey_query(Survey *survey, const char *template) {
  const char **paths = NULL;
  size_t count = 0;
  if (template)
    error_free(tool_list_binaries(survey->arena, survey->target, template, &paths, &count));
  for (size_t i = 0; i < count; i++) add_path(&survey->paths, paths[i]);
}

// Takes the command's program, and any file that it names, such as a script.
static void survey_command(Survey *survey, const char *template) {
  const char **words = NULL;
  size_t count = 0;
  if (template) error_free(words_split(survey->arena, template, &words, &count));
  const char *program = count ? tool_find(survey->arena, survey->target, words[0]) : NULL;
  if (program) add_path(&survey->paths, program);
  for (size_t i = 1; i < count; i++) add_path(&survey->paths, words[i]);
}

static Error *survey_target(Survey *survey) {
  const Target *target = survey->target;
  dl_iterate_phdr(add_loaded, &survey->ours);
  if (target_is_iree(target)) {
    survey_query(survey, "iree-compile --version");
    survey_query(survey, "iree-run-module --help");
    survey_query(survey, "iree-benchmark-module --help");
  }
  survey_query(survey, target->version_command);
  survey_command(survey, target->compile_command);
  survey_command(survey, target->run_command);
  bool is_vulkan = target->backend == &vulkan_backend || target->backend == &iree_vulkan_backend;
  return is_vulkan ? survey_vulkan(survey) : NULL;
}

// ---- Their digests

#define SYSTEM_LIBRARIES "system libraries"

// There are dozens of these, and some are large. A driver or a layer does not count as one.
static bool is_system_library(const char *path) {
  static const char *const drivers[] = {"*/lib@(vulkan_|VkLayer|nvidia-|GLX_nvidia|vk_)*",
                                        "*/amdvlk*"};
  return fnmatch("?(/usr)/lib?(64)/*.so?(.*)", path, FNM_EXTMATCH) == 0 &&
         !matches_any(drivers, COUNT_OF(drivers), path);
}

// A package gives its files the same size and time on every machine.
static void add_stamp(Text *stamps, const char *path) {
  struct stat status = {0};
  stat(path, &status);
  text_printf(stamps, "%s %lld %lld\n", path, (long long)status.st_size,
              (long long)status.st_mtime);
}

// A second file of one name, such as the program behind a script, is "name (2)".
static void add_digest(Arena *arena, json_t *binaries, const char *name, Bytes contents) {
  const char *key = name = json_string_value(json_in_arena(arena, json_of_text(name)));
  for (int i = 2; json_object_get(binaries, key); i++)
    key = arena_printf(arena, "%s (%d)", name, i);
  Digest digest = digest_of(contents);
  json_object_set_new(binaries, key, json_string(digest_text(&digest).text));
}

static json_t *digests_of(Arena *arena, const Map *paths) {
  json_t *binaries = json_object();
  const char **sorted = arena_alloc(arena, paths->count, sizeof *sorted);
  for (size_t i = 0; i < paths->count; i++) sorted[i] = paths->entries[i].key;
  words_sort(sorted, paths->count);
  Text stamps = {0};
  for (size_t i = 0; i < paths->count; i++) {
    if (is_system_library(sorted[i])) {
      add_stamp(&stamps, sorted[i]);
      continue;
    }
    Arena *scratch = arena_create();
    Bytes contents;
    Error *err = file_map(scratch, sorted[i], &contents);
    if (!err) add_digest(arena, binaries, basename(sorted[i]), contents);
    error_free(err);  // A program can be run without being readable.
    arena_destroy(scratch);
  }
  if (stamps.size) add_digest(arena, binaries, SYSTEM_LIBRARIES, text_finish_bytes(&stamps, arena));
  return binaries;
}

static Error *survey_in_child(void *target, Channel *channel) {
  Arena *arena = arena_create();
  Survey survey = {arena, target, {arena}, {arena}};
  Error *err = survey_target(&survey);
  if (!err) {
    json_t *reply = json_in_arena(
        arena, json_pack("[oo]", json_of_text(survey.layers), digests_of(arena, &survey.paths)));
    Bytes text = bytes_of_string(json_format(arena, reply, JSON_COMPACT));
    err = channel_send(channel, &text, 1);
  }
  arena_destroy(arena);
  return err;
}

Error *inventory_take(Arena *arena, const Target *target, double timeout_ms,
                      Inventory *out_inventory) {
  *out_inventory = (Inventory){.variables = variables_of(arena, target)};
  ProcessOptions options = {timeout_ms, target->environment, .has_scratch = true};
  ProcessReport report;
  json_t *reply;
  Error *err;
  if ((err = process_call(arena, &options, survey_in_child, (Target *)target, &report)) ||
      (err = json_parse(arena, "the inventory", report.reply, &reply)))
    return err;
  out_inventory->layers = json_string_value(json_array_get(reply, 0));
  out_inventory->binaries = json_array_get(reply, 1);
  return NULL;
}
