// A record's trials: their outcomes, their fields and their reproducers.
#include <zip.h>

#include "nightly/record.h"
#include "tank/file.h"

static const OutcomeInfo outcomes[OUTCOME_COUNT] = {
    [OUTCOME_INFRA] = {"infra"},
    [OUTCOME_PASS] = {"pass"},
    [OUTCOME_FAILURE] = {"failure", .fails_job = true},
    [OUTCOME_KNOWN_FAILURE] = {"known-failure"},
    [OUTCOME_UNEXPECTED_PASS] = {"unexpected-pass", .fails_job = true},
    [OUTCOME_FLAKE] = {"flake", .fails_job = true},
    [OUTCOME_KNOWN_FLAKE] = {"known-flake"},
    [OUTCOME_SKIPPED] = {"skipped"},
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
    case OUTCOME_SKIPPED: return outcomes[outcome].name;
    case OUTCOME_FAILURE: break;
    case OUTCOME_KNOWN_FAILURE: return arena_printf(arena, "known %s", status_name(status));
    case OUTCOME_UNEXPECTED_PASS: return "unexpected pass";
    case OUTCOME_FLAKE: return arena_printf(arena, "flaky %s", status_name(status));
    case OUTCOME_KNOWN_FLAKE: return "known flake";
  }
  return status_name(status);
}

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
    {FIELD("time_limit", TEXT, Trial, time_limit), .is_fact = true},
    {FIELD("host", TEXT, Trial, host), .is_fact = true},
    {FIELD("command", TEXT, Trial, command)},
    {FIELD("triage", OBJECT, Trial, triage)},
    {0},
};

static const Field kernel_time_fields[] = {
    {FIELD("name", TEXT, KernelTime, name), .is_required = true},
    {FIELD("kind", TEXT, KernelTime, kind)},
    {FIELD("duration_ms", NUMBER, KernelTime, duration_ms)},
    {0},
};

const Field trial_fields[] = {
    {FIELD("log", LOG, Trial, result.log)},
    {FIELD_ITEMS("profile", Trial, result.execution.profile, result.execution.profile_count,
                 kernel_time_fields)},
    {FIELD("reproducer", BYTES, Trial, reproducer)},
    {.items = trial_summary_fields},
};

json_t *trial_summary_json(const Trial *trial) {
  json_t *object = fields_to_json(trial_summary_fields, trial);
  if (trial->outcome == OUTCOME_SKIPPED) json_object_set_new(object, "status", json_null());
  return object;
}

json_t *trial_to_json(const Trial *trial) { return fields_to_json(trial_fields, trial); }

Error *trial_from_json(Arena *arena, const json_t *object, Trial *out_trial) {
  Trial trial = {0};
  Error *err = fields_from_json(arena, trial_fields, object, &trial);
  if (!err) *out_trial = trial;
  return err;
}

static Error *zip_folder(Arena *arena, zip_t *archive, const char *directory, const char *prefix) {
  const char **names = NULL;
  size_t count = 0;
  Error *err = directory_list(arena, directory, &names, &count);
  for (size_t i = 0; !err && i < count; i++) {
    const char *path = path_join(arena, directory, names[i]);
    const char *name = path_join(arena, prefix, names[i]);
    if (directory_exists(path)) {
      err = zip_folder(arena, archive, path, name);
      continue;
    }
    zip_source_t *source = zip_source_file(archive, path, 0, -1);
    if (source && zip_file_add(archive, name, source, ZIP_FL_ENC_GUESS) >= 0) continue;
    zip_source_free(source);
    err = error_new(ERROR_ENVIRONMENT, "%s: %s", path, zip_strerror(archive));
  }
  return err;
}

Error *trial_attach_reproducer(Arena *arena, Trial *trial, const char *directory) {
  Arena *scratch = arena_create();
  zip_t *archive = NULL;
  const char *path;
  Error *err;

  if ((err = directory_make_temporary(scratch, &path))) goto done;
  path = path_join(scratch, path, "reproducer.zip");
  if (!(archive = zip_open(path, ZIP_CREATE, NULL))) err = error_from_errno("%s", path);
  if (err || (err = zip_folder(scratch, archive, directory, "reproducer"))) goto done;
  if (zip_close(archive) != 0) {
    err = error_new(ERROR_ENVIRONMENT, "%s: %s", path, zip_strerror(archive));
    goto done;
  }
  archive = NULL;
  err = file_read(arena, path, MAX_REPRODUCER_BYTES, &trial->reproducer);
done:
  zip_discard(archive);
  arena_destroy(scratch);
  return error_wrap(err, "attaching the reproducer");
}
