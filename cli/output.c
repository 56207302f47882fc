#include "cli/output.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <utf8proc.h>

#include "tank/clock.h"
#include "tank/text.h"

#define CLEAR_LINE "\r\033[K"

void output_json(Invocation *call, json_t *members) {
  json_object_update_new(call->document, members);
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

void raise_status(Invocation *call, ExitStatus status) {
  static const int ranks[] = {[EXIT_ENVIRONMENT] = 1, [EXIT_FAILED] = 2, [EXIT_BAD_INPUT] = 3};
  if (ranks[status] > ranks[call->status]) call->status = status;
}

void output_error(Invocation *call, Error *err) {
  if (!err) return;
  fflush(stdout);
  progress_note(call->progress, "tank: %s", err->message);
  const char *earlier = json_string_value(json_object_get(call->document, "error"));
  const char *all =
      earlier ? arena_printf(call->arena, "%s\n%s", earlier, err->message) : err->message;
  json_object_set_new(call->document, "error", json_of_text(all));
  raise_status(call, status_of(err->code));
  error_free(err);
}

Error *output_finish(Invocation *call) {
  errno = EIO;  // For an earlier write that failed, whose own reason is lost.
  if (call->json) {
    json_dumpf(call->document, stdout, JSON_INDENT(2));
    putchar('\n');
    call->json = false;
  }
  if (fflush(stdout) == 0 && !ferror(stdout)) return NULL;
  clearerr(stdout);
  return error_recode(error_from_errno("writing to stdout"), ERROR_ENVIRONMENT);
}

static const char *make_safe(Arena *arena, const char *text, const char *kept_controls) {
  Text safe = {0};
  while (*text) {
    utf8proc_int32_t code_point;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, -1, &code_point);
    if (size > 0 &&
        (utf8proc_category(code_point) != UTF8PROC_CATEGORY_CC || strchr(kept_controls, *text))) {
      text_append(&safe, text, (size_t)size);
      text += size;
    } else {
      text_printf(&safe, "\\x%02x", (uint8_t)*text++);
    }
  }
  return text_finish(&safe, arena);
}

const char *output_safe(Arena *arena, const char *text) { return make_safe(arena, text, ""); }

const char *output_safe_lines(Arena *arena, const char *text) {
  return make_safe(arena, text, "\n\t");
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
          output_safe_lines(arena, line));
  arena_destroy(arena);
}

// The signal's default action follows as soon as this returns.
static void clear_bar_and_die(int signal_number) {
  (void)!write(STDERR_FILENO, CLEAR_LINE, sizeof CLEAR_LINE - 1);
  raise(signal_number);
}

Progress *output_progress(Arena *arena) {
  Reporter *reporter = arena_alloc(arena, 1, sizeof *reporter);
  reporter->progress = (Progress){.advance = reporter_advance, .note = reporter_note};
  reporter->is_terminal = isatty(STDERR_FILENO);
  struct sigaction inherited,
      clearing = {.sa_handler = clear_bar_and_die, .sa_flags = (int)SA_RESETHAND};
  sigaction(SIGINT, NULL, &inherited);
  if (reporter->is_terminal && inherited.sa_handler != SIG_IGN) sigaction(SIGINT, &clearing, NULL);
  return &reporter->progress;
}
