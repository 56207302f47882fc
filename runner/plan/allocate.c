// Places buffers in heaps by first fit, in the order in which they are first used. Time is counted
// in barriers, since the dispatches between two of them may run at once.
#include <sys/param.h>

#include "runner/plan/kernels.h"
#include "tank/base/text.h"

typedef struct Allocation {
  PlanBuffer *buffer;
  size_t first_time;
  size_t last_time;
  size_t size_bytes;
  struct Allocation *next;  // Among the live ones, by heap and offset.
} Allocation;

typedef struct {
  const Plan *plan;
  Allocation *by_buffer;
  Allocation **in_order;  // Of their first use.
  size_t count;
} Lifetimes;

static size_t room_for(const PlanBuffer *buffer) {
  return plan_align(plan_pad(buffer->size_bytes));
}

static void note_use(Lifetimes *lifetimes, size_t index, size_t time) {
  PlanBuffer *buffer = &lifetimes->plan->buffers[index];
  Allocation *allocation = &lifetimes->by_buffer[index];
  if (buffer->is_constant || buffer->is_carried) return;
  if (!allocation->buffer) {
    *allocation = (Allocation){buffer, time, .size_bytes = room_for(buffer)};
    lifetimes->in_order[lifetimes->count++] = allocation;
  }
  allocation->last_time = MAX(allocation->last_time, time);
}

// A buffer that was written before a loop and is used in it must last until the loop ends.
static void keep_through_loop(Lifetimes *lifetimes, const PlanLoop *loop, const size_t *times) {
  size_t end_time = times[loop->end - 1];
  for (size_t i = loop->first; i < loop->end; i++) {
    const PlanDispatch *dispatch = &lifetimes->plan->dispatches[i];
    for (size_t k = 0; k < dispatch->access_count; k++)
      if (lifetimes->by_buffer[dispatch->accesses[k].buffer].first_time < times[loop->first])
        note_use(lifetimes, dispatch->accesses[k].buffer, end_time);
  }
  if (loop->steps < 0) note_use(lifetimes, loop->condition, end_time);
}

static Lifetimes find_lifetimes(Arena *arena, const Plan *plan) {
  Lifetimes lifetimes = {plan, arena_alloc(arena, plan->buffer_count, sizeof(Allocation)),
                         arena_alloc(arena, plan->buffer_count, sizeof(Allocation *))};
  size_t *times = arena_alloc(arena, plan->dispatch_count, sizeof *times);
  for (size_t i = 0; i < plan->input_count; i++) note_use(&lifetimes, plan->inputs[i]->buffer, 0);
  for (size_t i = 0, time = 1; i < plan->dispatch_count; i++) {
    const PlanDispatch *dispatch = &plan->dispatches[i];
    times[i] = time += dispatch->must_wait;
    for (size_t k = 0; k < dispatch->access_count; k++)
      note_use(&lifetimes, dispatch->accesses[k].buffer, time);
  }
  for (size_t i = 0; i < plan->loop_count; i++)
    keep_through_loop(&lifetimes, &plan->loops[i], times);
  for (size_t i = 0; i < plan->output_count; i++)
    note_use(&lifetimes, plan->outputs[i]->buffer, SIZE_MAX);
  return lifetimes;
}

static void drop_dead(Allocation **live, size_t time) {
  for (Allocation **link = live; *link;)
    if ((*link)->last_time < time)
      *link = (*link)->next;
    else
      link = &(*link)->next;
}

static void place_first_fit(Allocation **live, Allocation *allocation, size_t first_heap,
                            size_t max_heap_bytes) {
  size_t heap = first_heap, offset_bytes = 0;
  Allocation **link = live;
  for (;;) {
    bool is_last_in_heap = !*link || (*link)->buffer->heap != heap;
    size_t end = is_last_in_heap ? max_heap_bytes : (*link)->buffer->offset_bytes;
    if (offset_bytes + allocation->size_bytes <= end) break;
    if (is_last_in_heap) {
      heap++;
      offset_bytes = 0;
    } else {
      offset_bytes = end + (*link)->size_bytes;
      link = &(*link)->next;
    }
  }
  allocation->buffer->heap = heap;
  allocation->buffer->offset_bytes = offset_bytes;
  allocation->next = *link;
  *link = allocation;
}

static Error *check_size(Arena *arena, const PlanBuffer *buffer, size_t max_heap_bytes) {
  if (room_for(buffer) <= max_heap_bytes) return NULL;
  return error_new(ERROR_UNSUPPORTED,
                   "%s needs %s in one piece, but the device allocates at most %s", buffer->name,
                   text_of_size(arena, room_for(buffer)), text_of_size(arena, max_heap_bytes));
}

// In the order of the inputs, which is the same whatever the other inputs' shapes are.
static Error *place_carried(Arena *arena, Plan *plan, size_t max_heap_bytes) {
  for (size_t i = 0; i < plan->input_count; i++) {
    PlanBuffer *buffer = &plan->buffers[plan->inputs[i]->buffer];
    if (!buffer->is_carried) continue;
    Error *err = check_size(arena, buffer, max_heap_bytes);
    if (err) return err;
    if (!plan->heap_count ||
        plan->heap_bytes[plan->heap_count - 1] + room_for(buffer) > max_heap_bytes)
      ARENA_PUSH(arena, plan->heap_bytes, plan->heap_count);
    buffer->heap = plan->heap_count - 1;
    buffer->offset_bytes = plan->heap_bytes[buffer->heap];
    plan->heap_bytes[buffer->heap] += room_for(buffer);
  }
  plan->carried_heap_count = plan->heap_count;
  return NULL;
}

Error *plan_allocate(Arena *arena, Plan *plan, size_t max_heap_bytes) {
  Lifetimes lifetimes = find_lifetimes(arena, plan);
  Allocation *live = NULL;
  Error *err = place_carried(arena, plan, max_heap_bytes);
  for (size_t i = 0; !err && i < lifetimes.count; i++) {
    Allocation *allocation = lifetimes.in_order[i];
    const PlanBuffer *buffer = allocation->buffer;
    if ((err = check_size(arena, buffer, max_heap_bytes))) break;
    drop_dead(&live, allocation->first_time);
    place_first_fit(&live, allocation, plan->carried_heap_count, max_heap_bytes);
    if (buffer->heap == plan->heap_count) ARENA_PUSH(arena, plan->heap_bytes, plan->heap_count);
    size_t *heap_bytes = &plan->heap_bytes[buffer->heap];
    *heap_bytes = MAX(*heap_bytes, buffer->offset_bytes + allocation->size_bytes);
  }
  return err;
}
