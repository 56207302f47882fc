// The BERT family: where its weights and settings come from, and its cases.
#include <string.h>

#include "gen/checkpoint/hub_spec.h"
#include "gen/family/settings.h"
#include "gen/models/drift.h"
#include "gen/models/encoder.h"
#include "gen/models/layers.h"
#include "gen/text/inputs.h"
#include "gen/text/tokenizer.h"

// ---- Settings, which have config.json's names and BertConfig's defaults.

#define CONFIG_KEYS                                                                               \
  "vocab_size", "max_position_embeddings", "type_vocab_size", "hidden_size", "num_hidden_layers", \
      "num_attention_heads", "intermediate_size", "num_labels", "layer_norm_eps", "hidden_act"

static const char *const activation_names[] = {"gelu", "gelu_new", "gelu_pytorch_tanh", "relu",
                                               NULL};
static const Scalar activations[] = {SCALAR_GELU, SCALAR_GELU_TANH, SCALAR_GELU_TANH, SCALAR_RELU};

static Error *read_sizes(const json_t *config, Encoder *encoder) {
  const struct {
    const char *key;
    int64_t *value, usual, max;
  } sizes[] = {
      {"vocab_size", &encoder->vocabulary, 30522, INT32_MAX},
      {"max_position_embeddings", &encoder->positions, 512, MAX_WIDTH},
      {"type_vocab_size", &encoder->token_types, 2, MAX_WIDTH},
      {"hidden_size", &encoder->hidden, 768, MAX_WIDTH},
      {"num_hidden_layers", &encoder->layers, 12, MAX_PARTS},
      {"num_attention_heads", &encoder->heads, 12, MAX_WIDTH},
      {"intermediate_size", &encoder->intermediate, 3072, MAX_WIDTH},
      {"num_labels", &encoder->labels, 2, MAX_WIDTH},
  };
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    *sizes[i].value = sizes[i].usual;
    Error *err = setting_size(config, sizes[i].key, sizes[i].max, sizes[i].value);
    if (err) return err;
  }
  if (encoder->hidden % encoder->heads == 0) return NULL;
  return error_new(ERROR_INPUT, "hidden_size must be a multiple of num_attention_heads");
}

// `format` is jansson's letter for the type of `*value`, which stays as it is if there is no `key`.
static Error *read_setting(json_t *config, const char *key, const char *format, void *value) {
  json_t *given = json_object_get(config, key);
  return given ? error_wrap(json_take(given, format, value), "%s", key) : NULL;
}

static Error *read_config(json_t *config, Encoder *encoder) {
  const char *type = "bert", *positions = "absolute", *activation = "gelu";
  int is_decoder = false;
  encoder->epsilon = 1e-12;
  if (!json_is_object(config)) return error_new(ERROR_INPUT, "it is not a JSON object");
  Error *err;
  if ((err = read_setting(config, "model_type", "s", &type)) ||
      (err = read_setting(config, "position_embedding_type", "s", &positions)) ||
      (err = read_setting(config, "hidden_act", "s", &activation)) ||
      (err = read_setting(config, "is_decoder", "b", &is_decoder)) ||
      (err = read_setting(config, "layer_norm_eps", "F", &encoder->epsilon)))
    return err;
  const char *other = strcmp(type, "bert") != 0            ? type
                      : strcmp(positions, "absolute") != 0 ? positions
                      : is_decoder                         ? "decoder"
                                                           : NULL;
  if (other)
    return error_new(ERROR_INPUT,
                     "this is a \"%s\" model, not a plain BERT; export it with torch.export "
                     "and use `tank import`",
                     other);
  for (size_t i = 0; i < COUNT_OF(activations); i++) {
    if (strcmp(activation_names[i], activation) != 0) continue;
    encoder->activation = activations[i];
    return read_sizes(config, encoder);
  }
  return error_new(ERROR_INPUT, "hidden_act is %s, but must be gelu, gelu_new or relu", activation);
}

static Error *read_settings(const Model *model, Encoder *encoder) {
  const Checkpoint *checkpoint = model->checkpoint;
  if (!checkpoint) {
    const DocNode *config = document_get(model->spec, "config");
    return document_check_keys(config, NULL, KEYS(CONFIG_KEYS))
               ?: document_choice(document_get(config, "hidden_act"), activation_names, &(size_t){0})
               ?: document_wrap(config, read_config(document_json(model->arena, config), encoder));
  }
  Error *err = read_config(checkpoint->config, encoder);
  const Tensor *classifier = checkpoint_find(checkpoint, "classifier.bias");
  if (classifier && classifier->shape.rank == 1) encoder->labels = classifier->shape.dims[0];
  encoder->head = !checkpoint_find(checkpoint, "pooler.dense.weight") ? HEAD_NONE
                  : classifier                                        ? HEAD_CLASSIFIER
                                                                      : HEAD_POOLER;
  return error_wrap(err, "config.json of %s", checkpoint->name);
}

// ---- Cases

// The first row is full. The others are padded, and each has two segments.
static Error *sample_ids(Model *model, const Encoder *encoder, Shape shape, Random random,
                         Tensor *out_inputs) {
  void *data[3];
  Error *err = tokens_check_batch((size_t)shape.dims[0], (size_t)shape.dims[1]);
  for (size_t i = 0; !err && i < COUNT_OF(data); i++) {
    out_inputs[i] = (Tensor){DTYPE_I64, shape};
    err = tensor_alloc(model->arena, &out_inputs[i], &data[i]);
  }
  if (err) return err;
  int64_t *ids = data[0], *mask = data[1], *types = data[2], length = shape.dims[1];
  for (int64_t row = 0; row < shape.dims[0]; row++) {
    int64_t filled = row ? random_between(&random, 1, length) : length;
    int64_t second = encoder->token_types > 1 ? random_between(&random, 1, filled) : filled;
    for (int64_t i = 0; i < filled; i++) {
      ids[row * length + i] = random_between(&random, 0, encoder->vocabulary - 1);
      mask[row * length + i] = 1;
      types[row * length + i] = i >= second;
    }
  }
  return NULL;
}

static Error *sample_case(Model *model, const void *context, const DocNode *spec_case,
                          Random random, Tensor *out_inputs) {
  const Encoder *encoder = context;
  const DocNode *text = document_get(spec_case, "text"), *batch = document_get(spec_case, "batch");
  const DocNode *length = document_get(spec_case, "length");
  Error *err;
  if (!text) {
    Shape shape = SHAPE(1, encoder->positions < 128 ? encoder->positions : 128);
    if ((err = document_integer(batch, 1, MAX_BATCH, &shape.dims[0])) ||
        (err = document_integer(length, 1, encoder->positions, &shape.dims[1])))
      return err;
    return document_wrap(spec_case, sample_ids(model, encoder, shape, random, out_inputs));
  }
  if (batch || length) return document_error(text, "text has its own batch and length");
  const char **rows = NULL;
  size_t row_count = 0;
  const Tensor *inputs;
  if ((err = document_strings(model->arena, text, &rows, &row_count)) ||
      (err = document_wrap(
           text, text_make_inputs(model->arena, model->artifact, rows, row_count, &inputs))))
    return err;
  memcpy(out_inputs, inputs, model->artifact->input_count * sizeof *inputs);
  return NULL;
}

static Error *build(Model *model, void *encoder) {
  encoder_build(model, encoder);
  return NULL;
}

static Error *generate(Arena *arena, const Spec *spec, const GenOptions *options,
                       Artifact *artifact) {
  Model model;
  Encoder encoder = {0};
  size_t head = SIZE_MAX;
  bool has_pairs = false;
  Error *err;
  if ((err = model_open(arena, spec, options, artifact, &model)) ||
      (err = document_choice(document_get(model.spec, "head"),
                             KEYS("pooler", "mean", "classifier", "none"), &head)) ||
      (err = document_bool(document_get(model.spec, "pairs"), &has_pairs)) ||
      (err = layers_read_precision(&model)) || (err = model_open_source(&model, spec)) ||
      (err = read_settings(&model, &encoder)))
    return err;
  if (head != SIZE_MAX) encoder.head = (Head)head;
  if (has_pairs)
    *ARENA_PUSH(arena, artifact->attachments, artifact->attachment_count) = text_pairs_attachment;
  encoder_build(&model, &encoder);
  Sampler sampler = {
      .default_cases = "[{name: single, batch: 1}, {name: padded, batch: 3}]",
      .keys = KEYS(CASE_KEYS, "text", "batch", "length"),
      .sample = sample_case,
      .context = &encoder,
  };
  return model_finish(&model, &sampler) ?: drift_record(&model, build, &encoder);
}

const Family bert_family = {
    .name = "bert",
    .optional_keys = KEYS(MODEL_KEYS, SOURCE_KEYS, PRECISION_KEYS, "head", "pairs"),
    .generate = generate,
    .fingerprint = hub_fingerprint,
    .path_keys = KEYS("folder"),
};
