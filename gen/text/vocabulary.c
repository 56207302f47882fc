// Reads tokenizer.json, or vocab.txt with tokenizer_config.json.
#include "gen/text/vocabulary.h"

#include <ctype.h>
#include <string.h>

const Attachment *attachment_find(const Attachment *attachments, size_t count, const char *path) {
  for (size_t i = 0; i < count; i++)
    if (strcmp(attachments[i].path, path) == 0) return &attachments[i];
  return NULL;
}

static bool flag(const json_t *object, const char *key, bool fallback) {
  const json_t *value = json_object_get(object, key);
  return json_is_boolean(value) ? json_is_true(value) : fallback;
}

static const char *string(const json_t *object, const char *key, const char *fallback) {
  const json_t *value = json_object_get(object, key);
  return json_is_string(value) ? json_string_value(value) : fallback;
}

static Error *add_token(Arena *arena, Tokenizer *tokenizer, const json_t *token, int64_t id) {
  const char *text = string(token, "content", "");
  if (!*text || id < 0) return error_new(ERROR_INPUT, "an added token lacks its content or id");
  *ARENA_PUSH(arena, tokenizer->added, tokenizer->added_count) = (AddedToken){
      .text = text,
      .id = id,
      .normalized = flag(token, "normalized", !flag(token, "special", false)),
      .single_word = flag(token, "single_word", false),
  };
  return NULL;
}

static Error *expect_type(const json_t *root, const char *part, const char *wanted,
                          const char *fallback) {
  const char *type = string(json_object_get(root, part), "type", fallback);
  if (strcmp(type, wanted) == 0) return NULL;
  return error_new(ERROR_INPUT, "its %s is %s, but tank reads only BERT's, which is %s", part, type,
                   wanted);
}

static Error *read_tokenizer_json(Arena *arena, const json_t *root, Tokenizer *tokenizer) {
  const json_t *model = json_object_get(root, "model");
  const json_t *normalizer = json_object_get(root, "normalizer");
  const json_t *word_limit = json_object_get(model, "max_input_chars_per_word");
  Error *err;
  // Early files do not name their model, but only WordPiece has that limit.
  if ((err = expect_type(root, "model", "WordPiece", word_limit ? "WordPiece" : "another")) ||
      (err = expect_type(root, "normalizer", "BertNormalizer", "missing")) ||
      (err = expect_type(root, "pre_tokenizer", "BertPreTokenizer", "missing")))
    return err;
  if (strcmp(string(json_object_get(root, "post_processor"), "type", ""), "RobertaProcessing") == 0)
    return error_new(ERROR_INPUT, "it joins sentences as RoBERTa does, not as BERT does");

  tokenizer->ids = json_object_get(model, "vocab");
  tokenizer->continuation = string(model, "continuing_subword_prefix", tokenizer->continuation);
  if (json_integer_value(word_limit) > 0)
    tokenizer->max_word_characters = (size_t)json_integer_value(word_limit);
  tokenizer->clean = flag(normalizer, "clean_text", true);
  tokenizer->isolate_ideographs = flag(normalizer, "handle_chinese_chars", true);
  tokenizer->lowercase = flag(normalizer, "lowercase", true);
  tokenizer->strip_accents = flag(normalizer, "strip_accents", tokenizer->lowercase);

  size_t i;
  const json_t *token;
  json_array_foreach (json_object_get(root, "added_tokens"), i, token) {
    const json_t *id = json_object_get(token, "id");
    if ((err = add_token(arena, tokenizer, token, id ? json_integer_value(id) : -1))) return err;
  }
  return NULL;
}

// One piece on each line, whose id is the line's number.
static Error *read_vocab_txt(Arena *arena, Bytes bytes, json_t *config, Tokenizer *tokenizer) {
  json_t *ids = json_in_arena(arena, json_object());
  bytes = bytes_without_bom(bytes);
  const char *line = (const char *)bytes.data;
  const char *end = line + bytes.size;
  for (json_int_t id = 0; line < end; id++) {
    const char *newline = memchr(line, '\n', (size_t)(end - line));
    size_t size = (size_t)((newline ? newline : end) - line);
    while (size > 0 && isspace((unsigned char)line[size - 1])) size--;
    if (json_object_setn_new(ids, line, size, json_integer(id)) != 0)
      return error_new(ERROR_INPUT, "line %lld is not UTF-8", id + 1);
    line = newline ? newline + 1 : end;
  }
  tokenizer->ids = ids;
  tokenizer->isolate_ideographs = flag(config, "tokenize_chinese_chars", true);
  tokenizer->lowercase = flag(config, "do_lower_case", true);
  tokenizer->strip_accents = flag(config, "strip_accents", tokenizer->lowercase);

  const char *id;
  const json_t *token;
  json_object_foreach (json_object_get(config, "added_tokens_decoder"), id, token) {
    Error *err = add_token(arena, tokenizer, token, strtoll(id, NULL, 10));
    if (err) return err;
  }
  return NULL;
}

// Finds the token that plays one role, and sees that it is among the added ones.
static bool find_special(Arena *arena, Tokenizer *tokenizer, AddedToken *token) {
  for (size_t i = 0; i < tokenizer->added_count; i++) {
    if (strcmp(tokenizer->added[i].text, token->text) != 0) continue;
    token->id = tokenizer->added[i].id;
    return true;
  }
  const json_t *id = json_object_get(tokenizer->ids, token->text);
  if (!id || !*token->text) return false;
  token->id = json_integer_value(id);
  *ARENA_PUSH(arena, tokenizer->added, tokenizer->added_count) = *token;
  return true;
}

static Error *read_specials(Arena *arena, const json_t *config, Tokenizer *tokenizer) {
  AddedToken mask;
  const struct {
    const char *key;
    const char *fallback;
    AddedToken *token;
  } roles[] = {
      {"unk_token", "[UNK]", &tokenizer->unknown},
      {"cls_token", "[CLS]", &tokenizer->classify},
      {"sep_token", "[SEP]", &tokenizer->separate},
      {"pad_token", "[PAD]", &tokenizer->pad},
      {"mask_token", "[MASK]", &mask},
  };
  for (size_t i = 0; i < COUNT_OF(roles); i++) {
    const char *text = string(json_object_get(config, roles[i].key), "content", roles[i].fallback);
    *roles[i].token = (AddedToken){.text = string(config, roles[i].key, text)};
    if (!find_special(arena, tokenizer, roles[i].token) && roles[i].token != &mask)
      return error_new(ERROR_INPUT, "the vocabulary lacks the %s, \"%s\"", roles[i].key,
                       roles[i].token->text);
  }
  return NULL;
}

Error *vocabulary_read(Arena *arena, const Attachment *attachments, size_t attachment_count,
                       Tokenizer *out_tokenizer) {
  const Attachment *full = attachment_find(attachments, attachment_count, TOKENIZER_JSON);
  const Attachment *list = attachment_find(attachments, attachment_count, TOKENIZER_VOCAB);
  const Attachment *settings = attachment_find(attachments, attachment_count, TOKENIZER_CONFIG);
  if (!full && !list) return error_new(ERROR_INPUT, "there is no tokenizer.json or vocab.txt");

  json_t *config = NULL;
  json_t *root = NULL;
  Error *err;
  if (settings && (err = json_parse(arena, settings->path, settings->bytes, &config))) return err;
  if (full && (err = json_parse(arena, full->path, full->bytes, &root))) return err;

  Tokenizer tokenizer = {.continuation = "##", .max_word_characters = 100, .clean = true};
  err = full ? read_tokenizer_json(arena, root, &tokenizer)
             : read_vocab_txt(arena, list->bytes, config, &tokenizer);
  if (err || (err = read_specials(arena, config, &tokenizer)))
    return error_wrap(err, "%s", (full ? full : list)->path);
  *out_tokenizer = tokenizer;
  return NULL;
}
