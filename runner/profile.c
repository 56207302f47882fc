#include "runner/profile.h"

#include <stdlib.h>
#include <string.h>

static int by_name(const void *a, const void *b) {
  return strcmp(((const KernelTime *)a)->name, ((const KernelTime *)b)->name);
}

static int slowest_first(const void *a, const void *b) {
  double x = ((const KernelTotal *)a)->total_ms, y = ((const KernelTotal *)b)->total_ms;
  return (x < y) - (x > y);
}

KernelTotal *profile_totals(Arena *arena, const Execution *execution, size_t *out_count) {
  size_t time_count = execution->profile_count, count = 0;
  KernelTime *times = arena_copy(arena, execution->profile, time_count, sizeof *times);
  KernelTotal *totals = arena_alloc(arena, time_count, sizeof *totals);
  qsort(times, time_count, sizeof *times, by_name);
  for (size_t i = 0; i < time_count; i++) {
    if (i == 0 || by_name(&times[i - 1], &times[i]) != 0)
      totals[count++] = (KernelTotal){times[i].name, times[i].kind};
    totals[count - 1].dispatches++;
    totals[count - 1].total_ms += times[i].duration_ms;
  }
  qsort(totals, count, sizeof *totals, slowest_first);
  *out_count = count;
  return totals;
}

void profile_trace(json_t *events, const char *title, const Execution *execution) {
  json_int_t track = (json_int_t)json_array_size(events) + 1;
  json_array_append_new(events, json_pack("{ss ss sI s{so}}", "name", "process_name", "ph", "M",
                                          "pid", track, "args", "name", json_of_text(title)));
  for (size_t i = 0; i < execution->profile_count; i++) {
    const KernelTime *time = &execution->profile[i];
    json_array_append_new(
        events, json_pack("{so so ss sI sI so so}", "name", json_of_text(time->name), "cat",
                          json_of_text(time->kind), "ph", "X", "pid", track, "tid", track, "ts",
                          json_of_number(time->start_ms * 1e3), "dur",
                          json_of_number(time->duration_ms * 1e3)));
  }
}
