// Ranks each line by how likely it is to state the error. Among lines of the highest rank the first
// is chosen, since later ones tend to be its consequences.
#include "runner/backends/error_line.h"

#include <ctype.h>
#include <string.h>

#include "tank/base/text.h"

typedef enum {
  RANK_NOISE,  // A traceback's frames, usage text, or a wrapper's account of its child's failure.
  RANK_PLAIN,  // Any other line. Of these, the last is chosen.
  RANK_REJECTION,  // It has a word such as "invalid".
  RANK_ERROR,      // It calls itself an error.
  RANK_FLAG,       // It is either of those, and names one of the command's flags.
} Rank;

#define MARKS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool has_any(const char *text, const char *const *marks) {
  while (*marks && !strcasestr(text, *marks)) marks++;
  return *marks != NULL;
}

static const char *without_colours(Arena *arena, const char *output) {
  Text plain = {0};
  for (const char *at = output; *at; at++) {
    if (at[0] == '\x1b' && at[1] == '[' && at[2 + strspn(at + 2, "0123456789;")] == 'm')
      at = strchr(at, 'm');
    else
      text_append(&plain, at, 1);
  }
  return text_finish(&plain, arena);
}

static bool is_in_name(char c) { return isalnum((uint8_t)c) || c == '-' || c == '_'; }

// Whether `text` mentions the flag as --name, -name or 'name', and not within a longer name.
static bool names_flag(Arena *arena, const char *text, const char *flag) {
  const char *start = flag + strspn(flag, "-");
  const char *name = arena_strndup(arena, start, strcspn(start, "="));
  if (start == flag || !*name) return false;
  for (const char *at = text; (at = strstr(at, name)); at++) {
    const char *before = at;
    while (before > text && before[-1] == '-') before--;
    bool is_marked = before < at || (at > text && strchr("'\"`", at[-1]));
    if (is_marked && (before == text || !is_in_name(before[-1])) && !is_in_name(at[strlen(name)]))
      return true;
  }
  return false;
}

// Finds "error:", or the word that ends with it, such as "ValueError:". The text before it is only
// a location in a temporary file, and is dropped.
static const char *find_error(const char *text) {
  const char *at = strcasestr(text, "error:");
  while (at && at > text && isalpha((uint8_t)at[-1])) at--;
  return at;
}

// Where a status such as "NOT_FOUND; no function" begins, as IREE writes them.
static const char *find_status(const char *text) {
  for (const char *at = text; (at = strstr(at, ": ")); at++) {
    size_t length = strspn(at + 2, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    if (length > 2 && at[2 + length] == ';') return at + 2;
  }
  return NULL;
}

static Rank rank_of(Arena *arena, const char *const *words, const char *text) {
  bool is_indented = isspace((uint8_t)*text), is_error = find_error(text) || find_status(text);
  if ((is_indented && !is_error) || strncasecmp(text, "usage:", strlen("usage:")) == 0 ||
      has_any(text, MARKS("(most recent call last)", "CalledProcessError", "FLAGS ERROR:",
                          "Program arguments:", "for more information", "Stack dump")))
    return RANK_NOISE;
  bool is_rejection =
      !has_any(text, MARKS("warning:", "note:")) &&
      has_any(text, MARKS("unknown", "unrecogni", "not recogni", "invalid", "not a valid",
                          "illegal", "no such option", " option: ", "assertion"));
  for (size_t i = 1; (is_error || is_rejection) && words[i]; i++)
    if (names_flag(arena, text, words[i])) return RANK_FLAG;
  return is_error ? RANK_ERROR : is_rejection ? RANK_REJECTION : RANK_PLAIN;
}

const char *error_line_find(Arena *arena, const char *const *words, const char *output) {
  const char *best = "";
  Rank best_rank = RANK_NOISE;
  char *rest = (char *)without_colours(arena, output);
  for (const char *text; (text = strsep(&rest, "\r\n"));) {
    if (!text[strspn(text, " \t")]) continue;
    Rank rank = rank_of(arena, words, text);
    if (rank < best_rank || (rank == best_rank && rank > RANK_PLAIN)) continue;
    best = text;
    best_rank = rank;
  }
  if (best_rank == RANK_ERROR) best = find_error(best) ?: find_status(best) ?: best;
  return best;
}
