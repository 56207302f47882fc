#include "gen/import/steps.h"

#include "tank/artifact/compare.h"
#include "tank/artifact/state.h"
#include "tank/base/text.h"

// ---- Order

// The inputs or the outputs.
typedef struct {
  const char *given_as;
  const Port *ports;
  size_t count;
  const Carry *(*carry_of)(const Artifact *artifact, size_t port);
} Side;

static Error *refuse_count(Arena *arena, const Port *ports, size_t count, const Side *side,
                           size_t given) {
  enum { MAX_LISTED = 12 };
  Text types = {0};
  for (size_t i = 0; i < count && i < MAX_LISTED; i++)
    text_printf(&types, "%s%s", i ? ", " : "",
                shape_describe(arena, &ports[i].shape, ports[i].dtype));
  return error_new(
      ERROR_INPUT, "the function needs %zu %s%s (%s%s)%s, but got %zu", count, side->given_as,
      count == 1 ? "" : "s", text_finish(&types, arena), count > MAX_LISTED ? ", ..." : "",
      count < side->count ? arena_printf(arena, ", or %zu with the carried ones", side->count) : "",
      given);
}

static Error *arrange(Importer *importer, const Side *side, const Tensor *defaults,
                      GivenTensors *given) {
  Arena *arena = importer->arena;
  const Artifact *artifact = &importer->result.artifact;
  given_sort_by_name(given, side->ports, side->count);
  if (given->count == side->count) return NULL;

  Port *plain = NULL;
  size_t count = 0;
  for (size_t i = 0; i < side->count; i++)
    if (!side->carry_of(artifact, i)) *ARENA_PUSH(arena, plain, count) = side->ports[i];
  if (given->count != count) return refuse_count(arena, plain, count, side, given->count);
  given_sort_by_name(given, plain, count);
  Tensor *all = arena_alloc(arena, side->count, sizeof *all);
  for (size_t i = 0, next = 0; i < side->count; i++)
    all[i] = !side->carry_of(artifact, i)   ? given->items[next++]
             : defaults && defaults[i].data ? defaults[i]
                                            : (Tensor){side->ports[i].dtype, side->ports[i].shape};
  *given = (GivenTensors){all, .count = side->count};
  return NULL;
}

Error *steps_arrange(Importer *importer, GivenCase *given) {
  const Artifact *artifact = &importer->result.artifact;
  Side inputs = {"input", artifact->inputs, artifact->input_count, carry_of_input};
  Side outputs = {"golden", artifact->outputs, artifact->output_count, carry_of_output};
  for (size_t i = 0; i < given->step_count; i++) {
    GivenStep *step = &given->steps[i];
    Error *err = arrange(importer, &inputs, importer->buffers, &step->inputs);
    if (!err && step->goldens.count) err = arrange(importer, &outputs, NULL, &step->goldens);
    if (err) return given->step_count > 1 ? error_wrap(err, "step %zu", i) : err;
  }
  return NULL;
}

// ---- One step

typedef struct {
  Importer *importer;
  const Artifact *artifact;
  const Graph *graph;
  bool is_last;

  // The reference's outputs of the step before, and those with open choices taken another way. The
  // carried ones are whole, so each step's memory ends with the next one.
  Arena *scratch;
  Tensor *outputs, *others;
} Walk;

static bool is_compared(const Walk *walk, size_t output) {
  return walk->is_last || !carry_of_output(walk->artifact, output);
}

static Error *check_goldens(const Walk *walk, const Tensor *goldens) {
  Arena *arena = walk->importer->arena;
  for (size_t i = 0; i < walk->artifact->output_count; i++) {
    const Port *port = &walk->artifact->outputs[i];
    const Tensor *golden = &goldens[i];
    bool is_carried = carry_of_output(walk->artifact, i);
    if (!is_compared(walk, i) || (is_carried && !golden->data && walk->graph)) continue;
    if (is_carried && !golden->data)
      return error_new(ERROR_INPUT, "the last step needs goldens for the carried outputs too");
    Port made = {.dtype = port->dtype, .shape = walk->graph ? walk->outputs[i].shape : port->shape};
    if (port_accepts(&made, golden)) continue;
    const char *given = shape_describe(arena, &golden->shape, golden->dtype);
    const char *wanted = shape_describe(arena, &made.shape, made.dtype);
    return walk->graph
               ? error_new(ERROR_INPUT, "golden %zu is %s, but %s is %s", i, given, port->name,
                           wanted)
               : error_new(ERROR_INPUT, "golden %zu is %s, but the function returns %s there", i,
                           given, wanted);
  }
  return NULL;
}

// Once a step has taken an open choice another way, the next steps go on from those other outputs.
static Error *evaluate(Walk *walk, const Tensor *inputs, bool finds_choices, Arena *arena) {
  const Artifact *artifact = walk->artifact;
  Tensor *whole, *others = NULL, *further = NULL;
  Error *err = state_whole_inputs(walk->scratch, artifact, inputs, walk->outputs, &whole);
  if (err) return err;
  if (!finds_choices) {
    walk->others = NULL;
    return graph_evaluate(walk->graph, whole, arena, &walk->outputs);
  }
  err = graph_evaluate_choices(walk->graph, whole, arena, &walk->outputs, &others);
  if (!err && walk->others && artifact->carry_count)
    err = state_whole_inputs(walk->scratch, artifact, inputs, walk->others, &whole)
              ?: graph_evaluate_choices(walk->graph, whole, arena, &others, &further);
  walk->others = further ?: others;
  return err;
}

// Elements that depend on a choice that the framework leaves open are not compared.
static Error *leave_open(Arena *arena, const Tensor *reference, const Tensor *other,
                         Tolerance *tolerance) {
  size_t count = shape_count(&reference->shape);
  bool *is_open;
  Error *err = arena_alloc_large(arena, count, (void **)&is_open);
  if (err) return err;
  for (size_t i = 0; i < count; i++) is_open[i] = !compare_elements(reference, other, i);
  tolerance_set_open(arena, tolerance, is_open, count);
  return NULL;
}

// The reference's outputs that are compared, in memory that lasts.
static Tensor *keep_outputs(const Walk *walk) {
  Arena *arena = walk->importer->arena;
  size_t count = walk->artifact->output_count;
  Tensor *kept = arena_copy(arena, walk->outputs, count, sizeof *kept);
  for (size_t i = 0; !walk->is_last && i < count; i++)
    kept[i].data = is_compared(walk, i)
                       ? arena_copy(arena, kept[i].data, tensor_size_bytes(&kept[i]), 1)
                       : NULL;
  return kept;
}

static Error *take_with_graph(Walk *walk, const GivenStep *given, Case *step,
                              const Tensor **out_reference) {
  Arena *arena = walk->importer->arena, *next = arena_create();
  Error *err = evaluate(walk, step->inputs, given->goldens.count, walk->is_last ? arena : next);
  arena_destroy(walk->scratch);
  walk->scratch = next;
  if (err) return err;
  Tensor *reference = keep_outputs(walk), *goldens = given->goldens.items;
  if (!given->goldens.count) {
    step->goldens = reference;
    return NULL;
  }
  *out_reference = reference;
  Tolerance *tolerances = (Tolerance *)step->tolerances;
  err = check_goldens(walk, goldens);
  for (size_t i = 0; !err && i < walk->artifact->output_count; i++) {
    if (!is_compared(walk, i)) continue;
    if (carry_of_output(walk->artifact, i) && !goldens[i].data) goldens[i] = reference[i];
    if (walk->others) err = leave_open(arena, &reference[i], &walk->others[i], &tolerances[i]);
  }
  return err;
}

// ---- A case

static Error *check_all_or_none(const GivenCase *given) {
  for (size_t i = 1; i < given->step_count; i++)
    if (!given->steps[i].goldens.count != !given->steps->goldens.count)
      return error_new(ERROR_INPUT, "of steps 0 and %zu, only one has goldens; give them for all",
                       i);
  return NULL;
}

static Case *list_steps(Arena *arena, const Artifact *artifact, const GivenCase *given) {
  Case *steps = arena_alloc(arena, given->step_count, sizeof *steps);
  for (size_t k = 0; k < given->step_count; k++) {
    const GivenStep *step = &given->steps[k];
    Tolerance *tolerances = arena_alloc(arena, artifact->output_count, sizeof *tolerances);
    for (size_t i = 0; i < artifact->output_count; i++)
      tolerances[i] = calibrate_unless_fixed(&given->tolerance, artifact->outputs[i].dtype);
    for (size_t i = 0; i < artifact->input_count; i++)
      if (carry_of_input(artifact, i) && !step->inputs.items[i].data)
        step->inputs.items[i] = corner_of_zeros(&artifact->inputs[i]);
    steps[k] = (Case){given->name, step->inputs.items,
                      step->goldens.count ? step->goldens.items : NULL, tolerances};
  }
  return steps;
}

Error *steps_make_case(Importer *importer, const Graph *graph, const GivenCase *given,
                       Case *out_case, const Tensor ***out_references) {
  const Artifact *artifact = &importer->result.artifact;
  size_t count = given->step_count;
  Case *steps = list_steps(importer->arena, artifact, given);
  *out_case = count > 1 ? (Case){given->name, .steps = steps, .step_count = count} : *steps;
  if (count == 1) steps = out_case;
  *out_references = arena_alloc(importer->arena, count, sizeof **out_references);

  Walk walk = {importer, artifact, graph, .scratch = arena_create()};
  Error *err = check_all_or_none(given) ?: state_check_inputs(artifact, out_case);
  for (size_t k = 0; !err && k < count; k++) {
    walk.is_last = k + 1 == count;
    if (graph)
      err = take_with_graph(&walk, &given->steps[k], &steps[k], &(*out_references)[k]);
    else if (steps[k].goldens)
      err = check_goldens(&walk, steps[k].goldens);
    err = step_wrap(out_case, k, err);
  }
  arena_destroy(walk.scratch);
  return err;
}
