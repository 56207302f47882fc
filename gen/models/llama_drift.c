// How far quantizing moved a Llama: both it and the f32 model predict each next token of a prompt.
#include <sys/param.h>

#include "gen/models/llama.h"
#include "tank/base/portable_math.h"

enum { MAX_TOKENS = 128 };

// The start of the longest prompt among the cases.
static Tensor find_prompt(const Artifact *artifact) {
  Tensor longest = {DTYPE_I64, SHAPE(1, 0)};
  for (size_t i = 0; i < artifact->case_count; i++) {
    const Tensor *prompt = &case_step(&artifact->cases[i], 0)->inputs[LLAMA_TOKENS];
    if (prompt->shape.dims[1] > longest.shape.dims[1]) longest = *prompt;
  }
  longest.shape.dims[1] = MIN(longest.shape.dims[1], MAX_TOKENS);
  return longest;
}

static Error *predict(const Graph *graph, const Node *all_logits, Tensor prompt, Arena *arena,
                      Tensor **out_logits) {
  Arena *scratch = arena_create();
  Tensor *inputs = arena_alloc(scratch, graph->input_count, sizeof *inputs);
  inputs[LLAMA_TOKENS] = prompt;
  Error *err = NULL;
  for (size_t i = LLAMA_POSITION; !err && i < graph->input_count; i++) {
    inputs[i] = (Tensor){graph->inputs[i]->dtype, graph->inputs[i]->shape};
    err = tensor_alloc(scratch, &inputs[i], &(void *){NULL});
  }
  Graph asked = *graph;
  asked.outputs = &(Output){"logits", all_logits};
  asked.output_count = 1;
  if (!err) err = graph_evaluate(&asked, inputs, arena, out_logits);
  arena_destroy(scratch);
  return err;
}

static Error *predict_in_f32(const Model *model, const Llama *llama, Tensor prompt, Arena *arena,
                             Tensor **out_logits) {
  Model baseline = model_baseline(model, arena_create());
  Llama fitted = *llama;
  fitted.capacity = prompt.shape.dims[1];
  const Node *all_logits = llama_build(&baseline, &fitted);
  Error *err = model_fill_weights(&baseline)
                   ?: predict(baseline.graph, all_logits, prompt, arena, out_logits);
  arena_destroy(baseline.arena);
  if (model->checkpoint) checkpoint_drop_pages(model->checkpoint);
  return err;
}

static double log_sum_exp(const float *logits, size_t count, float greatest) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum += portable_exp((double)logits[i] - greatest);
  return greatest + portable_log(sum);
}

static json_t *compare(Quantization quantization, const Tensor *exact, const Tensor *moved) {
  size_t tokens = (size_t)exact->shape.dims[0], count = (size_t)exact->shape.dims[1], agreed = 0;
  double divergence = 0;
  for (size_t token = 0; token < tokens; token++) {
    const float *p = (const float *)exact->data + token * count,
                *q = (const float *)moved->data + token * count;
    size_t p_top = llama_top_token(p, count), q_top = llama_top_token(q, count);
    double p_total = log_sum_exp(p, count, p[p_top]), q_total = log_sum_exp(q, count, q[q_top]);
    agreed += p_top == q_top;
    for (size_t i = 0; i < count; i++)
      divergence += portable_exp(p[i] - p_total) * ((p[i] - p_total) - (q[i] - q_total));
  }
  return json_pack("{ss sI sf so}", "scheme", quantization_names[quantization], "tokens",
                   (json_int_t)tokens, "top_token_agreement", (double)agreed / (double)tokens,
                   "kl_divergence", json_of_number(divergence / (double)tokens));
}

Error *llama_measure_quantization(const Model *model, const Llama *llama, const Node *all_logits) {
  Arena *arena = arena_create();
  Tensor prompt = find_prompt(model->artifact), *exact, *moved;
  Error *err = predict_in_f32(model, llama, prompt, arena, &exact)
                   ?: predict(model->graph, all_logits, prompt, arena, &moved);
  if (!err)
    json_object_set_new(model->artifact->provenance, "quantization",
                        compare(model->quantization, exact, moved));
  arena_destroy(arena);
  return error_wrap(err, "measuring the quantization");
}
