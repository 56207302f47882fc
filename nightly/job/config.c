#include "nightly/job/config.h"

#include <ctype.h>
#include <float.h>
#include <string.h>

#include "gen/spec.h"
#include "runner/backends/backends.h"
#include "runner/fuzz/campaign.h"
#include "store/entry.h"
#include "tank/base/words.h"
#include "tank/formats/document.h"
#include "tank/os/file.h"

enum {
  DEFAULT_TRIAGE_SECONDS = 300,
  DEFAULT_REPEAT = 5,
  MAX_TARGETS = 256,
  MAX_SECONDS = 7 * 24 * 3600
};

const char *const mode_names[] = {"both", "produce", "consume", NULL};
const char *const report_names[] = {"junit", "markdown", "csv", "json", "html", "records", NULL};

static const char *resolve_path(Arena *arena, const DocNode *node, const char *path) {
  const char *folder = path_parent(arena, node->file);
  return *path == '/' || strcmp(folder, ".") == 0 ? path : path_join(arena, folder, path);
}

static Error *read_path(Arena *arena, const DocNode *node, const char **path) {
  Error *err = document_string(node, path);
  if (err || !node) return err;
  if (!**path) return document_error(node, "%s is empty", node->key);
  if (!strstr(*path, "://")) *path = resolve_path(arena, node, *path);
  return NULL;
}

static Error *read_url(const DocNode *node, const char **url) {
  Error *err = document_string(node, url);
  if (err || !node || !strncasecmp(*url, "http://", 7) || !strncasecmp(*url, "https://", 8))
    return err;
  return document_error(node, "%s must begin with http:// or https://", node->key);
}

static Error *read_selectors(Arena *arena, const DocNode *node, Strings *selectors) {
  if (!node) return NULL;
  Error *err = document_strings(arena, node, &selectors->items, &selectors->count);
  if (!err && selectors->count == 0) return document_error(node, "models lists nothing");
  for (size_t i = 0; !err && i < selectors->count; i++)
    if (selector_is_spec(selectors->items[i]))
      selectors->items[i] = resolve_path(arena, node, selectors->items[i]);
  return err;
}

// ---- Targets

// A list of words, or one string that is split into them.
static Error *read_words(Arena *arena, const DocNode *node, const char *const **out_words,
                         size_t *out_count) {
  const char **words = NULL;
  Error *err = node && node->kind == DOC_SCALAR
                   ? document_wrap(node, words_split(arena, node->text, &words, out_count))
                   : document_strings(arena, node, &words, out_count);
  *out_words = words;
  return err;
}

static Error *read_command(Arena *arena, const DocNode *node, const char **command) {
  if (!node || node->kind != DOC_LIST) return document_string(node, command);
  const char *const *words;
  size_t count = 0;
  Error *err = read_words(arena, node, &words, &count);
  if (!err) *command = words_join(arena, words, count);
  return err;
}

static bool is_variable_name(const char *name) {
  for (const char *at = name; *at; at++)
    if (!isalnum((unsigned char)*at) && *at != '_') return false;
  return *name && !isdigit((unsigned char)*name);
}

static Error *read_environment(Arena *arena, const DocNode *node, Target *target) {
  DocItems values;
  Error *err = document_mapping(node, &values);
  if (err) return err;
  const char **settings = arena_alloc(arena, values.count + 1, sizeof *settings);
  for (size_t i = 0; i < values.count; i++) {
    const DocNode *item = &values.items[i];
    const char *value = "";
    if (!is_variable_name(item->key))
      return document_error(item, "\"%s\" cannot name a variable", item->key);
    if (item->kind != DOC_NULL && (err = document_string(item, &value))) return err;
    settings[i] = arena_printf(arena, "%s=%s", item->key, value);
  }
  target->environment = settings;
  return NULL;
}

// The job's own `timeout` and `repeat` are its targets' defaults.
static Error *read_limits(const DocNode *node, TargetConfig *config) {
  double seconds = config->timeout_ms / 1e3;
  int64_t repeat = (int64_t)config->repeat;
  Error *err = document_number(document_get(node, "timeout"), 0.001, MAX_SECONDS, &seconds)
                   ?: document_integer(document_get(node, "repeat"), 0, RUN_MAX_REPEAT, &repeat);
  config->timeout_ms = seconds * 1e3;
  config->repeat = (size_t)repeat;
  return err;
}

static Error *read_backend(Arena *arena, const DocNode *node, Target *target) {
  const DocNode *backend = document_get(node, "backend");
  const char *name = NULL;
  size_t shapes = 0, check = 0;
  Error *err;
  if ((err = document_string(backend, &name)) ||
      (backend && (err = document_wrap(backend, backend_find(name, &target->backend)))) ||
      (err = document_string(document_get(node, "device"), &target->device)) ||
      (err = read_words(arena, document_get(node, "flags"), &target->flags, &target->flag_count)) ||
      (err = read_words(arena, document_get(node, "run_flags"), &target->run_flags,
                        &target->run_flag_count)) ||
      (err = read_environment(arena, document_get(node, "environment"), target)) ||
      (err = document_choice(document_get(node, "shapes"), KEYS("static", "dynamic"), &shapes)) ||
      (err = document_choice(document_get(node, "check"), KEYS("outputs", "kernels"), &check)) ||
      (err = read_path(arena, document_get(node, "tools"), &target->tools_directory)) ||
      (err =
           read_command(arena, document_get(node, "compile_command"), &target->compile_command)) ||
      (err = read_command(arena, document_get(node, "run_command"), &target->run_command)) ||
      (err = read_command(arena, document_get(node, "version_command"), &target->version_command)))
    return err;
  if ((err = document_bool(document_get(node, "compile_only"), &target->compiles_only))) return err;
  target->dynamic_shapes = shapes == 1;
  target->checks_kernels = check == 1;
  if (!target->device || !target->device[strspn(target->device, "*?")])
    return document_error(node,
                          "a target must name its device (see `tank devices`, or write cpu), "
                          "so that another cannot pass in its place");
  bool is_check_at_fault =
      target->checks_kernels && (target->backend->is_external || target->compiles_only);
  return document_wrap(is_check_at_fault ? document_get(node, "check") : node,
                       target_check(arena, target));
}

static Error *read_target(Arena *arena, const DocNode *node, TargetConfig *config) {
  const DocNode *atol = document_get(node, "atol"), *rtol = document_get(node, "rtol");
  config->override = (ToleranceOverride){.has_atol = atol, .has_rtol = rtol};
  Error *err;
  if ((err = document_check_keys(
           node, KEYS("name"),
           KEYS("backend", "device", "flags", "run_flags", "environment", "shapes", "tools",
                "compile_command", "run_command", "version_command", "models", "timeout", "repeat",
                "atol", "rtol", "check", "compile_only"))) ||
      (err = document_string(document_get(node, "name"), &config->name)) ||
      (err = document_wrap(node, record_check_name("a target's name", config->name))) ||
      (err = read_backend(arena, node, &config->target)) ||
      (err = read_selectors(arena, document_get(node, "models"), &config->models)) ||
      (err = read_limits(node, config)) ||
      (err = document_number(atol, 0, DBL_MAX, &config->override.tolerance.atol)))
    return err;
  return document_number(rtol, 0, DBL_MAX, &config->override.tolerance.rtol);
}

static Error *read_targets(Arena *arena, const DocNode *root, Config *config) {
  const DocNode *node = document_get(root, "targets");
  DocItems items = document_list(node);
  if (items.count == 0 || items.count > MAX_TARGETS)
    return document_error(node, "targets must list 1 to %d targets", MAX_TARGETS);
  TargetConfig defaults = config->targets[0];
  Error *err = read_limits(root, &defaults);
  config->targets = arena_alloc(arena, items.count, sizeof *config->targets);
  config->target_count = items.count;
  for (size_t i = 0; !err && i < items.count; i++) {
    config->targets[i] = defaults;
    err = read_target(arena, &items.items[i], &config->targets[i]);
    for (size_t k = 0; !err && k < i; k++)
      if (strcmp(config->targets[k].name, config->targets[i].name) == 0)
        err = document_error(&items.items[i], "the target on line %zu is called \"%s\" too",
                             items.items[k].line, config->targets[i].name);
  }
  return err;
}

// ---- The job

static Error *read_estimates(Arena *arena, const DocNode *node, Config *config) {
  DocItems values;
  Error *err = document_mapping(node, &values);
  for (size_t i = 0; !err && i < values.count; i++) {
    Estimate *estimate = ARENA_PUSH(arena, config->estimates, config->estimate_count);
    estimate->pattern = values.items[i].key;
    err = document_number(&values.items[i], 0, MAX_SECONDS, &estimate->seconds);
  }
  return err;
}

static Error *read_fuzz(const DocNode *node, FuzzConfig *fuzz) {
  if (!node) return NULL;
  const DocNode *count = document_get(node, "count"), *minutes = document_get(node, "minutes");
  const DocNode *seed = document_get(node, "seed");
  Error *err = document_check_keys(node, NULL, KEYS("count", "minutes", "seed"));
  if (!err && !count == !minutes) return document_error(node, "fuzz needs either count or minutes");
  fuzz->has_seed = seed;
  return err ?: document_integer(count, 1, FUZZ_MAX_SEED, &fuzz->count)
             ?: document_number(minutes, 0.001, MAX_SECONDS / 60.0, &fuzz->minutes)
             ?: document_integer(seed, 0, FUZZ_MAX_SEED, &fuzz->seed);
}

static Error *read_labels(const DocNode *node, json_t *labels) {
  DocItems values;
  Error *err = document_mapping(node, &values);
  for (size_t i = 0; !err && i < values.count; i++) {
    const DocNode *item = &values.items[i];
    const char *value = NULL;
    err = document_wrap(item, record_check_name("a label", item->key))
              ?: document_string(item, &value);
    if (!err) json_object_set_new(labels, item->key, json_of_text(value));
  }
  return err;
}

static Error *read_reports(Arena *arena, const DocNode *node, Config *config) {
  Error *err = document_check_keys(node, NULL, report_names);
  config->reports[REPORT_HTML] = NULL;
  for (size_t kind = 0; !err && kind < REPORT_KIND_COUNT; kind++)
    err = read_path(arena, document_get(node, report_names[kind]), &config->reports[kind]);
  return err;
}

static Error *read_expectations(Arena *arena, const DocNode *node, Bytes *out_text,
                                Expectations *out_expectations) {
  if (!node) return NULL;
  const char *path = NULL;
  return read_path(arena, node, &path)
             ?: document_wrap(node, file_read(arena, path, MAX_DOCUMENT_BYTES, out_text))
             ?: expectations_parse(arena, path, *out_text, out_expectations);
}

Error *config_default(Arena *arena, const char *tank, Config *out_config) {
  TargetConfig *only = arena_alloc(arena, 1, sizeof *only);
  *only = (TargetConfig){
      .name = "default",
      // With a profile, a slowdown can name the kernels that grew.
      .target = {.cache_directory = path_join(arena, tank, TARGET_CACHE_FOLDER), .profile = true},
      .timeout_ms = RUN_DEFAULT_TIMEOUT_MS,
      .repeat = DEFAULT_REPEAT,
  };
  *out_config = (Config){
      .remote = path_join(arena, tank, "remote"),
      .tag = TAG_LATEST,
      .targets = only,
      .target_count = 1,
      .triage_ms = DEFAULT_TRIAGE_SECONDS * 1e3,
      .labels = json_in_arena(arena, json_object()),
      .reports[REPORT_HTML] = path_join(arena, tank, "report"),
  };
  return backend_find(NULL, &only->target.backend);
}

Error *config_parse(Arena *arena, const char *tank, const char *path, Bytes text,
                    Config *out_config) {
  Config config;
  const DocNode *root;
  size_t mode = MODE_BOTH, format = WEBHOOK_JSON;
  double triage_seconds = DEFAULT_TRIAGE_SECONDS;
  Bytes known = bytes_of_string("");
  Error *err;
  if ((err = config_default(arena, tank, &config)) ||
      (err = document_parse(arena, path, text, &root)) ||
      (err = document_check_keys(
           root, KEYS("targets"),
           KEYS("mode", "remote", "plain_http", "tag", "models", "timeout", "repeat",
                "expectations", "estimates", "triage_budget", "labels", "server", "webhook",
                "webhook_format", "reports", "fuzz"))) ||
      (err = document_choice(document_get(root, "mode"), mode_names, &mode)) ||
      (err = read_path(arena, document_get(root, "remote"), &config.remote)) ||
      (err = document_bool(document_get(root, "plain_http"), &config.plain_http)) ||
      (err = document_string(document_get(root, "tag"), &config.tag)) ||
      (err = read_selectors(arena, document_get(root, "models"), &config.models)) ||
      (err = read_targets(arena, root, &config)) ||
      (err = read_expectations(arena, document_get(root, "expectations"), &known,
                               &config.expectations)) ||
      (err = read_estimates(arena, document_get(root, "estimates"), &config)) ||
      (err =
           document_number(document_get(root, "triage_budget"), 0, MAX_SECONDS, &triage_seconds)) ||
      (err = read_fuzz(document_get(root, "fuzz"), &config.fuzz)) ||
      (err = read_labels(document_get(root, "labels"), config.labels)) ||
      (err = read_url(document_get(root, "server"), &config.server)) ||
      (err = read_url(document_get(root, "webhook"), &config.webhook)) ||
      (err =
           document_choice(document_get(root, "webhook_format"), webhook_format_names, &format)) ||
      (err = read_reports(arena, document_get(root, "reports"), &config)))
    return err;
  config.mode = (Mode)mode;
  config.webhook_format = (WebhookFormat)format;
  config.triage_ms = triage_seconds * 1e3;
  config.digest = digest_of(
      bytes_of_string(arena_printf(arena, "%s %s", digest_of(text).hex, digest_of(known).hex)));
  *out_config = config;
  return NULL;
}
