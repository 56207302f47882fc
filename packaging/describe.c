// Prints the parts of the man page and of the shells' completions that follow from the table of
// commands. The Makefile sets each into its template, so none can drift from `tank --help`.
//
//     describe tank.1|tank.bash|tank.zsh
#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"

#define EACH_COMMAND(command) \
  for (const Command *const *row = commands, *(command); ((command) = *row); row++)
#define EACH_OPTION(option, options) \
  for (const Option *(option) = (options); (option) && (option)->name; (option)++)

// ---- The man page

static void print_roff(const char *text) {
  bool is_in_code = false;
  for (const char *at = text; *at; at++) {
    bool starts_line = at == text || at[-1] == '\n';
    if (starts_line && *at == '.') fputs("\\&", stdout);  // Or it would be a request.
    switch (*at) {
      case '\n': fputs(starts_line ? ".PP\n" : "\n", stdout); break;
      case '`': fputs((is_in_code = !is_in_code) ? "\\fB" : "\\fR", stdout); break;
      case '-': fputs("\\-", stdout); break;
      case '\'': fputs("\\(aq", stdout); break;
      case '\\': fputs("\\e", stdout); break;
      default: putchar(*at);
    }
  }
}

static void print_roff_line(const char *before, const char *text, const char *after) {
  fputs(before, stdout);
  print_roff(text);
  puts(after);
}

static void print_roff_options(Arena *arena, const Option *options) {
  EACH_OPTION(option, options) {
    const char *value = option->value ? arena_printf(arena, " \\fI%s\\fR", option->value) : "";
    print_roff_line(".TP\n\\fB\\-\\-", option->name, arena_printf(arena, "\\fR%s", value));
    print_roff_line("", option->help, option->repeats ? " (may repeat)" : "");
  }
}

static void print_manual(Arena *arena) {
  puts(".SH OPTIONS\nEvery command takes these.");
  print_roff_options(arena, common_options);
  puts(".SH COMMANDS");
  EACH_COMMAND(command) {
    printf(".SS tank %s", command->name);
    print_roff_line(*command->arguments ? " " : "", command->arguments, "");
    putchar(toupper(*command->summary));
    print_roff_line("", command->summary + 1, ".");
    if (command->details) print_roff_line(".PP\n", command->details, "");
    print_roff_options(arena, command->options);
    print_roff_line(".PP\nExample:\n.RS\n.EX\n", command->example, "\n.EE\n.RE");
  }
}

// ---- Completion

// What to offer for a value, by what help calls it. The templates know these kinds.
static const struct {
  const char *kind;
  const char *patterns[6];
} offers[] = {
    {"stored", {"*REF*"}},
    {"zoo", {"*NAME|GLOB*"}},
    {"folders", {"*DIR*", "*REMOTE*"}},
    {"files", {"*FILE*", "*PATH*", "*CSV*", "*.npy*", "*.yaml*"}},
};

static void print_kinds(const char *value) {
  for (size_t i = 0; i < COUNT_OF(offers); i++) {
    const char *const *pattern = offers[i].patterns;
    while (*pattern && fnmatch(*pattern, value, 0) != 0) pattern++;
    if (*pattern) printf(" %s", offers[i].kind);
  }
}

static void print_option_kinds(const char *command, const Option *options) {
  EACH_OPTION(option, options) {
    if (!option->value) continue;
    printf("    %s:--%s) kinds=(value", command, option->name);
    print_kinds(option->value);
    puts(") ;;");
  }
}

// In place of an [OPTIONAL] argument the next may stand, and the last may repeat.
static void print_argument_kinds(Arena *arena, const Command *command) {
  const char *rest = command->arguments;
  for (size_t position = 1; *rest; position++) {
    size_t length = strcspn(rest, " ");
    if (!rest[length] && command->max_arguments > position)
      printf("    %s:[0-9]*) kinds=(", command->name);
    else
      printf("    %s:%zu) kinds=(", command->name, position);
    print_kinds(*rest == '[' ? rest : arena_strndup(arena, rest, length));
    puts(" ) ;;");
    rest += length + strspn(rest + length, " ");
  }
}

static void print_quoted(const char *text) {
  putchar('\'');
  for (; *text; text++) *text == '\'' ? fputs("'\\''", stdout) : putchar(*text);
  putchar('\'');
}

// One of an array's words. zsh shows what follows a colon beside it.
static void print_word(const char *prefix, const char *name, const char *help) {
  printf("\n      %s%s%s", prefix, name, help ? ":" : "");
  if (help) print_quoted(help);
}

static void print_option_words(const Option *options, bool with_help) {
  EACH_OPTION(option, options) print_word("--", option->name, with_help ? option->help : NULL);
}

// Two functions, in the syntax that bash and zsh share.
static void print_completion(Arena *arena, bool with_help) {
  puts("# Sets `kinds` for COMMAND:--OPTION, or for COMMAND:N, its Nth argument.");
  puts("_tank_kinds() {\n  case $1 in");
  print_option_kinds("*", common_options);
  EACH_COMMAND(command) {
    print_option_kinds(command->name, command->options);
    print_argument_kinds(arena, command);
  }
  puts("    *) kinds=() ;;\n  esac\n}\n");

  puts("# Sets `names` to a command's options, or for no command to the commands.");
  fputs("_tank_names() {\n  case $1 in\n    '') names=(", stdout);
  EACH_COMMAND(command) print_word("", command->name, with_help ? command->summary : NULL);
  EACH_COMMAND(command) {
    printf(") ;;\n    %s) names=(", command->name);
    print_option_words(command->options, with_help);
    print_option_words(common_options, with_help);
  }
  puts(") ;;\n  esac\n}");
}

int main(int argc, char **argv) {
  const char *file = argc == 2 ? argv[1] : "";
  bool is_zsh = strcmp(file, "tank.zsh") == 0, is_known = true;
  Arena *arena = arena_create();
  if (strcmp(file, "tank.1") == 0)
    print_manual(arena);
  else if (is_zsh || strcmp(file, "tank.bash") == 0)
    print_completion(arena, is_zsh);
  else
    is_known = false;
  arena_destroy(arena);
  if (!is_known) fputs("usage: describe tank.1|tank.bash|tank.zsh\n", stderr);
  return is_known && fflush(stdout) == 0 ? 0 : 1;
}
