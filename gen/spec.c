#include "gen/spec.h"

#include <string.h>

#include "tank/artifact/constant_check.h"
#include "tank/artifact/demand.h"
#include "tank/artifact/outline.h"

// Each is defined as `<name>_family`.
// clang-format off
#define FAMILIES(X) \
  X(embedding) X(embedding_bag) X(embedding_collection) \
  X(dlrm) X(dlrm_torchrec) X(dlrm_hstu) \
  X(bert) X(llama) X(resnet) \
  X(import) \
  /* end */
// clang-format on

#define DECLARE(name) extern const Family name##_family;
FAMILIES(DECLARE)

#define ROW(name) &name##_family,
static const Family *const families[] = {FAMILIES(ROW)};

// ---- Reading

static Error *find_family(const DocNode *root, const Family **out_family) {
  const char *names[COUNT_OF(families) + 1] = {0};
  for (size_t i = 0; i < COUNT_OF(families); i++) names[i] = families[i]->name;
  size_t index = SIZE_MAX;
  Error *err = document_choice(document_get(root, "family"), names, &index);
  if (!err && index != SIZE_MAX) *out_family = families[index];
  return err;
}

static void add_keys(Arena *arena, const char *const *keys, const char ***all, size_t *count) {
  for (; keys && *keys; keys++) *ARENA_PUSH(arena, *all, *count) = *keys;
}

// Without a family every family's keys are allowed, so that the fault is "family" itself, missing
// or misspelt.
static Error *check_keys(Arena *arena, const DocNode *root, const Family *family) {
  const char **keys = NULL;
  size_t count = 0;
  add_keys(
      arena,
      KEYS("name", "family", "description", "license", "labels", "demands", "constant_outputs"),
      &keys, &count);
  for (size_t i = 0; i < COUNT_OF(families); i++) {
    if (family && family != families[i]) continue;
    add_keys(arena, families[i]->required_keys, &keys, &count);
    add_keys(arena, families[i]->optional_keys, &keys, &count);
  }
  ARENA_PUSH(arena, keys, count);
  return document_check_keys(root, family ? family->required_keys : KEYS("family"), keys);
}

static const char *file_stem(Arena *arena, const char *path) {
  const char *name = basename(path), *dot = strrchr(name, '.');
  return dot ? arena_strndup(arena, name, (size_t)(dot - name)) : name;
}

Error *spec_parse(Arena *arena, const char *path, Bytes text, const Spec **out_spec) {
  SpecSource source = {arena_strdup(arena, path), text};
  Error *err = document_parse(arena, source.path, text, &source.root);
  if (err) return err;
  const DocNode *root = source.root, *name = document_get(root, "name");
  const DocNode *demands = document_get(root, "demands");
  Spec spec = {file_stem(arena, source.path), "", json_in_arena(arena, json_array()),
               .source = arena_copy(arena, &source, 1, sizeof source)};
  const char **labels = NULL, *license = NULL;
  size_t label_count = 0;
  if ((err = find_family(root, &spec.family)) || (err = check_keys(arena, root, spec.family)) ||
      (err = document_string(name, &spec.name)) ||
      (err = document_wrap(name ? name : root, artifact_check_name(spec.name))) ||
      (err = document_string(document_get(root, "description"), &spec.description)) ||
      (err = document_string(document_get(root, "license"), &license)) ||
      (err = document_strings(arena, document_get(root, "labels"), &labels, &label_count)) ||
      (demands && (err = document_wrap(demands, demands_validate(document_json(arena, demands))))))
    return err;
  for (size_t i = 0; i < label_count; i++)
    json_array_append_new(spec.labels, json_of_text(labels[i]));
  *out_spec = arena_copy(arena, &spec, 1, sizeof spec);
  return NULL;
}

// ---- Generating

static Error *check_constant_outputs(Arena *arena, const DocNode *root, const Artifact *artifact) {
  const char **names = arena_alloc(arena, artifact->output_count + 1, sizeof *names);
  bool *is_meant = arena_alloc(arena, artifact->output_count, sizeof *is_meant);
  for (size_t i = 0; i < artifact->output_count; i++) names[i] = artifact->outputs[i].name;
  DocItems meant = document_list(document_get(root, "constant_outputs"));
  for (size_t i = 0, output; i < meant.count; i++) {
    Error *err = document_choice(&meant.items[i], names, &output);
    if (err) return err;
    is_meant[output] = true;
  }
  for (size_t i = 0; i < artifact->output_count; i++) {
    Error *fault = is_meant[i] ? NULL : constant_check_output(artifact, i);
    if (!fault) continue;
    Error *err = document_error(root,
                                "%s; change the cases, or if that is meant, add "
                                "`constant_outputs: [%s]`",
                                fault->message, names[i]);
    error_free(fault);
    return err;
  }
  return NULL;
}

Error *spec_generate(Arena *arena, const Spec *spec, const GenOptions *options,
                     Artifact *out_artifact) {
  const DocNode *root = spec->source->root, *demands = document_get(root, "demands");
  Artifact artifact = {
      .name = spec->name,
      .labels = spec->labels,
      .demands = demands ? document_json(arena, demands) : NULL,
      .provenance = json_in_arena(arena, json_object()),
  };
  if (options->checkpoint && !document_get(root, "repository") && !document_get(root, "folder"))
    return error_new(ERROR_INPUT, "this model has no checkpoint");
  Error *err;
  if ((err = spec->family->generate(arena, spec, options, &artifact)) ||
      (err = check_constant_outputs(arena, root, &artifact)))
    return err;
  json_t *as_read = document_json(arena, root);
  json_t *cases = json_object_get(as_read, "cases");
  for (const char *const *key = spec->family->path_keys; key && *key; key++) {
    json_object_del(as_read, *key);
    json_object_del(cases, *key);
    for (size_t i = 0; i < json_array_size(cases); i++)
      json_object_del(json_array_get(cases, i), *key);
  }
  // Fixed tolerances were once the default. Leaving the key out keeps those artifacts' digests.
  if (spec_tolerance_is_fixed(document_get(root, "tolerance")))
    json_object_del(as_read, "tolerance");
  json_object_set(artifact.provenance, "spec", as_read);
  *out_artifact = artifact;
  return NULL;
}

bool spec_fingerprint(const Spec *spec, Digest *out_fingerprint) {
  Hasher *hasher = hasher_create();
  hasher_update(hasher, (Bytes){(const uint8_t *)spec->name, strlen(spec->name) + 1});
  hasher_update(hasher, spec->source->text);
  bool is_known = fingerprint_path(hasher, "/proc/self/exe") &&
                  (!spec->family->fingerprint || spec->family->fingerprint(spec, hasher));
  if (is_known) *out_fingerprint = hasher_finish(hasher);
  hasher_destroy(hasher);
  return is_known;
}
