// Progress on stderr.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/output.h"
#include "tank/base/text.h"
#include "tank/os/clock.h"

#define CLEAR_LINE "\r\033[K"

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
