// Other people's programs: running them from templates, and telling one build from another.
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

// The same, ready to run: the program is found in the target's tools folder or on PATH, and a
// missing one is ERROR_ENVIRONMENT.
MUST_CHECK Error *tool_expand(Arena *arena, const Target *target, const char *template,
                              const Placeholder *placeholders, CommandLine *out_line);

// Runs `line`, with the line and its output in our log. If it fails, the error has the code
// `failure` and quotes the output's most telling line. `out_output` may be NULL.
MUST_CHECK Error *tool_run(Arena *arena, CommandLine line, ErrorCode failure,
                           const char **out_output);

// Runs a command that only answers a question. It is logged only if it fails, as ERROR_ENVIRONMENT.
MUST_CHECK Error *tool_ask(Arena *arena, const Target *target, const char *template,
                           const char **out_answer);

// The same for a question of version. The fingerprint also stands for the program and each library
// that it loaded, since builds from one checkout often give the same answer.
MUST_CHECK Error *tool_identify(Arena *arena, const Target *target, const char *template,
                                const char **out_answer, Digest *out_fingerprint);

// Hashes `word`, and the state of any file that it, or what follows an "=" or "@" in it, names.
void tool_hash_word(Hasher *hasher, const char *word);

// The rest of the first line in `text` that holds `marker`, trimmed. NULL if there is none.
const char *tool_text_after(Arena *arena, const char *text, const char *marker);
