#include "gen/text/split.h"

#include <string.h>

#include "gen/text/unicode.h"

static bool is_letter(Character c) { return is_in(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO); }
static bool is_digit(Character c) { return is_in(c, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO); }
static bool is_no_digit(Character c) { return !is_digit(c); }
static bool is_symbol(Character c) { return c && !is_letter(c) && !is_digit(c) && !is_space(c); }
static bool is_line_end(Character c) { return c == '\r' || c == '\n'; }

// Each of these gives the end of its match, or NULL.

// 's|'t|'re|'ve|'m|'ll|'d. In any case, the long s is an s too.
static const char *match_contraction(const char *text, bool in_any_case) {
  static const char *const endings[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
  if (in_any_case && strncmp(text, "'ſ", strlen("'ſ")) == 0) return text + strlen("'ſ");
  for (size_t i = 0; *text == '\'' && i < COUNT_OF(endings); i++)
    if ((in_any_case ? strncasecmp : strncmp)(text, endings[i], strlen(endings[i])) == 0)
      return text + strlen(endings[i]);
  return NULL;
}

static const char *match_run(const char *text, bool (*belongs)(Character)) {
  const char *end = skip_characters(text, belongs);
  return end > text ? end : NULL;
}

static const char *match_digits(const char *text, size_t most) {
  const char *end = text;
  while (most-- && is_digit(peek_character(end))) next_character(&end);
  return end > text ? end : NULL;
}

// \s+(?!\S)|\s+, which leaves the last of several spaces to the word that follows.
static const char *match_spaces(const char *text) {
  const char *end = skip_characters(text, is_space), *last = previous_character(end);
  return *end && last > text ? last : end;
}

// \s*[\r\n]+
static const char *match_line_ends(const char *text) {
  const char *end = skip_characters(text, is_space);
  while (end > text && !is_line_end(end[-1])) end--;
  return end > text ? end : NULL;
}

const char *split_gpt2(const char *text) {
  const char *word = text + (*text == ' ');
  return match_contraction(text, false)
             ?: match_run(word, is_letter)
             ?: match_run(word, is_digit)
             ?: match_run(word, is_symbol)
             ?: match_spaces(text);
}

static const char *split_with_digits(const char *text, size_t most_digits) {
  const char *second = text, *word = text + (*text == ' ');
  Character first = next_character(&second);
  bool may_lead_letters = !is_letter(first) && !is_digit(first) && !is_line_end(first);
  const char *end = match_contraction(text, true)
                        ?: match_run(may_lead_letters ? second : text, is_letter)
                        ?: match_digits(text, most_digits);
  if (end) return end;
  end = match_run(word, is_symbol);
  return end ? skip_characters(end, is_line_end) : match_line_ends(text) ?: match_spaces(text);
}

static const char *split_llama3(const char *text) { return split_with_digits(text, 3); }
static const char *split_qwen2(const char *text) { return split_with_digits(text, 1); }

const char *split_digits(const char *text) {
  return match_digits(text, 1) ?: skip_characters(text, is_no_digit);
}

const char *split_numbers(const char *text) {
  return match_run(text, is_digit) ?: skip_characters(text, is_no_digit);
}

#define CONTRACTIONS "'s|'t|'re|'ve|'m|'ll|'d"
#define SPACES "\\s+(?!\\S)|\\s+"
#define WITH_DIGITS(digits)                                     \
  "(?i:" CONTRACTIONS ")|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits \
  "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|" SPACES

Splitter *split_find(const char *pattern) {
  static const struct {
    const char *pattern;
    Splitter *split;
  } known[] = {
      {CONTRACTIONS "| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|" SPACES, split_gpt2},
      {WITH_DIGITS("\\p{N}{1,3}"), split_llama3},
      {WITH_DIGITS("\\p{N}"), split_qwen2},
  };
  for (size_t i = 0; i < COUNT_OF(known); i++)
    if (strcmp(known[i].pattern, pattern) == 0) return known[i].split;
  return NULL;
}
