// A command is a struct that describes it, which drives both parsing and help, and a function that
// runs it.
#pragma once

#include "tank/base/progress.h"
#include "tank/formats/json.h"

typedef enum {
  EXIT_AS_EXPECTED = 0,
  EXIT_FAILED = 1,  // A model failed, or the store is damaged.
  EXIT_BAD_INPUT = 2,
  EXIT_ENVIRONMENT = 3,
  // For `git bisect run`, which takes any other status but 0 to mean that the commit is bad.
  EXIT_GIT_SKIP = 125,
  EXIT_GIT_STOP = 128,
} ExitStatus;

typedef struct {
  const char *name;   // Without the dashes.
  const char *value;  // What help calls its value, or NULL for a flag.
  const char *help;
  bool repeats;
} Option;

typedef struct {
  const char **items;
  size_t count;
} Words;

typedef struct Invocation Invocation;

typedef struct {
  const char *name;
  const char *arguments;  // For help: "REF DIR".
  size_t min_arguments;
  size_t max_arguments;  // Or SIZE_MAX.
  const char *summary;   // One line, for the list of commands.
  const char *details;   // Optional paragraphs, wrapped by hand.
  const char *example;
  const Option *options;  // Optional; ended by a row without a name.

  // The caller gives a returned error to output_error, and exits with the call's `status`.
  MUST_CHECK Error *(*run)(Invocation *call);

  // Optional: a flag, without its dashes, with which any error is EXIT_GIT_STOP.
  const char *git_option;
} Command;

struct Invocation {
  const Command *command;
  Arena *arena;  // Lasts until exit.
  Words arguments;
  Words *option_values;  // For each of the command's options, then for each common one.
  const char *tank;      // The store's folder, which may not exist yet.
  bool json;
  json_t *document;    // What --json will print.
  Words errors;        // The messages for its key "error".
  Progress *progress;  // Writes to stderr.
  ExitStatus status;
};

// All the commands, in the order of help, ended by NULL.
extern const Command *const commands[];

// --tank, --json and --help.
extern const Option common_options[];

// Fills in `arguments` and `option_values` from the words after the command's name.
MUST_CHECK Error *invocation_parse(Invocation *call, Words words);

bool option_exists(const Command *command, const char *name);

// The options that were given. `name` must be one of the command's.
bool option_given(const Invocation *call, const char *name);
const char *option_value(const Invocation *call, const char *name);  // NULL if not given.
Words option_values(const Invocation *call, const char *name);

// These leave `*value` as it is when the option was not given.
MUST_CHECK Error *option_integer(const Invocation *call, const char *name, int64_t min, int64_t max,
                                 int64_t *value);
MUST_CHECK Error *option_parse_integer(const char *name, const char *text, int64_t min, int64_t max,
                                       int64_t *value);  // For one of an option's several values.
MUST_CHECK Error *option_number(const Invocation *call, const char *name, double min,
                                double *value);

// The position of the value among `choices`, which end with NULL, in any letter case.
MUST_CHECK Error *option_choice(const Invocation *call, const char *name,
                                const char *const *choices, size_t *index);
