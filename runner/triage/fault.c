#include "runner/triage/fault.h"

#include "runner/triage/findings.h"

static void close_probe(void *probe) { probe_close(probe); }

Error *probed_run_open(Arena *arena, const Artifact *artifact, const Target *target,
                       ProbedRun *out_probed) {
  Probe *probe;
  Error *err = probe_open(artifact, target, artifact->cases->inputs, &probe);
  if (err) return err;
  arena_defer(arena, close_probe, probe);
  *out_probed = (ProbedRun){
      probe, parsed_model_of(arena, artifact, probe_module(probe), probe_function(probe))};
  return walk_kernels(arena, probe, &out_probed->walk);
}

// The IR's types may be dynamic, so the host works out the shapes that the results had.
static void add_ops(Arena *arena, const ProbedRun *probed, json_t *culprit) {
  const ProbeKernel *kernel = probed->walk.fault->kernel;
  Bindings results = {0};
  for (size_t i = 0; i < kernel->op_count; i++) {
    MlirValue result = ir_result(kernel->ops[i], 0);
    if (walk_can_judge(probed->probe, result))
      ARENA_PUSH(arena, results.items, results.count)->value = result;
  }
  Bindings known = bindings_join(arena, probed->walk.arguments, probed->walk.fault->reads);
  error_free(interpret_values(arena, known, (Arithmetic){PRECISION_F64}, results));
  for (size_t i = 0, next = 0; i < kernel->op_count; i++) {
    const Tensor *result = walk_can_judge(probed->probe, ir_result(kernel->ops[i], 0))
                               ? &results.items[next++].tensor
                               : NULL;
    culprit_add_op(culprit, kernel->ops[i], result && result->data ? &result->shape : NULL);
  }
}

static json_t *culprit_of(Arena *arena, const ProbedRun *probed) {
  const KernelFault *fault = probed->walk.fault;
  const ProbeKernel *kernel = fault->kernel;
  json_t *culprit;
  if (fault->is_on_arrival) {
    MlirOperation producer = mlirOpResultGetOwner(fault->got.value);
    culprit = culprit_create(fault_name(arena, fault), ir_op_name(producer));
    culprit_add_op(culprit, producer, NULL);
  } else {
    culprit = culprit_create(kernel->name, fault->dispatch->kind);
    json_object_set_new(culprit, "dispatch", json_integer((json_int_t)fault->dispatch_index));
    add_ops(arena, probed, culprit);
    for (size_t i = 0; i < kernel->read_count; i++)
      culprit_add_tensor(culprit, "inputs",
                         &(Tensor){kernel->reads[i].declared, kernel->reads[i].tensor.shape});
  }
  culprit_add_tensor(culprit, "outputs", &(Tensor){fault->got.declared, fault->got.tensor.shape});
  size_t worst = fault->judgement.worst;
  if (worst == NO_ELEMENT) return culprit;
  Tensor expected = judgement_expected(arena, &fault->judgement, fault->got.declared, worst);
  culprit_set_worst(culprit, &fault->got.tensor, worst, compare_element_text(arena, &expected, 0));
  return culprit;
}

void probed_run_report(Arena *arena, const ProbedRun *probed, json_t *findings) {
  const Walk *walk = &probed->walk;
  json_t *kernels = json_array();
  for (const DispatchScore *score = walk->scores; score < walk->scores + walk->score_count; score++)
    json_array_append_new(kernels, json_pack("{so so so so}", "name", json_of_text(score->name),
                                             "kind", json_of_text(score->kind), "max_abs_error",
                                             json_of_number(score->max_abs_error), "max_ratio",
                                             json_of_number(score->max_ratio)));
  json_object_set_new(findings, "kernels", kernels);
  if (walk->fault) json_object_set_new(findings, "culprit", culprit_of(arena, probed));
  const NonFinite *first = &walk->first_non_finite;
  if (!first->kernel) return;
  json_t *found = non_finite_create(first->kernel, first->index, first->value);
  json_object_set_new(found, "dispatch", json_integer((json_int_t)first->dispatch_index));
  json_object_set_new(findings, "first_non_finite", found);
}

Error *probed_run_cut(Arena *arena, const ProbedRun *probed, Artifact *out_piece) {
  const KernelFault *fault = probed->walk.fault;
  if (fault->is_on_arrival)
    return piece_cut(arena, &probed->model, fault->reads, &fault->got.value, 1, out_piece);
  const ProbeStep *step = &fault->steps[fault->step_count - 1];
  Bindings cut_points = {0};
  MlirValue *outputs = NULL;
  size_t count = 0;
  for (size_t i = 0; i < fault->reads.count; i++)
    *ARENA_PUSH(arena, cut_points.items, cut_points.count) = fault->reads.items[i];
  for (size_t i = 0; i < step->kernel_count; i++) {
    const ProbeKernel *kernel = &step->kernels[i];
    if (!walk_can_judge(probed->probe, kernel->written.value)) continue;
    *ARENA_PUSH(arena, outputs, count) = kernel->written.value;
    for (const ProbeTensor *read = kernel->reads; read < kernel->reads + kernel->read_count; read++)
      if (walk_can_judge(probed->probe, read->value))
        *ARENA_PUSH(arena, cut_points.items, cut_points.count) =
            (Binding){read->value, read->tensor};
  }
  return piece_cut(arena, &probed->model, cut_points, outputs, count, out_piece);
}
