#include "tank/interrupt.h"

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

Error *interrupt_check(void) {
  sigset_t waiting;
  sigpending(&waiting);
  if (!sigismember(&waiting, SIGINT) && !sigismember(&waiting, SIGTERM)) return NULL;
  return error_new(ERROR_ENVIRONMENT, "interrupted");
}
