// The time of each of IREE's dispatches, from its runtime's own profiler.
#include <string.h>

#include "runner/backends/iree.h"
#include "tank/os/file.h"

enum { MAX_EVENTS_BYTES = 1 << 30 };

// On Vulkan the device times its dispatches. On a CPU they are among the host's events.
static bool is_dispatch(const json_t *event) {
  const char *type = json_string_value(json_object_get(event, "record_type")) ?: "";
  return (strcmp(type, "dispatch_event") == 0 || strcmp(type, "host_execution_event") == 0) &&
         json_is_string(json_object_get(event, "key"));
}

// "forward_dispatch_3_matmul_64x64x64_f32" is a "matmul".
static const char *kind_of(Arena *arena, const char *name) {
  const char *at = strstr(name, "_dispatch_");
  if (!at) return "dispatch";
  at += strlen("_dispatch_");
  at += strspn(at, "0123456789_");
  size_t length = strspn(at, "abcdefghijklmnopqrstuvwxyz_");
  while (length && at[length - 1] == '_') length--;
  return length ? arena_strndup(arena, at, length) : "dispatch";
}

static double milliseconds(const json_t *event, const char *key) {
  return json_number_value(json_object_get(event, key)) / 1e6;
}

static KernelTime time_of(Arena *arena, const json_t *event) {
  const char *name = arena_strdup(arena, json_string_value(json_object_get(event, "key")));
  double start_ms = milliseconds(event, "start_host_time_ns") +
                    milliseconds(event, "start_driver_host_cpu_time_ns");  // It has one at most.
  return (KernelTime){name, kind_of(arena, name), start_ms, milliseconds(event, "duration_ns")};
}

// The file has a JSON object on each line.
static Error *read_dispatches(Arena *arena, const char *path, KernelTime **out_times,
                              size_t *out_count) {
  Bytes text;
  Error *err = file_read(arena, path, MAX_EVENTS_BYTES, &text);
  char *rest = err ? NULL : (char *)text.data;
  for (const char *line; !err && (line = strsep(&rest, "\n")) && *line;) {
    // Some of its ids are beyond a signed integer.
    json_t *event = json_loads(line, JSON_DECODE_INT_AS_REAL, NULL);
    if (!event) err = error_new(ERROR_CRASH, "iree-profile wrote a line that is not JSON");
    if (is_dispatch(event)) *ARENA_PUSH(arena, *out_times, *out_count) = time_of(arena, event);
    json_decref(event);
  }
  return err;
}

// Dispatches that have no start on the host's clock are laid end to end.
static void start_at_zero(KernelTime *times, size_t count) {
  double first_ms = count ? times->start_ms : 0, end_ms = 0;
  for (KernelTime *time = times; time < times + count; time++) {
    time->start_ms = time->start_ms > 0 ? time->start_ms - first_ms : end_ms;
    end_ms = time->start_ms + time->duration_ms;
  }
}

Error *iree_profile(const External *session, Arena *arena, const Workspace *workspace,
                    const char *benchmark, Execution *execution) {
  const char *family =
      session->target->backend == &iree_cpu_backend ? "host-execution" : "dispatch-events";
  const char *record = arena_printf(arena,
                                    "%s --device_profiling_mode=%s,executable-metadata "
                                    "--device_profiling_output={timings}.profile",
                                    benchmark, family);
  static const char convert[] =
      "iree-profile export --format=ireeperf-jsonl --output={timings}.events {timings}.profile";
  KernelTime *times = NULL;
  size_t count = 0;
  Error *err;
  // A release that has no such program has no profiler either, and need not be run again.
  if ((err = tool_expand(arena, session->target, "iree-profile", NULL, &(CommandLine){0})) ||
      (err = external_time(session, arena, workspace, record)) ||
      (err = external_time(session, arena, workspace, convert)) ||
      (err = read_dispatches(arena, arena_printf(arena, "%s.events", workspace->timings), &times,
                             &count)))
    return err;
  // The driver compiles during the first inference, so only the second counts.
  execution->profile_count = count / 2;
  execution->profile = count ? times + count - count / 2 : NULL;
  start_at_zero(execution->profile, execution->profile_count);
  return NULL;
}
