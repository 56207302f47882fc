#include "runner/backends/tool.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "runner/backends/error_line.h"
#include "tank/base/suggest.h"
#include "tank/base/words.h"
#include "tank/os/file.h"
#include "tank/os/process.h"

// ---- Templates

static Error *find_placeholder(const Placeholder *placeholders, const char *name,
                               const Placeholder **out_placeholder) {
  Suggestion suggestion = {.wanted = name};
  for (const Placeholder *row = placeholders; row && row->name; row++) {
    if (strcmp(row->name, name) == 0) {
      *out_placeholder = row;
      return NULL;
    }
    suggestion_offer(&suggestion, row->name);
  }
  return suggestion_append(&suggestion,
                           error_new(ERROR_INPUT, "{%s} stands for nothing in this command", name));
}

// Expands the placeholders in `rest`, and adds each resulting word to `line` with `head` before it.
static Error *expand_word(Arena *arena, const Placeholder *placeholders, const char *head,
                          const char *rest, CommandLine *line) {
  int plain = (int)strcspn(rest, "{");
  head = arena_printf(arena, "%s%.*s", head, plain, rest);
  rest += plain;
  if (!*rest) {
    *ARENA_PUSH(arena, line->words, line->count) = head;
    return NULL;
  }
  if (rest[1] == '{')
    return expand_word(arena, placeholders, arena_printf(arena, "%s{", head), rest + 2, line);
  const char *end = strchr(rest, '}');
  if (!end) return error_new(ERROR_INPUT, "a { is never closed; write {{ for a brace");

  const Placeholder *placeholder = NULL;
  const char *name = arena_strndup(arena, rest + 1, (size_t)(end - rest - 1));
  Error *err = find_placeholder(placeholders, name, &placeholder);
  for (size_t i = 0; !err && i < placeholder->count; i++) {
    const char *longer = arena_printf(arena, "%s%s", head, placeholder->values[i]);
    err = expand_word(arena, placeholders, longer, end + 1, line);
  }
  return err;
}

Error *template_expand(Arena *arena, const char *template, const Placeholder *placeholders,
                       CommandLine *out_line) {
  const char **words = NULL;
  size_t count = 0;
  CommandLine line = {0};
  Error *err = words_split(arena, template, &words, &count);
  for (size_t i = 0; !err && i < count; i++)
    err = error_wrap(expand_word(arena, placeholders, "", words[i], &line), "%s", template);
  if (err) return err;
  if (line.count == 0) return error_new(ERROR_INPUT, "a command is empty");
  *out_line = line;
  return NULL;
}

static const char *name_in_tools(Arena *arena, const Target *target, const char *name) {
  bool is_there = target->tools_directory && !strchr(name, '/');
  return is_there ? path_join(arena, target->tools_directory, name) : name;
}

const char *tool_find(Arena *arena, const Target *target, const char *name) {
  return process_find_program(arena, name_in_tools(arena, target, name));
}

Error *tool_expand(Arena *arena, const Target *target, const char *template,
                   const Placeholder *placeholders, CommandLine *out_line) {
  CommandLine line = {0};
  Error *err = template_expand(arena, template, placeholders, &line);
  if (err) return err;
  const char *name = name_in_tools(arena, target, line.words[0]);
  if (!(line.words[0] = process_find_program(arena, name)))
    return error_new(ERROR_ENVIRONMENT, "there is no program %s%s", name,
                     strchr(name, '/') ? "" : " on PATH");
  *out_line = line;
  *ARENA_PUSH(arena, out_line->words, line.count) = NULL;
  return NULL;
}

// ---- Running

static const char *trimmed_line(Arena *arena, const char *start) {
  start += strspn(start, " \t");
  size_t length = strcspn(start, "\r\n");
  while (length && isspace((unsigned char)start[length - 1])) length--;
  return arena_strndup(arena, start, length);
}

const char *tool_text_after(Arena *arena, const char *text, const char *marker) {
  const char *found = strstr(text, marker);
  return found ? trimmed_line(arena, found + strlen(marker)) : NULL;
}

static void log_line(Arena *arena, CommandLine line) {
  enum { MAX_WORDS = 16 };  // A model may have hundreds of weights.
  printf("$ %s%s\n", words_join(arena, line.words, MIN(line.count, MAX_WORDS)),
         line.count > MAX_WORDS ? " ..." : "");
}

static Error *explain(Arena *arena, Error *err, CommandLine line, const char *output,
                      ErrorCode failure) {
  if (!err) return NULL;
  const char *error_line = trimmed_line(arena, error_line_find(arena, line.words, output));
  Error *explained = error_new(error_is(err, ERROR_CRASH) ? failure : err->code, "%s%s%s%.400s",
                               basename(line.words[0]), err->message + strlen(line.words[0]),
                               *error_line ? ": " : "", error_line);
  error_free(err);
  return explained;
}

Error *tool_run(Arena *arena, CommandLine line, ErrorCode failure, const char **out_output) {
  log_line(arena, line);
  ProcessReport report;
  Error *err = process_run(arena, NULL, line.words, &report);
  fputs(report.log, stdout);
  if (out_output) *out_output = report.log;
  return explain(arena, err, line, report.log, failure);
}

static Error *ask(Arena *arena, CommandLine line, const char *const *environment,
                  const char **out_answer) {
  ProcessReport report;
  Error *err =
      process_run(arena, &(ProcessOptions){.environment = environment}, line.words, &report);
  if (err) log_line(arena, line);
  if (err) fputs(report.log, stdout);
  *out_answer = report.log;
  return explain(arena, err, line, report.log, ERROR_ENVIRONMENT);
}

Error *tool_ask(Arena *arena, const Target *target, const char *template, const char **out_answer) {
  CommandLine line;
  Error *err = tool_expand(arena, target, template, NULL, &line);
  return err ? err : ask(arena, line, NULL, out_answer);
}

// ---- Builds

// Some package and build tools give all files the same modification time, so a small file's
// contents count too.
static void hash_file(Hasher *hasher, const char *path) {
  enum { SMALL_BYTES = 1 << 20 };
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return;
  int64_t stamp[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  hasher_update(hasher, (Bytes){(const uint8_t *)stamp, sizeof stamp});
  Arena *arena = arena_create();
  Bytes contents = bytes_of_string("");
  if (status.st_size <= SMALL_BYTES) error_free(file_read(arena, path, SMALL_BYTES, &contents));
  hasher_update(hasher, contents);
  arena_destroy(arena);
}

void tool_hash_word(Hasher *hasher, const char *word) {
  hasher_update(hasher, (Bytes){(const uint8_t *)word, strlen(word) + 1});
  hash_file(hasher, word);
  for (const char *at = word; (at = strpbrk(at, "=@"));) hash_file(hasher, ++at);
}

typedef struct {
  const char **items;
  size_t count;
} Paths;

static void add_paths_after(Arena *arena, const char *trace, const char *marker, Paths *paths) {
  for (const char *at = trace; (at = strstr(at, marker)); at++) {
    const char *path = tool_text_after(arena, at, marker);
    // A program has the name that it was called by, which need not be its path.
    if (!strchr(path, '/')) path = process_find_program(arena, path);
    if (path) *ARENA_PUSH(arena, paths->items, paths->count) = path;
  }
}

// The dynamic linker writes a trace for each process, wrappers and their children included.
static Error *read_traces(Arena *arena, const char *folder, Paths *paths) {
  const char **names = NULL;
  size_t count = 0;
  Error *err = directory_list(arena, folder, &names, &count);
  for (size_t i = 0; !err && i < count; i++) {
    Bytes trace;
    if ((err = file_read(arena, path_join(arena, folder, names[i]), SIZE_MAX, &trace))) break;
    add_paths_after(arena, (const char *)trace.data, "calling init: ", paths);
    add_paths_after(arena, (const char *)trace.data, "initialize program: ", paths);
  }
  return err;
}

static Error *ask_traced(Arena *arena, const Target *target, const char *template,
                         const char **out_answer, Paths *out_paths) {
  CommandLine line;
  const char *traces;
  Error *err;
  if ((err = tool_expand(arena, target, template, NULL, &line)) ||
      (err = directory_make_temporary(arena, &traces)))
    return err;
  const char *environment[] = {"LD_DEBUG=libs",
                               arena_printf(arena, "LD_DEBUG_OUTPUT=%s/trace", traces), NULL};
  *ARENA_PUSH(arena, out_paths->items, out_paths->count) = line.words[0];
  err = ask(arena, line, environment, out_answer) ?: read_traces(arena, traces, out_paths);
  words_sort(out_paths->items, out_paths->count);
  return err;
}

Error *tool_list_binaries(Arena *arena, const Target *target, const char *template,
                          const char ***out_paths, size_t *out_count) {
  const char *answer;
  Paths paths = {0};
  Error *err = ask_traced(arena, target, template, &answer, &paths);
  *out_paths = paths.items;
  *out_count = paths.count;
  return err;
}

Error *tool_identify(Arena *arena, const Target *target, const char *template,
                     const char **out_answer, Digest *out_fingerprint) {
  Paths paths = {0};
  Error *err = ask_traced(arena, target, template, out_answer, &paths);
  if (err) return err;
  Hasher *hasher = hasher_create();
  hasher_update(hasher, bytes_of_string(*out_answer));
  for (size_t i = 0; i < paths.count; i++) tool_hash_word(hasher, paths.items[i]);
  *out_fingerprint = hasher_finish(hasher);
  hasher_destroy(hasher);
  return NULL;
}
