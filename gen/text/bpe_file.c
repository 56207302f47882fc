#include "gen/text/bpe_file.h"

#include <stdlib.h>
#include <string.h>

#include "gen/family/settings.h"
#include "gen/text/unicode.h"

static const char *type_of(const json_t *part) { return setting_string(part, "type", "missing"); }
static bool has_type(const json_t *part, const char *type) {
  return strcmp(type_of(part), type) == 0;
}

static Error *refuse(const char *what, const char *given, const char *offered) {
  return error_new(ERROR_INPUT, "its %s is %.200s, but tank's BPE has only %s", what, given,
                   offered);
}

// ---- The parts around the model

typedef Error *PartReader(Arena *arena, const json_t *part, Bpe *bpe);

// A part is absent, or one step, or a Sequence with more parts under `list_key`.
static Error *read_steps(Arena *arena, const json_t *part, const char *list_key, PartReader *read,
                         Bpe *bpe) {
  if (!has_type(part, "Sequence")) return part ? read(arena, part, bpe) : NULL;
  const json_t *list = json_object_get(part, list_key);
  Error *err = NULL;
  for (size_t i = 0; !err && i < json_array_size(list); i++)
    err = read_steps(arena, json_array_get(list, i), list_key, read, bpe);
  return err;
}

static Error *read_normalizer(Arena *arena, const json_t *part, Bpe *bpe) {
  bpe->composes = true;
  return has_type(part, "NFC") ? NULL : refuse("normalizer", type_of(part), "NFC");
}

static Error *read_split(const json_t *part, Splitter **out_splitter) {
  const char *pattern = setting_string(json_object_get(part, "pattern"), "Regex", "no Regex");
  const char *behavior = setting_string(part, "behavior", "missing");
  if (!(*out_splitter = split_find(pattern)))
    return refuse("Split's pattern", pattern, "those of GPT-2, Llama 3 and Qwen2");
  if (strcmp(behavior, "Isolated") != 0) return refuse("Split's behavior", behavior, "Isolated");
  return json_is_true(json_object_get(part, "invert")) ? refuse("Split's invert", "true", "false")
                                                       : NULL;
}

static Error *read_pre_tokenizer(Arena *arena, const json_t *part, Bpe *bpe) {
  if (bpe->is_byte_level)
    return error_new(ERROR_INPUT,
                     "its pre_tokenizer has %s after ByteLevel, which must be the last",
                     type_of(part));
  if (has_type(part, "ByteLevel")) {
    bpe->is_byte_level = true;
    return setting_flag(part, "add_prefix_space", true, &bpe->adds_space)
               ?: setting_flag(part, "use_regex", true, &bpe->splits_as_gpt2);
  }
  if (bpe->splitter_count == MAX_SPLITTERS)
    return error_new(ERROR_INPUT, "its pre_tokenizer has more than the limit of %d steps",
                     MAX_SPLITTERS);
  Splitter **splitter = &bpe->splitters[bpe->splitter_count++];
  if (has_type(part, "Split")) return read_split(part, splitter);
  if (!has_type(part, "Digits"))
    return refuse("pre_tokenizer", type_of(part), "ByteLevel, Split and Digits");
  bool is_individual;
  Error *err = setting_flag(part, "individual_digits", false, &is_individual);
  if (!err) *splitter = is_individual ? split_digits : split_numbers;
  return err;
}

static Error *read_special_ids(Arena *arena, const json_t *part, const json_t *item, Ids *ids) {
  const char *name = setting_string(json_object_get(item, "SpecialToken"), "id", "");
  const json_t *special = json_object_get(json_object_get(part, "special_tokens"), name);
  const json_t *list = json_object_get(special, "ids");
  if (!json_is_array(list))
    return error_new(ERROR_INPUT, "its template has no ids for \"%.200s\"", name);
  if (ids->count + json_array_size(list) > MAX_TEMPLATE_IDS)
    return error_new(ERROR_INPUT, "its template has more than the limit of %d ids",
                     MAX_TEMPLATE_IDS);
  Error *err = NULL;
  for (size_t i = 0; !err && i < json_array_size(list); i++) {
    int64_t id = *ARENA_PUSH(arena, ids->items, ids->count) = token_id_of(json_array_get(list, i));
    err = token_check(name, strlen(name), id);
  }
  return err;
}

// ByteLevel only moves offsets, which tank does not give.
static Error *read_post_processor(Arena *arena, const json_t *part, Bpe *bpe) {
  if (has_type(part, "ByteLevel")) return NULL;
  if (!has_type(part, "TemplateProcessing"))
    return refuse("post_processor", type_of(part), "ByteLevel and TemplateProcessing");
  if (bpe->before.count || bpe->after.count)
    return error_new(ERROR_INPUT, "its post_processor has more than one template");
  const json_t *items = json_object_get(part, "single");
  size_t text_count = 0;
  Error *err = NULL;
  for (size_t i = 0; !err && i < json_array_size(items); i++) {
    const json_t *item = json_array_get(items, i);
    if (json_object_get(item, "Sequence"))
      text_count++;
    else
      err = read_special_ids(arena, part, item, text_count ? &bpe->after : &bpe->before);
  }
  if (err || text_count == 1) return err;
  return error_new(ERROR_INPUT, "its template must hold the text once");
}

// ---- The model

// The file spells each byte as a visible character: its own in Latin-1 if it has one, and otherwise
// the next from U+0100 on. Negative for a character that spells no byte.
static int byte_of(Character c) {
  enum { SPACE = 0x20, DELETE = 0x7F, NO_BREAK_SPACE = 0xA0, SOFT_HYPHEN = 0xAD };
  if (c < BYTE_COUNT)
    return c <= SPACE || (c >= DELETE && c <= NO_BREAK_SPACE) || c == SOFT_HYPHEN ? -1 : c;
  int hidden = c - BYTE_COUNT;
  if (hidden > SPACE) hidden += DELETE - (SPACE + 1);
  return hidden <= NO_BREAK_SPACE ? hidden : hidden == NO_BREAK_SPACE + 1 ? SOFT_HYPHEN : -1;
}

// Notes what `id` decodes to. A token with a character that spells no byte stands for its own
// text, and then this returns NULL.
static const Bytes *add_spelling(Arena *arena, Bpe *bpe, const char *token, int64_t id) {
  uint8_t *data = arena_alloc(arena, strlen(token), 1);
  Bytes *bytes = arena_copy(arena, &(Bytes){data}, 1, sizeof *bytes);
  map_entry_bytes(&bpe->tokens, bpe_key(&id, 1))->value = bytes;
  for (const char *cursor = token; *cursor;) {
    int byte = byte_of(next_character(&cursor));
    if (byte < 0) {
      *bytes = bytes_of_string(token);
      return NULL;
    }
    data[bytes->size++] = (uint8_t)byte;
  }
  return bytes;
}

static Error *read_vocabulary(Arena *arena, json_t *vocabulary, Bpe *bpe) {
  if (!json_object_size(vocabulary)) return error_new(ERROR_INPUT, "its model has no vocab");
  for (size_t i = 0; i < BYTE_COUNT; i++) bpe->byte_ids[i] = -1;
  const char *token;
  const json_t *value;
  json_object_foreach (vocabulary, token, value) {
    int64_t id = token_id_of(value);
    Error *err = token_check(token, strlen(token), id);
    if (err) return err;
    const Bytes *bytes = add_spelling(arena, bpe, token, id);
    if (bytes) map_entry_bytes(&bpe->ids, *bytes)->number = (size_t)id;
    if (bytes && bytes->size == 1) bpe->byte_ids[*bytes->data] = id;
  }
  for (size_t i = 0; i < bpe->added.count; i++)
    add_spelling(arena, bpe, bpe->added.items[i].text, bpe->added.items[i].id);
  return NULL;
}

// A merge is a list of two tokens, or in older files one string with a space between them.
static Error *read_merge(Arena *arena, const json_t *vocabulary, json_t *merge, size_t rank,
                         Bpe *bpe) {
  const char *left = json_string_value(merge), *right = left ? strchr(left, ' ') : NULL;
  if (right)
    left = arena_strndup(arena, left, (size_t)(right++ - left));
  else if (json_unpack(merge, "[ss!]", &left, &right) != 0)
    return error_new(ERROR_INPUT, "merge %zu is not a pair of tokens", rank + 1);
  const char *tokens[] = {left, right, arena_printf(arena, "%s%s", left, right)};
  int64_t ids[COUNT_OF(tokens)];
  for (size_t i = 0; i < COUNT_OF(tokens); i++)
    if ((ids[i] = token_id_of(json_object_get(vocabulary, tokens[i]))) < 0)
      return error_new(ERROR_INPUT, "merge %zu needs \"%.200s\", which its vocab lacks", rank + 1,
                       tokens[i]);
  map_entry_bytes(&bpe->merges, bpe_key(ids, 2))->value =
      arena_copy(arena, &(Merge){rank, ids[2]}, 1, sizeof(Merge));
  return NULL;
}

static Error *refuse_model_options(const json_t *model) {
  // Early files do not name their model, but only BPE has merges.
  if (!has_type(model, "BPE") && (setting_get(model, "type") || !setting_get(model, "merges")))
    return error_new(ERROR_INPUT, "its model is %.200s, not BPE", type_of(model));
  const char *option = json_is_true(json_object_get(model, "byte_fallback"))       ? "byte_fallback"
                       : json_number_value(json_object_get(model, "dropout")) != 0 ? "dropout"
                       : *setting_string(model, "continuing_subword_prefix", "")
                           ? "continuing_subword_prefix"
                       : *setting_string(model, "end_of_word_suffix", "") ? "end_of_word_suffix"
                                                                          : NULL;
  return option ? error_new(ERROR_INPUT, "its model has %s, which tank's BPE lacks", option) : NULL;
}

static Error *read_model(Arena *arena, const json_t *model, Bpe *bpe) {
  json_t *vocabulary = json_object_get(model, "vocab"), *merges = json_object_get(model, "merges");
  if (!json_is_array(merges)) return error_new(ERROR_INPUT, "its model has no list of merges");
  Error *err = setting_flag(model, "ignore_merges", false, &bpe->prefers_whole_words)
                   ?: read_vocabulary(arena, vocabulary, bpe);
  for (size_t i = 0; !err && i < json_array_size(merges); i++)
    err = read_merge(arena, vocabulary, json_array_get(merges, i), i, bpe);
  for (size_t i = 0; !err && i < BYTE_COUNT; i++)
    if (bpe->byte_ids[i] < 0 && setting_get(model, "unk_token"))
      err = error_new(ERROR_INPUT, "its model needs an unk_token, which tank's BPE lacks");
  return err;
}

const char *bpe_normalize(Arena *arena, const Bpe *bpe, const char *text) {
  if (!bpe->composes) return text;
  char *composed = (char *)utf8proc_NFC((const uint8_t *)text);
  if (!composed) abort();
  arena_defer(arena, free, composed);
  return composed;
}

static Error *read_added_tokens(Arena *arena, const json_t *root, Bpe *bpe) {
  Error *err = added_read_all(arena, root, &bpe->added);
  for (size_t i = 0; !err && i < bpe->added.count; i++) {
    AddedToken *token = &bpe->added.items[i];
    if (token->normalized) token->text = bpe_normalize(arena, bpe, token->text);
  }
  added_sort(&bpe->added);
  return err;
}

Error *bpe_file_read(Arena *arena, const json_t *root, Bpe *out_bpe) {
  Bpe bpe = {.ids = {arena}, .tokens = {arena}, .merges = {arena}};
  const json_t *model = setting_get(root, "model"), *decoder = setting_get(root, "decoder");
  Error *err;
  if ((err = refuse_model_options(model)) ||
      (err = read_steps(arena, setting_get(root, "normalizer"), "normalizers", read_normalizer,
                        &bpe)) ||
      (err = read_steps(arena, setting_get(root, "pre_tokenizer"), "pretokenizers",
                        read_pre_tokenizer, &bpe)) ||
      (err = read_steps(arena, setting_get(root, "post_processor"), "processors",
                        read_post_processor, &bpe)))
    return err;
  if (!bpe.is_byte_level) return error_new(ERROR_INPUT, "its pre_tokenizer lacks ByteLevel");
  if (!has_type(decoder, "ByteLevel")) return refuse("decoder", type_of(decoder), "ByteLevel");
  if ((err = read_added_tokens(arena, root, &bpe)) || (err = read_model(arena, model, &bpe)))
    return err;
  *out_bpe = bpe;
  return NULL;
}
