#include "nightly/job/models.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "gen/spec.h"
#include "nightly/job/glob.h"
#include "tank/base/map.h"
#include "tank/base/suggest.h"
#include "tank/os/file.h"
#include "tank/os/process.h"

// ---- Selecting

static bool is_selected(const char *selector, const Entry *entry) {
  if (strncmp(selector, LABEL_PREFIX, strlen(LABEL_PREFIX)) != 0)
    return fnmatch(selector, entry->name, 0) == 0;
  size_t i;
  json_t *label;
  json_array_foreach (entry->labels, i, label) {
    if (strcmp(json_string_value(label) ?: "", selector + strlen(LABEL_PREFIX)) == 0) return true;
  }
  return false;
}

// `positions` gives each model's index by its name.
static Error *match_one(Arena *arena, const Model *models, size_t count, const Map *positions,
                        const char *selector, bool *chosen) {
  if (selector_is_spec(selector)) {
    Specs specs;
    Error *err = specs_select(arena, &selector, 1, &specs);
    if (err) return err;
    selector = specs.items[0]->name;
  }
  bool is_label = strncmp(selector, LABEL_PREFIX, strlen(LABEL_PREFIX)) == 0, found = false;
  const char *name = is_label ? NULL : glob_only_name(arena, selector);
  const MapEntry *position = name ? map_find(positions, name) : NULL;
  if (position) found = chosen[position->number] = true;
  for (size_t i = 0; !name && i < count; i++)
    if (is_selected(selector, &models[i].entry)) found = chosen[i] = true;
  if (found) return NULL;

  Suggestion suggestion = {.wanted = selector};
  for (size_t i = 0; i < count; i++) suggestion_offer(&suggestion, models[i].entry.name);
  return suggestion_append(&suggestion,
                           error_new(ERROR_NOT_FOUND, "no model matches \"%s\"", selector));
}

Error *models_match(Arena *arena, const Model *models, size_t count, Strings selectors,
                    bool **out_chosen) {
  bool *chosen = memset(arena_alloc(arena, count, sizeof *chosen), selectors.count == 0, count);
  Map positions = {arena};
  for (size_t i = 0; selectors.count && i < count; i++)
    map_entry(&positions, models[i].entry.name)->number = i;
  Error *err = NULL;
  for (size_t i = 0; !err && i < selectors.count; i++)
    err = match_one(arena, models, count, &positions, selectors.items[i], chosen);
  *out_chosen = chosen;
  return err;
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const Model *)a)->entry.name, ((const Model *)b)->entry.name);
}

static Error *choose(Job *job, Model *candidates, size_t count, Strings selectors) {
  bool *chosen;
  Error *err = models_match(job->arena, candidates, count, selectors, &chosen);
  for (size_t i = 0; !err && i < count; i++)
    if (chosen[i]) *ARENA_PUSH(job->arena, job->models, job->model_count) = candidates[i];
  if (!err && job->model_count == 0) return error_new(ERROR_NOT_FOUND, "there is no model");
  if (!err) qsort(job->models, job->model_count, sizeof *job->models, by_name);
  return err;
}

static void note_snapshot(Job *job, const Digest *snapshot) {
  job->record->snapshot = arena_strdup(job->arena, digest_text(snapshot).text);
}

Error *models_select(Job *job) {
  Digest snapshot;
  Entries entries;
  Error *err = remote_pin(job->remote, job->config->tag, &snapshot);
  if (err) return err;
  note_snapshot(job, &snapshot);
  Selection all = {.tag = job->record->snapshot};
  if ((err = remote_list(job->remote, job->store, job->arena, all, &entries))) return err;
  Model *candidates = arena_alloc(job->arena, entries.count, sizeof *candidates);
  for (size_t i = 0; i < entries.count; i++) candidates[i].entry = entries.items[i];
  job->fetches = true;
  return error_wrap(choose(job, candidates, entries.count, job->config->models), "%s, tag %s",
                    remote_name(job->remote), job->config->tag);
}

// ---- Producing

typedef struct {
  const Job *job;
  const Spec *spec;
} GenerateRequest;

static Error *generate(void *context, Channel *channel) {
  const GenerateRequest *request = context;
  const Job *job = request->job;
  GenOptions options = {job->options->tank, job->progress};
  Artifact artifact;
  Entry entry;
  return spec_generate(job->arena, request->spec, &options, &artifact)
             ?: store_put(job->store, job->arena, &artifact, &entry);
}

// What a spec's fingerprint and its artifact's digest were when it was last generated.
static const char *stamp_path(const Job *job, const Spec *spec) {
  return arena_printf(job->arena, "%s/nightly/generated/%s", job->options->tank, spec->name);
}

static const char *stamp_text(const Job *job, const Digest *fingerprint, const Entry *entry) {
  return arena_printf(job->arena, "%s %s\n", fingerprint->hex, entry->digest.hex);
}

static bool find_unchanged(const Job *job, const Spec *spec, const Digest *fingerprint,
                           Entry *out_entry) {
  enum { MAX_STAMP_BYTES = 1024 };
  Bytes stamp;
  Entry entry;
  Error *err = file_read(job->arena, stamp_path(job, spec), MAX_STAMP_BYTES, &stamp)
                   ?: store_resolve_one(job->store, job->arena, spec->name, &entry);
  bool is_same =
      !err && strcmp((const char *)stamp.data, stamp_text(job, fingerprint, &entry)) == 0;
  error_free(err);
  if (is_same) *out_entry = entry;
  return is_same;
}

static void produce_one(Job *job, const Spec *spec, bool may_reuse, Model *model) {
  Digest fingerprint;
  bool is_known = spec_fingerprint(spec, &fingerprint);
  if (is_known && may_reuse && find_unchanged(job, spec, &fingerprint, &model->entry)) return;

  progress_note(job->progress, "Generating %s", spec->name);
  ProcessOptions options = {.shares_output = true, .has_scratch = true};
  Error *err = process_call(job->arena, &options, generate, &(GenerateRequest){job, spec}, NULL)
                   ?: store_resolve_one(job->store, job->arena, spec->name, &model->entry);
  if (err) {
    // An expectation may excuse the model's results, but never the generator's own fault.
    bool is_infra = err->code == ERROR_ENVIRONMENT || err->code == ERROR_TRANSIENT;
    err = error_prefix(err, "generating %s", spec->name);
    model->fault = is_infra ? job_keep_error(job, err) : job_note_fault(job, err);
  } else if (is_known) {
    Bytes stamp = bytes_of_string(stamp_text(job, &fingerprint, &model->entry));
    job_note_fault(job, file_write(stamp_path(job, spec), stamp));
  }
}

// The candidates are the user's specs, the zoo, and what else the store has, such as imports. Of
// those with one name, the first counts. The specs are added to `specs`, by name.
static Error *choose_models_to_produce(Job *job, Map *specs) {
  Arena *arena = job->arena;
  Strings selectors = job->config->models;
  Specs found;
  Entries stored;
  Error *err = NULL;
  for (size_t i = 0; i <= selectors.count; i++) {
    const char *selector = i < selectors.count ? selectors.items[i] : "*";
    if (i < selectors.count && !selector_is_spec(selector)) continue;
    if ((err = specs_select(arena, &selector, 1, &found))) return err;
    for (size_t k = 0; k < found.count; k++) {
      const Spec *spec = found.items[k];
      if (!map_find(specs, spec->name))
        map_set(specs, spec->name, spec);
      else if (i < selectors.count)
        return error_new(ERROR_INPUT, "%s: an earlier spec is called %s too", selector, spec->name);
    }
  }
  if (selectors.count && (err = store_list(job->store, arena, &stored))) return err;

  Model *candidates = NULL;
  size_t count = 0;
  for (size_t i = 0; i < specs->count; i++) {
    const Spec *spec = specs->entries[i].value;
    ARENA_PUSH(arena, candidates, count)->entry =
        (Entry){.name = spec->name, .labels = spec->labels};
  }
  for (size_t i = 0; selectors.count && i < stored.count; i++)
    if (!map_find(specs, stored.items[i].name))
      ARENA_PUSH(arena, candidates, count)->entry = stored.items[i];
  const char *default_zoo[] = {LABEL_PREFIX "default"};
  return choose(job, candidates, count, selectors.count ? selectors : (Strings){default_zoo, 1});
}

static Entries produce_all(Job *job, const Map *specs, bool may_reuse) {
  Entries made = {0};
  for (Model *model = job->models; model < job->models + job->model_count; model++) {
    const Spec *spec = map_get(specs, model->entry.name);
    if (spec && !model->fault) produce_one(job, spec, may_reuse, model);
    if (!model->fault) *ARENA_PUSH(job->arena, made.items, made.count) = model->entry;
  }
  return made;
}

// Takes the entries from the remote's listing, so that this job runs what any other consumer will
// get.
static Error *relist(Job *job) {
  Entries listed;
  Selection all = {.tag = job->record->snapshot};
  Error *err = remote_list(job->remote, job->store, job->arena, all, &listed);
  for (size_t i = 0; !err && i < listed.count; i++) {
    Model key = {listed.items[i]};
    Model *model = bsearch(&key, job->models, job->model_count, sizeof key, by_name);
    if (model && !model->fault) model->entry = listed.items[i];
  }
  job->fetches = !err;
  return err;
}

Error *models_produce(Job *job) {
  Map specs = {job->arena};
  Error *err = choose_models_to_produce(job, &specs);
  if (err) return err;
  Entries made = produce_all(job, &specs, true);
  if (job->options->baseline || made.count == 0) return NULL;

  const char *date = timestamp_format(job->arena, job->record->started_ms, "%Y-%m-%d");
  Digest snapshot;
  err = remote_push(job->remote, job->store, made, date, &snapshot);
  if (error_is(err, ERROR_DAMAGED)) {
    progress_note(job->progress, "%s; generating anew", job_keep_error(job, err)->message);
    err = remote_push(job->remote, job->store, produce_all(job, &specs, false), date, &snapshot);
  }
  if (!err) {
    job->summary.published = date;
    note_snapshot(job, &snapshot);
    if (job->config->mode == MODE_BOTH) err = relist(job);
  }
  // A failure to publish does not stop the job: the models are in the local store, so they can
  // still run.
  job_note_fault(job, error_wrap(err, "publishing to %s", remote_name(job->remote)));
  return NULL;
}
