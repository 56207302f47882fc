// The llama family: its state, and its cases, each of which is a prompt and its continuation.
#include "gen/models/llama.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "gen/checkpoint/hub_spec.h"
#include "gen/text/bpe.h"
#include "tank/artifact/state.h"

enum { USUAL_LENGTH = 16, USUAL_STEPS = 3 };

// ---- The checkpoint

static bool is_same_tensor(const Tensor *a, const Tensor *b) {
  return a->dtype == b->dtype && shape_equal(&a->shape, &b->shape) &&
         memcmp(a->data, b->data, tensor_size_bytes(a)) == 0;
}

// A weight that the graph has no use for is the sign of an option that it lacks.
static Error *check_weights_are_used(const Model *model) {
  const Checkpoint *checkpoint = model->checkpoint;
  const Graph *graph = model->graph;
  if (!checkpoint || graph->error) return NULL;
  Map used = {model->arena};
  for (size_t i = 0; i < graph->node_count; i++)
    if (graph->nodes[i]->op == &weight_op) map_add(&used, graph->nodes[i]->name);
  const Tensor *embeddings = checkpoint_find(checkpoint, "model.embed_tokens.weight");
  for (size_t i = 0; i < checkpoint->weight_count; i++) {
    const Weight *weight = &checkpoint->weights[i];
    if (map_find(&used, weight->name) || strstr(weight->name, "rotary_emb.inv_freq")) continue;
    if (strcmp(weight->name, "lm_head.weight") != 0)
      return error_new(ERROR_INPUT, "checkpoint %s has %s, which its config.json does not call for",
                       checkpoint->name, weight->name);
    if (!is_same_tensor(&weight->tensor, embeddings))
      return error_new(
          ERROR_INPUT,
          "checkpoint %s sets tie_word_embeddings, but has an lm_head.weight of its own",
          checkpoint->name);
  }
  return NULL;
}

// ---- Cases

typedef struct {
  int64_t *ids;
  size_t count;
} Prompt;

typedef struct {
  const Llama *llama;
  const Bpe **bpe;  // Opened for the first text, since cases without one need no tokenizer.
} Prompter;

static Error *encode_text(const Model *model, const Bpe **bpe, const DocNode *node,
                          Prompt *prompt) {
  const Artifact *artifact = model->artifact;
  const char *text;
  Error *err = document_string(node, &text);
  if (err) return err;
  if (!*bpe) err = bpe_open(model->arena, artifact->attachments, artifact->attachment_count, bpe);
  return document_wrap(node,
                       err ?: bpe_encode(model->arena, *bpe, text, &prompt->ids, &prompt->count));
}

static Error *read_prompt(const Model *model, const Prompter *prompter, const DocNode *spec_case,
                          Random random, Prompt *prompt) {
  const Llama *llama = prompter->llama;
  const DocNode *text = document_get(spec_case, "text"),
                *tokens = document_get(spec_case, "tokens"),
                *length = document_get(spec_case, "length");
  if (!!text + !!tokens + !!length > 1)
    return document_error(spec_case, "give only one of `text`, `tokens` and `length`");
  if (text) return encode_text(model, prompter->bpe, text, prompt);
  DocItems given = document_list(tokens);
  int64_t count = tokens ? (int64_t)given.count : MIN(USUAL_LENGTH, llama->capacity);
  Error *err = document_integer(length, 1, MAX_WIDTH, &count);
  if (err) return err;
  *prompt = (Prompt){arena_alloc(model->arena, (size_t)count, sizeof(int64_t)), (size_t)count};
  for (size_t i = 0; !err && i < prompt->count; i++) {
    prompt->ids[i] = random_between(&random, 0, llama->vocabulary - 1);
    if (tokens) err = document_integer(&given.items[i], 0, llama->vocabulary - 1, &prompt->ids[i]);
  }
  return err;
}

// Without `steps`, a case takes as many of the usual number as fit.
static Error *count_steps(const Llama *llama, const DocNode *spec_case, int64_t length,
                          int64_t *out_steps) {
  *out_steps = MAX(1, MIN(USUAL_STEPS, llama->capacity - length + 1));
  Error *err = document_integer(document_get(spec_case, "steps"), 1, MAX_CASE_STEPS, out_steps);
  if (err) return err;
  if (!length) return document_error(spec_case, "the prompt has no tokens");
  if (length + *out_steps - 1 <= llama->capacity) return NULL;
  return document_error(spec_case,
                        "the case needs room for %" PRId64
                        " tokens, of which the prompt has %" PRId64 ", but the cache holds %" PRId64
                        "; raise `capacity`",
                        length + *out_steps - 1, length, llama->capacity);
}

static void feed(const Model *model, Prompt prompt, int64_t position, Tensor *out_inputs) {
  const Artifact *artifact = model->artifact;
  out_inputs[LLAMA_TOKENS] =
      (Tensor){DTYPE_I64, SHAPE(1, (int64_t)prompt.count),
               arena_copy(model->arena, prompt.ids, prompt.count, sizeof *prompt.ids)};
  out_inputs[LLAMA_POSITION] =
      (Tensor){DTYPE_I64, .data = arena_copy(model->arena, &position, 1, sizeof position)};
  for (size_t i = LLAMA_FIRST_CACHE; i < artifact->input_count; i++)
    out_inputs[i] = corner_of_zeros(&artifact->inputs[i]);
}

static Error *feed_prompt(Model *model, const void *context, const DocNode *spec_case,
                          Random random, Tensor *out_inputs) {
  const Prompter *prompter = context;
  Prompt prompt = {0};
  Error *err = read_prompt(model, prompter, spec_case, random, &prompt)
                   ?: count_steps(prompter->llama, spec_case, (int64_t)prompt.count, &(int64_t){0});
  if (!err) feed(model, prompt, 0, out_inputs);
  return err;
}

// Each further step takes the token that the golden logits score highest.
static Error *feed_next_token(Model *model, const void *context, const DocNode *spec_case,
                              const Case *so_far, Tensor **out_inputs) {
  const Llama *llama = ((const Prompter *)context)->llama;
  int64_t length = so_far->steps->inputs[LLAMA_TOKENS].shape.dims[1], steps;
  const float *logits = so_far->steps[so_far->step_count - 1].goldens[LLAMA_LOGITS].data;
  for (int64_t i = 0; i < llama->vocabulary; i++)
    if (!isfinite(logits[i]))
      return document_error(spec_case, "the logits of step %zu are not finite: %s",
                            so_far->step_count - 1,
                            model->dtype == DTYPE_F16 ? "the model may overflow f16, so try bf16"
                                                      : "a weight may be damaged");
  Error *err = count_steps(llama, spec_case, length, &steps);
  if (err || (size_t)steps == so_far->step_count) return err;
  int64_t token = (int64_t)llama_top_token(logits, (size_t)llama->vocabulary);
  *out_inputs = arena_alloc(model->arena, model->artifact->input_count, sizeof **out_inputs);
  feed(model, (Prompt){&token, 1}, length + (int64_t)so_far->step_count - 1, *out_inputs);
  return NULL;
}

// ---- The family

static void declare_state(Arena *arena, const Llama *llama, Artifact *artifact) {
  for (size_t i = 0; i < 2 * (size_t)llama->layers; i++)
    *ARENA_PUSH(arena, artifact->carries, artifact->carry_count) =
        (Carry){.output = LLAMA_LOGITS + 1 + i, .input = LLAMA_FIRST_CACHE + i};
  Decoder decoder = {LLAMA_TOKENS,    LLAMA_POSITION,  LLAMA_LOGITS,
                     llama->capacity, llama->stop_ids, llama->stop_id_count};
  artifact->decoder = arena_copy(arena, &decoder, 1, sizeof decoder);
}

static Error *generate(Arena *arena, const Spec *spec, const GenOptions *options,
                       Artifact *artifact) {
  Model model;
  Llama llama;
  Error *err;
  if ((err = model_open(arena, spec, options, artifact, &model)) ||
      (err = model_read_precision(&model, KEYS("none", "q8", "q4"))) ||
      (err = model_open_source(&model, spec)) || (err = llama_read_config(&model, &llama)))
    return err;
  const Node *all_logits = llama_build(&model, &llama);
  declare_state(arena, &llama, artifact);
  const Bpe *bpe = NULL;
  Sampler sampler = {
      .default_cases = "[{name: prompt}]",
      .keys = KEYS("name", "tolerance", "text", "tokens", "length", "steps"),
      .sample = feed_prompt,
      .next_step = feed_next_token,
      .context = &(Prompter){&llama, &bpe},
  };
  if ((err = check_weights_are_used(&model)) || (err = model_finish(&model, &sampler))) return err;
  return model.quantization ? llama_measure_quantization(&model, &llama, all_logits) : NULL;
}

const Family llama_family = {
    .name = "llama",
    .optional_keys = KEYS(MODEL_KEYS, SOURCE_KEYS, PRECISION_KEYS, "capacity"),
    .generate = generate,
    .fingerprint = hub_fingerprint,
    .path_keys = KEYS("folder"),
};
