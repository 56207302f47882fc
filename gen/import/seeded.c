#include "gen/import/seeded.h"

#include <string.h>
#include <sys/param.h>

#include "gen/models/random.h"
#include "tank/base/map.h"

enum { BATCH_SIZE = 2, OTHER_SIZE = 32, NO_AXIS = -1 };

typedef struct {
  int64_t min, max;
} Bounds;

// What the rules allow of a dimension of `port`, or with NO_AXIS of its elements.
static Bounds find_bounds(const Artifact *artifact, const Port *port, json_int_t axis) {
  Bounds bounds = {0, INT64_MAX};
  size_t i;
  json_t *rule;
  json_array_foreach (artifact->constraints, i, rule) {
    const char *input;
    json_int_t rule_axis = NO_AXIS, min = 0, max = INT64_MAX;
    if (json_unpack(rule, "{ss s?I s?I s?I}", "input", &input, "axis", &rule_axis, "min", &min,
                    "max", &max) == 0 &&
        strcmp(input, port->name) == 0 && rule_axis == axis)
      bounds = (Bounds){MAX(bounds.min, min), MIN(bounds.max, max)};
  }
  return bounds;
}

// `sizes` has the size of each symbol so far.
static Shape choose_shape(const Artifact *artifact, const Port *port, Map *sizes) {
  Shape shape = port->shape;
  for (size_t axis = 0; axis < shape.rank; axis++) {
    if (shape.dims[axis] != DIM_DYNAMIC) continue;
    Bounds bounds = find_bounds(artifact, port, (json_int_t)axis);
    shape.dims[axis] = MIN(MAX(axis ? OTHER_SIZE : BATCH_SIZE, bounds.min), bounds.max);
    if (!port->rules[axis].symbol) continue;
    MapEntry *tied = map_entry(sizes, port->rules[axis].symbol);
    if (!tied->value) tied->value = arena_copy(sizes->arena, &shape.dims[axis], 1, sizeof(int64_t));
    shape.dims[axis] = *(const int64_t *)tied->value;
  }
  return shape;
}

static Error *fill(Arena *arena, const Artifact *artifact, const Port *port, Tensor *input) {
  void *data;
  Error *err = tensor_alloc(arena, input, &data);
  if (err) return err;
  Random random = random_named((Random){0}, port->name);
  Bounds bounds = find_bounds(artifact, port, NO_AXIS);
  int64_t max = bounds.max == INT64_MAX ? 1 : MAX(bounds.max, bounds.min);
  for (size_t i = 0, count = shape_count(&input->shape); i < count; i++) {
    if (dtype_info(port->dtype)->is_float)
      dtype_store_f64(port->dtype, data, i, random_normal(&random));
    else
      dtype_store_i64(port->dtype, data, i, random_between(&random, bounds.min, max));
  }
  return NULL;
}

Error *seeded_inputs(Arena *arena, const Artifact *artifact, Tensor **out_inputs) {
  Tensor *inputs = *out_inputs = arena_alloc(arena, artifact->input_count, sizeof *inputs);
  Map sizes = {arena};
  Error *err = NULL;
  for (size_t i = 0; !err && i < artifact->input_count; i++) {
    const Port *port = &artifact->inputs[i];
    inputs[i] = (Tensor){port->dtype, choose_shape(artifact, port, &sizes)};
    err = fill(arena, artifact, port, &inputs[i]);
  }
  return err;
}
