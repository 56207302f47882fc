// Text goes through four steps: added tokens are cut out, the rest is normalised, that is split
// into words, and each word's bytes are merged into tokens, pair by pair.
#include "gen/text/bpe.h"

#include <stdlib.h>
#include <string.h>

#include "gen/text/bpe_file.h"
#include "gen/text/unicode.h"

// utf8proc orders a letter's marks in quadratic time.
enum { MAX_MARKS = 1000 };

typedef struct {
  Arena *arena;
  const Bpe *bpe;
  Ids ids;
} Encoding;

static void push_id(Encoding *encoding, int64_t id) {
  *ARENA_PUSH(encoding->arena, encoding->ids.items, encoding->ids.count) = id;
}

// ---- Merging

// A word's tokens are a linked list. Each stays at the place of its first byte.
typedef struct {
  int64_t id;  // Negative once it is merged into the one before, and past the word's ends.
  size_t previous, next;
} Symbol;

typedef struct {
  const Merge *merge;
  size_t place;  // Of its left symbol.
} Candidate;

typedef struct {
  const Bpe *bpe;
  Symbol *symbols;
  Candidate *heap;
  size_t heap_count;
} Word;

static const Merge *find_merge(const Word *word, size_t place) {
  const Symbol *left = &word->symbols[place];
  int64_t pair[] = {left->id, word->symbols[left->next].id};
  const MapEntry *entry = map_find_bytes(&word->bpe->merges, bpe_key(pair, 2));
  return entry ? entry->value : NULL;
}

static bool comes_before(Candidate a, Candidate b) {
  return a.merge != b.merge ? a.merge->rank < b.merge->rank : a.place < b.place;
}

static void offer(Word *word, size_t place) {
  Candidate candidate = {find_merge(word, place), place};
  if (!candidate.merge) return;
  size_t i = word->heap_count++;
  for (; i && comes_before(candidate, word->heap[(i - 1) / 2]); i = (i - 1) / 2)
    word->heap[i] = word->heap[(i - 1) / 2];
  word->heap[i] = candidate;
}

static Candidate take_first(Word *word) {
  Candidate *heap = word->heap, first = heap[0], last = heap[--word->heap_count];
  size_t i = 0;
  for (size_t child; (child = 2 * i + 1) < word->heap_count; i = child) {
    child += child + 1 < word->heap_count && comes_before(heap[child + 1], heap[child]);
    if (!comes_before(heap[child], last)) break;
    heap[i] = heap[child];
  }
  heap[i] = last;
  return first;
}

static void merge_all(Word *word) {
  while (word->heap_count) {
    Candidate candidate = take_first(word);
    const Merge *merge = find_merge(word, candidate.place);
    if (!merge || merge != candidate.merge) continue;
    Symbol *left = &word->symbols[candidate.place], *right = &word->symbols[left->next];
    *left = (Symbol){merge->id, left->previous, right->next};
    right->id = -1;
    word->symbols[left->next].previous = candidate.place;
    offer(word, left->previous);
    offer(word, candidate.place);
  }
}

static void push_word(Encoding *encoding, Bytes bytes) {
  const Bpe *bpe = encoding->bpe;
  const MapEntry *whole = bpe->prefers_whole_words ? map_find_bytes(&bpe->ids, bytes) : NULL;
  if (whole) {
    push_id(encoding, (int64_t)whole->number);
    return;
  }
  // Each merge takes one candidate and offers at most two.
  Word word = {bpe, memory_alloc(bytes.size + 2, sizeof(Symbol)),
               memory_alloc(2 * bytes.size, sizeof(Candidate))};
  size_t end = 1;
  for (size_t i = 0; i < bytes.size; i++) {
    word.symbols[end] = (Symbol){bpe->byte_ids[bytes.data[i]], end - 1, end + 1};
    end += word.symbols[end].id >= 0;
  }
  word.symbols[0] = word.symbols[end] = (Symbol){.id = -1, .next = 1};
  for (size_t place = 1; place < end; place++) offer(&word, place);
  merge_all(&word);
  for (size_t place = 1; place < end; place = word.symbols[place].next)
    push_id(encoding, word.symbols[place].id);
  free(word.symbols);
  free(word.heap);
}

// ---- Splitting

// The text is not empty.
static void push_words(Encoding *encoding, const char *text, size_t splitter) {
  const Bpe *bpe = encoding->bpe;
  bool is_last = splitter == bpe->splitter_count;
  if (is_last && bpe->adds_space && *text != ' ') text = arena_printf(encoding->arena, " %s", text);
  for (const char *end; *text; text = end) {
    end = !is_last              ? bpe->splitters[splitter](text)
          : bpe->splits_as_gpt2 ? split_gpt2(text)
                                : text + strlen(text);
    size_t size = (size_t)(end - text);
    if (is_last)
      push_word(encoding, (Bytes){(const uint8_t *)text, size});
    else
      push_words(encoding, arena_strndup(encoding->arena, text, size), splitter + 1);
  }
}

// Cuts out the added tokens of raw text, then those of what lies between, once it is normalised.
static void push_text(Encoding *encoding, const char *text, bool normalized) {
  const Bpe *bpe = encoding->bpe;
  for (const char *rest = text; *rest;) {
    AddedMatch match = added_find(&bpe->added, normalized, text, rest);
    const char *between = arena_strndup(encoding->arena, rest, (size_t)(match.start - rest));
    if (!normalized)
      push_text(encoding, bpe_normalize(encoding->arena, bpe, between), true);
    else if (*between)
      push_words(encoding, between, 0);
    if (match.token) push_id(encoding, match.token->id);
    rest = match.end;
  }
}

static bool is_mark(Character c) { return is_in(c, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME); }

static Error *check_text(const Bpe *bpe, const char *text) {
  if (!is_utf8(text, strlen(text))) return error_new(ERROR_INPUT, "the text is not UTF-8");
  for (size_t marks = 0; bpe->composes && *text;)
    if ((marks = is_mark(next_character(&text)) ? marks + 1 : 0) > MAX_MARKS)
      return error_new(ERROR_INPUT, "a letter of the text has more than the limit of %d marks",
                       MAX_MARKS);
  return NULL;
}

Error *bpe_encode(Arena *arena, const Bpe *bpe, const char *text, int64_t **out_ids,
                  size_t *out_count) {
  Error *err = check_text(bpe, text);
  if (err) return err;
  Encoding encoding = {arena, bpe};
  for (size_t i = 0; i < bpe->before.count; i++) push_id(&encoding, bpe->before.items[i]);
  push_text(&encoding, text, false);
  for (size_t i = 0; i < bpe->after.count; i++) push_id(&encoding, bpe->after.items[i]);
  *out_ids = encoding.ids.items;
  *out_count = encoding.ids.count;
  return NULL;
}

// ---- Decoding

// How many bytes one U+FFFD replaces: the longest start of some character, or else one byte.
static size_t broken_length(const uint8_t *bytes, size_t size) {
  for (size_t length = size < 3 ? size : 3; length > 1; length--) {
    uint8_t completed[] = {0x80, 0x80, 0x80, 0x80};
    memcpy(completed, bytes, length);
    if (utf8proc_iterate(completed, sizeof completed, &(Character){0}) > (utf8proc_ssize_t)length)
      return length;
  }
  return 1;
}

Bytes bpe_decode(Arena *arena, const Bpe *bpe, const int64_t *ids, size_t count) {
  Text joined = {0}, text = {0};
  for (size_t i = 0; i < count; i++) {
    const MapEntry *entry = map_find_bytes(&bpe->tokens, bpe_key(&ids[i], 1));
    const Bytes *token = entry ? entry->value : NULL;
    if (token) text_append(&joined, token->data, token->size);
  }
  Bytes bytes = text_bytes(&joined);
  for (size_t i = 0; i < bytes.size;) {
    Character c;
    utf8proc_ssize_t length =
        utf8proc_iterate(bytes.data + i, (utf8proc_ssize_t)(bytes.size - i), &c);
    put_character(&text, length > 0 ? c : 0xFFFD);
    i += length > 0 ? (size_t)length : broken_length(bytes.data + i, bytes.size - i);
  }
  text_free(&joined);
  return text_finish_bytes(&text, arena);
}

Error *bpe_open(Arena *arena, const Attachment *attachments, size_t attachment_count,
                const Bpe **out_bpe) {
  const Attachment *file = attachment_find(attachments, attachment_count, TOKENIZER_JSON);
  if (!file) return error_new(ERROR_INPUT, "there is no tokenizer.json");
  Bpe *bpe = arena_alloc(arena, 1, sizeof *bpe);
  json_t *root;
  Error *err = json_parse(arena, file->path, file->bytes, &root)
                   ?: error_wrap(bpe_file_read(arena, root, bpe), "%s", file->path);
  if (!err) *out_bpe = bpe;
  return err;
}
