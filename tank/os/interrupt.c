#include "tank/os/interrupt.h"

#include <signal.h>

static void restore(void *mask) { pthread_sigmask(SIG_SETMASK, mask, NULL); }

void interrupt_hold(Arena *arena) {
  sigset_t stops, *before = arena_alloc(arena, 1, sizeof *before);
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stops, before);
  arena_defer(arena, restore, before);
}

// Linux keeps a blocked signal even if it is ignored, as SIGINT is in a script's background jobs.
static bool is_waiting(int signal_number) {
  sigset_t waiting;
  struct sigaction action;
  sigpending(&waiting);
  sigaction(signal_number, NULL, &action);
  return sigismember(&waiting, signal_number) && action.sa_handler != SIG_IGN;
}

Error *interrupt_check(void) {
  if (!is_waiting(SIGINT) && !is_waiting(SIGTERM)) return NULL;
  return error_new(ERROR_ENVIRONMENT, "interrupted");
}
