#include "tank/artifact/decoder.h"

#include <inttypes.h>
#include <math.h>

#include "tank/artifact/state.h"

// The port's shape, with `count` for its dynamic size.
static Tensor make_row(Arena *arena, const Port *port, size_t count) {
  Tensor row = {port->dtype, port->shape};
  for (size_t i = 0; i < row.shape.rank; i++)
    if (row.shape.dims[i] == DIM_DYNAMIC) row.shape.dims[i] = (int64_t)count;
  row.data = arena_alloc(arena, shape_count(&row.shape), dtype_info(row.dtype)->size_bytes);
  return row;
}

Tensor *decoder_make_inputs(Arena *arena, const Artifact *artifact, const int64_t *ids,
                            size_t count, int64_t position) {
  const Decoder *decoder = artifact->decoder;
  Tensor *inputs = arena_alloc(arena, artifact->input_count, sizeof *inputs);
  for (size_t i = 0; i < artifact->input_count; i++) {
    const Port *port = &artifact->inputs[i];
    bool is_fed = i == decoder->tokens || i == decoder->position;
    inputs[i] = is_fed ? make_row(arena, port, count) : corner_of_zeros(port);
    for (size_t k = 0; is_fed && k < shape_count(&inputs[i].shape); k++)
      dtype_store_i64(port->dtype, (void *)inputs[i].data, k,
                      i == decoder->tokens ? ids[k] : position + (int64_t)k);
  }
  return inputs;
}

static bool takes_one_token(const Artifact *artifact) {
  const Shape *shape = &artifact->inputs[artifact->decoder->tokens].shape;
  for (size_t i = 0; i < shape->rank; i++)
    if (shape->dims[i] == DIM_DYNAMIC) return false;
  return true;
}

Case decoder_make_case(Arena *arena, const Artifact *artifact, const char *name, const int64_t *ids,
                       size_t count) {
  size_t length = takes_one_token(artifact) ? 1 : count, step_count = 0;
  Case *steps = NULL;
  for (size_t at = 0; at < count; at += length)
    *ARENA_PUSH(arena, steps, step_count) =
        (Case){name, decoder_make_inputs(arena, artifact, ids + at, length, (int64_t)at)};
  return (Case){name, .steps = steps, .step_count = step_count};
}

int64_t decoder_position_after(const Artifact *artifact, const Tensor *inputs) {
  const Tensor *position = &inputs[artifact->decoder->position];
  return (shape_count(&position->shape) ? tensor_i64(position, 0) : 0) +
         (int64_t)shape_count(&inputs[artifact->decoder->tokens].shape);
}

int64_t decoder_top_token(const Artifact *artifact, const Tensor *outputs) {
  const Tensor *logits = &outputs[artifact->decoder->logits];
  if (!port_accepts(&artifact->outputs[artifact->decoder->logits], logits) ||
      !shape_count(&logits->shape))
    return NO_TOKEN;
  size_t count = (size_t)logits->shape.dims[logits->shape.rank - 1];
  size_t first = shape_count(&logits->shape) - count, top = 0;
  double highest = -INFINITY;
  for (size_t i = 0; i < count; i++) {
    double score = tensor_f64(logits, first + i);
    if (isnan(score)) return NO_TOKEN;
    if (score <= highest) continue;
    highest = score;
    top = i;
  }
  return isfinite(highest) ? (int64_t)top : NO_TOKEN;
}

bool decoder_stops_at(const Artifact *artifact, int64_t token) {
  for (size_t i = 0; i < artifact->decoder->stop_id_count; i++)
    if (artifact->decoder->stop_ids[i] == token) return true;
  return false;
}

// The last new token is never fed back, so it needs no room.
Error *decoder_check_room(const Artifact *artifact, int64_t prompt_length, size_t new_tokens) {
  int64_t capacity = artifact->decoder->capacity, most = capacity - prompt_length + 1;
  if (prompt_length > capacity)
    return error_new(ERROR_INPUT, "the prompt has %" PRId64 " tokens, but the cache holds %" PRId64,
                     prompt_length, capacity);
  if ((int64_t)new_tokens <= most) return NULL;
  return error_new(ERROR_INPUT,
                   "the prompt has %" PRId64 " tokens and the cache holds %" PRId64
                   ", so at most %" PRId64 " can be generated, not %zu",
                   prompt_length, capacity, most, new_tokens);
}
