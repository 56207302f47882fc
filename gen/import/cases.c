// An import's cases: from their files to inputs, goldens and tolerances that fit the model.
#include <string.h>

#include "gen/import/import.h"
#include "gen/import/importer.h"
#include "tank/artifact/compare.h"
#include "tank/artifact/constraint.h"
#include "tank/artifact/outline.h"
#include "tank/base/text.h"
#include "tank/formats/npy.h"
#include "tank/mlir/ir_file.h"
#include "tank/os/file.h"

// ---- Files

// The folder's <kind>_0.npy, <kind>_1.npy and so on. A gap is an error.
static Error *find_numbered(Arena *arena, const char *folder, const char *kind,
                            const char *const **out_paths, size_t *out_count) {
  const char **names, **paths = NULL;
  size_t name_count;
  Error *err = directory_list(arena, folder, &names, &name_count);
  for (size_t i = 0; !err && i < name_count; i++) {
    if (strncasecmp(names[i], kind, strlen(kind)) != 0) continue;
    const char *path = arena_printf(arena, "%s/%s_%zu.npy", folder, kind, *out_count);
    if (!file_exists(path))
      return error_new(ERROR_INPUT, "%s is missing, though the folder has other files like it",
                       path);
    *ARENA_PUSH(arena, paths, *out_count) = path;
  }
  *out_paths = paths;
  return err;
}

Error *import_find_cases(Arena *arena, const char *directory, ImportRequest *request) {
  const char **names;
  size_t name_count;
  CaseFiles *cases = NULL;
  Error *err = directory_list(arena, directory, &names, &name_count);
  for (size_t i = 0; !err && i < name_count; i++) {
    const char *folder = path_join(arena, directory, names[i]);
    if (names[i][0] == '.' || !directory_exists(folder)) continue;
    CaseFiles *files = ARENA_PUSH(arena, cases, request->case_count);
    *files = (CaseFiles){names[i], .tolerance = request->sample.tolerance};
    if (!(err = find_numbered(arena, folder, "input", &files->inputs, &files->input_count)))
      err = find_numbered(arena, folder, "golden", &files->goldens, &files->golden_count);
    if (!err && !files->input_count && !files->golden_count)
      err = error_new(ERROR_INPUT, "%s has neither input_0.npy nor golden_0.npy", folder);
  }
  request->cases = cases;
  if (err || cases) return err;
  return error_new(ERROR_INPUT, "%s has no folders; each case is one, with input_0.npy and so on",
                   directory);
}

static Error *read_tensors(Arena *arena, const char *const *paths, size_t count,
                           Tensor **out_tensors) {
  *out_tensors = arena_alloc(arena, count, sizeof(Tensor));
  Error *err = NULL;
  for (size_t i = 0; i < count && !err; i++) err = npy_read(arena, paths[i], &(*out_tensors)[i]);
  return err;
}

static Error *read_case(Intake *intake, const char *name, const CaseFiles *files) {
  Error *err = artifact_check_name(name);
  for (size_t i = 0; !err && i < intake->case_count; i++)
    if (strcmp(intake->cases[i].name, name) == 0)
      err = error_new(ERROR_INPUT, "there are two cases called \"%s\"", name);
  if (err) return err;
  GivenCase *given = ARENA_PUSH(intake->arena, intake->cases, intake->case_count);
  *given = (GivenCase){name, .input_count = files->input_count, .golden_count = files->golden_count,
                       .tolerance = files->tolerance};
  err = read_tensors(intake->arena, files->inputs, files->input_count, &given->inputs);
  return err ? err
             : read_tensors(intake->arena, files->goldens, files->golden_count, &given->goldens);
}

Error *intake_read_cases(Intake *intake) {
  const ImportRequest *request = intake->request;
  if (request->case_count > MAX_IMPORT_CASES)
    return error_new(ERROR_INPUT, "there are %zu cases; the limit is %d", request->case_count,
                     MAX_IMPORT_CASES);
  bool has_sample =
      request->sample.input_count || request->sample.golden_count || !request->case_count;
  Error *err = has_sample ? read_case(intake, "sample", &request->sample) : NULL;
  for (size_t i = 0; !err && i < request->case_count; i++)
    err = read_case(intake, request->cases[i].name, &request->cases[i]);
  return err;
}

// ---- Checks

static Error *check_count(Arena *arena, const Port *ports, size_t port_count, size_t given,
                          const char *option) {
  if (given == port_count) return NULL;
  Text types = {0};
  for (size_t i = 0; i < port_count && i < 12; i++)
    text_printf(&types, "%s%s", i ? ", " : "",
                shape_describe(arena, &ports[i].shape, ports[i].dtype));
  return error_new(ERROR_INPUT, "the function needs %zu %s%s (%s%s), but got %zu", port_count,
                   option, port_count == 1 ? "" : "s", text_finish(&types, arena),
                   port_count > 12 ? ", ..." : "", given);
}

static Error *check_golden(Arena *arena, const Port *port, const Tensor *golden, size_t index) {
  if (port_accepts(port, golden)) return NULL;
  return error_new(ERROR_INPUT, "golden %zu is %s, but the function returns %s there", index,
                   shape_describe(arena, &golden->shape, golden->dtype),
                   shape_describe(arena, &port->shape, port->dtype));
}

static Error *take_for_ir(Intake *intake, const GivenCase *given) {
  Arena *arena = intake->arena;
  Artifact *artifact = &intake->result.artifact;
  Error *err =
      check_count(arena, artifact->inputs, artifact->input_count, given->input_count, "input");
  if (!err && given->golden_count)
    err = check_count(arena, artifact->outputs, artifact->output_count, given->golden_count,
                      "golden");
  if (err) return err;
  if (given == intake->cases) {
    ir_file_adopt_signs(artifact->inputs, given->inputs, given->input_count);
    ir_file_adopt_signs(artifact->outputs, given->goldens, given->golden_count);
  }
  err = constraints_check(artifact, given->inputs, given->input_count);
  for (size_t i = 0; !err && i < given->golden_count; i++)
    err = check_golden(arena, &artifact->outputs[i], &given->goldens[i], i);
  return err;
}

// Elements that depend on a choice that PyTorch leaves open are not compared.
static Error *leave_open(Arena *arena, const Tensor *reference, const Tensor *other,
                         Tolerance *tolerance) {
  size_t count = shape_count(&reference->shape);
  bool *is_open;
  Error *err = arena_alloc_large(arena, count, (void **)&is_open);
  if (err) return err;
  for (size_t i = 0; i < count; i++) is_open[i] = !compare_elements(reference, other, i);
  tolerance_set_open(arena, tolerance, is_open, count);
  return NULL;
}

static Error *take_for_pt2(Intake *intake, const Pt2Import *pt2, const GivenCase *given, Case *item,
                           Tolerance *tolerances, Tensor **out_reference) {
  Arena *arena = intake->arena;
  const Artifact *artifact = &intake->result.artifact;
  size_t input_count = given->input_count ? given->input_count : artifact->input_count;
  Error *err = !given->input_count && input_count ? pt2_read_samples(pt2, &item->inputs) : NULL;
  if (err || (err = constraints_check(artifact, item->inputs, input_count))) return err;
  if (!given->golden_count)
    return graph_evaluate(pt2->graph, item->inputs, arena, (Tensor **)&item->goldens);

  if (given->golden_count != artifact->output_count)
    return error_new(ERROR_INPUT, "the model has %zu outputs, so give as many goldens, not %zu",
                     artifact->output_count, given->golden_count);
  Tensor *others = NULL;
  err = graph_evaluate_choices(pt2->graph, item->inputs, arena, out_reference, &others);
  for (size_t i = 0; !err && i < artifact->output_count; i++) {
    const Tensor *golden = &given->goldens[i], *reference = &(*out_reference)[i];
    if (golden->dtype != reference->dtype || !shape_equal(&golden->shape, &reference->shape))
      return error_new(ERROR_INPUT, "golden %zu is %s, but %s is %s", i,
                       shape_describe(arena, &golden->shape, golden->dtype),
                       artifact->outputs[i].name,
                       shape_describe(arena, &reference->shape, reference->dtype));
    if (others) err = leave_open(arena, reference, &others[i], &tolerances[i]);
  }
  return err;
}

static void compare_with_reference(Intake *intake, const Case *item, const Tensor *reference) {
  const Artifact *artifact = &intake->result.artifact;
  for (size_t i = 0; reference && i < artifact->output_count; i++) {
    Comparison comparison = compare_tensors(&reference[i], &item->goldens[i], item->tolerances[i]);
    if (!comparison.matches)
      intake_warn(intake, "tank's reference disagrees with golden %zu%s%s by up to %.3g: %s", i,
                  artifact->case_count > 1 ? " of " : "",
                  artifact->case_count > 1 ? item->name : "", comparison.max_abs_error,
                  compare_describe(intake->arena, artifact->outputs[i].name, &reference[i],
                                   &item->goldens[i], item->tolerances[i]));
  }
}

// Who made the goldens, for the provenance.
static const char *name_maker(const Intake *intake, const Pt2Import *pt2) {
  size_t given_count = 0;
  for (size_t i = 0; i < intake->case_count; i++) given_count += intake->cases[i].golden_count > 0;
  if (!given_count) return pt2 ? "reference" : "none";
  return given_count < intake->case_count && pt2 ? "user and reference" : "user";
}

Error *intake_add_cases(Intake *intake, const Pt2Import *pt2) {
  Arena *arena = intake->arena;
  Artifact *artifact = &intake->result.artifact;
  Tensor **references = arena_alloc(arena, intake->case_count, sizeof(Tensor *));
  for (size_t k = 0; k < intake->case_count; k++) {
    const GivenCase *given = &intake->cases[k];
    Tolerance *tolerances = arena_alloc(arena, artifact->output_count, sizeof *tolerances);
    for (size_t i = 0; i < artifact->output_count; i++)
      tolerances[i] = calibrate_unless_fixed(&given->tolerance, artifact->outputs[i].dtype);
    Case *item = ARENA_PUSH(arena, artifact->cases, artifact->case_count);
    *item =
        (Case){given->name, given->inputs, given->golden_count ? given->goldens : NULL, tolerances};
    Error *err = pt2 ? take_for_pt2(intake, pt2, given, item, tolerances, &references[k])
                     : take_for_ir(intake, given);
    if (err) return intake->request->case_count ? error_wrap(err, "case %s", given->name) : err;
  }
  json_object_set_new(artifact->provenance, "goldens", json_string(name_maker(intake, pt2)));

  const char *warning;
  Error *err = calibrate_artifact(arena, artifact, intake->request->progress, &warning);
  if (!err && warning) intake_warn(intake, "%s", warning);
  for (size_t k = 0; !err && k < intake->case_count; k++)
    compare_with_reference(intake, &artifact->cases[k], references[k]);
  return err;
}
