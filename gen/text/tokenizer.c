// Text goes through four steps: added tokens are cut out, the rest is normalised, that is split
// into words, and each word is covered with the longest pieces that the vocabulary has.
#include "gen/text/tokenizer.h"

#include <string.h>

#include "gen/text/unicode.h"

enum { MAX_BATCH_TOKENS = 1 << 22 };

typedef struct {
  Arena *arena;
  const Tokenizer *tokenizer;
  int64_t *ids;
  size_t id_count;
  size_t first_count;  // How many of the ids belong to the first text of a pair.
} Row;

// ---- Characters

static bool is_dropped(Character c) {
  if (c == '\t' || c == '\n' || c == '\r') return false;
  return c == 0xFFFD || is_in(c, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO);
}

// BERT counts ASCII's symbols, such as $ and ^, as punctuation.
static bool is_punctuation(Character c) {
  return is_in(c, UTF8PROC_CATEGORY_PC, c < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

static bool is_ideograph(Character c) {
  static const Character blocks[][2] = {
      {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
      {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
  };
  for (size_t i = 0; i < COUNT_OF(blocks); i++)
    if (c >= blocks[i][0] && c <= blocks[i][1]) return true;
  return false;
}

// ---- Normalising

// NFD. utf8proc orders a letter's marks in quadratic time, so a run of more than any script has is
// taken in parts, as in Unicode's stream-safe format.
static const char *decompose(Arena *arena, const char *text) {
  enum { MAX_MARKS = 30, MAX_EXPANSION = 4 };
  Text decomposed = {0};
  while (*text) {
    const char *start = text;
    next_character(&text);
    const char *ahead = text;
    for (int i = 0; i < MAX_MARKS && utf8proc_get_property(next_character(&ahead))->combining_class;
         i++)
      text = ahead;
    Character parts[MAX_EXPANSION * (1 + MAX_MARKS)];
    utf8proc_ssize_t count = utf8proc_decompose((const uint8_t *)start, text - start, parts,
                                                COUNT_OF(parts), UTF8PROC_DECOMPOSE);
    for (utf8proc_ssize_t i = 0; i < count; i++) put_character(&decomposed, parts[i]);
  }
  return text_finish(&decomposed, arena);
}

static const char *normalize(Arena *arena, const Tokenizer *tokenizer, const char *raw) {
  Text cleaned = {0};
  while (*raw) {
    Character c = next_character(&raw);
    if (tokenizer->clean && is_dropped(c)) continue;
    bool isolate = tokenizer->isolate_ideographs && is_ideograph(c);
    if (isolate) put_character(&cleaned, ' ');
    put_character(&cleaned, tokenizer->clean && is_space(c) ? ' ' : c);
    if (isolate) put_character(&cleaned, ' ');
  }
  const char *text = text_finish(&cleaned, arena);
  if (tokenizer->strip_accents) text = decompose(arena, text);

  enum { CAPITAL_I_WITH_DOT = 0x130, DOT_ABOVE = 0x307 };  // Its lower case is two characters.
  Text folded = {0};
  while (*text) {
    Character c = next_character(&text);
    if (tokenizer->strip_accents && utf8proc_category(c) == UTF8PROC_CATEGORY_MN) continue;
    put_character(&folded, tokenizer->lowercase ? utf8proc_tolower(c) : c);
    if (tokenizer->lowercase && c == CAPITAL_I_WITH_DOT) put_character(&folded, DOT_ABOVE);
  }
  return text_finish(&folded, arena);
}

// ---- Words and pieces

static void push_id(Row *row, int64_t id) { *ARENA_PUSH(row->arena, row->ids, row->id_count) = id; }

// Gives the end of the longest piece that starts at `start`, or `start` if there is none.
static const char *push_piece(Row *row, const char *prefix, const char *start, const char *end) {
  char piece[2 * MAX_TOKEN_BYTES];
  size_t prefix_size = strlen(prefix), reach = row->tokenizer->longest_piece_bytes;
  if ((size_t)(end - start) > reach) end = previous_character(start + reach + 1);
  memcpy(mempcpy(piece, prefix, prefix_size), start, (size_t)(end - start));
  for (; end > start; end = previous_character(end)) {
    const MapEntry *id = map_find_bytes(
        &row->tokenizer->ids, (Bytes){(const uint8_t *)piece, prefix_size + (size_t)(end - start)});
    if (!id) continue;
    push_id(row, (int64_t)id->number);
    break;
  }
  return end;
}

static void push_word(Row *row, const char *word, const char *end) {
  size_t characters = 0;
  for (const char *cursor = word; cursor < end; next_character(&cursor)) characters++;
  size_t id_count = row->id_count;
  bool known = characters <= row->tokenizer->max_word_characters;
  for (const char *start = word; known && start < end;) {
    const char *rest =
        push_piece(row, start == word ? "" : row->tokenizer->continuation, start, end);
    known = rest > start;
    start = rest;
  }
  if (known) return;
  row->id_count = id_count;
  push_id(row, row->tokenizer->unknown.id);
}

static void push_words(Row *row, const char *text) {
  const char *word = text;
  while (*text) {
    const char *here = text;
    Character c = next_character(&text);
    if (!is_space(c) && !is_punctuation(c)) continue;
    push_word(row, word, here);
    if (!is_space(c)) push_word(row, here, text);
    word = text;
  }
  push_word(row, word, text);
}

// Cuts out the added tokens of raw text, then those of what lies between, once it is normalised.
static void push_text(Row *row, const char *text, bool normalized) {
  for (const char *rest = text; *rest;) {
    AddedMatch match = added_find(&row->tokenizer->added, normalized, text, rest);
    const char *between = arena_strndup(row->arena, rest, (size_t)(match.start - rest));
    if (normalized)
      push_words(row, between);
    else
      push_text(row, normalize(row->arena, row->tokenizer, between), true);
    if (match.token) push_id(row, match.token->id);
    rest = match.end;
  }
}

// ---- Batches

static Error *push_sentence(Row *row, const char *text) {
  if (!is_utf8(text, strlen(text))) return error_new(ERROR_INPUT, "it is not UTF-8");
  push_text(row, text, false);
  push_id(row, row->tokenizer->separate.id);
  return NULL;
}

static Error *encode_row(Row *row, const TextRow *texts) {
  push_id(row, row->tokenizer->classify.id);
  Error *err = push_sentence(row, texts->first);
  row->first_count = row->id_count;
  return err || !texts->second ? err : push_sentence(row, texts->second);
}

Error *tokens_check_batch(size_t row_count, size_t length) {
  if (row_count * length <= MAX_BATCH_TOKENS) return NULL;
  return error_new(ERROR_INPUT,
                   "a batch of %zu by %zu tokens is larger than the limit of %d tokens", row_count,
                   length, MAX_BATCH_TOKENS);
}

Error *tokenizer_encode(Arena *arena, const Tokenizer *tokenizer, const TextRow *rows,
                        size_t row_count, TokenBatch *out_batch) {
  Row *encoded = arena_alloc(arena, row_count, sizeof *encoded);
  size_t length = 0;
  Error *err;
  for (size_t i = 0; i < row_count; i++) {
    encoded[i] = (Row){.arena = arena, .tokenizer = tokenizer};
    if ((err = encode_row(&encoded[i], &rows[i]))) return error_wrap(err, "text %zu", i + 1);
    if (encoded[i].id_count > length) length = encoded[i].id_count;
  }

  if ((err = tokens_check_batch(row_count, length))) return err;
  Tensor blank = {DTYPE_I64, SHAPE((int64_t)row_count, (int64_t)length)};
  TokenBatch batch = {blank, blank, blank};
  int64_t *ids, *mask, *types;
  if ((err = tensor_alloc(arena, &batch.input_ids, (void **)&ids)) ||
      (err = tensor_alloc(arena, &batch.attention_mask, (void **)&mask)) ||
      (err = tensor_alloc(arena, &batch.token_type_ids, (void **)&types)))
    return err;
  for (const Row *row = encoded; row < encoded + row_count; row++) {
    for (size_t i = 0; i < length; i++) {
      *ids++ = i < row->id_count ? row->ids[i] : tokenizer->pad.id;
      *mask++ = i < row->id_count;
      *types++ = i < row->id_count && i >= row->first_count;
    }
  }
  *out_batch = batch;
  return NULL;
}

Error *tokenizer_open(Arena *arena, const Attachment *attachments, size_t attachment_count,
                      const Tokenizer **out_tokenizer) {
  Tokenizer *tokenizer = arena_alloc(arena, 1, sizeof *tokenizer);
  Error *err = vocabulary_read(arena, attachments, attachment_count, tokenizer);
  if (err) return err;
  for (size_t i = 0; i < tokenizer->added.count; i++) {
    AddedToken *token = &tokenizer->added.items[i];
    if (token->normalized) token->text = normalize(arena, tokenizer, token->text);
  }
  added_sort(&tokenizer->added);
  *out_tokenizer = tokenizer;
  return NULL;
}
