#include "tank/base/words.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/text.h"

// Appends the word at `*at` to `word`, and moves past it. Gives the quote that it left open, if
// any.
static char read_word(const char **at, Text *word) {
  char quote = 0;
  for (; **at && (quote || !isspace((unsigned char)**at)); ++*at) {
    char c = **at, next = (*at)[1];
    if (c == '\\' && next && quote != '\'' && (!quote || strchr("\"\\$`", next)))
      text_append(word, ++*at, 1);
    else if (quote ? c == quote : c == '\'' || c == '"')
      quote = (char)(quote ? 0 : c);
    else
      text_append(word, *at, 1);
  }
  return quote;
}

Error *words_split(Arena *arena, const char *line, const char ***out_words, size_t *out_count) {
  const char **words = NULL;
  size_t count = 0;
  for (const char *at = line; *(at += strspn(at, " \t\n\v\f\r"));) {
    Text word = {0};
    char quote = read_word(&at, &word);
    *ARENA_PUSH(arena, words, count) = text_finish(&word, arena);
    if (quote) return error_new(ERROR_INPUT, "a %c is never closed in: %s", quote, line);
  }
  *out_count = count;
  *ARENA_PUSH(arena, words, count) = NULL;
  *out_words = words;
  return NULL;
}

const char *word_quote(Arena *arena, const char *word) {
  // A shell leaves braces alone unless they hold a list or a range.
  bool has_plain_braces = !strchr(word, ',') && !strstr(word, "..");
  const char *marks = has_plain_braces ? "%+,-./:=@_{}" : "%+,-./:=@_";
  bool is_plain = *word;
  for (const char *at = word; *at; at++)
    is_plain &= isalnum((unsigned char)*at) || strchr(marks, *at);
  if (is_plain) return word;
  Text quoted = {0};
  text_puts(&quoted, "'");
  for (const char *at = word; *at; at++)
    if (*at == '\'')
      text_puts(&quoted, "'\\''");
    else
      text_append(&quoted, at, 1);
  text_puts(&quoted, "'");
  return text_finish(&quoted, arena);
}

const char *words_join(Arena *arena, const char *const *words, size_t count) {
  Text line = {0};
  for (size_t i = 0; i < count; i++)
    text_printf(&line, "%s%s", i ? " " : "", word_quote(arena, words[i]));
  return text_finish(&line, arena);
}

static int by_text(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void words_sort(const char **words, size_t count) {
  if (count) qsort(words, count, sizeof *words, by_text);
}

bool pattern_found_in(const char *pattern, const char *name) {
  if (!name) return false;
  Text anywhere = {0};
  text_printf(&anywhere, "*%s*", pattern);
  // A name may hold brackets, and must match itself.
  bool found = strcasestr(name, pattern) || fnmatch(anywhere.data, name, FNM_CASEFOLD) == 0;
  text_free(&anywhere);
  return found;
}
