#include "runner/compiler/library.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>

#include "tank/base/embedded.h"
#include "tank/base/text.h"

// Each after those that it uses.
static const char *const files[] = {"kernel",     "integers",    "bits",         "conversions",
                                    "arithmetic", "exponential", "trigonometric"};

typedef enum { FOR_FLOAT, FOR_DOUBLE } Instance;

static const struct {
  const char *word;
  const char *meanings[2];  // By Instance.
} generic_words[] = {
    {"real2", {"vec2", "dvec2"}},
    {"real", {"float", "double"}},
    {"BIAS", {"127", "1023"}},
    {"TOP_BITS", {"23", "20"}},
};

typedef struct {
  const char *text;
  const char *name;
  bool needs_float64;
  bool needs_int64;
} Paragraph;

// They are read once, and last as long as the process.
static struct {
  Arena *arena;
  Paragraph *items;
  size_t count;
} paragraphs;

static const char *instantiate(const char *generic, Instance instance) {
  Text text = {0};
  while (*generic) {
    size_t i = 0;
    while (i < COUNT_OF(generic_words) &&
           strncmp(generic, generic_words[i].word, strlen(generic_words[i].word)) != 0)
      i++;
    if (i == COUNT_OF(generic_words)) {
      text_append(&text, generic++, 1);
    } else {
      text_puts(&text, generic_words[i].meanings[instance]);
      generic += strlen(generic_words[i].word);
    }
  }
  return text_finish(&text, paragraphs.arena);
}

static void add_paragraph(const char *text) {
  const char *name = strstr(text, "tank_");
  *ARENA_PUSH(paragraphs.arena, paragraphs.items, paragraphs.count) =
      (Paragraph){text, arena_strndup(paragraphs.arena, name, strcspn(name, "( ")),
                  strstr(text, "double"), strstr(text, "int64_t")};
}

// Comments are left out, and with them the paragraphs that have nothing else.
static void read_file(const char *at) {
  Text code = {0};
  for (size_t length; *at; at += length) {
    length = strcspn(at, "\n") + 1;
    if (length > 1 && strncmp(at, "//", 2) != 0) text_append(&code, at, length);
    if (!code.size || (length > 1 && at[length])) continue;
    const char *text = text_finish(&code, paragraphs.arena);
    add_paragraph(instantiate(text, FOR_FLOAT));
    if (strstr(text, "real")) add_paragraph(instantiate(text, FOR_DOUBLE));
  }
}

static void read_files(void) {
  Arena *arena = paragraphs.arena = arena_create();
  for (size_t i = 0; i < COUNT_OF(files); i++)
    read_file(embedded_text(arena_printf(arena, "runner/compiler/library/%s.glsl", files[i])));
}

static bool mentions(const char *text, const char *name) {
  size_t length = strlen(name);
  for (const char *at = text; (at = strstr(at, name)); at += length)
    if (!isalnum(at[length]) && at[length] != '_') return true;
  return false;
}

const char *library_select(Arena *arena, const Shader *shader) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_files);
  const char *selected = "";
  for (const Paragraph *next = paragraphs.items + paragraphs.count; next-- > paragraphs.items;) {
    if (next->needs_float64 > shader->needs_float64 || next->needs_int64 > shader->needs_int64)
      continue;
    if (mentions(shader->code, next->name) || mentions(selected, next->name))
      selected = arena_printf(arena, "%s\n%s", next->text, selected);
  }
  return selected;
}
