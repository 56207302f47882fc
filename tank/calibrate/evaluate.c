#include "tank/calibrate/evaluate.h"

#include <math.h>
#include <sys/param.h>

#include "tank/artifact/compare.h"
#include "tank/artifact/state.h"
#include "tank/calibrate/decisions.h"
#include "tank/calibrate/noise.h"

enum {
  MIN_SAMPLES = 2,
  MIN_BUILTIN_SAMPLES = 4,  // One for each way in which a driver's functions may err.
  MIN_HALF_DECODER_SAMPLES = 6,
  // The fewest errors to measure for each result. A result with few elements needs more samples.
  WANTED_ERRORS = 8,
  TIE_TRIALS = 20,
};

// In units of Arithmetic.work, each of which takes about a nanosecond.
// Samples beyond MIN_SAMPLES are taken while the total work stays below this.
#define SPARE_WORK 1e7
#define LONG_WORK 1e8  // An evaluation with this much work reports its progress.

// The evaluations give the same values in the same order: the results, then the choices, and then
// their sources.
typedef struct {
  Arena *arena;
  const EvaluationRequest *request;
  Decisions decisions;
  size_t result_count;
  Bindings exact;
  Bindings samples[MAX_SAMPLES];
  size_t sample_count;
} Calibration;

static Bindings copy_bindings(Arena *arena, const Binding *items, size_t count) {
  return (Bindings){arena_copy(arena, items, count, sizeof *items), count};
}

static void add_values(Arena *arena, Bindings *list, Values values) {
  for (size_t i = 0; i < values.count; i++)
    ARENA_PUSH(arena, list->items, list->count)->value = values.items[i];
}

static Arithmetic arithmetic_of(const Calibration *calibration, Precision precision) {
  return (Arithmetic){precision, .pinned = &calibration->decisions.pinned};
}

static bool is_carried(const Calibration *calibration, size_t index) {
  const Artifact *artifact = calibration->request->artifact;
  return artifact && carry_of_output(artifact, index);
}

// Whether it is a language model that keeps its cache in f16 or bf16. Most of the rounding error in
// its logits moves the whole row together, so one sample measures one error, and not one for each
// logit. It therefore needs more samples. A model in f32 does not, since there the samples add less
// exactly than devices do, which already leaves a margin.
static bool is_half_decoder(const Artifact *artifact) {
  for (size_t i = 0; artifact && artifact->decoder && i < artifact->carry_count; i++)
    if (dtype_is_half(artifact->inputs[artifact->carries[i].input].dtype)) return true;
  return false;
}

static size_t count_samples(const Calibration *calibration, double work) {
  const EvaluationRequest *request = calibration->request;
  if (request->previous.exact) return request->previous.sample_count;
  double fewest = request->builtin_math                ? MIN_BUILTIN_SAMPLES
                  : is_half_decoder(request->artifact) ? MIN_HALF_DECODER_SAMPLES
                                                       : MIN_SAMPLES;
  work *= (double)MAX(request->step_count, 1);
  size_t count = (size_t)fmin(MAX_SAMPLES, fmax(fewest, SPARE_WORK / work));
  for (size_t i = 0; i < calibration->result_count; i++) {
    const Tensor *result = &calibration->exact.items[i].tensor;
    if (dtype_info(result->dtype)->is_float && shape_count(&result->shape))
      count = MAX(count, howmany(WANTED_ERRORS, shape_count(&result->shape)));
  }
  return count;
}

// `got` holds the values from number `first` on.
static Error *check_shapes(const Calibration *calibration, size_t first, Bindings got) {
  for (size_t i = 0; i < got.count; i++)
    if (!is_carried(calibration, first + i) &&
        !shape_equal(&calibration->exact.items[first + i].tensor.shape, &got.items[i].tensor.shape))
      return error_new(ERROR_UNSUPPORTED, "rounding decides the size of a tensor");
  return NULL;
}

// `previous` is what the same evaluation gave in the step before, or NULL.
static Error *bind_arguments(const Calibration *calibration, Arena *arena, const Tensor *previous,
                             Bindings *out_arguments) {
  const EvaluationRequest *request = calibration->request;
  const Tensor *arguments = request->arguments;
  if (request->artifact) {
    Tensor *inputs;
    Error *err = state_whole_inputs(arena, request->artifact, arguments, previous, &inputs);
    if (err) return err;
    arguments = artifact_arguments(arena, request->artifact, inputs);
  }
  *out_arguments = interpret_bind_arguments(arena, ir_block(request->function, 0), arguments);
  return NULL;
}

// Fills in `wanted`, which starts with the results. Caches are large, so only their corners are
// kept after the evaluation.
static Error *run(const Calibration *calibration, const Tensor *previous, Bindings known,
                  Arithmetic arithmetic, Bindings wanted) {
  bool has_carries = calibration->request->artifact;
  Arena *arena = has_carries ? arena_create() : calibration->arena;
  Bindings arguments = {0};
  Error *err =
      bind_arguments(calibration, arena, previous, &arguments)
          ?: interpret_values(arena, bindings_join(arena, arguments, known), arithmetic, wanted);
  if (!has_carries) return err;
  for (size_t i = 0; !err && i < wanted.count; i++) {
    Tensor *tensor = &wanted.items[i].tensor;
    err = is_carried(calibration, i)
              ? corner_cut(calibration->arena, tensor, tensor)
              : interpret_round(calibration->arena, tensor, tensor->dtype, tensor);
  }
  arena_destroy(arena);
  return err;
}

static Error *evaluate(Calibration *calibration) {
  const EvaluationRequest *request = calibration->request;
  double work = 1;
  Arithmetic arithmetic = arithmetic_of(calibration, PRECISION_UNROUNDED);
  arithmetic.work = &work;
  Error *err =
      run(calibration, request->previous.exact, (Bindings){0}, arithmetic, calibration->exact);
  if (err) return err;
  calibration->sample_count = count_samples(calibration, work);
  arithmetic =
      arithmetic_of(calibration, request->builtin_math ? PRECISION_UNROUNDED : PRECISION_DEVICE);
  arithmetic.builtin_math = request->builtin_math;
  for (size_t i = 0; !err && i < calibration->sample_count; i++) {
    if (work >= LONG_WORK)
      progress_note(request->progress, "Calibrating: evaluation %zu of %zu", i + 2,
                    calibration->sample_count + 1);
    arithmetic.seed = i;
    Bindings got = calibration->samples[i] =
        copy_bindings(calibration->arena, calibration->exact.items, calibration->exact.count);
    err = run(calibration, request->previous.samples[i], (Bindings){0}, arithmetic, got)
              ?: check_shapes(calibration, 0, got);
  }
  return err;
}

// The evaluations of value number `index`.
static Evaluations evaluations_of(const Calibration *calibration, size_t index) {
  const Binding *exact = &calibration->exact.items[index];
  Tensor *samples = arena_alloc(calibration->arena, calibration->sample_count, sizeof *samples);
  for (size_t k = 0; k < calibration->sample_count; k++)
    samples[k] = calibration->samples[k].items[index].tensor;
  return (Evaluations){ir_dtype(exact->value), &exact->tensor, samples, calibration->sample_count};
}

// ---- Near ties

// A value that choices depend on (see Decisions), and its perturbed copy for one trial.
typedef struct {
  const Tensor *exact;
  double *radii;  // How far each element may move.
  double *moved;
} Source;

// Each element may move by about 2.5 times the noise. Two can move toward each other, so this finds
// ties with a gap of up to about 5 times the noise.
static Error *open_source(const Calibration *calibration, size_t index, Binding *binding,
                          Source *out_source) {
  Evaluations evaluations = evaluations_of(calibration, index);
  Source source = {evaluations.exact};
  *binding = (Binding){calibration->exact.items[index].value, {DTYPE_F64, source.exact->shape}};
  Error *err = tensor_alloc(calibration->arena, &(Tensor){DTYPE_F64, source.exact->shape},
                            (void **)&source.radii);
  if (err || (err = tensor_alloc(calibration->arena, &binding->tensor, (void **)&source.moved)))
    return err;
  double noise = noise_measure(&evaluations, &(Tolerance){0});
  for (size_t i = 0, count = shape_count(&source.exact->shape); i < count; i++) {
    double value = tensor_f64(source.exact, i), error = 0;
    for (size_t k = 0; k < evaluations.sample_count; k++)
      error = fmax(error, fabs(tensor_f64(&evaluations.samples[k], i) - value));
    double radius =
        2.5 * noise + 2 * error + dtype_info(evaluations.dtype)->epsilon / 2 * fabs(value);
    source.radii[i] = isfinite(radius) ? radius : 0;
  }
  *out_source = source;
  return NULL;
}

// Each element goes up or down at random, and in the next trial the other way.
static void move_source(const Source *source, uint64_t seed, size_t trial) {
  for (size_t i = 0, count = shape_count(&source->exact->shape); i < count; i++) {
    bool goes_up = (arithmetic_hash(seed + i) >> (63 - trial / 2) ^ trial) & 1;
    source->moved[i] = tensor_f64(source->exact, i) + (goes_up ? 1 : -1) * source->radii[i];
  }
}

// Gives `others` each element of `got` that differs from the exact choice.
static bool take_differences(Bindings exact, const Binding *got, Bindings others) {
  bool has_any = false;
  for (size_t k = 0; k < exact.count; k++) {
    const Tensor *from = &got[k].tensor, *to = &others.items[k].tensor;
    for (size_t i = 0, count = shape_count(&to->shape); i < count; i++) {
      if (compare_elements(&exact.items[k].tensor, from, i)) continue;
      has_any = true;
      if (dtype_info(to->dtype)->is_float)
        dtype_store_f64(to->dtype, (void *)to->data, i, tensor_f64(from, i));
      else
        dtype_store_i64(to->dtype, (void *)to->data, i, tensor_i64(from, i));
    }
  }
  return has_any;
}

// A copy of the choices, in which each element that some trial flipped has its flipped value. Empty
// if none was flipped.
static Error *find_other_choices(const Calibration *calibration, Bindings *out_others) {
  Arena *arena = calibration->arena;
  size_t first = calibration->result_count, source_count = calibration->decisions.sources.count;
  Bindings exact = {calibration->exact.items + first, calibration->decisions.choices.count};
  Bindings others = copy_bindings(arena, exact.items, exact.count);
  Bindings known = {0};
  Source *sources = arena_alloc(arena, source_count, sizeof *sources);
  const Evaluated *previous = &calibration->request->previous;
  Error *err = bind_arguments(calibration, arena, previous->exact, &known);
  for (size_t k = 0; !err && k < exact.count; k++)
    err = interpret_round(arena, &exact.items[k].tensor, exact.items[k].tensor.dtype,
                          &others.items[k].tensor);
  for (size_t k = 0; !err && k < source_count; k++)
    err = open_source(calibration, first + exact.count + k,
                      ARENA_PUSH(arena, known.items, known.count), &sources[k]);

  bool has_any = false;
  for (size_t trial = 0; !err && source_count && trial < TIE_TRIALS; trial++) {
    Arena *scratch = arena_create();
    Bindings got = copy_bindings(scratch, exact.items, exact.count);
    for (size_t k = 0; k < source_count; k++) move_source(&sources[k], arithmetic_hash(k), trial);
    err = interpret_values(scratch, known, arithmetic_of(calibration, PRECISION_UNROUNDED), got);
    if (!err) err = check_shapes(calibration, first, got);
    if (!err) has_any |= take_differences(exact, got.items, others);
    arena_destroy(scratch);
  }
  // The near ties of earlier steps may decide this one's choices.
  if (!err && previous->other) {
    Bindings got = copy_bindings(arena, exact.items, exact.count);
    err = bind_arguments(calibration, arena, previous->other, &known)
              ?: interpret_values(arena, known, arithmetic_of(calibration, PRECISION_UNROUNDED), got)
              ?: check_shapes(calibration, first, got);
    if (!err) has_any |= take_differences(exact, got.items, others);
  }
  for (size_t k = 0; !err && k < calibration->sample_count; k++)
    has_any |= take_differences(exact, calibration->samples[k].items + first, others);
  *out_others = has_any ? others : (Bindings){0};
  return err;
}

// The results in f64, had the near ties of this step and the earlier ones gone the other way. None
// if there are no such ties.
static Error *evaluate_other_choices(const Calibration *calibration, Bindings *out_results) {
  Arena *arena = calibration->arena;
  const Evaluated *previous = &calibration->request->previous;
  Bindings others = {0};
  Error *err =
      calibration->decisions.choices.count ? find_other_choices(calibration, &others) : NULL;
  if (err || (!others.count && !previous->other)) return err;
  Bindings known = bindings_join(arena, others, (Bindings){0});
  for (size_t i = 0; !previous->other && i < calibration->exact.count; i++) {
    const Binding *exact = &calibration->exact.items[i];
    if (!is_carried(calibration, i) &&
        !ir_map_find(&calibration->decisions.dependent, exact->value.ptr))
      *ARENA_PUSH(arena, known.items, known.count) = *exact;
  }
  *out_results = copy_bindings(arena, calibration->exact.items, calibration->result_count);
  return run(calibration, previous->other ?: previous->exact, known,
             arithmetic_of(calibration, PRECISION_UNROUNDED), *out_results)
             ?: check_shapes(calibration, 0, *out_results);
}

// ---- The whole

static Tensor *results_among(const Calibration *calibration, Bindings values) {
  Tensor *results = arena_alloc(calibration->arena, calibration->result_count, sizeof *results);
  for (size_t i = 0; i < calibration->result_count; i++) results[i] = values.items[i].tensor;
  return results;
}

Error *evaluate_call(Arena *arena, const EvaluationRequest *request, Evaluated *out_evaluated) {
  MlirBlock block = ir_block(request->function, 0);
  MlirOperation end = mlirBlockGetTerminator(block);
  Calibration calibration = {arena, request, decisions_find(arena, block, request->builtin_math),
                             ir_operand_count(end)};
  *out_evaluated = (Evaluated){0};
  if (request->builtin_math && !calibration.decisions.has_builtins) return NULL;
  if (!module_op_is(end, "func.return"))
    return error_new(ERROR_UNSUPPORTED, "the host cannot evaluate %s", ir_op_name(end));
  for (size_t i = 0; i < calibration.result_count; i++)
    ARENA_PUSH(arena, calibration.exact.items, calibration.exact.count)->value = ir_operand(end, i);
  add_values(arena, &calibration.exact, calibration.decisions.choices);
  add_values(arena, &calibration.exact, calibration.decisions.sources);

  Bindings others = {0};
  Error *err = evaluate(&calibration) ?: evaluate_other_choices(&calibration, &others);
  if (err) return err;
  out_evaluated->exact = results_among(&calibration, calibration.exact);
  out_evaluated->sample_count = calibration.sample_count;
  for (size_t i = 0; i < calibration.sample_count; i++)
    out_evaluated->samples[i] = results_among(&calibration, calibration.samples[i]);
  if (others.count) out_evaluated->other = results_among(&calibration, others);
  return NULL;
}
