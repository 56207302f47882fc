#include "gen/onnx/bounds.h"

#include <inttypes.h>

// The search ends after this many steps of translation, and what is still fixed then stays so.
enum { MAX_SEARCH_STEPS = 1 << 23 };

typedef struct {
  Program *program;
  size_t steps;
  const char **warnings;
  size_t warning_count;
} Search;

static Dimension *dimension_at(const Search *search, size_t index) {
  const Map *dimensions = &search->program->inputs.dimensions;
  return index < dimensions->count ? dimensions->entries[index].value : NULL;
}

static bool is_fixed(const Dimension *dimension) {
  return dimension->min == dimension->max && !dimension->tied_to;
}

static int64_t least_size(const Dimension *dimension) { return dimension->sample > 0; }

static Error *try_build(Search *search) {
  if (search->steps > MAX_SEARCH_STEPS)
    return error_new(ERROR_INPUT, "the model is too large to try each of its sizes");
  Arena *arena = arena_create();
  Graph *graph = graph_create(arena);
  search->steps += program_translate(search->program, graph).steps + graph->node_count;
  Error *err = graph_check(graph);
  arena_destroy(arena);
  return err;
}

static bool builds(Search *search) {
  Error *err = try_build(search);
  bool ok = !err;
  error_free(err);
  return ok;
}

// Moves `*bound` as far toward `goal` as the graph allows.
static void widen(Search *search, int64_t *bound, int64_t goal) {
  int64_t good = *bound, bad = goal, direction = goal > good ? 1 : -1, stride = 1;
  *bound = goal;
  if (good == goal || builds(search)) return;
  // The strides double until they overshoot, since most bounds lie near the sample's size.
  for (int64_t half; (half = (bad - good) * direction / 2) > 0; stride = 2 * stride) {
    if (stride > half) stride = half;
    *bound = good + direction * stride;
    *(builds(search) ? &good : &bad) = *bound;
  }
  *bound = good;
}

static void free_alone(Search *search, Dimension *dimension) {
  widen(search, &dimension->max, SIZE_LIMIT);
  widen(search, &dimension->min, least_size(dimension));
}

// Exporters often give each input's batch a name of its own, or none, though they must be equal.
static void free_together(Search *search, size_t index) {
  Dimension *first = dimension_at(search, index), *other;
  bool has_others = false;
  for (size_t i = index + 1; (other = dimension_at(search, i)); i++) {
    if (!is_fixed(other) || other->sample != first->sample || other->axis != first->axis) continue;
    other->tied_to = first;
    has_others = true;
  }
  if (has_others) free_alone(search, first);
  for (size_t i = index + 1; is_fixed(first) && (other = dimension_at(search, i)); i++)
    if (other->tied_to == first) other->tied_to = NULL;
}

static void warn(Search *search, const char *warning) {
  *ARENA_PUSH(search->program->model->arena, search->warnings, search->warning_count) = warning;
}

static Error *explain(Search *search, Dimension *dimension) {
  Arena *arena = search->program->model->arena;
  if (dimension->tied_to)
    warn(search, arena_printf(arena, "the dynamic size %s is taken to be %s", dimension->name,
                              dimension->tied_to->name));
  if (!is_fixed(dimension)) return NULL;
  dimension->max++;
  Error *reason = try_build(search);
  if (!reason) return NULL;  // The sizes that were freed after it have made room.
  dimension->max--;
  if (!search->program->samples)
    return error_wrap(reason, "the size %s cannot stay dynamic, so give each input with --input",
                      dimension->name);
  warn(search, arena_printf(arena, "the dynamic size %s is fixed at %" PRId64 ", since %s",
                            dimension->name, dimension->sample, reason->message));
  error_free(reason);
  return NULL;
}

static void set_all_free(const Search *search, bool is_free) {
  Dimension *dimension;
  for (size_t i = 0; (dimension = dimension_at(search, i)); i++) {
    dimension->min = is_free ? least_size(dimension) : dimension->sample;
    dimension->max = is_free ? SIZE_LIMIT : dimension->sample;
  }
}

Error *bounds_choose(Program *program, const char ***out_warnings, size_t *out_count) {
  Search search = {program};
  size_t count = program->inputs.dimensions.count;
  set_all_free(&search, true);
  if (!count || builds(&search)) return NULL;
  set_all_free(&search, false);
  Error *err = try_build(&search);
  if (err && !program->samples)
    return error_wrap(err, "with no --input to give them, its dynamic sizes were taken as 1");
  if (err) return err;
  for (size_t i = 0; i < count; i++) free_alone(&search, dimension_at(&search, i));
  for (size_t i = 0; i < count && search.steps <= MAX_SEARCH_STEPS; i++)
    if (is_fixed(dimension_at(&search, i))) free_together(&search, i);
  for (size_t i = 0; !err && i < count; i++) err = explain(&search, dimension_at(&search, i));
  *out_warnings = search.warnings;
  *out_count = search.warning_count;
  return err;
}
