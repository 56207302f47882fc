#include "runner/vulkan/workers.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "tank/os/file.h"

// A pool's threads have consecutive ids and are as many as the processors, so each gets its own.
// This is only for speed, and nothing here is an error.
void workers_spread(void) {
  Arena *arena = arena_create();
  const char **threads;
  size_t count = 0, cpu = 0;
  cpu_set_t allowed, one;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    error_free(directory_list(arena, "/proc/self/task", &threads, &count));
  for (size_t i = 0; i < count; i++) {
    pid_t thread = (pid_t)strtol(threads[i], NULL, 10);
    if (thread == gettid()) continue;
    do cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(thread, sizeof one, &one);
  }
  arena_destroy(arena);
}
