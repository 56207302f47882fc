// Opens a model: its seed, its precision and its checkpoint. weights.c and cases.c do the rest.
#include "gen/models/model.h"

#include "gen/checkpoint/hub_spec.h"

#include <string.h>

Error *model_open(Arena *arena, const Spec *spec, const GenOptions *options, Artifact *artifact,
                  Model *out_model) {
  int64_t seed = 0;
  Error *err = document_integer(document_get(spec->source->root, "seed"), 0, INT64_MAX, &seed);
  *out_model = (Model){arena,
                       spec->source->root,
                       options,
                       artifact,
                       graph_create(arena),
                       .random = {(uint64_t)seed},
                       .dtype = DTYPE_F32};
  return err;
}

Error *model_read_precision(Model *model, const char *const *quantizations) {
  static const DType dtypes[] = {DTYPE_F32, DTYPE_F16, DTYPE_BF16};
  size_t dtype = 0, offered = SIZE_MAX;
  Error *err;
  if ((err = document_choice(document_get(model->spec, "dtype"), KEYS("f32", "f16", "bf16"),
                             &dtype)) ||
      (err = document_choice(document_get(model->spec, "quantization"), quantizations, &offered)))
    return err;
  model->dtype = dtypes[dtype];
  // Goldens do not round the activations. If they did, their error would be as large as a device's.
  model->graph->casts_keep_f64 = true;
  for (size_t i = 0; offered != SIZE_MAX && quantization_names[i]; i++)
    if (strcmp(quantization_names[i], quantizations[offered]) == 0)
      model->quantization = (Quantization)i;
  return NULL;
}

Error *model_open_source(Model *model, const Spec *spec) {
  const DocNode *config = document_get(model->spec, "config");
  HubSource source = {0};
  Error *err = hub_read_source(model->arena, spec, &source);
  if (err) return err;
  if (!config == !(source.folder || source.repository))
    return document_error(model->spec,
                          "give either a checkpoint (`repository` or `folder`) or, for "
                          "seeded weights, a `config`");
  if (config) return model_refuse_keys(model->spec, KEYS("revision", "digests"), "a checkpoint");
  if (model->options->checkpoint) source.folder = model->options->checkpoint;
  Checkpoint *checkpoint = arena_alloc(model->arena, 1, sizeof *checkpoint);
  if ((err = model_refuse_keys(model->spec, KEYS("weights"), "a `config`")) ||
      (err = checkpoint_open(model->arena, &source, model->options->progress, checkpoint)))
    return err;
  model->checkpoint = checkpoint;

  Artifact *artifact = model->artifact;
  for (size_t i = 0; i < checkpoint->tokenizer_file_count; i++)
    *ARENA_PUSH(model->arena, artifact->attachments, artifact->attachment_count) =
        checkpoint->tokenizer_files[i];
  json_object_set_new(artifact->provenance, "source",
                      json_pack("{ss* ss* sO}", "repository", source.repository, "revision",
                                source.revision, "digests", checkpoint->digests));
  return NULL;
}

Model model_baseline(const Model *model, Arena *arena) {
  return (Model){arena,
                 model->spec,
                 model->options,
                 .graph = graph_create(arena),
                 .random = model->random,
                 .checkpoint = model->checkpoint,
                 .dtype = DTYPE_F32,
                 .is_baseline = true};
}

const Node *model_fail(Model *model, Error *err) {
  if (model->graph->error)
    error_free(err);
  else
    model->graph->error = model->err = err;
  return &harmless_node;
}

Error *model_refuse_keys(const DocNode *spec, const char *const *keys, const char *needed) {
  for (; *keys; keys++)
    if (document_get(spec, *keys))
      return document_error(document_get(spec, *keys), "%s needs %s", *keys, needed);
  return NULL;
}
