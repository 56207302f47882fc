// The GLSL functions that kernels call, from the files of library/. Vulkan allows its own exp, log,
// sin and the like errors above tank's tolerances; these stay within a few units in the last place
// on any driver.
//
// The files are read as paragraphs. Each defines one name that starts with tank_, after all that it
// uses. Several may define the same name, for different types. One that has any of these words
// stands for two, one for 32 bits and one for 64, in which the words are replaced:
//
//     real, real2   the float type, and a vector of two
//     BIAS          the bias of its exponent
//     TOP_BITS      the bits of its fraction that share a 32-bit word with the exponent
//     intN, uintN   the integer types
//
// A literal without a suffix is a float even there, so write real(0.1lf) where its digits matter.
#include <ctype.h>
#include <pthread.h>
#include <string.h>

#include "runner/compiler/glsl/printer.h"
#include "tank/base/embedded.h"

// Each after those that it uses.
static const char *const files[] = {"kernel",        "integers",   "bits",
                                    "conversions",   "arithmetic", "exponential",
                                    "trigonometric", "features",   "builtin"};

typedef enum { WIDTH_32, WIDTH_64 } Width;

// clang-format off
static const struct {
  const char *word;
  const char *meanings[2];  // By Width.
} generic_words[] = {
    {"real2",    {"vec2",  "dvec2"}},
    {"real",     {"float", "double"}},
    {"BIAS",     {"127",   "1023"}},
    {"TOP_BITS", {"23",    "20"}},
    {"intN",     {"int",   "int64_t"}},
};
// clang-format on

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

static const char *instantiate(const char *generic, Width width) {
  Text text = {0};
  while (*generic) {
    size_t i = 0;
    while (i < COUNT_OF(generic_words) &&
           strncmp(generic, generic_words[i].word, strlen(generic_words[i].word)) != 0)
      i++;
    if (i == COUNT_OF(generic_words)) {
      text_append(&text, generic++, 1);
    } else {
      text_puts(&text, generic_words[i].meanings[width]);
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
    const char *narrow = instantiate(text, WIDTH_32), *wide = instantiate(text, WIDTH_64);
    add_paragraph(narrow);
    if (strcmp(wide, narrow) != 0) add_paragraph(wide);
  }
}

static void read_files(void) {
  Arena *arena = paragraphs.arena = arena_create();
  for (size_t i = 0; i < COUNT_OF(files); i++)
    read_file(embedded_text(arena_printf(arena, "runner/compiler/glsl/library/%s.glsl", files[i])));
}

static void add_names(Map *names, const char *code) {
  for (const char *at = code, *end; (at = strstr(at, "tank_")); at = end) {
    for (end = at; isalnum(*end) || *end == '_';) end++;
    map_entry_bytes(names, (Bytes){(const uint8_t *)at, (size_t)(end - at)});
  }
}

// Only the paragraphs that main() needs are printed, for the types that it has.
void glsl_print_library(Printer *printer, Text *text) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_files);
  bool *is_needed = arena_alloc(printer->arena, paragraphs.count, sizeof *is_needed);
  for (size_t i = paragraphs.count; i-- > 0;) {
    const Paragraph *paragraph = &paragraphs.items[i];
    is_needed[i] = paragraph->needs_float64 <= printer->uses_float64 &&
                   paragraph->needs_int64 <= printer->uses_int64 &&
                   map_find(&printer->library_names, paragraph->name);
    if (is_needed[i]) add_names(&printer->library_names, paragraph->text);
  }
  for (size_t i = 0; i < paragraphs.count; i++)
    if (is_needed[i]) text_printf(text, "%s\n", paragraphs.items[i].text);
}
