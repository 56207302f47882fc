// Places stages in heaps by first fit, in the order in which they are first written.
#include <stdint.h>
#include <sys/param.h>

#include "runner/compiler/plan.h"
#include "tank/base/text.h"

typedef struct Tenant {
  Stage *stage;
  size_t first_level;
  size_t last_level;
  Place place;
  size_t size_bytes;
  struct Tenant *next;  // Among the living, by heap and offset.
} Tenant;

typedef struct {
  Arena *arena;
  PointerMap by_stage;
  Tenant **items;  // By first level.
  size_t count;
} Tenants;

static void need(Tenants *tenants, Stage *stage, size_t level) {
  Tenant *tenant = pointer_map_get(&tenants->by_stage, stage);
  if (!tenant) {
    tenant = *ARENA_PUSH(tenants->arena, tenants->items, tenants->count) =
        arena_alloc(tenants->arena, 1, sizeof *tenant);
    *tenant =
        (Tenant){stage, level, .size_bytes = plan_align(padded_size(stage_size_bytes(stage)))};
    pointer_map_set(&tenants->by_stage, stage, tenant);
  }
  tenant->last_level = level;
}

static Tenants find_tenants(const Plan *plan) {
  const Program *program = plan->program;
  Tenants tenants = {program->pool.arena, {program->pool.arena}};
  for (size_t i = 0; i < program->inputs.count; i++) need(&tenants, program->inputs.items[i], 0);
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    const Interface *interface = &plan->dispatches[i].interface;
    for (size_t j = 0; j < interface->access_count; j++)
      if (interface->accesses[j].stage->kind != STAGE_RESIDENT)
        need(&tenants, interface->accesses[j].stage, plan->dispatches[i].level);
  }
  for (size_t i = 0; i < program->outputs.count; i++)
    need(&tenants, program->outputs.items[i], SIZE_MAX);
  return tenants;
}

// Evicts whoever is done with, and puts `tenant` in the first gap that holds it.
static void settle(Tenant **living, Tenant *tenant, size_t heap_limit_bytes) {
  for (Tenant **link = living; *link;)
    if ((*link)->last_level < tenant->first_level)
      *link = (*link)->next;
    else
      link = &(*link)->next;

  Place gap = {0};
  Tenant **link = living;
  for (;;) {
    bool is_last_in_heap = !*link || (*link)->place.heap != gap.heap;
    size_t end = is_last_in_heap ? heap_limit_bytes : (*link)->place.offset_bytes;
    if (gap.offset_bytes + tenant->size_bytes <= end) break;
    if (is_last_in_heap) {
      gap = (Place){gap.heap + 1};
    } else {
      gap.offset_bytes = end + (*link)->size_bytes;
      link = &(*link)->next;
    }
  }
  tenant->place = gap;
  tenant->next = *link;
  *link = tenant;
}

Error *plan_allocate(Plan *plan, const Tuning *tuning) {
  Tenants tenants = find_tenants(plan);
  Tenant *living = NULL;
  for (size_t i = 0; i < tenants.count; i++) {
    Tenant *tenant = tenants.items[i];
    if (tenant->size_bytes > tuning->max_allocation_bytes)
      return error_new(ERROR_UNSUPPORTED,
                       "%s needs %s in one piece, but the device allocates at most %s",
                       tenant->stage->label, text_of_size(tenants.arena, tenant->size_bytes),
                       text_of_size(tenants.arena, tuning->max_allocation_bytes));
    settle(&living, tenant, tuning->max_allocation_bytes);
    if (tenant->place.heap == plan->heap_count)
      ARENA_PUSH(tenants.arena, plan->heap_bytes, plan->heap_count);
    size_t *heap_bytes = &plan->heap_bytes[tenant->place.heap];
    *heap_bytes = MAX(*heap_bytes, tenant->place.offset_bytes + tenant->size_bytes);
    pointer_map_set(&plan->places, tenant->stage, &tenant->place);
  }
  return NULL;
}
