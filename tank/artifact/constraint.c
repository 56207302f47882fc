// The constraints come from a manifest, so they are untrusted input.
#include "tank/artifact/constraint.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

typedef struct {
  const Artifact *artifact;
  const Tensor *inputs;
  Arena *arena;
  json_t *rule;  // The one being checked, and the input that it is about.
  const char *name;
  const Tensor *input;
} Check;

// ---- Ports

typedef struct {
  int64_t value;
  const char *input;
  size_t axis;
  int64_t size;
} Binding;

// Finds the first dimension with that symbol. There is always one, since the caller's own has it.
static Binding find_binding(const Check *check, const char *symbol) {
  for (size_t i = 0;; i++) {
    const Port *port = &check->artifact->inputs[i];
    for (size_t axis = 0; axis < port->shape.rank; axis++) {
      const DimRule *rule = &port->rules[axis];
      if (!rule->symbol || strcmp(rule->symbol, symbol) != 0) continue;
      int64_t size = check->inputs[i].shape.dims[axis];
      return (Binding){(size - rule->offset) / rule->scale, port->name, axis, size};
    }
  }
}

static Error *check_dimension(const Check *check, const Port *port, size_t axis, int64_t size) {
  const DimRule *rule = &port->rules[axis];
  int64_t scaled;
  if (rule->scale < 1 || __builtin_sub_overflow(size, rule->offset, &scaled) || scaled < 0 ||
      scaled % rule->scale)
    return error_new(ERROR_INPUT,
                     "dimension %zu of %s is %" PRId64 ", but must be %" PRId64 "*%s%+" PRId64,
                     axis, port->name, size, rule->scale, rule->symbol, rule->offset);
  Binding first = find_binding(check, rule->symbol);
  if (scaled / rule->scale == first.value) return NULL;
  return error_new(ERROR_INPUT,
                   "the inputs disagree on %s: dimension %zu of %s is %" PRId64
                   ", but dimension %zu of %s is %" PRId64,
                   rule->symbol, axis, port->name, size, first.axis, first.input, first.size);
}

static Error *check_port(const Check *check, const Port *port, const Tensor *input) {
  if (!port_accepts(port, input))
    return error_new(ERROR_INPUT, "%s is %s, but the model takes %s", port->name,
                     shape_describe(check->arena, &input->shape, input->dtype),
                     shape_describe(check->arena, &port->shape, port->dtype));
  Error *err = NULL;
  for (size_t i = 0; !err && i < port->shape.rank; i++)
    if (port->rules[i].symbol) err = check_dimension(check, port, i, input->shape.dims[i]);
  return err;
}

// ---- Rules

static Error *malformed(const Check *check) {
  return error_new(ERROR_INPUT, "the constraint %s is malformed, or needs a newer tank",
                   json_format(check->arena, check->rule, 0));
}

static const Tensor *find_input(const Check *check, const char *name) {
  for (size_t i = 0; i < check->artifact->input_count; i++)
    if (strcmp(check->artifact->inputs[i].name, name) == 0) return &check->inputs[i];
  return NULL;
}

static Error *check_size(const Check *check) {
  json_int_t axis, min = 0, max = INT64_MAX;
  if (json_unpack(check->rule, "{sI s?I s?I}", "axis", &axis, "min", &min, "max", &max) != 0 ||
      axis < 0 || (size_t)axis >= check->input->shape.rank)
    return malformed(check);
  int64_t size = check->input->shape.dims[axis];
  if (min <= size && size <= max) return NULL;
  return error_new(ERROR_INPUT,
                   "dimension %lld of %s is %" PRId64 ", but the model takes at %s %lld", axis,
                   check->name, size, size < min ? "least" : "most", size < min ? min : max);
}

typedef struct {
  json_int_t min, max;
  const char *table;
} Range;

static Error *check_values(const Check *check, size_t first, size_t end, Range range) {
  for (size_t i = first; i < end; i++) {
    int64_t value = tensor_i64(check->input, i);
    if (range.min <= value && value <= range.max) continue;
    const char *position = shape_describe_index(check->arena, &check->input->shape, i);
    if (!range.table)
      return error_new(ERROR_INPUT, "%s%s is %" PRId64 ", but must be from %lld to %lld",
                       check->name, position, value, range.min, range.max);
    return error_new(ERROR_INPUT, "%s%s is %" PRId64 ", but %s has %llu rows (%lld to %lld)",
                     check->name, position, value, range.table, (unsigned long long)range.max + 1,
                     range.min, range.max);
  }
  return NULL;
}

static Error *check_range(const Check *check) {
  Range range = {0};
  if (json_unpack(check->rule, "{sI sI s?s}", "min", &range.min, "max", &range.max, "table",
                  &range.table) != 0)
    return malformed(check);
  return check_values(check, 0, shape_count(&check->input->shape), range);
}

static Error *check_bags(const Check *check, const char *name, const char *ids_name, bool closed) {
  const Tensor *offsets = find_input(check, name), *ids = find_input(check, ids_name);
  if (!offsets || !ids) return malformed(check);
  size_t count = shape_count(&offsets->shape);
  int64_t id_count = (int64_t)shape_count(&ids->shape), previous = 0;
  if (closed && !count)
    return error_new(ERROR_INPUT, "%s is empty, but needs a closing offset", name);
  for (size_t i = 0; i < count; i++) {
    int64_t offset = tensor_i64(offsets, i);
    const char *fault = NULL;
    if (i == 0 && offset != 0)
      fault = "the first offset must be 0";
    else if (offset < previous)
      fault = arena_printf(check->arena,
                           "offsets must not decrease, and the one before is %" PRId64, previous);
    else if (offset > id_count)
      fault = arena_printf(check->arena, "%s has only %" PRId64 " elements", ids_name, id_count);
    else if (closed && i == count - 1 && offset != id_count)
      fault = arena_printf(check->arena, "the closing offset must be %" PRId64 ", the length of %s",
                           id_count, ids_name);
    if (fault)
      return error_new(ERROR_INPUT, "%s[%zu] is %" PRId64 ", but %s", name, i, offset, fault);
    previous = offset;
  }
  return NULL;
}

static Error *check_gaps(const Check *check, json_int_t longest) {
  for (size_t i = 1, count = shape_count(&check->input->shape); i < count; i++) {
    int64_t gap = tensor_i64(check->input, i) - tensor_i64(check->input, i - 1);
    if (gap > longest)
      return error_new(ERROR_INPUT,
                       "%s[%zu] ends a list of %" PRId64 ", but the model takes at most %lld",
                       check->name, i, gap, longest);
  }
  return NULL;
}

static Error *check_offsets(const Check *check) {
  const char *ids;
  int closed = false;
  json_int_t longest = INT64_MAX;
  if (json_unpack(check->rule, "{ss s?b s?I}", "ids", &ids, "closed", &closed, "longest",
                  &longest) != 0)
    return malformed(check);
  return check_bags(check, check->name, ids, closed) ?: check_gaps(check, longest);
}

static Error *check_jagged(const Check *check) {
  const char *name;
  json_t *features;
  if (json_unpack(check->rule, "{ss so}", "offsets", &name, "features", &features) != 0 ||
      !json_array_size(features))
    return malformed(check);
  Error *err = check_bags(check, name, check->name, true);
  if (err) return err;
  const Tensor *offsets = find_input(check, name);
  size_t batch = (shape_count(&offsets->shape) - 1) / json_array_size(features);
  for (size_t i = 0; !err && i < json_array_size(features); i++) {
    Range range = {0};
    if (json_unpack(json_array_get(features, i), "{ss sI}", "table", &range.table, "rows",
                    &range.max) != 0 ||
        range.max < 1)
      return malformed(check);
    range.max--;
    err = check_values(check, (size_t)tensor_i64(offsets, i * batch),
                       (size_t)tensor_i64(offsets, (i + 1) * batch), range);
  }
  return err;
}

// As text, since artifact.json's numbers hold neither every float nor an infinity.
static json_t *json_of_element(const Tensor *tensor, size_t index) {
  if (!dtype_info(tensor->dtype)->is_float)
    return json_sprintf("%" PRId64, tensor_i64(tensor, index));
  int digits = tensor->dtype == DTYPE_F64 ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG;
  return json_sprintf("%.*g", digits, tensor_f64(tensor, index));
}

json_t *constraint_of_value(const char *input, const Tensor *value) {
  json_t *values = json_array();
  for (size_t i = 0; i < shape_count(&value->shape); i++)
    json_array_append_new(values, json_of_element(value, i));
  return json_pack("{ss so so}", "rule", "fixed", "input", json_of_text(input), "values", values);
}

static Error *check_fixed(const Check *check) {
  const json_t *values = json_object_get(check->rule, "values");
  size_t count = shape_count(&check->input->shape);
  if (!json_is_list_of_strings(values)) return malformed(check);
  if (count != json_array_size(values))
    return error_new(ERROR_INPUT, "%s has %zu elements, but was fixed at a value with %zu",
                     check->name, count, json_array_size(values));
  for (size_t i = 0; i < count; i++) {
    const json_t *given = json_in_arena(check->arena, json_of_element(check->input, i));
    if (json_equal(given, json_array_get(values, i))) continue;
    return error_new(ERROR_INPUT, "%s%s is %s, but was fixed at %s, since it decides a shape",
                     check->name, shape_describe_index(check->arena, &check->input->shape, i),
                     json_string_value(given), json_string_value(json_array_get(values, i)));
  }
  return NULL;
}

static const struct {
  const char *name;
  Error *(*check)(const Check *check);
} rules[] = {
    {"size", check_size},     {"range", check_range}, {"offsets", check_offsets},
    {"jagged", check_jagged}, {"fixed", check_fixed},
};

static Error *check_rule(Check *check) {
  const char *rule;
  if (json_unpack(check->rule, "{ss ss}", "rule", &rule, "input", &check->name) != 0 ||
      !(check->input = find_input(check, check->name)))
    return malformed(check);
  for (size_t i = 0; i < COUNT_OF(rules); i++)
    if (strcmp(rules[i].name, rule) == 0) return rules[i].check(check);
  return malformed(check);
}

static Error *wrong_count(const Check *check, size_t input_count) {
  enum { MAX_LISTED = 6 };
  const Artifact *artifact = check->artifact;
  const char *names = "";
  for (size_t i = 0; i < artifact->input_count && i <= MAX_LISTED; i++)
    names = arena_printf(check->arena, "%s%s%s", names, i ? ", " : "",
                         i < MAX_LISTED ? artifact->inputs[i].name : "...");
  return error_new(ERROR_INPUT, "the model takes %zu input%s (%s), but was given %zu",
                   artifact->input_count, artifact->input_count == 1 ? "" : "s", names,
                   input_count);
}

Error *constraints_check(const Artifact *artifact, const Tensor *inputs, size_t input_count) {
  Check check = {artifact, inputs, arena_create()};
  Error *err = input_count == artifact->input_count ? NULL : wrong_count(&check, input_count);
  for (size_t i = 0; !err && i < input_count; i++)
    err = check_port(&check, &artifact->inputs[i], &inputs[i]);
  const json_t *list = artifact->constraints;
  if (!err && list && !json_is_null(list) && !json_is_array(list))
    err = error_new(ERROR_INPUT, "the artifact's constraints must be a list");
  for (size_t i = 0; !err && i < json_array_size(list); i++) {
    check.rule = json_array_get(list, i);
    err = check_rule(&check);
  }
  arena_destroy(check.arena);
  return err;
}
