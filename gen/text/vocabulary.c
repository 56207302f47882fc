// Reads tokenizer.json, or vocab.txt with tokenizer_config.json.
#include "gen/text/vocabulary.h"

#include <ctype.h>
#include <string.h>

#include "gen/family/settings.h"
#include "gen/text/unicode.h"

enum { MAX_LIST_BYTES = 32 << 20 };

static Error *expect_type(const json_t *root, const char *part, const char *wanted,
                          const char *fallback) {
  const char *type = setting_string(json_object_get(root, part), "type", fallback);
  if (strcmp(type, wanted) == 0) return NULL;
  return error_new(ERROR_INPUT, "its %s is %s, but tank reads only BERT's, which is %s", part, type,
                   wanted);
}

static void add_piece(Tokenizer *tokenizer, const char *text, size_t size, int64_t id) {
  map_entry_bytes(&tokenizer->ids, (Bytes){(const uint8_t *)text, size})->number = (size_t)id;
  if (size > tokenizer->longest_piece_bytes) tokenizer->longest_piece_bytes = size;
}

static Error *read_tokenizer_json(Arena *arena, const json_t *root, Tokenizer *tokenizer) {
  const json_t *model = json_object_get(root, "model");
  const json_t *normalizer = json_object_get(root, "normalizer");
  const json_t *word_limit = json_object_get(model, "max_input_chars_per_word");
  Error *err;
  // Early files do not name their model, but only WordPiece has that limit.
  if ((err = expect_type(root, "model", "WordPiece", word_limit ? "WordPiece" : "unnamed")) ||
      (err = expect_type(root, "normalizer", "BertNormalizer", "missing")) ||
      (err = expect_type(root, "pre_tokenizer", "BertPreTokenizer", "missing")))
    return err;
  if (strcmp(setting_string(json_object_get(root, "post_processor"), "type", ""),
             "RobertaProcessing") == 0)
    return error_new(ERROR_INPUT, "it joins sentences as RoBERTa does, not as BERT does");

  const char *piece;
  size_t size;
  const json_t *id;
  json_object_keylen_foreach(json_object_get(model, "vocab"), piece, size, id) {
    add_piece(tokenizer, piece, size, token_id_of(id));
  }
  tokenizer->continuation =
      setting_string(model, "continuing_subword_prefix", tokenizer->continuation);
  if (word_limit && json_integer_value(word_limit) < 1)
    return error_new(ERROR_INPUT, "max_input_chars_per_word must be a whole number from 1");
  if (word_limit) tokenizer->max_word_characters = (size_t)json_integer_value(word_limit);
  if ((err = setting_flag(normalizer, "clean_text", true, &tokenizer->clean)) ||
      (err = setting_flag(normalizer, "handle_chinese_chars", true,
                          &tokenizer->isolate_ideographs)) ||
      (err = setting_flag(normalizer, "lowercase", true, &tokenizer->lowercase)) ||
      (err = setting_flag(normalizer, "strip_accents", tokenizer->lowercase,
                          &tokenizer->strip_accents)))
    return err;
  return added_read_all(arena, root, &tokenizer->added);
}

// What tokenizer_config.json says, where there is no tokenizer.json to say it.
static Error *read_settings(Arena *arena, json_t *config, Tokenizer *tokenizer) {
  Error *err;
  if ((err =
           setting_flag(config, "tokenize_chinese_chars", true, &tokenizer->isolate_ideographs)) ||
      (err = setting_flag(config, "do_lower_case", true, &tokenizer->lowercase)) ||
      (err =
           setting_flag(config, "strip_accents", tokenizer->lowercase, &tokenizer->strip_accents)))
    return err;
  const char *digits;
  const json_t *token;
  json_object_foreach (json_object_get(config, "added_tokens_decoder"), digits, token) {
    char *end;
    int64_t id = strtoll(digits, &end, 10);
    if ((err = added_read(arena, token, *digits && !*end ? id : -1, &tokenizer->added))) return err;
  }
  return NULL;
}

// One piece on each line, whose id is the line's number.
static Error *read_vocab_txt(Arena *arena, Bytes bytes, json_t *config, Tokenizer *tokenizer) {
  if (bytes.size > MAX_LIST_BYTES)
    return error_new(ERROR_INPUT, "it is larger than the limit of %d MiB", MAX_LIST_BYTES >> 20);
  bytes = bytes_without_bom(bytes);
  const char *line = (const char *)bytes.data;
  const char *end = line + bytes.size;
  char line_end = bytes.size && memchr(line, '\n', bytes.size) ? '\n' : '\r';
  for (json_int_t id = 0; line < end; id++) {
    const char *newline = memchr(line, line_end, (size_t)(end - line));
    size_t size = (size_t)((newline ? newline : end) - line);
    while (size > 0 && isspace((unsigned char)line[size - 1])) size--;
    if (!is_utf8(line, size))
      return error_new(ERROR_INPUT, "line %lld is not UTF-8; save the file as UTF-8", id + 1);
    add_piece(tokenizer, line, size, id);
    line = newline ? newline + 1 : end;
  }
  return error_wrap(read_settings(arena, config, tokenizer), "its tokenizer_config.json");
}

// Finds the token that plays one role, and sees that it is among the added ones.
static bool find_special(Arena *arena, Tokenizer *tokenizer, AddedToken *token) {
  for (size_t i = 0; i < tokenizer->added.count; i++) {
    if (strcmp(tokenizer->added.items[i].text, token->text) != 0) continue;
    token->id = tokenizer->added.items[i].id;
    return true;
  }
  const MapEntry *id = map_find(&tokenizer->ids, token->text);
  if (!id || !*token->text) return false;
  token->id = (int64_t)id->number;
  *ARENA_PUSH(arena, tokenizer->added.items, tokenizer->added.count) = *token;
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
    const char *text =
        setting_string(json_object_get(config, roles[i].key), "content", roles[i].fallback);
    *roles[i].token = (AddedToken){.text = setting_string(config, roles[i].key, text)};
    if (!find_special(arena, tokenizer, roles[i].token) && roles[i].token != &mask)
      return error_new(ERROR_INPUT,
                       "the vocabulary lacks the %s, \"%s\"; it has %zu tokens, so see whether it "
                       "is cut short or belongs to another model",
                       roles[i].key, roles[i].token->text, tokenizer->ids.count);
  }
  return NULL;
}

static Error *check_tokens(Tokenizer *tokenizer) {
  Error *err = NULL;
  for (size_t i = 0; !err && i < tokenizer->ids.count; i++) {
    const MapEntry *piece = &tokenizer->ids.entries[i];
    err = token_check(piece->key, piece->key_size, (int64_t)piece->number);
  }
  for (size_t i = 0; !err && i < tokenizer->added.count; i++)
    err = token_check(tokenizer->added.items[i].text, strlen(tokenizer->added.items[i].text),
                      tokenizer->added.items[i].id);
  return err ?: token_check(tokenizer->continuation, strlen(tokenizer->continuation), 0);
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

  Tokenizer tokenizer = {
      .ids = {arena}, .continuation = "##", .max_word_characters = 100, .clean = true};
  err = full ? read_tokenizer_json(arena, root, &tokenizer)
             : read_vocab_txt(arena, list->bytes, config, &tokenizer);
  if (err || (err = read_specials(arena, config, &tokenizer)) || (err = check_tokens(&tokenizer)))
    return error_wrap(err, "%s", (full ? full : list)->path);
  *out_tokenizer = tokenizer;
  return NULL;
}
