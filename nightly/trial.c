// A record's trials: their outcomes, their fields, their triage and their reproducers.
#include <assert.h>
#include <math.h>

#include "nightly/record.h"
#include "tank/formats/zip.h"
#include "tank/os/file.h"
#include "tank/os/process.h"

static const OutcomeInfo outcomes[OUTCOME_COUNT] = {
    [OUTCOME_INFRA] = {"infra"},
    [OUTCOME_PASS] = {"pass"},
    [OUTCOME_FAILURE] = {"failure", .fails_job = true},
    [OUTCOME_KNOWN_FAILURE] = {"known-failure"},
    [OUTCOME_UNEXPECTED_PASS] = {"unexpected-pass", .fails_job = true},
    [OUTCOME_FLAKE] = {"flake", .fails_job = true},
    [OUTCOME_KNOWN_FLAKE] = {"known-flake"},
    [OUTCOME_SKIPPED] = {"skipped"},
    [OUTCOME_COMPILED] = {"compiled"},
};

const OutcomeInfo *outcome_info(Outcome outcome) { return &outcomes[outcome]; }

const char *outcome_choice(int value) {
  return value < OUTCOME_COUNT ? outcomes[value].name : NULL;
}

const char *status_choice(int value) {
  return value < STATUS_COUNT ? status_name((Status)value) : NULL;
}

const char *trial_label(Arena *arena, Outcome outcome, Status status) {
  switch (outcome) {
    case OUTCOME_INFRA:
    case OUTCOME_PASS:
    case OUTCOME_COMPILED:
    case OUTCOME_SKIPPED: return outcomes[outcome].name;
    case OUTCOME_FAILURE: break;
    case OUTCOME_KNOWN_FAILURE: return arena_printf(arena, "known %s", status_name(status));
    case OUTCOME_UNEXPECTED_PASS:
      return status == STATUS_COMPILED ? "unexpectedly compiled" : "unexpected pass";
    case OUTCOME_FLAKE: return arena_printf(arena, "flaky %s", status_name(status));
    case OUTCOME_KNOWN_FLAKE: return "known flake";
  }
  return status_name(status);
}

static const Field bound_fields[] = {
    {FIELD("output", TEXT, OutputBound, output), .is_required = true},
    {FIELD("calibrated", FLAG, OutputBound, tolerance.is_calibrated)},
    {FIELD("widened", FLAG, OutputBound, tolerance.is_widened)},
    {FIELD("atol", NUMBER, OutputBound, tolerance.atol)},
    {FIELD("rtol", NUMBER, OutputBound, tolerance.rtol)},
    {FIELD("rms", NUMBER, OutputBound, tolerance.rms)},
    {FIELD("sensitivity", NUMBER, OutputBound, tolerance.sensitivity)},
    {FIELD("open_elements", INTEGER, OutputBound, open_count)},
    {FIELD("max_abs_error", NUMBER, OutputBound, max_abs_error)},
    {FIELD("rms_error", NUMBER, OutputBound, rms_error)},
    {FIELD("used", NUMBER, OutputBound, used)},
    {0},
};

static_assert(offsetof(KernelCheck, has_run) == 0, "a FIELD_STRUCT begins with its flag");

static const Field kernel_check_fields[] = {
    {FIELD("dispatches", INTEGER, KernelCheck, dispatches), .is_required = true},
    {FIELD("coverage", NUMBER, KernelCheck, coverage)},
    {FIELD("used", NUMBER, KernelCheck, used)},
    {FIELD("culprit", TEXT, KernelCheck, culprit)},
    {FIELD("message", TEXT, KernelCheck, message)},
    {0},
};

// These are the columns of the CSV report too, so new ones go last.
const Field trial_summary_fields[] = {
    {FIELD("model", TEXT, Trial, model), .is_required = true},
    {FIELD("case", TEXT, Trial, result.case_name)},
    {FIELD("target", TEXT, Trial, target), .is_required = true},
    {FIELD("status", CHOICE, Trial, result.status), .choice = status_choice},
    {FIELD("outcome", CHOICE, Trial, outcome), .choice = outcome_choice, .is_required = true},
    {FIELD("message", TEXT, Trial, result.message)},
    {FIELD("expected", TEXT, Trial, expected)},
    {FIELD("reason", TEXT, Trial, reason)},
    {FIELD("max_abs_error", NUMBER, Trial, result.max_abs_error)},
    {FIELD("max_ratio", NUMBER, Trial, result.max_ratio)},
    {FIELD("compile_ms", NUMBER, Trial, result.execution.compile_ms)},
    {FIELD("median_ms", NUMBER, Trial, result.median_ms)},
    {FIELD("samples_ms", NUMBERS, Trial, result.execution.samples_ms),
     .count_offset = offsetof(Trial, result.execution.sample_count)},
    {FIELD("wall_ms", NUMBER, Trial, result.wall_ms)},
    {FIELD("dispatches", COUNT, Trial, result.execution.dispatches)},
    {FIELD("device_bytes", INTEGER, Trial, result.execution.device_bytes)},
    {FIELD("peak_bytes", INTEGER, Trial, result.peak_bytes)},
    {FIELD("artifact", TEXT, Trial, artifact), .is_fact = true},
    {FIELD("backend", TEXT, Trial, backend), .is_fact = true},
    {FIELD("build", TEXT, Trial, result.platform.build), .is_fact = true},
    {FIELD("flags", TEXT, Trial, flags), .is_fact = true},
    {FIELD("device", TEXT, Trial, result.platform.device), .is_fact = true},
    {FIELD("driver", TEXT, Trial, result.platform.driver), .is_fact = true},
    {FIELD("environment", TEXT, Trial, environment), .is_fact = true},
    {FIELD("shapes", TEXT, Trial, shapes), .is_fact = true},
    {FIELD("tolerance", TEXT, Trial, tolerance), .is_fact = true},
    {FIELD("timeout", TEXT, Trial, timeout), .is_fact = true},
    {FIELD("host", TEXT, Trial, host), .is_fact = true},
    {FIELD("command", TEXT, Trial, command)},
    {FIELD("triage", OBJECT, Trial, triage)},
    {FIELD("check", TEXT, Trial, check), .is_fact = true},
    {FIELD("cached", FLAG, Trial, result.execution.is_cached)},
    {FIELD("warning", TEXT, Trial, result.warning)},
    {FIELD_ITEMS("bounds", Trial, result.bounds, result.bound_count, bound_fields)},
    {FIELD("kernel_check", STRUCT, Trial, result.kernel_check), .items = kernel_check_fields},
    {FIELD("step", INDEX, Trial, result.step), .flag_offset = offsetof(Trial, result.names_step)},
    {FIELD("prompt_ms", NUMBER, Trial, result.prompt_ms)},
    {FIELD("token_ms", NUMBER, Trial, result.token_ms)},
    {FIELD("layers", TEXT, Trial, inventory.layers)},
    {FIELD("variables", OBJECT, Trial, inventory.variables)},
    {FIELD("binaries", OBJECT, Trial, inventory.binaries)},
    {0},
};

static const Field kernel_time_fields[] = {
    {FIELD("name", TEXT, KernelTime, name), .is_required = true},
    {FIELD("kind", TEXT, KernelTime, kind)},
    {FIELD("duration_ms", NUMBER, KernelTime, duration_ms)},
    {0},
};

static const Field shader_fields[] = {
    {FIELD("name", TEXT, ShaderReport, name), .is_required = true},
    {FIELD("form", TEXT, ShaderReport, form)},
    {FIELD("features", WORDS, ShaderReport, features)},
    {FIELD("statistics", OBJECT, ShaderReport, statistics)},
    {0},
};

const Field trial_fields[] = {
    {FIELD_ITEMS("shaders", Trial, result.execution.shaders, result.execution.shader_count,
                 shader_fields)},
    {FIELD("device_features", WORDS, Trial, result.platform.features)},
    {FIELD("log", LOG, Trial, result.log)},
    {FIELD_ITEMS("profile", Trial, result.execution.profile, result.execution.profile_count,
                 kernel_time_fields)},
    {FIELD("reproducer", BYTES, Trial, reproducer)},
    {.items = trial_summary_fields},
};

json_t *trial_summary_json(const Trial *trial) {
  json_t *object = fields_to_json(trial_summary_fields, trial);
  if (trial->outcome == OUTCOME_SKIPPED) json_object_set_new(object, "status", json_null());
  if (same_text(trial->result.case_name, NULL)) json_object_set_new(object, "case", json_null());
  if (!trial->result.peak_bytes) json_object_set_new(object, "peak_bytes", json_null());
  if (!trial->result.execution.device_bytes)
    json_object_set_new(object, "device_bytes", json_null());
  return object;
}

double trial_bound_used(const Trial *trial) {
  const Result *result = &trial->result;
  double most = result->bound_count ? 0 : result->max_ratio;
  for (size_t i = 0; i < result->bound_count; i++) {
    if (!isfinite(result->bounds[i].used)) return NAN;
    most = fmax(most, result->bounds[i].used);
  }
  return most;
}

// Findings from older releases lack the key, and count as complete.
bool trial_triage_is_complete(const Trial *trial) {
  return !json_is_false(json_object_get(trial->triage, "complete"));
}

const char *trial_triage_summary(Arena *arena, const Trial *trial) {
  const char *summary = json_string_value(json_object_get(trial->triage, "summary"));
  if (trial_triage_is_complete(trial)) return summary;
  return arena_printf(arena, "Incomplete. %s", summary ?: "The budget ran out.");
}

static const json_t *final_finding(const Trial *trial, const char *key) {
  return trial_triage_is_complete(trial) ? json_object_get(trial->triage, key) : NULL;
}

const char *trial_triage_verdict(const Trial *trial) {
  return json_string_value(final_finding(trial, "verdict"));
}

const char *trial_triage_cause(const Trial *trial) {
  return json_string_value(final_finding(trial, "cause"));
}

const json_t *trial_culprit(const Trial *trial) { return final_finding(trial, "culprit"); }

typedef struct {
  ArchiveFile *items;
  size_t count;
} Listing;

static Error *list_files(Arena *arena, const char *directory, const char *prefix,
                         Listing *listing) {
  const char **names = NULL;
  size_t count = 0;
  Error *err = directory_list(arena, directory, &names, &count);
  for (size_t i = 0; !err && i < count; i++) {
    ArchiveFile file = {path_join(arena, prefix, names[i]), path_join(arena, directory, names[i])};
    if (directory_exists(file.source))
      err = list_files(arena, file.source, file.path, listing);
    else
      *ARENA_PUSH(arena, listing->items, listing->count) = file;
  }
  return err;
}

Error *trial_attach_reproducer(Arena *arena, Trial *trial, const char *directory) {
  Arena *scratch = arena_create();
  Listing listing = {0};
  const char *path;
  Error *err;

  if ((err = process_make_scratch(scratch, &path))) goto done;
  path = path_join(scratch, path, "reproducer.zip");
  if ((err = list_files(scratch, directory, "reproducer", &listing))) goto done;
  if ((err = archive_write(path, listing.items, listing.count))) goto done;
  err = file_read(arena, path, MAX_REPRODUCER_BYTES, &trial->reproducer);
done:
  arena_destroy(scratch);
  return error_wrap(err, "attaching the reproducer");
}
