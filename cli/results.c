#include "cli/results.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "cli/output.h"
#include "runner/profile.h"

const char *text_of_compile_time(Arena *arena, const Execution *execution) {
  return execution->is_cached ? "cached" : text_of_time(arena, execution->compile_ms);
}

void print_platform(Arena *arena, const char *title, const Platform *platform) {
  const char *line =
      arena_printf(arena, "%s%s%s", title, *platform->device ? " on " : "", platform->device);
  const char *facts[] = {platform->driver, platform->build};
  for (size_t i = 0; i < COUNT_OF(facts); i++)
    if (*facts[i]) line = arena_printf(arena, "%s; %s", line, facts[i]);
  puts(output_safe(arena, line));
}

void print_fault(Arena *arena, const char *title, const Result *result) {
  enum { MAX_LINES = 8, MAX_COLUMNS = 200 };
  if (!result->message) return;
  printf("\n%s: %s\n", output_safe(arena, title), output_safe_lines(arena, result->message));
  if (result->status == STATUS_MISMATCH || !result->log) return;

  const char **lines = NULL;
  size_t count = 0;
  char *rest = (char *)output_safe_lines(arena, result->log);
  for (const char *line; (line = strsep(&rest, "\n"));)
    if (*line) *ARENA_PUSH(arena, lines, count) = line;
  for (size_t i = count - MIN(count, MAX_LINES); i < count; i++)
    printf("  | %.*s\n", MAX_COLUMNS, lines[i]);
}

void print_outputs(Arena *arena, const Port *ports, const Execution *execution) {
  enum { MAX_ELEMENTS = 6 };
  for (size_t i = 0, shown = 0; i < execution->output_count; i++) {
    if (!ports[i].name) continue;
    const Tensor *output = &execution->outputs[i];
    size_t count = shape_count(&output->shape);
    printf("%s%s %s:", shown++ ? "" : "\n", output_safe(arena, ports[i].name),
           shape_describe(arena, &output->shape, output->dtype));
    for (size_t k = 0; k < MIN(count, MAX_ELEMENTS); k++)
      printf(" %s", compare_element_text(arena, output, k));
    puts(count > MAX_ELEMENTS ? " ..." : "");
  }
}

void print_profile(Arena *arena, const char *title, const Execution *execution) {
  size_t count;
  const KernelTotal *totals = profile_totals(arena, execution, &count);
  if (count == 0) return;
  double all_ms = 0;
  for (size_t i = 0; i < count; i++) all_ms += totals[i].total_ms;
  printf("\n%s: %s in kernels\n", output_safe(arena, title), text_of_time(arena, all_ms));
  Table table = {.arena = arena, .layout = "rrrll"};
  table_row(&table, "TIME", "SHARE", "DISPATCHES", "KIND", "OP");
  for (const KernelTotal *total = totals; total < totals + count; total++)
    table_row(&table, text_of_time(arena, total->total_ms),
              all_ms > 0 ? arena_printf(arena, "%.1f%%", 100 * total->total_ms / all_ms) : "",
              arena_printf(arena, "%zu", total->dispatches), total->kind, total->name);
  table_print(&table);
}
