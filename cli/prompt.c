#include "cli/prompt.h"

#include <malloc.h>

#include "gen/text/bpe.h"
#include "tank/artifact/decoder.h"

Error *prompt_make_case(Arena *arena, const Artifact *artifact, Words texts, size_t new_tokens,
                        Case *out_case) {
  if (texts.count > 1)
    return error_new(ERROR_INPUT, "a language model takes one --text, but was given %zu",
                     texts.count);
  Arena *scratch = arena_create();
  const Bpe *bpe;
  int64_t *ids = NULL;
  size_t count = 0;
  Error *err = bpe_open(scratch, artifact->attachments, artifact->attachment_count, &bpe)
                   ?: bpe_encode(scratch, bpe, texts.items[0], &ids, &count)
                   ?: decoder_check_room(artifact, (int64_t)count, new_tokens);
  if (!err && !count) err = error_new(ERROR_INPUT, "the prompt has no tokens");
  if (!err) *out_case = decoder_make_case(arena, artifact, "text", ids, count);
  // A tokenizer takes tens of megabytes, which the back end's process would inherit.
  arena_destroy(scratch);
  malloc_trim(0);
  return err;
}

const char *prompt_continuation(Arena *arena, const Artifact *artifact, const Result *result) {
  Arena *scratch = arena_create();
  const Bpe *bpe;
  const char *text = NULL;
  size_t count = result->token_count;
  if (count && decoder_stops_at(artifact, result->tokens[count - 1])) count--;
  Error *err = bpe_open(scratch, artifact->attachments, artifact->attachment_count, &bpe);
  if (!err) {
    // A C string cannot hold the character U+0000, so a space stands for it.
    Bytes bytes = bpe_decode(scratch, bpe, result->tokens, count);
    char *copy = arena_copy(arena, bytes.data, bytes.size + 1, 1);
    for (size_t i = 0; i < bytes.size; i++)
      if (!copy[i]) copy[i] = ' ';
    text = copy;
  }
  error_free(err);
  arena_destroy(scratch);
  return text;
}
