#include "gen/text/inputs.h"

#include <inttypes.h>
#include <string.h>

#include "gen/text/tokenizer.h"

static const char pairs_note[] = "Each row is two texts, with the separator token between them.\n";
const Attachment text_pairs_attachment = {TOKENIZER_FOLDER "pairs.txt",
                                          {(const uint8_t *)pairs_note, sizeof pairs_note - 1}};

static Error *split_pair(Arena *arena, const char *separator, TextRow *row) {
  const char *middle = strstr(row->first, separator);
  if (!middle)
    return error_new(ERROR_INPUT,
                     "it takes pairs of texts: write \"query %s passage\", not \"%.200s\"",
                     separator, row->first);
  row->second = middle + strlen(separator);
  row->first = arena_strndup(arena, row->first, (size_t)(middle - row->first));
  return NULL;
}

// Copies `tokens` into the port's dtype, and fills up a static length with `padding`.
static Error *fit_to_port(Arena *arena, const Port *port, const Tensor *tokens, int64_t padding,
                          Tensor *out_input) {
  int64_t rows = tokens->shape.dims[0];
  int64_t length = tokens->shape.dims[1];
  int64_t width = port->shape.dims[1] == DIM_DYNAMIC ? length : port->shape.dims[1];
  if (length > width)
    return error_new(ERROR_INPUT, "the text has %" PRId64 " tokens, but %s holds only %" PRId64,
                     length, port->name, width);
  Tensor input = {port->dtype, SHAPE(rows, width)};
  void *data;
  Error *err =
      tokens_check_batch((size_t)rows, (size_t)width) ?: tensor_alloc(arena, &input, &data);
  if (err) return err;
  for (int64_t row = 0; row < rows; row++)
    for (int64_t i = 0; i < width; i++)
      dtype_store_i64(input.dtype, data, (size_t)(row * width + i),
                      i < length ? tensor_i64(tokens, (size_t)(row * length + i)) : padding);
  *out_input = input;
  return NULL;
}

static Error *fill_input(Arena *arena, const Tokenizer *tokenizer, const TokenBatch *batch,
                         const Port *port, Tensor *out_input) {
  const struct {
    const char *name;
    const Tensor *tokens;
    int64_t padding;
  } sources[] = {
      {"input_ids", &batch->input_ids, tokenizer->pad.id},
      {"attention_mask", &batch->attention_mask, 0},
      {"token_type_ids", &batch->token_type_ids, 0},
  };
  for (size_t i = 0; i < COUNT_OF(sources); i++)
    if (strcmp(port->name, sources[i].name) == 0 && port->shape.rank == 2)
      return fit_to_port(arena, port, sources[i].tokens, sources[i].padding, out_input);
  return error_new(ERROR_INPUT, "its input %s cannot be made from text", port->name);
}

static Error *make_inputs(Arena *arena, const Artifact *artifact, const char *const *texts,
                          size_t text_count, Tensor *inputs) {
  const Tokenizer *tokenizer;
  Error *err = tokenizer_open(arena, artifact->attachments, artifact->attachment_count, &tokenizer);
  if (err) return err;
  bool takes_pairs = attachment_find(artifact->attachments, artifact->attachment_count,
                                     text_pairs_attachment.path);
  TextRow *rows = arena_alloc(arena, text_count, sizeof *rows);
  for (size_t i = 0; i < text_count; i++) {
    rows[i].first = texts[i];
    if (takes_pairs && (err = split_pair(arena, tokenizer->separate.text, &rows[i]))) return err;
  }
  TokenBatch batch;
  err = tokenizer_encode(arena, tokenizer, rows, text_count, &batch);
  for (size_t i = 0; !err && i < artifact->input_count; i++)
    err = fill_input(arena, tokenizer, &batch, &artifact->inputs[i], &inputs[i]);
  return err;
}

Error *text_make_inputs(Arena *arena, const Artifact *artifact, const char *const *texts,
                        size_t text_count, const Tensor **out_inputs) {
  Tensor *inputs = arena_alloc(arena, artifact->input_count, sizeof *inputs);
  Error *err = make_inputs(arena, artifact, texts, text_count, inputs);
  if (err) return error_wrap(err, "giving text to %s", artifact->name);
  *out_inputs = inputs;
  return NULL;
}
