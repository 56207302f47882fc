#include "runner/triage/walk.h"

#include <math.h>
#include <string.h>

#include "runner/triage/findings.h"
#include "tank/interpret/ir.h"

typedef struct {
  Arena *arena;
  Walk walk;
  Probe *probe;
  Bindings seen;      // The device's tensor for each value that it has shown.
  IrMap positions;    // In `seen`, by value.
  Arena *step_arena;  // For the dispatches since the last that left nothing partial.
  ProbeDispatch *dispatches;
  size_t dispatch_count;
  size_t index;      // Of the latest dispatch.
  Comparison worst;  // Over its tensors.
} Walker;

// Only values of the function's own block have one meaning, and can be judged.
static bool is_judged(const Walk *walk, MlirValue value) {
  return !mlirValueIsNull(value) && mlirValueIsAOpResult(value) &&
         mlirBlockEqual(mlirOperationGetBlock(mlirOpResultGetOwner(value)), walk->subject.block);
}

static Bindings with_arguments(Arena *arena, const Walk *walk, Bindings reads) {
  Bindings known = {0};
  for (size_t i = 0; i < walk->subject.arguments.count; i++)
    *ARENA_PUSH(arena, known.items, known.count) = walk->subject.arguments.items[i];
  for (size_t i = 0; i < reads.count; i++)
    *ARENA_PUSH(arena, known.items, known.count) = reads.items[i];
  return known;
}

static void remember(Walker *walker, const ProbeTensor *shown) {
  Tensor copy = shown->tensor;
  copy.data = arena_copy(walker->arena, copy.data, tensor_size_bytes(&copy), 1);
  if (!ir_map_find(&walker->positions, shown->value.ptr)) {
    *(size_t *)ir_map_at(&walker->positions, shown->value.ptr) = walker->seen.count;
    (void)ARENA_PUSH(walker->arena, walker->seen.items, walker->seen.count);
  }
  size_t position = *(size_t *)ir_map_find(&walker->positions, shown->value.ptr);
  walker->seen.items[position] = (Binding){shown->value, copy};
}

// Minus infinity is a common mask, so it counts only where it is out of place.
static void note_non_finite(Walker *walker, const Fault *check) {
  const Tensor *got = &check->got.tensor;
  if (walker->walk.first_non_finite || !dtype_info(got->dtype)->is_float) return;
  for (size_t i = 0, count = shape_count(&got->shape); i < count; i++) {
    double value = tensor_f64(got, i);
    if (isfinite(value) || (value < 0 && i != check->comparison.first_non_finite)) continue;
    json_t *found = non_finite_describe(check->kernel->name, got, i);
    json_object_set_new(found, "dispatch", json_integer((json_int_t)walker->index));
    walker->walk.first_non_finite = json_in_arena(walker->arena, found);
    return;
  }
}

// Evaluates `check.got` from `check.reads`, and keeps the first fault.
static Error *judge(Walker *walker, Fault check) {
  Arena *arena = walker->step_arena;
  Bindings known = with_arguments(arena, &walker->walk, check.reads);
  Expectation *expectation;
  Error *err = expect_values(arena, known, &check.got.value, 1, &expectation);
  if (err) return err;
  check.expectation = *expectation;
  check.comparison = expectation_compare(expectation, &check.got.tensor);
  walker->worst.max_abs_error = fmax(walker->worst.max_abs_error, check.comparison.max_abs_error);
  walker->worst.max_ratio = fmax(walker->worst.max_ratio, check.comparison.max_ratio);
  note_non_finite(walker, &check);
  if (check.comparison.matches || walker->walk.fault) return NULL;
  check.dispatches = walker->dispatches;
  check.dispatch_count = walker->dispatch_count;
  check.dispatch_index = walker->index;
  check.reads.items = arena_copy(arena, check.reads.items, check.reads.count, sizeof(Binding));
  walker->walk.fault = arena_copy(arena, &check, 1, sizeof check);
  return NULL;
}

// What a kernel reads must be what was written. A value that no kernel wrote whole, such as the
// result of a loop or a concatenation, is judged when it is first read.
static Error *check_arrival(Walker *walker, const ProbeKernel *kernel, const ProbeTensor *read) {
  if (!is_judged(&walker->walk, read->value)) return NULL;
  const size_t *position = ir_map_find(&walker->positions, read->value.ptr);
  const Tensor *earlier = position ? &walker->seen.items[*position].tensor : NULL;
  if (earlier && tensor_size_bytes(earlier) == tensor_size_bytes(&read->tensor) &&
      memcmp(earlier->data, read->tensor.data, tensor_size_bytes(earlier)) == 0)
    return NULL;
  Error *err =
      judge(walker,
            (Fault){.kernel = kernel, .got = *read, .reads = walker->seen, .is_on_arrival = true});
  remember(walker, read);
  return err;
}

static Error *check_kernel(Walker *walker, const ProbeKernel *kernel) {
  Bindings reads = {0};
  bool reads_partials = false;
  for (const ProbeTensor *read = kernel->reads; read < kernel->reads + kernel->read_count; read++) {
    Error *err = check_arrival(walker, kernel, read);
    if (err) return err;
    if (is_judged(&walker->walk, read->value))
      *ARENA_PUSH(walker->step_arena, reads.items, reads.count) =
          (Binding){read->value, read->tensor};
    else
      reads_partials |= mlirValueIsNull(read->value) || !mlirValueIsABlockArgument(read->value);
  }
  if (!is_judged(&walker->walk, kernel->written.value)) return NULL;
  Error *err = judge(walker, (Fault){.kernel = kernel,
                                     .got = kernel->written,
                                     .reads = reads_partials ? walker->seen : reads});
  remember(walker, &kernel->written);
  return err;
}

// Lets go of the dispatches so far, unless the fault is among them.
static void start_afresh(Walker *walker) {
  const Fault *fault = walker->walk.fault;
  if (fault && fault->dispatches == walker->dispatches)
    arena_adopt(walker->arena, walker->step_arena);
  else
    arena_destroy(walker->step_arena);
  walker->step_arena = NULL;
  walker->dispatches = NULL;
  walker->dispatch_count = 0;
}

static Error *step(Walker *walker) {
  if (!walker->step_arena) walker->step_arena = arena_create();
  ProbeDispatch *dispatch =
      ARENA_PUSH(walker->step_arena, walker->dispatches, walker->dispatch_count);
  Error *err = probe_step(walker->probe, walker->step_arena, dispatch);
  if (err) return err;
  walker->worst = (Comparison){0};
  bool leaves_partials = false;
  for (size_t i = 0; i < dispatch->kernel_count; i++) {
    const ProbeKernel *kernel = &dispatch->kernels[i];
    if ((err = check_kernel(walker, kernel))) return error_wrap(err, "checking %s", kernel->name);
    leaves_partials |= !is_judged(&walker->walk, kernel->written.value);
  }
  json_array_append_new(walker->walk.kernels,
                        json_pack("{so so so so}", "name", json_of_text(dispatch->kernels->name),
                                  "kind", json_of_text(dispatch->kind), "max_abs_error",
                                  json_of_number(walker->worst.max_abs_error), "max_ratio",
                                  json_of_number(walker->worst.max_ratio)));
  const Fault *fault = walker->walk.fault;
  if (!leaves_partials || (fault && fault->dispatch_index == walker->index)) start_afresh(walker);
  return NULL;
}

// The outputs arrive like any other read, at a kernel of no operations.
static Error *check_outputs(Walker *walker) {
  if (!walker->step_arena) walker->step_arena = arena_create();
  Arena *arena = walker->step_arena;
  size_t count;
  const MlirValue *results = subject_results(arena, &walker->walk.subject, &count);
  Error *err = probe_outputs(walker->probe, walker->arena, &walker->walk.outputs);
  for (size_t i = 0; !err && i < count; i++) {
    ProbeKernel *reader = arena_alloc(arena, 1, sizeof *reader);
    reader->name = walker->walk.subject.artifact->outputs[i].name;
    err = check_arrival(walker, reader,
                        &(ProbeTensor){results[i], reader->name, walker->walk.outputs[i]});
  }
  return err;
}

static void close_probe(void *probe) { probe_close(probe); }

Error *walk_kernels(Arena *arena, const Artifact *artifact, const Target *target, Walk *out_walk) {
  Walker walker = {arena, .positions = {{arena}, sizeof(size_t)}};
  Platform platform;
  Error *err = probe_open(artifact, target, artifact->cases->inputs, &walker.probe, &platform);
  if (err) return err;
  arena_defer(arena, close_probe, walker.probe);
  walker.walk.subject =
      subject_of(arena, artifact, probe_module(walker.probe), probe_function(walker.probe));
  walker.walk.kernels = json_in_arena(arena, json_array());
  for (; !err && walker.index < probe_dispatch_count(walker.probe); walker.index++)
    err = step(&walker);
  if (!err) err = check_outputs(&walker);
  start_afresh(&walker);

  // What a wrong kernel leaves, such as a bad index, may stop the rest.
  if (err && !walker.walk.fault) return err;
  error_free(err);
  *out_walk = walker.walk;
  return NULL;
}

// The IR's types may be dynamic, so the host works out the shapes that the results had.
static void add_ops(Arena *arena, const Walk *walk, json_t *culprit) {
  const ProbeKernel *kernel = walk->fault->kernel;
  Bindings results = {0};
  for (size_t i = 0; i < kernel->op_count; i++) {
    MlirValue result = ir_result(kernel->ops[i], 0);
    if (is_judged(walk, result)) ARENA_PUSH(arena, results.items, results.count)->value = result;
  }
  Bindings known = with_arguments(arena, walk, walk->fault->reads);
  error_free(interpret_values(arena, known, (Arithmetic){PRECISION_F64}, results));
  for (size_t i = 0, next = 0; i < kernel->op_count; i++) {
    const Tensor *result =
        is_judged(walk, ir_result(kernel->ops[i], 0)) ? &results.items[next++].tensor : NULL;
    culprit_add_op(culprit, kernel->ops[i], result && result->data ? &result->shape : NULL);
  }
}

json_t *fault_describe(Arena *arena, const Walk *walk) {
  const Fault *fault = walk->fault;
  const ProbeKernel *kernel = fault->kernel;
  json_t *culprit;
  if (fault->is_on_arrival) {
    MlirOperation maker = mlirOpResultGetOwner(fault->got.value);
    culprit = culprit_create(module_op_label(arena, maker), ir_op_name(maker));
    culprit_add_op(culprit, maker, NULL);
  } else {
    culprit = culprit_create(kernel->name, fault->dispatches[fault->dispatch_count - 1].kind);
    json_object_set_new(culprit, "dispatch", json_integer((json_int_t)fault->dispatch_index));
    add_ops(arena, walk, culprit);
    for (size_t i = 0; i < kernel->read_count; i++)
      culprit_add_tensor(culprit, "inputs", &kernel->reads[i].tensor);
  }
  culprit_add_tensor(culprit, "outputs", &fault->got.tensor);
  if (fault->comparison.same_type)
    culprit_set_worst(culprit, &fault->got.tensor, &fault->expectation.expected,
                      fault->comparison.worst);
  return culprit;
}

Error *fault_cut(Arena *arena, const Walk *walk, Artifact *out_piece) {
  const Fault *fault = walk->fault;
  if (fault->is_on_arrival)
    return piece_cut(arena, &walk->subject, fault->reads, &fault->got.value, 1, out_piece);
  const ProbeDispatch *dispatch = &fault->dispatches[fault->dispatch_count - 1];
  Bindings stops = {0};
  MlirValue *outputs = NULL;
  size_t count = 0;
  for (size_t i = 0; i < fault->reads.count; i++)
    *ARENA_PUSH(arena, stops.items, stops.count) = fault->reads.items[i];
  for (size_t i = 0; i < dispatch->kernel_count; i++) {
    const ProbeKernel *kernel = &dispatch->kernels[i];
    if (!is_judged(walk, kernel->written.value)) continue;
    *ARENA_PUSH(arena, outputs, count) = kernel->written.value;
    for (const ProbeTensor *read = kernel->reads; read < kernel->reads + kernel->read_count; read++)
      if (is_judged(walk, read->value))
        *ARENA_PUSH(arena, stops.items, stops.count) = (Binding){read->value, read->tensor};
  }
  return piece_cut(arena, &walk->subject, stops, outputs, count, out_piece);
}
