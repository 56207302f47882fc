// Each kernel runs as early as its operands allow. Kernels of one *level* need no barrier between
// them, and those of one level that have the same shader become instances of one dispatch.
#include "runner/compiler/assemble.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/glsl/bindings.h"
#include "runner/compiler/glsl/glsl.h"
#include "runner/compiler/ir/index.h"
#include "tank/base/map.h"

typedef struct {
  const BuiltKernel **items;
  size_t count;
  size_t level;
} Batch;

typedef struct {
  Arena *arena;
  Program *program;
  const CompileTarget *target;
  Compilation *compilation;
  Plan *plan;
  PlanTensor **tensors;  // By the stage's position, like the next.
  size_t *buffers;       // Counted from 1, for a stage that memory was made for.
  Map shaders;           // Counted from 1, by digest and number of instances.
} Assembler;

static Stage *stage_of(const BuiltKernel *built, size_t operand) {
  return built->fusion->stages.items[built->kernel->operands[operand].slot];
}

// ---- Buffers and tensors

// The plan outlasts the program.
static const char *copy_text(const Assembler *assembler, const char *text) {
  return arena_strdup(assembler->arena, text);
}

static size_t buffer_of(Assembler *assembler, const Stage *stage) {
  const Stage *memory = stage->home->memory;
  Plan *plan = assembler->plan;
  size_t *number = &assembler->buffers[memory->position];
  if (*number) return *number - 1;
  *number = plan->buffer_count + 1;
  assembler->compilation->constants[plan->buffer_count] =
      (Bytes){memory->data, stage_size_bytes(memory)};
  *ARENA_PUSH(assembler->arena, plan->buffers, plan->buffer_count) =
      (PlanBuffer){copy_text(assembler, memory->label), stage_size_bytes(memory),
                   memory->kind == STAGE_RESIDENT, memory->is_carried};
  return *number - 1;
}

// Without its place, which only a stage that has memory gets.
static PlanTensor *describe(Assembler *assembler, const Stage *stage) {
  PlanTensor **known = &assembler->tensors[stage->position];
  if (*known) return *known;
  PlanTensor tensor = {copy_text(assembler, stage->label),
                       stage->position,
                       stage->dtype,
                       stage->dtype,
                       stage->shape,
                       !stage_is_uploaded(stage) || stage->is_carried,
                       stage->is_kept,
                       .offset_bytes = (size_t)stage->offset * stage->home->element_bytes};
  if (stage->home->element_bytes != dtype_info(stage->dtype)->size_bytes)
    tensor.stored = dtype_info(stage->dtype)->is_float ? DTYPE_F32 : DTYPE_I32;
  memcpy(tensor.strides, stage->strides, sizeof tensor.strides);
  memcpy(tensor.blocks, stage->blocks, sizeof tensor.blocks);
  assembler->compilation->origins[stage->position] = stage->origin;
  return *known = arena_copy(assembler->arena, &tensor, 1, sizeof tensor);
}

static void add_tensor(Assembler *assembler, PlanTensors *list, const Stage *stage) {
  PlanTensor *tensor = describe(assembler, stage);
  tensor->buffer = buffer_of(assembler, stage);
  for (size_t i = 0; i < list->count; i++)
    if (list->items[i] == tensor) return;
  *ARENA_PUSH(assembler->arena, list->items, list->count) = tensor;
}

static const PlanTensor **describe_all(Assembler *assembler, StageList stages) {
  const PlanTensor **tensors = arena_alloc(assembler->arena, stages.count, sizeof *tensors);
  for (size_t i = 0; i < stages.count; i++) {
    describe(assembler, stages.items[i])->buffer = buffer_of(assembler, stages.items[i]);
    tensors[i] = describe(assembler, stages.items[i]);
  }
  return tensors;
}

// The result of an update in place depends on what was there, so that counts as read.
static PlanKernel describe_kernel(Assembler *assembler, const BuiltKernel *built) {
  const Fusion *fusion = built->fusion;
  size_t site_count = built->kernel->site_count;
  CheckSite *sites = arena_copy(assembler->arena, built->kernel->sites, site_count, sizeof *sites);
  for (size_t i = 0; i < site_count; i++) sites[i].text = copy_text(assembler, sites[i].text);
  PlanKernel kernel = {copy_text(assembler, fusion->name), .sites = sites,
                       .site_count = site_count};
  for (size_t i = fusion->fused.count; i-- > 0;) {
    const Stage *stage = fusion->fused.items[i];
    *ARENA_PUSH(assembler->arena, kernel.computed.items, kernel.computed.count) =
        describe(assembler, stage->body->kind == EXPR_STORE ? stage->home : stage);
  }
  for (size_t i = 0; i < built->kernel->operand_count; i++)
    if (!built->kernel->operands[i].is_written)
      add_tensor(assembler, &kernel.reads, stage_of(built, i));
  Expr *body = fusion->body;
  ExprList stores = fusion_stores(&body);
  for (size_t i = 0; i < stores.count; i++) {
    const Stage *written = stores.items[i]->stage;
    add_tensor(assembler, &kernel.writes, written);
    if (written->kind == STAGE_REUSED) add_tensor(assembler, &kernel.reads, written->base);
  }
  return kernel;
}

// ---- Levels and batches

// For one stage's memory, the first levels after all its writers and after all its readers so far.
typedef struct {
  size_t after_writes, after_reads;
} Hazards;

// The parts of a joined stage do not overlap, so they need not wait for each other.
static size_t find_level(const BuiltKernel *built, Hazards *by_memory, size_t level) {
  const Kernel *kernel = built->kernel;
  for (size_t i = 0; i < kernel->operand_count; i++) {
    const Stage *stage = stage_of(built, i);
    const Hazards *hazards = &by_memory[stage->memory->position];
    if (kernel->operands[i].is_written && stage->kind != STAGE_REUSED) continue;
    level = MAX(level, hazards->after_writes);
    if (kernel->operands[i].is_written) level = MAX(level, hazards->after_reads);
  }
  for (size_t i = 0; i < kernel->operand_count; i++) {
    Hazards *hazards = &by_memory[stage_of(built, i)->memory->position];
    size_t *after = kernel->operands[i].is_written ? &hazards->after_writes : &hazards->after_reads;
    *after = MAX(*after, level + 1);
  }
  return level;
}

// How many instances fit in the device's bindings. 0 if not even one does.
static size_t count_max_instances(const Kernel *kernel, const CompileTarget *target) {
  if (target_uses_pointers(target)) return MAX_WORKGROUPS;
  size_t bindings = 0;
  bool must_be_alone = !target->device.has_buffer_arrays;
  for (size_t i = 0; i < kernel->operand_count; i++) {
    bindings += kernel->operands[i].binding_count;
    must_be_alone |=
        kernel->operands[i].binding_count > 1 || kernel->operands[i].views & VIEW_TEXELS;
  }
  size_t count = (target->device.max_bindings - FIRST_OPERAND_BINDING) / MAX(bindings, 1);
  return MIN(count, must_be_alone ? 1 : MAX_WORKGROUPS);
}

static int compare_batches(const void *first, const void *second) {
  const Batch *a = first, *b = second;
  if (a->level != b->level) return a->level < b->level ? -1 : 1;
  return a->items[0] < b->items[0] ? -1 : 1;
}

// No kernel moves into a loop, out of one, or past one.
static Batch *form_batches(Assembler *assembler, const BuiltKernel *kernels, size_t count,
                           size_t *out_count) {
  Arena *arena = assembler->arena;
  Hazards *hazards = arena_alloc(arena, assembler->program->stages.count, sizeof *hazards);
  Batch *batches = arena_alloc(arena, count, sizeof *batches);
  Map open = {arena};
  *out_count = 0;
  for (size_t i = 0, lowest = 0, level_count = 0; i < count; i++) {
    const BuiltKernel *built = &kernels[i];
    if (i && built->fusion->stage->loop != kernels[i - 1].fusion->stage->loop) lowest = level_count;
    size_t level = find_level(built, hazards, lowest);
    level_count = MAX(level_count, level + 1);
    MapEntry *entry = map_entry(&open, arena_printf(arena, "%s %zu %" PRId64, built->digest.hex,
                                                    level, built->kernel->workgroup_count));
    Batch *batch = entry->value;
    if (!batch || batch->count == count_max_instances(built->kernel, assembler->target))
      batch = entry->value = &batches[(*out_count)++];
    batch->level = level;
    *ARENA_PUSH(arena, batch->items, batch->count) = built;
  }
  qsort(batches, *out_count, sizeof *batches, compare_batches);
  return batches;
}

// ---- Dispatches

static size_t find_shader(Assembler *assembler, const Batch *batch) {
  Arena *arena = assembler->arena;
  Plan *plan = assembler->plan;
  Compilation *compilation = assembler->compilation;
  const BuiltKernel *built = batch->items[0];
  bool uses_pointers = target_uses_pointers(assembler->target);
  size_t count = uses_pointers ? 1 : batch->count;  // Only arrays of bindings have a length.
  MapEntry *entry =
      map_entry(&assembler->shaders, arena_printf(arena, "%s %zu", built->digest.hex, count));
  if (entry->number) return entry->number - 1;
  if (built->listing)
    *ARENA_PUSH(arena, compilation->listings, compilation->listing_count) =
        (PassListing){arena_printf(arena, "shader_%zu.txt", plan->shader_count), built->listing};
  *ARENA_PUSH(arena, plan->shaders, plan->shader_count) = (PlanShader){
      count == 1 ? built->glsl : glsl_print(arena, built->kernel, uses_pointers, count),
      .needs_full_subgroups = built->kernel->matrix != NULL};
  entry->number = plan->shader_count;
  return plan->shader_count - 1;
}

typedef struct {
  PlanAccess *items;
  size_t count;
} Accesses;

static void add_accesses(Assembler *assembler, Accesses *accesses, const BuiltKernel *built,
                         size_t index, PlanAccess access) {
  const Operand *operand = &built->kernel->operands[index];
  access.buffer = buffer_of(assembler, stage_of(built, index));
  access.is_written = operand->is_written;
  for (size_t i = 0; i < operand->binding_count; i++, access.element++) {
    access.offset_bytes = i * operand->binding_bytes;
    access.size_bytes = i + 1 < operand->binding_count
                            ? operand->binding_bytes
                            : plan_pad(operand->size_bytes) - access.offset_bytes;
    *ARENA_PUSH(assembler->arena, accesses->items, accesses->count) = access;
  }
}

static void bind_operands(Assembler *assembler, const Batch *batch, PlanDispatch *dispatch) {
  const Kernel *kernel = batch->items[0]->kernel;
  bool uses_pointers = target_uses_pointers(assembler->target);
  size_t words = glsl_argument_count(kernel, uses_pointers);
  Accesses accesses = {0};
  for (size_t i = 0; i < kernel->operand_count; i++) {
    unsigned views = uses_pointers ? 0 : kernel->operands[i].views;
    for (uint32_t n = 0; n < batch->count; n++) {
      const BuiltKernel *built = batch->items[n];
      size_t address_word = n * words + kernel->parameter_count + 2 * i;
      if (uses_pointers)
        add_accesses(assembler, &accesses, built, i,
                     (PlanAccess){ACCESS_POINTER, .address_word = address_word});
      if (views & ~(unsigned)VIEW_TEXELS)
        add_accesses(assembler, &accesses, built, i,
                     (PlanAccess){ACCESS_STORAGE, glsl_binding(i), n});
      if (views & VIEW_TEXELS)
        add_accesses(assembler, &accesses, built, i,
                     (PlanAccess){ACCESS_TEXELS, glsl_binding(i) + 1});
    }
  }
  int32_t *arguments = arena_alloc(assembler->arena, batch->count * words, sizeof *arguments);
  for (size_t n = 0; n < batch->count; n++)
    for (size_t i = 0; i < kernel->parameter_count; i++)
      arguments[n * words + i] = batch->items[n]->kernel->parameters[i].value;
  dispatch->accesses = accesses.items;
  dispatch->access_count = accesses.count;
  dispatch->arguments = arguments;
  dispatch->argument_count = batch->count * words;
}

static PlanDispatch make_dispatch(Assembler *assembler, const Batch *batch) {
  const BuiltKernel *first = batch->items[0];
  int64_t workgroups = first->kernel->workgroup_count;
  PlanKernel *kernels = arena_alloc(assembler->arena, batch->count, sizeof *kernels);
  for (size_t i = 0; i < batch->count; i++)
    kernels[i] = describe_kernel(assembler, batch->items[i]);
  const char *name = kernels->name;
  PlanDispatch dispatch = {
      find_shader(assembler, batch),
      {(uint32_t)MIN(workgroups, MAX_WORKGROUPS), (uint32_t)divide_up(workgroups, MAX_WORKGROUPS),
       (uint32_t)batch->count},
      .name = batch->count > 1
                  ? arena_printf(assembler->arena, "%s and %zu more", name, batch->count - 1)
                  : name,
      .kind = fusion_kind(&assembler->program->pool, first->fusion),
      .form = first->form->name,
      .kernels = kernels};
  bind_operands(assembler, batch, &dispatch);
  return dispatch;
}

// ---- What stands between dispatches

// Parts of one joined stage do not overlap, but their bindings do, and Vulkan judges by those.
static void place_barriers(Assembler *assembler, const Batch *batches) {
  Plan *plan = assembler->plan;
  size_t *after_writer = arena_alloc(assembler->arena, plan->buffer_count, sizeof *after_writer);
  for (size_t i = 0, since = 0; i < plan->dispatch_count; i++) {
    PlanDispatch *dispatch = &plan->dispatches[i];
    dispatch->must_wait = batches[i].level != batches[since].level;
    for (size_t k = 0; k < dispatch->access_count; k++)
      dispatch->must_wait |= after_writer[dispatch->accesses[k].buffer] > since;
    for (size_t k = 0; k < dispatch->access_count; k++)
      if (dispatch->accesses[k].is_written) after_writer[dispatch->accesses[k].buffer] = i + 1;
    if (dispatch->must_wait) since = i;
  }
}

// Has the plan's loop for `loop`, and those around it, reach to dispatch `index`.
static void extend_loops(Assembler *assembler, PointerMap *known, const StageLoop *loop,
                         size_t index) {
  if (!loop) return;
  extend_loops(assembler, known, loop->parent, index);
  Plan *plan = assembler->plan;
  size_t *number = pointer_map_get(known, loop);
  if (!number) {
    number = arena_copy(assembler->arena, &plan->loop_count, 1, sizeof *number);
    pointer_map_set(known, loop, number);
    size_t condition = loop->steps == UNCOUNTED ? buffer_of(assembler, loop->values.items[0]) : 0;
    *ARENA_PUSH(assembler->arena, plan->loops, plan->loop_count) =
        (PlanLoop){index, .steps = loop->steps, .condition = condition};
  }
  plan->loops[*number].end = index + 1;
}

// The operations that one invocation surely does. A loop whose steps depend on the data counts
// once, since its upper bound may be far too high: all of a batch's ids, for a bag that has a few.
static double count_operations(const Block *block) {
  double count = 0;
  for (size_t i = 0; i < block->count; i++) {
    const Instruction *instruction = block->items[i];
    bool repeats = instruction->opcode == KERNEL_LOOP && !instruction->is_dynamic;
    count += MAX(instruction->type.width, 1) +
             (repeats ? instruction->steps : 1) * count_operations(&instruction->body);
  }
  return count;
}

static double certain_steps(const Kernel *kernel) {
  enum { OPERATIONS_PER_STEP = 32 };
  return (double)(kernel->workgroup_count * kernel->workgroup_size) *
         count_operations(&kernel->body) / OPERATIONS_PER_STEP;
}

// A part with too few workgroups to fill even a small GPU would take no less time.
static uint32_t count_parts(const PlanDispatch *dispatch, double jobs) {
  enum { MIN_WORKGROUPS = 16, MAX_PARTS = 4096 };
  const uint32_t *size = dispatch->workgroups;
  double most = fmin(size[0], floor((double)size[0] * size[1] * size[2] / MIN_WORKGROUPS));
  return (uint32_t)fmax(1, fmin(ceil(jobs), fmin(most, MAX_PARTS)));
}

// A dispatch that may exceed a job's limit gets a job to itself. One that surely does gets several.
static void divide_into_jobs(Assembler *assembler, const Batch *batches) {
  PointerMap loops = {assembler->arena};
  double job_steps = 0, max_steps = (double)assembler->target->device.max_job_steps;
  for (size_t i = 0; i < assembler->plan->dispatch_count; i++) {
    const BuiltKernel *first = batches[i].items[0];
    const StageLoop *loop = first->fusion->stage->loop;
    PlanDispatch *dispatch = &assembler->plan->dispatches[i];
    double instances = max_steps ? (double)batches[i].count : 0;
    double certain = certain_steps(first->kernel) * instances;
    double steps = fmax(certain, kernel_steps(first->kernel) * instances);
    dispatch->part_count = max_steps ? count_parts(dispatch, certain / max_steps) : 1;
    bool starts_job = i && (job_steps + steps > max_steps ||
                            loop != batches[i - 1].items[0]->fusion->stage->loop);
    dispatch->starts_job = starts_job;
    job_steps = starts_job ? steps : job_steps + steps;
    extend_loops(assembler, &loops, loop, i);
  }
}

Error *assemble(Arena *arena, Program *program, const BuiltKernel *kernels, size_t count,
                const CompileTarget *target, Compilation *compilation) {
  for (size_t i = 0; i < count; i++)
    if (!count_max_instances(kernels[i].kernel, target))
      return error_new(ERROR_UNSUPPORTED, "%s needs more than the device's %zu storage buffers",
                       kernels[i].fusion->name, target->device.max_bindings);
  Plan *plan = &compilation->plan;
  size_t stage_count = program->stages.count, batch_count;
  compilation->origins = arena_alloc(arena, stage_count, sizeof(MlirValue));
  compilation->constants = arena_alloc(arena, stage_count, sizeof(Bytes));
  Assembler assembler = {arena,
                         program,
                         target,
                         compilation,
                         plan,
                         arena_alloc(arena, stage_count, sizeof(PlanTensor *)),
                         arena_alloc(arena, stage_count, sizeof(size_t)),
                         {arena}};
  plan->inputs = describe_all(&assembler, program->inputs);
  plan->input_count = program->inputs.count;
  Batch *batches = form_batches(&assembler, kernels, count, &batch_count);
  for (size_t i = 0; i < batch_count; i++) {
    PlanDispatch dispatch = make_dispatch(&assembler, &batches[i]);
    *ARENA_PUSH(arena, plan->dispatches, plan->dispatch_count) = dispatch;
  }
  plan->outputs = describe_all(&assembler, program->outputs);
  plan->output_count = program->outputs.count;
  place_barriers(&assembler, batches);
  divide_into_jobs(&assembler, batches);
  return plan_allocate(arena, plan, target->device.max_allocation_bytes);
}
