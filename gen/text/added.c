#include "gen/text/added.h"

#include <stdlib.h>
#include <string.h>

#include "gen/family/settings.h"
#include "gen/text/unicode.h"

Error *added_read(Arena *arena, const json_t *token, int64_t id, AddedTokens *tokens) {
  const char *text = setting_string(token, "content", "");
  if (!*text) return error_new(ERROR_INPUT, "an added token lacks its content");
  AddedToken *added = ARENA_PUSH(arena, tokens->items, tokens->count);
  *added = (AddedToken){.text = text, .id = id};
  bool is_special = false;
  return token_check(text, strlen(text), id)
             ?: setting_flag(token, "special", false, &is_special)
             ?: setting_flag(token, "normalized", !is_special, &added->normalized)
             ?: setting_flag(token, "single_word", false, &added->single_word)
             ?: setting_flag(token, "lstrip", false, &added->strips_left)
             ?: setting_flag(token, "rstrip", false, &added->strips_right);
}

Error *added_read_all(Arena *arena, const json_t *root, AddedTokens *tokens) {
  const json_t *list = json_object_get(root, "added_tokens");
  Error *err = NULL;
  for (size_t i = 0; !err && i < json_array_size(list); i++) {
    const json_t *token = json_array_get(list, i);
    err = added_read(arena, token, token_id_of(json_object_get(token, "id")), tokens);
  }
  return err;
}

// Tokens that start alike are neighbours, and the shortest of them comes first.
static int by_kind_and_text(const void *a, const void *b) {
  const AddedToken *x = a, *y = b;
  return x->normalized - y->normalized ?: strcmp(x->text, y->text) ?: (x->id > y->id) - (x->id < y->id);
}

void added_sort(AddedTokens *tokens) {
  if (tokens->count) qsort(tokens->items, tokens->count, sizeof *tokens->items, by_kind_and_text);
}

// The first token, from `token` on, that does not come before the `size` bytes at `start`.
static const AddedToken *seek_added(const AddedToken *token, const AddedToken *end, bool normalized,
                                    const char *start, size_t size) {
  while (token < end) {
    const AddedToken *middle = token + (end - token) / 2;
    if ((middle->normalized - normalized ?: strncmp(middle->text, start, size)) < 0)
      token = middle + 1;
    else
      end = middle;
  }
  return token;
}

static const AddedToken *longest_added(const AddedTokens *tokens, const char *here,
                                       bool normalized) {
  const AddedToken *token = tokens->items, *end = token + tokens->count, *best = NULL;
  for (size_t size = 1; here[size - 1]; size++) {
    token = seek_added(token, end, normalized, here, size);
    if (token == end || token->normalized != normalized || strncmp(token->text, here, size) != 0)
      break;
    if (!token->text[size]) best = token;
  }
  return best;
}

static bool is_word_part(Character c) {
  return is_in(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         utf8proc_category(c) == UTF8PROC_CATEGORY_PC;
}

static bool is_inside_word(const char *text, const char *start, const char *end) {
  const char *before = start > text ? previous_character(start) : NULL;
  return (before && is_word_part(next_character(&before))) ||
         (*end && is_word_part(next_character(&end)));
}

AddedMatch added_find(const AddedTokens *tokens, bool normalized, const char *text,
                      const char *from) {
  for (const char *start = from; *start && tokens->count;) {
    const AddedToken *token = longest_added(tokens, start, normalized);
    const char *end = start + (token ? strlen(token->text) : 1);
    if (!token || (token->single_word && is_inside_word(text, start, end))) {
      start = end;
      continue;
    }
    while (token->strips_left && start > from &&
           is_space(peek_character(previous_character(start))))
      start = previous_character(start);
    return (AddedMatch){token, start, token->strips_right ? skip_characters(end, is_space) : end};
  }
  from += strlen(from);
  return (AddedMatch){NULL, from, from};
}
