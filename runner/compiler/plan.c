// Runs the passes, and orders the kernels: each as early as its operands allow, so that those of
// one level need no barrier between them, and those with the same source become one dispatch.
#include "runner/compiler/plan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/index.h"
#include "runner/compiler/layout.h"
#include "runner/compiler/split.h"
#include "runner/compiler/twins.h"
#include "tank/base/text.h"

enum { MAX_OPERANDS = 12 };

typedef struct {
  Shader shader;
  const char *source;  // For one instance.
  size_t level;
  size_t order;
  bool is_general;  // No weight became a constant in it, so it serves its twins too.
  bool is_dispatched;
} Kernel;

// `writers` holds the latest kernel so far that writes each stage.
static void find_level(Kernel *kernel, PointerMap *writers) {
  const Shader *shader = &kernel->shader;
  for (size_t i = 0; i < shader->operand_count; i++) {
    const Kernel *writer = pointer_map_get(writers, shader->operands[i].stage);
    if (writer && !shader->operands[i].is_written)
      kernel->level = MAX(kernel->level, writer->level + 1);
  }
  const Stage *home = shader->fusion->stage->home;
  const Kernel *latest = pointer_map_get(writers, home);
  if (!latest || latest->level < kernel->level) pointer_map_set(writers, home, kernel);
}

static int compare_kernels(const void *first, const void *second) {
  const Kernel *a = first, *b = second;
  if (a->level != b->level) return a->level < b->level ? -1 : 1;
  return a->order < b->order ? -1 : 1;
}

static size_t include_source(Arena *arena, Plan *plan, const char *source) {
  for (size_t i = plan->source_count; i-- > 0;)
    if (strcmp(plan->sources[i], source) == 0) return i;
  *ARENA_PUSH(arena, plan->sources, plan->source_count) = source;
  return plan->source_count - 1;
}

// Makes a dispatch of kernels[0] and of its twins among the rest of its level.
static Dispatch gather_twins(Plan *plan, Kernel *kernels, size_t count, const Tuning *tuning) {
  Arena *arena = plan->program->pool.arena;
  const Shader *shader = &kernels->shader;
  Dispatch dispatch = {.level = kernels->level};
  size_t room = preamble_max_instances(shader, tuning);
  for (size_t i = 0;
       i < count && kernels[i].level == dispatch.level && dispatch.instance_count < room; i++) {
    if (kernels[i].is_dispatched || kernels[i].shader.group_count != shader->group_count ||
        strcmp(kernels[i].source, kernels->source) != 0)
      continue;
    kernels[i].is_dispatched = true;
    *ARENA_PUSH(arena, dispatch.instances, dispatch.instance_count) = &kernels[i].shader;
  }
  dispatch.source =
      include_source(arena, plan,
                     dispatch.instance_count == 1
                         ? kernels->source
                         : preamble_complete(arena, shader, dispatch.instance_count, tuning));
  dispatch.interface =
      preamble_interface(arena, dispatch.instances, dispatch.instance_count, tuning);
  dispatch.groups[0] = (uint32_t)MIN(shader->group_count, MAX_GROUPS);
  dispatch.groups[1] = (uint32_t)divide_up(shader->group_count, MAX_GROUPS);
  dispatch.groups[2] = (uint32_t)dispatch.instance_count;
  return dispatch;
}

// Parts of one joined stage do not overlap, but their bindings do, and Vulkan judges by those.
static void place_barriers(Arena *arena, Plan *plan) {
  PointerMap writers = {arena}, residents = {arena};
  Dispatch *since = plan->dispatches;
  for (Dispatch *dispatch = since; dispatch < plan->dispatches + plan->dispatch_count; dispatch++) {
    dispatch->must_wait = dispatch->level != since->level;
    for (size_t i = 0; i < dispatch->interface.access_count; i++) {
      const Access *access = &dispatch->interface.accesses[i];
      const Dispatch *writer = pointer_map_get(&writers, access->stage);
      dispatch->must_wait |= writer && writer >= since && writer != dispatch;
      if (access->is_written) pointer_map_set(&writers, access->stage, dispatch);
      if (access->stage->kind != STAGE_RESIDENT || pointer_map_get(&residents, access->stage))
        continue;
      pointer_map_set(&residents, access->stage, access->stage);
      stage_list_add(arena, &plan->residents, access->stage);
    }
    if (dispatch->must_wait) since = dispatch;
  }
}

static void divide_into_jobs(Plan *plan, const Tuning *tuning) {
  double job_steps = 0;
  for (size_t i = 0; tuning->max_job_steps && i < plan->dispatch_count; i++) {
    Dispatch *dispatch = &plan->dispatches[i];
    double steps = dispatch->instances[0]->steps * (double)dispatch->instance_count;
    dispatch->starts_job = i && job_steps + steps > (double)tuning->max_job_steps;
    job_steps = dispatch->starts_job ? steps : job_steps + steps;
  }
}

static Error *write_kernel(Program *program, const Fusion *fusion, const Tuning *tuning,
                           Kernel *out_kernel) {
  size_t folded_loads = program->pool.folded_loads;
  Error *err = shader_write(&program->pool, fusion, tuning, &out_kernel->shader);
  if (err) return err;
  out_kernel->is_general = program->pool.folded_loads == folded_loads;
  if (!preamble_max_instances(&out_kernel->shader, tuning))
    return error_new(ERROR_UNSUPPORTED, "%s needs more than the device's %zu storage buffers",
                     fusion->name, tuning->max_bindings);
  Arena *scratch = arena_create();
  out_kernel->source =
      arena_strdup(program->pool.arena, preamble_complete(scratch, &out_kernel->shader, 1, tuning));
  arena_destroy(scratch);
  return NULL;
}

static Kernel copy_kernel(Arena *arena, const Kernel *twin, const Fusion *fusion) {
  Kernel kernel = {twin->shader, twin->source};
  Shader *shader = &kernel.shader;
  StageList theirs = shader->fusion->stages;
  shader->fusion = fusion;
  shader->operands = arena_copy(arena, shader->operands, shader->operand_count, sizeof(Operand));
  for (Operand *operand = shader->operands; operand < shader->operands + shader->operand_count;
       operand++)
    operand->stage = fusion->stages.items[stage_list_include(arena, &theirs, operand->stage)];
  return kernel;
}

Error *plan_create(Program *program, const Tuning *tuning, Plan **out_plan) {
  Arena *arena = program->pool.arena;
  program_split_reductions(program);
  Fusions fusions =
      program_fuse(program, MIN(MAX_OPERANDS, tuning->max_bindings - FIRST_OPERAND_BINDING - 1));

  if (tuning->joins_lane_loads) fusions_choose_layouts(&program->pool, fusions, tuning->lanes);
  fusions_find_twins(arena, fusions);

  Kernel *kernels = arena_alloc(arena, fusions.count, sizeof *kernels);
  PointerMap writers = {arena};
  Error *err;
  for (size_t i = 0; i < fusions.count; i++) {
    const Fusion *fusion = fusions.items[i];
    if (kernels[fusion->twin].is_general)
      kernels[i] = copy_kernel(arena, &kernels[fusion->twin], fusion);
    else if ((err = write_kernel(program, fusion, tuning, &kernels[i])))
      return err;
    kernels[i].order = i;
    find_level(&kernels[i], &writers);
  }
  qsort(kernels, fusions.count, sizeof *kernels, compare_kernels);

  Plan *plan = arena_alloc(arena, 1, sizeof *plan);
  *plan = (Plan){program, .places = {arena}};
  for (size_t i = 0; i < fusions.count; i++) {
    if (kernels[i].is_dispatched) continue;
    Dispatch dispatch = gather_twins(plan, kernels + i, fusions.count - i, tuning);
    *ARENA_PUSH(arena, plan->dispatches, plan->dispatch_count) = dispatch;
  }
  if (plan->dispatch_count) place_barriers(arena, plan);
  divide_into_jobs(plan, tuning);
  if ((err = plan_allocate(plan, tuning))) return err;
  *out_plan = plan;
  return NULL;
}

const char *dispatch_name(Arena *arena, const Dispatch *dispatch) {
  const char *first = dispatch->instances[0]->fusion->name;
  return dispatch->instance_count > 1
             ? arena_printf(arena, "%s and %zu more", first, dispatch->instance_count - 1)
             : arena_strdup(arena, first);
}

static void describe_kernel(Text *text, Arena *arena, const Plan *plan, const Shader *shader) {
  const StageList *fused = &shader->fusion->fused;
  text_puts(text, "  computes");
  for (size_t i = fused->count; i-- > 0;)
    if (i + 1 == fused->count || strcmp(fused->items[i]->label, fused->items[i + 1]->label) != 0)
      text_printf(text, " %s", fused->items[i]->label);
  text_puts(text, "\n");
  for (size_t i = 0; i < shader->operand_count; i++) {
    const Stage *stage = shader->operands[i].stage;
    const Place *place = pointer_map_get(&plan->places, stage);
    text_printf(text, "    %-6s %s %s", shader->operands[i].name, stage->label,
                shape_describe(arena, &stage->shape, stage->dtype));
    if (place) text_printf(text, ", heap %zu at %zu", place->heap, place->offset_bytes);
    text_puts(text, "\n");
  }
}

const char *plan_describe(Arena *arena, const Plan *plan) {
  Text text = {0};
  for (size_t i = 0; i < plan->heap_count; i++)
    text_printf(&text, "heap %zu: %s\n", i, text_of_size(arena, plan->heap_bytes[i]));
  for (size_t i = 0; i < plan->dispatch_count; i++) {
    const Dispatch *dispatch = &plan->dispatches[i];
    text_printf(&text, "%s\ndispatch %zu: %s, shader %zu, %u x %u x %u groups\n",
                dispatch->starts_job  ? "\nsubmission\n"
                : dispatch->must_wait ? "\nbarrier\n"
                                      : "",
                i, dispatch->instances[0]->kind, dispatch->source, dispatch->groups[0],
                dispatch->groups[1], dispatch->groups[2]);
    for (size_t j = 0; j < dispatch->instance_count; j++)
      describe_kernel(&text, arena, plan, dispatch->instances[j]);
  }
  return text_finish(&text, arena);
}
