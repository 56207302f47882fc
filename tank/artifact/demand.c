#include "tank/artifact/demand.h"

#include <inttypes.h>
#include <string.h>

#include "tank/base/suggest.h"

static const char *const counter_names[] = {
    "dispatches",
    // The kinds of kernel.
    "matmul", "gather", "reduce", "generic",
    // Their forms.
    "attention", "matmul.registers", "matmul.cooperative", "matmul.split", "matmul.shared",
    "matmul.vector", "matmul.lanes", "matmul.elements", "scan", "bags", "rows.strided",
    "rows.subgroup", "rows.workgroup", "rows.invocation", "elements.lanes", "elements"};

typedef struct {
  json_int_t min, max;
} Bounds;

static Error *read_demand(const char *name, json_t *demand, Bounds *out_bounds) {
  Suggestion suggestion = {.wanted = name};
  bool is_known = false;
  for (size_t i = 0; i < COUNT_OF(counter_names); i++) {
    is_known |= strcmp(name, counter_names[i]) == 0;
    suggestion_offer(&suggestion, counter_names[i]);
  }
  if (!is_known)
    return suggestion_append_choices(&suggestion,
                                     error_new(ERROR_INPUT, "no counter \"%s\"", name));

  Bounds bounds = {0, INT64_MAX};
  if (json_is_integer(demand))
    bounds.min = bounds.max = json_integer_value(demand);
  else if (json_unpack(demand, "{s?I s?I !}", "min", &bounds.min, "max", &bounds.max) != 0)
    bounds.min = -1;
  if (bounds.min < 0 || bounds.min > bounds.max)
    return error_new(ERROR_INPUT, "the demand on %s must be a count, or a min and a max", name);
  *out_bounds = bounds;
  return NULL;
}

Error *demands_validate(const json_t *demands) {
  if (!json_is_object(demands)) return error_new(ERROR_INPUT, "demands must be a mapping");
  const char *name;
  json_t *demand;
  json_object_foreach ((json_t *)demands, name, demand) {
    Error *err = read_demand(name, demand, &(Bounds){0});
    if (err) return err;
  }
  return NULL;
}

Error *demands_check(const json_t *demands, const Counter *counters, size_t counter_count) {
  if (!demands || json_is_null(demands)) return NULL;
  if (!json_is_object(demands)) return demands_validate(demands);
  const char *name;
  json_t *demand;
  json_object_foreach ((json_t *)demands, name, demand) {
    Bounds bounds = {0};
    Error *err = read_demand(name, demand, &bounds);
    if (err) return err;
    int64_t value = 0;
    for (size_t i = 0; i < counter_count; i++)
      if (strcmp(counters[i].name, name) == 0) value += counters[i].value;
    if (bounds.min <= value && value <= bounds.max) continue;
    bool is_short = value < bounds.min, is_total = strcmp(name, "dispatches") == 0;
    return error_new(ERROR_COMPILE, "the spec demands %s %lld %s%s, but the run had %" PRId64,
                     bounds.min == bounds.max ? "exactly"
                     : is_short               ? "at least"
                                              : "at most",
                     is_short ? bounds.min : bounds.max, name, is_total ? "" : " dispatches",
                     value);
  }
  return NULL;
}
