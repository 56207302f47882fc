#include "cli/output.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <utf8proc.h>

#include "tank/clock.h"
#include "tank/text.h"

void output_json(json_t *document) {
  json_dumpf(document, stdout, JSON_INDENT(2));
  putchar('\n');
  json_decref(document);
}

static ExitStatus status_of(ErrorCode code) {
  switch (code) {
    case ERROR_INPUT:
    case ERROR_NEWER:
    case ERROR_NOT_FOUND: return EXIT_BAD_INPUT;
    case ERROR_ENVIRONMENT:
    case ERROR_TRANSIENT:
    case ERROR_CONFLICT: return EXIT_ENVIRONMENT;
    case ERROR_DAMAGED:
    case ERROR_UNSUPPORTED:
    case ERROR_COMPILE:
    case ERROR_CRASH:
    case ERROR_TIMEOUT: break;
  }
  return EXIT_FAILED;
}

ExitStatus output_error(Error *err) {
  Arena *arena = arena_create();
  fflush(stdout);
  fprintf(stderr, "tank: %s\n", output_safe(arena, err->message));
  arena_destroy(arena);
  ExitStatus status = status_of(err->code);
  error_free(err);
  return status;
}

const char *output_safe(Arena *arena, const char *text) {
  Text safe = {0};
  for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
    if ((*at < ' ' && *at != '\n' && *at != '\t') || *at == 0x7f)
      text_printf(&safe, "\\x%02x", *at);
    else
      text_append(&safe, at, 1);
  }
  return text_finish(&safe, arena);
}

void table_add_row(Table *table, const char *const *cells) {
  for (size_t i = 0; table->layout[i]; i++) {
    const char *cell = output_safe(table->arena, cells[i] ? cells[i] : "");
    *ARENA_PUSH(table->arena, table->cells.items, table->cells.count) = cell;
  }
}

static int display_width(const char *text) {
  int width = 0;
  while (*text) {
    utf8proc_int32_t code_point;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, -1, &code_point);
    width += size > 0 ? utf8proc_charwidth(code_point) : 1;
    text += size > 0 ? size : 1;
  }
  return width;
}

void table_print(const Table *table) {
  size_t column_count = strlen(table->layout);
  int *widths = arena_alloc(table->arena, column_count, sizeof *widths);
  for (size_t i = 0; i < table->cells.count; i++)
    widths[i % column_count] = MAX(widths[i % column_count], display_width(table->cells.items[i]));

  int owed = 0;  // Spaces wait until text follows, so that no line ends with any.
  for (size_t i = 0; i < table->cells.count; i++) {
    size_t column = i % column_count;
    const char *cell = table->cells.items[i];
    int slack = widths[column] - display_width(cell);
    int before = table->layout[column] == 'r' ? slack : 0;
    if (*cell) printf("%*s%s", owed + before, "", cell);
    owed = (*cell ? slack - before : owed + slack) + 2;
    if (column + 1 < column_count) continue;
    putchar('\n');
    owed = 0;
  }
}

// Its state is guarded by stderr's own lock.
typedef struct {
  Progress progress;
  bool is_terminal;
  double next_update_ms;
} Reporter;

#define CLEAR_LINE "\r\033[K"

static void reporter_advance(Progress *progress, const char *label, uint64_t done_bytes,
                             uint64_t total_bytes) {
  enum { BAR_WIDTH = 24, BAR_INTERVAL_MS = 100, LINE_INTERVAL_MS = 5000 };
  Reporter *reporter = (Reporter *)progress;
  bool finished = done_bytes == total_bytes;
  flockfile(stderr);
  if (finished || clock_now_ms() >= reporter->next_update_ms) {
    Arena *arena = arena_create();
    const char *amount = arena_printf(arena, "%s of %s", text_of_size(arena, done_bytes),
                                      text_of_size(arena, total_bytes));
    int filled =
        done_bytes >= total_bytes ? BAR_WIDTH : (int)(BAR_WIDTH * done_bytes / total_bytes);
    if (reporter->is_terminal)
      fprintf(stderr, CLEAR_LINE "%.30s [%-*.*s] %s%s", output_safe(arena, label), BAR_WIDTH,
              filled, "========================", amount, finished ? "\n" : "");
    else
      fprintf(stderr, "%s: %s\n", output_safe(arena, label), amount);
    reporter->next_update_ms =
        clock_now_ms() + (reporter->is_terminal ? BAR_INTERVAL_MS : LINE_INTERVAL_MS);
    arena_destroy(arena);
  }
  funlockfile(stderr);
}

static void reporter_note(Progress *progress, const char *line) {
  Arena *arena = arena_create();
  fprintf(stderr, "%s%s\n", ((Reporter *)progress)->is_terminal ? CLEAR_LINE : "",
          output_safe(arena, line));
  arena_destroy(arena);
}

Progress *output_progress(Arena *arena) {
  Reporter *reporter = arena_alloc(arena, 1, sizeof *reporter);
  reporter->progress = (Progress){.advance = reporter_advance, .note = reporter_note};
  reporter->is_terminal = isatty(STDERR_FILENO);
  return &reporter->progress;
}
