// The decoder of Llama and Qwen2, with the names and arithmetic of transformers' LlamaForCausalLM.
#pragma once

#include "gen/models/model.h"

typedef enum { ROPE_DEFAULT, ROPE_LINEAR, ROPE_LLAMA3 } RopeType;

// Rotary positions.
typedef struct {
  RopeType type;
  double theta, factor;
  double low_frequency_factor, high_frequency_factor, original_positions;  // For ROPE_LLAMA3.
} Rope;

typedef struct {
  int64_t vocabulary, positions, hidden, intermediate, layers;
  int64_t heads, key_heads, head_size;
  double epsilon;
  Rope rope;
  bool is_tied;  // The embeddings also score the next token.
  bool has_qkv_bias, has_output_bias, has_mlp_bias;
  int64_t *stop_ids;
  size_t stop_id_count;
  int64_t capacity;  // Of the cache, in tokens.
} Llama;

// The first inputs and the first output. After them, both have each layer's keys and values.
enum { LLAMA_TOKENS, LLAMA_POSITION, LLAMA_FIRST_CACHE };
enum { LLAMA_LOGITS };

// Reads the checkpoint's config.json, or else the spec's `config`, and the spec's `capacity`.
MUST_CHECK Error *llama_read_config(const Model *model, Llama *out_llama);

// Declares the inputs and outputs. Returns the logits of every token, which no output needs.
const Node *llama_build(Model *model, const Llama *llama);

// Puts in the provenance how far the finished, quantized model is from the f32 one.
MUST_CHECK Error *llama_measure_quantization(const Model *model, const Llama *llama,
                                             const Node *all_logits);

// The token with the greatest logit. Of equal ones, the first.
static inline size_t llama_top_token(const float *logits, size_t count) {
  size_t top = 0;
  for (size_t i = 1; i < count; i++)
    if (logits[i] > logits[top]) top = i;
  return top;
}
