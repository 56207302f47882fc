#include "tank/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MAX_THREADS = 64 };

typedef struct {
  void (*body)(void *, size_t);
  void *context;
  size_t count;
  atomic_size_t next;
} Loop;

size_t parallel_thread_count(void) {
  const char *chosen = getenv("TANK_THREADS");
  long count = chosen ? strtol(chosen, NULL, 10) : 0;
  cpu_set_t allowed;
  if (count < 1) count = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
  return count < MAX_THREADS ? (size_t)count : MAX_THREADS;
}

static void *work(void *argument) {
  Loop *loop = argument;
  for (size_t i; (i = loop->next++) < loop->count;) loop->body(loop->context, i);
  return NULL;
}

void parallel_for(size_t count, void (*body)(void *context, size_t index), void *context) {
  Loop loop = {.body = body, .context = context, .count = count};
  pthread_t helpers[MAX_THREADS];
  size_t wanted = count > 1 ? parallel_thread_count() : 1, started = 0;
  while (started + 1 < wanted && started + 1 < count &&
         pthread_create(&helpers[started], NULL, work, &loop) == 0)
    started++;
  work(&loop);
  while (started) pthread_join(helpers[--started], NULL);
}
