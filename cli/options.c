// Parses a command's words against its table of options. Options may stand anywhere, as
// `--name value` or `--name=value`; after `--`, everything is an argument.
#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "tank/base/suggest.h"

const Option common_options[] = {
    {"tank", "DIR", "the store (default: $TANK_HOME, or $XDG_DATA_HOME/tank)"},
    {"json", NULL, "print one JSON document on stdout"},
    {"help", NULL, "show this help"},
    {0},
};

// The command's options and then the common ones, as one list that ends with NULL.
static const Option *option_at(const Command *command, size_t index) {
  for (const Option *option = command->options; option && option->name; option++)
    if (index-- == 0) return option;
  return common_options[index].name ? &common_options[index] : NULL;
}

// The position of `name`, or the length of the list if it is not there.
static size_t option_index(const Command *command, const char *name) {
  size_t index = 0;
  for (const Option *option; (option = option_at(command, index)); index++)
    if (strcmp(option->name, name) == 0) break;
  return index;
}

static Error *unknown_option(Invocation *call, const char *word) {
  Suggestion suggestion = {.wanted = word};
  const Option *option;
  for (size_t i = 0; (option = option_at(call->command, i)); i++)
    suggestion_offer(&suggestion, arena_printf(call->arena, "--%s", option->name));
  return suggestion_append(
      &suggestion, error_new(ERROR_INPUT, "%s has no option \"%s\"", call->command->name, word));
}

// Takes the option at words.items[*at], and its value.
static Error *parse_option(Invocation *call, Words words, size_t *at) {
  const char *word = strcmp(words.items[*at], "-h") == 0 ? "--help" : words.items[*at];
  const char *equals = strchr(word, '=');
  if (equals) word = arena_strndup(call->arena, word, (size_t)(equals - word));
  size_t index = option_index(call->command, word[1] == '-' ? word + 2 : word);
  const Option *option = option_at(call->command, index);
  if (!option) return unknown_option(call, word);

  if (!option->value && equals) return error_new(ERROR_INPUT, "%s takes no value", word);
  if (option->value && !equals && *at + 1 == words.count)
    return error_new(ERROR_INPUT, "%s needs a value: %s %s", word, word, option->value);
  Words *values = &call->option_values[index];
  if (option->value && values->count && !option->repeats)
    return error_new(ERROR_INPUT, "%s was given twice", word);
  const char *value = equals ? equals + 1 : option->value ? words.items[++*at] : "";
  *ARENA_PUSH(call->arena, values->items, values->count) = value;
  return NULL;
}

Error *invocation_parse(Invocation *call, Words words) {
  const Command *command = call->command;
  call->option_values = arena_alloc(call->arena, option_index(command, ""), sizeof(Words));
  bool options_ended = false;
  for (size_t i = 0; i < words.count; i++) {
    const char *word = words.items[i];
    Error *err;
    if (options_ended || word[0] != '-' || !word[1])
      *ARENA_PUSH(call->arena, call->arguments.items, call->arguments.count) = word;
    else if (strcmp(word, "--") == 0)
      options_ended = true;
    else if ((err = parse_option(call, words, &i)))
      return err;
  }
  size_t count = call->arguments.count;
  if (option_given(call, "help")) return NULL;
  if (count >= command->min_arguments && count <= command->max_arguments) return NULL;
  return error_new(ERROR_INPUT, "too %s arguments; usage: tank %s%s%s",
                   count < command->min_arguments ? "few" : "many", command->name,
                   *command->arguments ? " " : "", command->arguments);
}

Words option_values(const Invocation *call, const char *name) {
  size_t index = option_index(call->command, name);
  assert(option_at(call->command, index));
  return call->option_values[index];
}

bool option_exists(const Command *command, const char *name) {
  return option_at(command, option_index(command, name)) != NULL;
}

bool option_given(const Invocation *call, const char *name) {
  return option_values(call, name).count > 0;
}

const char *option_value(const Invocation *call, const char *name) {
  Words values = option_values(call, name);
  return values.count ? values.items[0] : NULL;
}

Error *option_parse_integer(const char *name, const char *text, int64_t min, int64_t max,
                            int64_t *value) {
  char *end;
  errno = 0;
  int64_t parsed = strtoll(text, &end, 10);
  if (errno || end == text || *end || parsed < min || parsed > max)
    return error_new(ERROR_INPUT,
                     "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"", name,
                     min, max, text);
  *value = parsed;
  return NULL;
}

Error *option_integer(const Invocation *call, const char *name, int64_t min, int64_t max,
                      int64_t *value) {
  const char *text = option_value(call, name);
  return text ? option_parse_integer(name, text, min, max, value) : NULL;
}

Error *option_number(const Invocation *call, const char *name, double min, double *value) {
  const char *text = option_value(call, name);
  if (!text) return NULL;
  char *end;
  double parsed = strtod(text, &end);
  if (end == text || *end || !isfinite(parsed) || parsed < min)
    return error_new(ERROR_INPUT, "--%s takes a number of at least %g, not \"%s\"", name, min,
                     text);
  *value = parsed;
  return NULL;
}

Error *option_choice(const Invocation *call, const char *name, const char *const *choices,
                     size_t *index) {
  const char *text = option_value(call, name), *list = "";
  if (!text) return NULL;
  for (size_t i = 0; choices[i]; i++) {
    if (strcasecmp(text, choices[i]) == 0) {
      *index = i;
      return NULL;
    }
    const char *joint = !i ? "" : choices[i + 1] ? ", " : " or ";
    list = arena_printf(call->arena, "%s%s%s", list, joint, choices[i]);
  }
  return error_new(ERROR_INPUT, "--%s takes %s, not \"%s\"", name, list, text);
}
