#include "tank/os/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "tank/base/memory.h"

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

static void run(Loop *loop, size_t thread_count) {
  pthread_t threads[MAX_THREADS];
  size_t started = 0;
  while (started + 1 < thread_count && started + 1 < loop->count && started < MAX_THREADS &&
         pthread_create(&threads[started], NULL, work, loop) == 0)
    started++;
  work(loop);
  while (started) pthread_join(threads[--started], NULL);
}

void parallel_for(size_t count, void (*body)(void *context, size_t index), void *context) {
  Loop loop = {.body = body, .context = context, .count = count};
  run(&loop, count > 1 ? parallel_thread_count() : 1);
}

typedef struct {
  Error *(*body)(void *, size_t);
  void *context;
  Error **errors;
  atomic_bool has_failed;
} FallibleLoop;

static void try_one(void *context, size_t index) {
  FallibleLoop *loop = context;
  if (!loop->has_failed && (loop->errors[index] = loop->body(loop->context, index)))
    loop->has_failed = true;
}

Error *parallel_try(size_t thread_count, size_t count, Error *(*body)(void *context, size_t index),
                    void *context) {
  FallibleLoop loop = {
      .body = body, .context = context, .errors = memory_alloc(count, sizeof(Error *))};
  run(&(Loop){.body = try_one, .context = &loop, .count = count}, thread_count);
  Error *first = NULL;
  for (size_t i = 0; i < count; i++) first = error_first(first, loop.errors[i]);
  free(loop.errors);
  return first;
}
