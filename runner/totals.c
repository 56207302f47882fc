#include "runner/totals.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

// A negative count is unknown.
static int64_t add_counts(int64_t a, int64_t b) {
  int64_t sum;
  return a < 0 || b < 0 || __builtin_add_overflow(a, b, &sum) ? -1 : sum;
}

void kernel_counts_add(Arena *arena, KernelCounts *counts, KernelCount more) {
  size_t at = 0;
  while (at < counts->count && strcmp(counts->items[at].name, more.name) != 0) at++;
  if (at == counts->count) {
    *ARENA_PUSH(arena, counts->items, counts->count) = more;
  } else {
    counts->items[at].dispatches += more.dispatches;
    counts->items[at].invocations = add_counts(counts->items[at].invocations, more.invocations);
  }
}

static void add_profile(Arena *arena, const Execution *step, Execution *total) {
  const KernelTime *last = total->profile_count ? &total->profile[total->profile_count - 1] : NULL;
  double start_ms = last ? last->start_ms + last->duration_ms : 0;
  for (size_t i = 0; i < step->profile_count; i++) {
    KernelTime *time = ARENA_PUSH(arena, total->profile, total->profile_count);
    *time = step->profile[i];
    time->start_ms += start_ms;
  }
}

// The coverage is that of the step with the least.
static void add_kernel_check(const KernelCheck *step, KernelCheck *total) {
  total->has_run &= step->has_run;
  total->dispatches += step->dispatches;
  total->coverage = fmin(total->coverage, step->coverage);
  total->used = fmax(total->used, step->used);
  if (total->message) return;
  total->culprit = step->culprit;
  total->message = step->message;
}

Execution executions_total(Arena *arena, const Execution *steps, size_t count) {
  Execution total = {
      .outputs = steps[count - 1].outputs,
      .output_count = steps[count - 1].output_count,
      .is_cached = true,
      .samples_ms = arena_alloc(arena, steps->sample_count, sizeof(double)),
      .sample_count = steps->sample_count,
      .kernel_check = {.has_run = true, .coverage = 1},
  };
  for (const Execution *step = steps; step < steps + count; step++) {
    total.compile_ms += step->compile_ms;
    total.is_cached &= step->is_cached;
    total.sample_count = MIN(total.sample_count, step->sample_count);
    for (size_t i = 0; i < total.sample_count; i++) total.samples_ms[i] += step->samples_ms[i];
    total.dispatches = add_counts(total.dispatches, step->dispatches);
    total.device_bytes = MAX(total.device_bytes, step->device_bytes);
    for (size_t i = 0; i < step->kinds.count; i++)
      kernel_counts_add(arena, &total.kinds, step->kinds.items[i]);
    for (size_t i = 0; i < step->forms.count; i++)
      kernel_counts_add(arena, &total.forms, step->forms.items[i]);
    add_profile(arena, step, &total);
    for (size_t i = 0; i < step->shader_count; i++)
      *ARENA_PUSH(arena, total.shaders, total.shader_count) = step->shaders[i];
    add_kernel_check(&step->kernel_check, &total.kernel_check);
  }
  return total;
}
