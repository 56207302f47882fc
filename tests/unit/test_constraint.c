#include <math.h>

#include "tank/artifact/constraint.h"
#include "tank/artifact/demand.h"
#include "tests/unit/check.h"

#define IDS(...) \
  ((Tensor){DTYPE_I64, SHAPE(COUNT_OF(((int64_t[]){__VA_ARGS__}))), (int64_t[]){__VA_ARGS__}})

// Takes JSON with single quotes.
static json_t *parse(Arena *arena, const char *text) {
  char *copy = arena_strdup(arena, text);
  for (char *c = copy; *c; c++)
    if (*c == '\'') *c = '"';
  json_t *value = NULL;
  assert_ok(json_parse(arena, "test", bytes_of_string(copy), &value));
  return value;
}

static Error *check(void **state, const char *rule, Tensor ids, Tensor offsets) {
  Port ports[] = {{"ids", DTYPE_I64, SHAPE(DIM_DYNAMIC)},
                  {"offsets", DTYPE_I64, SHAPE(DIM_DYNAMIC)}};
  Artifact artifact = {.inputs = ports,
                       .input_count = 2,
                       .constraints = parse(*state, arena_printf(*state, "[%s]", rule))};
  return constraints_check(&artifact, (Tensor[]){ids, offsets}, 2);
}

static void inputs_must_fit_their_ports(void **state) {
  Port ports[] = {{"dense", DTYPE_I64, SHAPE(DIM_DYNAMIC), {{"batch", 1, 0}}},
                  {"offsets", DTYPE_I64, SHAPE(DIM_DYNAMIC), {{"batch", 2, 1}}}};
  Artifact artifact = {.inputs = ports, .input_count = 2};
  assert_ok(constraints_check(&artifact, (Tensor[]){IDS(7), IDS(0, 0, 0)}, 2));
  assert_error(constraints_check(&artifact, NULL, 0), ERROR_INPUT,
               "takes 2 inputs (dense, offsets), but was given 0");
  assert_error(constraints_check(&artifact, (Tensor[]){IDS(7), IDS(0, 0)}, 2), ERROR_INPUT,
               "dimension 0 of offsets is 2, but must be 2*batch+1");
  assert_error(constraints_check(&artifact, (Tensor[]){IDS(7, 7), IDS(0, 0, 0)}, 2), ERROR_INPUT,
               "disagree on batch: dimension 0 of offsets is 3, but dimension 0 of dense is 2");
  assert_error(constraints_check(&artifact, (Tensor[]){{DTYPE_I32, SHAPE(0)}, IDS(0)}, 2),
               ERROR_INPUT, "dense is i32[0], but the model takes i64[?]");
}

static void sizes_and_values_have_bounds(void **state) {
  const char *size = "{'rule': 'size', 'input': 'ids', 'axis': 0, 'min': 2, 'max': 3}";
  assert_ok(check(state, size, IDS(0, 0), IDS(0)));
  assert_error(check(state, size, IDS(0), IDS(0)), ERROR_INPUT,
               "is 1, but the model takes at least 2");
  assert_error(check(state, size, IDS(0, 0, 0, 0), IDS(0)), ERROR_INPUT, "at most 3");
  const char *range = "{'rule': 'range', 'input': 'ids', 'min': 0, 'max': 1}";
  assert_ok(check(state, range, IDS(0, 1), IDS(5)));
  assert_error(check(state, range, IDS(0, 2), IDS(0)), ERROR_INPUT,
               "ids[1] is 2, but must be from 0 to 1");
}

static void a_list_may_have_a_greatest_length(void **state) {
  const char *rule =
      "{'rule': 'offsets', 'input': 'offsets', 'ids': 'ids', 'closed': true, 'longest': 2}";
  assert_ok(check(state, rule, IDS(7, 7, 7, 7), IDS(0, 2, 2, 4)));
  assert_error(check(state, rule, IDS(7, 7, 7, 7), IDS(0, 1, 1, 4)), ERROR_INPUT,
               "offsets[3] ends a list of 3, but the model takes at most 2");
}

static void each_jagged_feature_has_its_own_range(void **state) {
  const char *rule =
      "{'rule': 'jagged', 'input': 'ids', 'offsets': 'offsets', 'features': "
      "[{'table': 'big', 'rows': 100}, {'table': 'small', 'rows': 3}]}";
  assert_ok(check(state, rule, IDS(99, 50, 2), IDS(0, 1, 2, 2, 3)));
  assert_error(check(state, rule, IDS(99, 50, 2), IDS(0, 1, 1, 2, 3)), ERROR_INPUT,
               "ids[1] is 50, but small has 3 rows (0 to 2)");
  assert_error(check(state, rule, IDS(1), IDS(0, 7, 7)), ERROR_INPUT, "offsets[1] is 7");
}

static void a_fixed_input_takes_no_other_value(void **state) {
  Tensor scales = {DTYPE_F32, SHAPE(2), (float[]){0.1f, INFINITY}};
  json_t *rules = json_pack("[o]", constraint_of_value("scales", &scales));
  Artifact artifact = {.inputs = &(Port){"scales", DTYPE_F32, SHAPE(DIM_DYNAMIC)},
                       .input_count = 1,
                       .constraints = json_in_arena(*state, rules)};
  assert_ok(constraints_check(&artifact, &scales, 1));
  scales.data = (float[]){nextafterf(0.1f, 1), INFINITY};
  assert_error(constraints_check(&artifact, &scales, 1), ERROR_INPUT,
               "scales[0] is 0.100000009, but was fixed at 0.100000001");
  scales.shape = SHAPE(1);
  assert_error(constraints_check(&artifact, &scales, 1), ERROR_INPUT, "a value with 2");
}

static void a_rule_that_cannot_be_read_is_refused(void **state) {
  static const char *const rules[] = {
      "7",
      "{'rule': 'prime', 'input': 'ids'}",
      "{'rule': 'range', 'input': 'nobody', 'min': 0, 'max': 1}",
      "{'rule': 'range', 'input': 'ids', 'min': 0}",
      "{'rule': 'size', 'input': 'ids', 'axis': 1}",
      "{'rule': 'offsets', 'input': 'offsets', 'ids': 'nobody'}",
      "{'rule': 'jagged', 'input': 'ids', 'offsets': 'offsets', 'features': []}",
      "{'rule': 'jagged', 'input': 'ids', 'offsets': 'offsets', 'features': [{}]}",
  };
  for (size_t i = 0; i < COUNT_OF(rules); i++)
    assert_error(check(state, rules[i], IDS(0), IDS(0, 1)), ERROR_INPUT, "malformed");
  Artifact artifact = {.constraints = parse(*state, rules[1])};
  assert_error(constraints_check(&artifact, NULL, 0), ERROR_INPUT, "must be a list");
}

static Error *demand(void **state, const char *demands) {
  return demands_check(parse(*state, demands), (Counter[]){{"dispatches", 9}, {"gather", 2}}, 2);
}

static void demands_bound_the_counters(void **state) {
  assert_ok(demands_check(NULL, NULL, 0));
  assert_ok(demand(state, "{'gather': 2, 'matmul': 0, 'dispatches': {'min': 9, 'max': 9}}"));
  assert_error(demand(state, "{'gather': 1}"), ERROR_COMPILE,
               "demands exactly 1 gather dispatches, but the run had 2");
  assert_error(demand(state, "{'dispatches': {'max': 8}}"), ERROR_COMPILE, "at most 8 dispatches,");
  assert_error(demand(state, "{'matmul': {'min': 1}}"), ERROR_COMPILE, "at least 1 matmul");
  assert_error(demands_validate(parse(*state, "{'gahter': 1}")), ERROR_INPUT,
               "did you mean \"gather\"");
  assert_error(demands_validate(parse(*state, "{'gather': {'most': 1}}")), ERROR_INPUT,
               "must be a count");
  assert_error(demands_validate(parse(*state, "[]")), ERROR_INPUT, "must be a mapping");
  assert_error(demand(state, "[{'gather': 1}]"), ERROR_INPUT, "must be a mapping");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(inputs_must_fit_their_ports),
      ARENA_TEST(sizes_and_values_have_bounds),
      ARENA_TEST(a_list_may_have_a_greatest_length),
      ARENA_TEST(each_jagged_feature_has_its_own_range),
      ARENA_TEST(a_fixed_input_takes_no_other_value),
      ARENA_TEST(a_rule_that_cannot_be_read_is_refused),
      ARENA_TEST(demands_bound_the_counters),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
