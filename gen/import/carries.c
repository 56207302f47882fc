#include "gen/import/carries.h"

#include <stdlib.h>
#include <string.h>

#include "gen/import/files.h"
#include "gen/text/bpe.h"
#include "gen/text/files.h"
#include "tank/artifact/state.h"
#include "tank/base/suggest.h"

const char *const *carries_find_patterns(Arena *arena, const StateRequest *request,
                                         size_t *out_count) {
  const char **patterns = NULL;
  *out_count = 0;
  for (size_t i = 0; i < request->carry_count; i++)
    if (!strchr(request->carries[i], '='))
      *ARENA_PUSH(arena, patterns, *out_count) = request->carries[i];
  return patterns;
}

bool carries_are_requested(const StateRequest *request) {
  return request->carry_count || request->capacity || request->stop_id_count || request->tokenizer;
}

// `name` is a port's name, or else its place among them.
static Error *find_port(const Port *ports, size_t count, const char *kind, const char *name,
                        size_t *out_index) {
  Suggestion suggestion = {.wanted = name};
  for (*out_index = 0; *out_index < count; ++*out_index) {
    if (strcmp(ports[*out_index].name, name) == 0) return NULL;
    suggestion_offer(&suggestion, ports[*out_index].name);
  }
  char *end;
  *out_index = strtoul(name, &end, 10);
  if (*name && !*end && *out_index < count) return NULL;
  return suggestion_append_choices(
      &suggestion, error_new(ERROR_INPUT, "the model has no %s \"%s\"", kind, name));
}

static Error *add_carry(Importer *importer, const char *text) {
  Arena *arena = importer->arena;
  Artifact *artifact = &importer->result.artifact;
  const char *equals = strchr(text, '=');
  if (!equals)
    return strcmp(importer->result.format, "pt2") == 0
               ? NULL
               : error_new(ERROR_INPUT, "only a .pt2 writes to buffers; give OUTPUT=INPUT");
  Carry *carry = ARENA_PUSH(arena, artifact->carries, artifact->carry_count);
  return find_port(artifact->outputs, artifact->output_count, "output",
                   arena_strndup(arena, text, (size_t)(equals - text)), &carry->output)
             ?: find_port(artifact->inputs, artifact->input_count, "input", equals + 1,
                          &carry->input);
}

// An unsupported tokenizer is only a warning, since the model's cases have their ids already.
static Error *attach_tokenizer(Importer *importer, const char *path) {
  Artifact *artifact = &importer->result.artifact;
  Attachment file = {TOKENIZER_JSON};
  Error *err = import_map_file(importer->arena, path, &file.bytes);
  if (err) return err;
  Arena *scratch = arena_create();
  const Bpe *bpe;
  if ((err = bpe_open(scratch, &file, 1, &bpe)))
    importer_warn(importer, "the tokenizer is left out, so --text will not work: %s", err->message);
  else
    *ARENA_PUSH(importer->arena, artifact->attachments, artifact->attachment_count) = file;
  error_free(err);
  arena_destroy(scratch);
  return NULL;
}

static Error *add_decoder(Importer *importer, const StateRequest *request) {
  Artifact *artifact = &importer->result.artifact;
  size_t *fed = NULL, fed_count = 0, logits = 0;
  for (size_t i = 0; i < artifact->input_count; i++)
    if (!carry_of_input(artifact, i)) *ARENA_PUSH(importer->arena, fed, fed_count) = i;
  while (carry_of_output(artifact, logits)) logits++;
  if (fed_count != 2)
    return error_new(ERROR_INPUT,
                     "a decoder has two inputs that are not carried, the tokens and then their "
                     "position, but this model has %zu",
                     fed_count);
  if (logits == artifact->output_count)
    return error_new(ERROR_INPUT, "a decoder returns logits, but each output here is carried");
  Decoder decoder = {
      fed[0], fed[1], logits, request->capacity, request->stop_ids, request->stop_id_count};
  artifact->decoder = arena_copy(importer->arena, &decoder, 1, sizeof decoder);
  return request->tokenizer ? attach_tokenizer(importer, request->tokenizer) : NULL;
}

Error *carries_add(Importer *importer) {
  const StateRequest *request = &importer->request->state;
  for (size_t i = 0; i < request->carry_count; i++) {
    Error *err = add_carry(importer, request->carries[i]);
    if (err) return error_wrap(err, "the carry \"%s\"", request->carries[i]);
  }
  if (request->capacity) return add_decoder(importer, request);
  if (!request->stop_id_count && !request->tokenizer) return NULL;
  return error_new(ERROR_INPUT, "stop ids and a tokenizer are a decoder's, so give its capacity");
}
