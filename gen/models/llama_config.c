// A Llama's settings, which have config.json's names and LlamaConfig's defaults.
#include <strings.h>
#include <sys/param.h>

#include "gen/family/settings.h"
#include "gen/models/llama.h"

enum { USUAL_CAPACITY = 512 };

// Those that a spec's `config` may have.
#define CONFIG_KEYS                                                                          \
  "model_type", "max_position_embeddings", "num_key_value_heads", "head_dim", "hidden_act",  \
      "rms_norm_eps", "rope_theta", "rope_scaling", "tie_word_embeddings", "attention_bias", \
      "mlp_bias", "eos_token_id"
#define REQUIRED_CONFIG_KEYS \
  "vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"
#define ROPE_KEYS                                                       \
  "rope_type", "type", "factor", "low_freq_factor", "high_freq_factor", \
      "original_max_position_embeddings"

static Error *refuse(Arena *arena, const char *key, const json_t *value, const char *offered) {
  return error_new(ERROR_INPUT,
                   "%s is %.200s, but the llama family has only %s; for other models, see "
                   "`tank import`",
                   key, json_format(arena, value, JSON_ENCODE_ANY), offered);
}

static Error *read_choice(Arena *arena, const char *key, const json_t *given,
                          const char *const *choices, size_t *value) {
  const char *offered = choices[0];
  for (size_t i = 0; given && choices[i]; i++) {
    if (i)
      offered = arena_printf(arena, "%s%s%s", offered, choices[i + 1] ? ", " : " and ", choices[i]);
    if (strcasecmp(choices[i], json_string_value(given) ?: "") != 0) continue;
    *value = i;
    return NULL;
  }
  return given ? refuse(arena, key, given, offered) : NULL;
}

// The setting, or each item if it is a list, must be one of `choices`.
static Error *check_choices(Arena *arena, const json_t *config, const char *key,
                            const char *const *choices) {
  const json_t *given = setting_get(config, key);
  if (!json_is_array(given)) return read_choice(arena, key, given, choices, &(size_t){0});
  Error *err = NULL;
  for (size_t i = 0; !err && i < json_array_size(given); i++)
    err = read_choice(arena, key, json_array_get(given, i), choices, &(size_t){0});
  return err;
}

static Error *refuse_other_options(Arena *arena, const json_t *config) {
  static const char *const lacking[][2] = {
      {"use_sliding_window", "full attention"},
      {"attention_chunk_size", "full attention"},
      {"rope_interleaved", "rotary pairs that lie half a head apart"},
      {"quantization_config", "checkpoints of floats, which it quantizes itself"},
  };
  for (size_t i = 0; i < COUNT_OF(lacking); i++) {
    const json_t *given = setting_get(config, lacking[i][0]);
    if (given && !json_is_false(given)) return refuse(arena, lacking[i][0], given, lacking[i][1]);
  }
  const json_t *is_causal = setting_get(config, "is_causal");
  if (json_is_false(is_causal)) return refuse(arena, "is_causal", is_causal, "causal attention");
  return check_choices(arena, config, "architectures", KEYS("LlamaForCausalLM", "Qwen2ForCausalLM"))
             ?: check_choices(arena, config, "hidden_act", KEYS("silu", "swish"))
             ?: check_choices(arena, config, "layer_types", KEYS("full_attention"));
}

static Error *read_sizes(const json_t *config, Llama *llama) {
  llama->positions = 2048;
  Error *err;
  if ((err = setting_size(config, "vocab_size", INT32_MAX, &llama->vocabulary)) ||
      (err = setting_size(config, "max_position_embeddings", INT32_MAX, &llama->positions)) ||
      (err = setting_size(config, "hidden_size", MAX_WIDTH, &llama->hidden)) ||
      (err = setting_size(config, "intermediate_size", MAX_WIDTH, &llama->intermediate)) ||
      (err = setting_size(config, "num_hidden_layers", MAX_PARTS, &llama->layers)) ||
      (err = setting_size(config, "num_attention_heads", MAX_WIDTH, &llama->heads)))
    return err;
  llama->key_heads = llama->heads;
  llama->head_size = llama->hidden / llama->heads;
  if ((err = setting_size(config, "num_key_value_heads", MAX_WIDTH, &llama->key_heads)) ||
      (err = setting_size(config, "head_dim", MAX_WIDTH, &llama->head_size)))
    return err;
  if (llama->heads % llama->key_heads)
    return error_new(ERROR_INPUT, "num_attention_heads must be a multiple of num_key_value_heads");
  if (llama->head_size % 2 == 0) return NULL;
  return error_new(ERROR_INPUT, "head_dim is %lld, but rotary positions need an even number",
                   (long long)llama->head_size);
}

// transformers 5 writes `rope_parameters`. Before that, `rope_theta` stood beside `rope_scaling`.
static Error *read_rope(Arena *arena, const json_t *config, Rope *rope) {
  const json_t *group =
      setting_get(config, "rope_scaling") ?: setting_get(config, "rope_parameters");
  const json_t *share =
      setting_get(group, "partial_rotary_factor") ?: setting_get(config, "partial_rotary_factor");
  if (group && !json_is_object(group))
    return error_new(ERROR_INPUT, "rope_scaling and rope_parameters must be mappings");
  if (share && json_number_value(share) != 1)
    return refuse(arena, "partial_rotary_factor", share, "1");
  size_t type = ROPE_DEFAULT;
  rope->theta = 10000;
  Error *err;
  if ((err = read_choice(arena, "rope_type",
                         setting_get(group, "rope_type") ?: setting_get(group, "type"),
                         KEYS("default", "linear", "llama3"), &type)) ||
      (err = setting_positive(setting_get(group, "rope_theta") ? group : config, "rope_theta",
                              &rope->theta)))
    return err;
  rope->type = (RopeType)type;
  if (type == ROPE_DEFAULT)
    return setting_get(group, "factor") && !setting_get(group, "rope_type") &&
                   !setting_get(group, "type")
               ? error_new(ERROR_INPUT, "rope_scaling has a factor, but no rope_type")
               : NULL;
  if ((err = setting_positive(group, "factor", &rope->factor)) || type == ROPE_LINEAR ||
      (err = setting_positive(group, "low_freq_factor", &rope->low_frequency_factor)) ||
      (err = setting_positive(group, "high_freq_factor", &rope->high_frequency_factor)) ||
      (err =
           setting_positive(group, "original_max_position_embeddings", &rope->original_positions)))
    return err;
  if (rope->low_frequency_factor < rope->high_frequency_factor) return NULL;
  return error_new(ERROR_INPUT, "high_freq_factor must be above low_freq_factor");
}

// An id that the vocabulary lacks can never end a text, and is left out.
static Error *read_stop_ids(Arena *arena, const json_t *config, Llama *llama) {
  const json_t *given = setting_get(config, "eos_token_id");
  for (size_t i = 0; i < (json_is_array(given) ? json_array_size(given) : given != NULL); i++) {
    const json_t *item = json_is_array(given) ? json_array_get(given, i) : given;
    if (!json_is_integer(item))
      return error_new(ERROR_INPUT, "eos_token_id must be a whole number, or a list of them");
    int64_t id = json_integer_value(item);
    if (id >= 0 && id < llama->vocabulary)
      *ARENA_PUSH(arena, llama->stop_ids, llama->stop_id_count) = id;
  }
  return NULL;
}

static Error *read_config(Arena *arena, const json_t *config, const json_t *generation,
                          Llama *llama) {
  enum { TYPE_LLAMA, TYPE_QWEN2 };
  size_t type = TYPE_LLAMA;
  llama->epsilon = 1e-6;
  if (!json_is_object(config)) return error_new(ERROR_INPUT, "it is not a JSON object");
  Error *err;
  if ((err = read_choice(arena, "model_type", setting_get(config, "model_type"),
                         KEYS("llama", "qwen2"), &type)) ||
      (err = refuse_other_options(arena, config)) || (err = read_sizes(config, llama)) ||
      (err = read_rope(arena, config, &llama->rope)) ||
      (err = setting_positive(config, "rms_norm_eps", &llama->epsilon)) ||
      (err = setting_flag(config, "tie_word_embeddings", false, &llama->is_tied)) ||
      (type == TYPE_LLAMA &&
       ((err = setting_flag(config, "attention_bias", false, &llama->has_output_bias)) ||
        (err = setting_flag(config, "mlp_bias", false, &llama->has_mlp_bias)))))
    return err;
  // Qwen2 always names a window, and has use_sliding_window to say whether it counts.
  const json_t *window = type == TYPE_LLAMA ? setting_get(config, "sliding_window") : NULL;
  if (window && json_integer_value(window) < llama->positions)
    return refuse(arena, "sliding_window", window, "full attention");
  llama->has_qkv_bias = type == TYPE_QWEN2 || llama->has_output_bias;
  return read_stop_ids(arena, setting_get(generation, "eos_token_id") ? generation : config, llama);
}

static Error *read_spec_config(Arena *arena, const DocNode *config, Llama *llama) {
  return document_check_keys(config, KEYS(REQUIRED_CONFIG_KEYS), KEYS(CONFIG_KEYS))
      ?: document_check_keys(document_get(config, "rope_scaling"), NULL, KEYS(ROPE_KEYS))
      ?: document_wrap(config, read_config(arena, document_json(arena, config), NULL, llama));
}

Error *llama_read_config(const Model *model, Llama *out_llama) {
  Arena *arena = model->arena;
  const Checkpoint *checkpoint = model->checkpoint;
  Llama llama = {0};
  Error *err = checkpoint ? error_wrap(read_config(arena, checkpoint->config,
                                                   checkpoint->generation_config, &llama),
                                       "config.json of %s", checkpoint->name)
                          : read_spec_config(arena, document_get(model->spec, "config"), &llama);
  llama.capacity = MIN(llama.positions, USUAL_CAPACITY);
  if (err || (err = document_integer(document_get(model->spec, "capacity"), 1,
                                     MIN(llama.positions, MAX_WIDTH), &llama.capacity)))
    return err;
  *out_llama = llama;
  return NULL;
}
