#include "runner/vulkan/walk.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The device's tensor for a value that it has shown.
typedef struct {
  size_t position;  // In the walker's list.
  void *elements;
  bool is_kept;  // A partial result was made of it, so a later judgement goes back to it.
} Seen;

typedef struct {
  Arena *arena;
  Walk walk;
  Probe *probe;
  Bindings seen;
  IrMap seen_by_value;
  Arena *step_arena;  // For the steps since the last that left nothing partial.
  ProbeStep *steps;
  size_t step_count;
  DispatchScore score;  // Of the latest dispatch.
} Walker;

bool walk_can_judge(const Probe *probe, MlirValue value) {
  return !mlirValueIsNull(value) && mlirValueIsAOpResult(value) &&
         mlirBlockEqual(mlirOperationGetBlock(mlirOpResultGetOwner(value)),
                        ir_block(probe_function(probe), 0));
}

// NULL if the value was never shown, or is forgotten.
static Seen *find_seen(const Walker *walker, MlirValue value) {
  Seen *seen = mlirValueIsNull(value) ? NULL : ir_map_find(&walker->seen_by_value, value.ptr);
  return seen && seen->elements ? seen : NULL;
}

static void free_elements(void *seen) { free(((Seen *)seen)->elements); }

// A fault's judgement may rest on the elements, so from then on they stay.
static void forget(Walker *walker, Seen *seen) {
  if (walker->walk.fault)
    arena_defer(walker->arena, free, seen->elements);
  else
    free(seen->elements);
  seen->elements = NULL;
  Binding *moved = &walker->seen.items[seen->position];
  *moved = walker->seen.items[--walker->seen.count];
  ((Seen *)ir_map_find(&walker->seen_by_value, moved->value.ptr))->position = seen->position;
}

static void remember(Walker *walker, const ProbeTensor *shown) {
  bool is_new = !ir_map_find(&walker->seen_by_value, shown->value.ptr);
  Seen *seen = ir_map_at(&walker->seen_by_value, shown->value.ptr);
  if (is_new) arena_defer(walker->arena, free_elements, seen);
  if (seen->elements) forget(walker, seen);
  size_t size_bytes = tensor_size_bytes(&shown->tensor);
  seen->elements = memcpy(memory_alloc(size_bytes + 1, 1), shown->tensor.data, size_bytes);
  seen->position = walker->seen.count++;
  walker->seen.items[seen->position] =
      (Binding){shown->value, {shown->tensor.dtype, shown->tensor.shape, seen->elements}};
}

// Minus infinity is a common mask, so it counts only where it is out of place.
static void note_non_finite(Walker *walker, const KernelFault *check) {
  const Tensor *got = &check->got.tensor;
  if (walker->walk.first_non_finite.kernel || !dtype_info(got->dtype)->is_float) return;
  for (size_t i = 0, count = shape_count(&got->shape); i < count; i++) {
    double value = tensor_f64(got, i);
    if (isfinite(value) || (value < 0 && i != check->judgement.first_non_finite)) continue;
    walker->walk.first_non_finite = (NonFinite){check->kernel->name, walker->walk.score_count,
                                                shape_describe_index(walker->arena, &got->shape, i),
                                                compare_element_text(walker->arena, got, i)};
    return;
  }
}

// Evaluates `check.got` from `check.reads`, and keeps the first fault.
static Error *judge(Walker *walker, KernelFault check) {
  Walk *walk = &walker->walk;
  Arena *arena = arena_create();
  Error *err =
      judge_tensor(arena, bindings_join(arena, walk->arguments, check.reads), check.got.value,
                   &check.got.tensor, probe_uses_builtin_math(walker->probe), &check.judgement);
  walk->element_count += shape_count(&check.got.tensor.shape);
  walk->bounded_count += check.judgement.bounded_count;
  walker->score.max_abs_error = fmax(walker->score.max_abs_error, check.judgement.max_abs_error);
  walker->score.max_ratio = fmax(walker->score.max_ratio, check.judgement.max_ratio);
  note_non_finite(walker, &check);
  if (check.judgement.is_right || walk->fault) {
    arena_destroy(arena);
    return err;
  }
  arena_adopt(walker->step_arena, arena);
  check.steps = walker->steps;
  check.step_count = walker->step_count;
  check.dispatch_index = walk->score_count;
  check.dispatch = probe_player(walker->probe)->plan->dispatches + walk->score_count;
  check.reads.items = arena_copy(arena, check.reads.items, check.reads.count, sizeof(Binding));
  walk->fault = arena_copy(arena, &check, 1, sizeof check);
  return NULL;
}

// What a kernel reads must be what was written. A value that no kernel wrote whole, such as the
// result of a loop or a concatenation, is judged when it is first read.
static Error *check_arrival(Walker *walker, const ProbeKernel *kernel, const ProbeTensor *read) {
  if (!walk_can_judge(walker->probe, read->value)) return NULL;
  const Seen *seen = find_seen(walker, read->value);
  const Tensor *earlier = seen ? &walker->seen.items[seen->position].tensor : NULL;
  if (earlier && tensor_size_bytes(earlier) == tensor_size_bytes(&read->tensor) &&
      memcmp(earlier->data, read->tensor.data, tensor_size_bytes(earlier)) == 0)
    return NULL;
  Error *err = judge(
      walker,
      (KernelFault){.kernel = kernel, .got = *read, .reads = walker->seen, .is_on_arrival = true});
  remember(walker, read);
  return err;
}

static Error *check_kernel(Walker *walker, const ProbeKernel *kernel) {
  Bindings reads = {0};
  bool reads_partials = false;
  for (const ProbeTensor *read = kernel->reads; read < kernel->reads + kernel->read_count; read++) {
    Error *err = check_arrival(walker, kernel, read);
    if (err) return err;
    if (walk_can_judge(walker->probe, read->value))
      *ARENA_PUSH(walker->step_arena, reads.items, reads.count) =
          (Binding){read->value, read->tensor};
    else
      reads_partials |= mlirValueIsNull(read->value) || !mlirValueIsABlockArgument(read->value);
  }
  if (!walk_can_judge(walker->probe, kernel->written.value)) return NULL;
  Error *err = judge(walker, (KernelFault){.kernel = kernel,
                                           .got = kernel->written,
                                           .reads = reads_partials ? walker->seen : reads});
  remember(walker, &kernel->written);
  return err;
}

// Forgets the tensors that nothing will read or go back to again.
static void forget_reads(Walker *walker, const ProbeStep *step, bool leaves_partials) {
  for (const ProbeKernel *kernel = step->kernels; kernel < step->kernels + step->kernel_count;
       kernel++) {
    for (const ProbeTensor *read = kernel->reads; read < kernel->reads + kernel->read_count;
         read++) {
      Seen *seen = find_seen(walker, read->value);
      if (seen) seen->is_kept |= leaves_partials;
      if (seen && read->is_last_read && !seen->is_kept) forget(walker, seen);
    }
  }
}

// Lets go of the steps so far, unless the fault is among them.
static void start_afresh(Walker *walker) {
  const KernelFault *fault = walker->walk.fault;
  if (fault && fault->steps == walker->steps)
    arena_adopt(walker->arena, walker->step_arena);
  else
    arena_destroy(walker->step_arena);
  walker->step_arena = NULL;
  walker->steps = NULL;
  walker->step_count = 0;
}

static Error *take_step(Walker *walker) {
  if (!walker->step_arena) walker->step_arena = arena_create();
  ProbeStep *step = ARENA_PUSH(walker->step_arena, walker->steps, walker->step_count);
  Error *err = probe_step(walker->probe, walker->step_arena, step);
  if (err) return err;
  walker->score = (DispatchScore){0};
  bool leaves_partials = !step->kernel_count;
  for (size_t i = 0; i < step->kernel_count; i++) {
    const ProbeKernel *kernel = &step->kernels[i];
    if ((err = check_kernel(walker, kernel))) return error_wrap(err, "checking %s", kernel->name);
    leaves_partials |= !walk_can_judge(walker->probe, kernel->written.value);
  }
  forget_reads(walker, step, leaves_partials);

  Walk *walk = &walker->walk;
  bool has_fault = walk->fault && walk->fault->dispatch_index == step->first;
  for (size_t i = step->first; i < step->end; i++) {
    const PlanDispatch *dispatch = &probe_player(walker->probe)->plan->dispatches[i];
    walker->score.name = dispatch->kernels->name;
    walker->score.kind = dispatch->kind;
    *ARENA_PUSH(walker->arena, walk->scores, walk->score_count) = walker->score;
  }
  if (!leaves_partials || has_fault) start_afresh(walker);
  return NULL;
}

// The outputs arrive like any other read, at a kernel of no operations.
static Error *check_outputs(Walker *walker) {
  if (!walker->step_arena) walker->step_arena = arena_create();
  Arena *arena = walker->step_arena;
  MlirOperation end = mlirBlockGetTerminator(ir_block(probe_function(walker->probe), 0));
  Error *err = probe_outputs(walker->probe, walker->arena, &walker->walk.outputs);
  for (size_t i = 0; !err && i < ir_operand_count(end); i++) {
    const Tensor *output = &walker->walk.outputs[i];
    ProbeKernel *reader = arena_alloc(arena, 1, sizeof *reader);
    reader->name = probe_artifact(walker->probe)->outputs[i].name;
    err = check_arrival(walker, reader,
                        &(ProbeTensor){ir_operand(end, i), reader->name, *output, output->dtype,
                                       .place = probe_player(walker->probe)->plan->outputs[i]});
  }
  return err;
}

static size_t count_values(MlirBlock block) {
  size_t count = 0;
  IR_FOR_EACH_OP(op, block) count += ir_result_count(op);
  return count;
}

// With dynamic shapes, a kernel may need the size of a tensor that an earlier one computed. Finding
// all such sizes once keeps each judgement from evaluating the model up to there.
static Bindings add_sizes(Arena *arena, MlirBlock block, Bindings arguments) {
  Bindings sizes = {0};
  IR_FOR_EACH_OP(op, block) {
    if (module_op_is(op, "tensor.dim") && mlirValueIsAOpResult(ir_operand(op, 0)))
      ARENA_PUSH(arena, sizes.items, sizes.count)->value = ir_result(op, 0);
  }
  Error *err = interpret_values(arena, arguments, (Arithmetic){PRECISION_DECLARED}, sizes);
  if (err) sizes.count = 0;  // The judgements that meet this too will say so.
  error_free(err);
  return bindings_join(arena, arguments, sizes);
}

Error *walk_kernels(Arena *arena, Probe *probe, Walk *out_walk) {
  MlirBlock block = ir_block(probe_function(probe), 0);
  Walker walker = {
      arena,
      {add_sizes(arena, block, interpret_bind_arguments(arena, block, probe_arguments(probe)))},
      probe,
      {arena_alloc(arena, count_values(block), sizeof(Binding))},
      {{arena}, sizeof(Seen)}};
  Error *err = NULL;
  while (!err && walker.walk.score_count < probe_player(probe)->plan->dispatch_count)
    err = take_step(&walker);
  if (!err) err = check_outputs(&walker);
  start_afresh(&walker);

  // What a wrong kernel leaves, such as a bad index, may stop the rest.
  if (err && !walker.walk.fault) return err;
  error_free(err);
  *out_walk = walker.walk;
  return NULL;
}

const char *fault_name(Arena *arena, const KernelFault *fault) {
  return fault->is_on_arrival ? module_op_label(arena, mlirOpResultGetOwner(fault->got.value))
                              : fault->kernel->name;
}

const char *fault_describe(Arena *arena, const KernelFault *fault) {
  const char *name = fault_name(arena, fault), *company = "";
  const char *error =
      judgement_describe(arena, &fault->judgement, &fault->got.tensor, fault->got.declared);
  if (fault->is_on_arrival)
    return arena_printf(arena,
                        "%s (%s) is wrong when it reaches %s: %s. One of its own kernels is wrong, "
                        "or another wrote over it.",
                        name, ir_op_name(mlirOpResultGetOwner(fault->got.value)),
                        fault->kernel->name, error);
  if (fault->step_count > 1)
    company = arena_printf(arena,
                           " It is judged together with the %zu dispatches before it, which leave "
                           "only partial results.",
                           fault->dispatch_index - fault->steps[0].first);
  return arena_printf(arena, "The first wrong kernel is %s (%s, dispatch %zu): %s.%s", name,
                      fault->dispatch->kind, fault->dispatch_index, error, company);
}
