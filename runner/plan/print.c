#include <inttypes.h>
#include <string.h>

#include "runner/plan/kernels.h"
#include "tank/base/text.h"

static void print_tensors(Text *text, Arena *arena, const Plan *plan, const char *verb,
                          PlanTensors tensors) {
  for (size_t i = 0; i < tensors.count; i++) {
    const PlanTensor *tensor = tensors.items[i];
    const PlanBuffer *buffer = &plan->buffers[tensor->buffer];
    text_printf(text, "    %-6s %s %s", verb, tensor->name,
                shape_describe(arena, &tensor->shape, tensor->dtype));
    if (!buffer->is_constant)
      text_printf(text, ", heap %zu at %zu", buffer->heap,
                  buffer->offset_bytes + tensor->offset_bytes);
    text_puts(text, "\n");
  }
}

static void print_kernel(Text *text, Arena *arena, const Plan *plan, const PlanKernel *kernel) {
  const PlanTensor *const *computed = kernel->computed.items;
  text_puts(text, "  computes");
  for (size_t i = 0; i < kernel->computed.count; i++)
    if (!i || strcmp(computed[i]->name, computed[i - 1]->name) != 0)
      text_printf(text, " %s", computed[i]->name);
  text_puts(text, "\n");
  print_tensors(text, arena, plan, "reads", kernel->reads);
  print_tensors(text, arena, plan, "writes", kernel->writes);
}

static void print_loop(Text *text, const Plan *plan, const PlanLoop *loop) {
  text_printf(text, "\nrepeat dispatches %zu to %zu ", loop->first, loop->end - 1);
  if (loop->steps < 0)
    text_printf(text, "while %s\n", plan->buffers[loop->condition].name);
  else
    text_printf(text, "%" PRId64 " times\n", loop->steps);
}

const char *plan_print(Arena *arena, const Plan *plan) {
  Text text = {0};
  for (size_t i = 0; i < plan->heap_count; i++)
    text_printf(&text, "heap %zu: %s\n", i, text_of_size(arena, plan->heap_bytes[i]));
  for (size_t i = 0, loop = 0; i < plan->dispatch_count; i++) {
    const PlanDispatch *dispatch = &plan->dispatches[i];
    if (dispatch->starts_job || dispatch->must_wait)
      text_puts(&text, dispatch->starts_job ? "\nsubmission\n" : "\nbarrier\n");
    for (; loop < plan->loop_count && plan->loops[loop].first == i; loop++)
      print_loop(&text, plan, &plan->loops[loop]);
    text_printf(&text, "\ndispatch %zu: %s, shader %zu, %u x %u x %u groups, form %s\n", i,
                dispatch->kind, dispatch->shader, dispatch->workgroups[0], dispatch->workgroups[1],
                dispatch->workgroups[2], dispatch->form);
    if (dispatch->part_count > 1) text_printf(&text, "  in %u submissions\n", dispatch->part_count);
    for (size_t k = 0; k < dispatch->workgroups[2]; k++)
      print_kernel(&text, arena, plan, &dispatch->kernels[k]);
  }
  return text_finish(&text, arena);
}
