// External programs: running them from command templates, and identifying their builds.
#pragma once

#include "runner/backend.h"
#include "tank/base/digest.h"

// What `{name}` stands for in a template. A word that holds it is written once for each value.
typedef struct {
  const char *name;
  const char *const *values;
  size_t count;
} Placeholder;

// A program and its arguments.
typedef struct {
  const char **words;
  size_t count;
} CommandLine;

// Splits `template` into words, and then fills in `placeholders`, which end with a row without a
// name; so a value is never split or read as a template. `{{` is a brace.
MUST_CHECK Error *template_expand(Arena *arena, const char *template,
                                  const Placeholder *placeholders, CommandLine *out_line);

// The program of that name in the target's tools folder or on PATH, or NULL.
const char *tool_find(Arena *arena, const Target *target, const char *name);

// Like template_expand, but ready to run: the program is found in the target's tools folder or on
// PATH, and a missing one is ERROR_ENVIRONMENT.
MUST_CHECK Error *tool_expand(Arena *arena, const Target *target, const char *template,
                              const Placeholder *placeholders, CommandLine *out_line);

// Runs `line`, with the line and its output in our log. If it fails, the error has the code
// `failure` and quotes the line of output that best explains the failure. `out_output` may be NULL.
MUST_CHECK Error *tool_run(Arena *arena, CommandLine line, ErrorCode failure,
                           const char **out_output);

// Runs a query, such as a list of devices, and gives its output. It is logged only if it fails,
// which is ERROR_ENVIRONMENT.
MUST_CHECK Error *tool_ask(Arena *arena, const Target *target, const char *template,
                           const char **out_answer);

// The same for a command that prints a version. The fingerprint covers the output, the program and
// each library that it loaded, since different builds of one checkout often print the same version.
MUST_CHECK Error *tool_identify(Arena *arena, const Target *target, const char *template,
                                const char **out_answer, Digest *out_fingerprint);

// Runs a query, and gives the paths of its program and of all that it loaded, its children too.
MUST_CHECK Error *tool_list_binaries(Arena *arena, const Target *target, const char *template,
                                     const char ***out_paths, size_t *out_count);

// Hashes `word`. If the word, or the part after an "=" or "@", names a file, hashes that file's
// state too.
void tool_hash_word(Hasher *hasher, const char *word);

// The rest of the first line in `text` that holds `marker`, trimmed. NULL if there is none.
const char *tool_text_after(Arena *arena, const char *text, const char *marker);
