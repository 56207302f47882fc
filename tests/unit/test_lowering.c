// The lowering against the reference, with the host's interpreter reading the IR.
#include <math.h>
#include <string.h>

#include "gen/models/random.h"
#include "gen/ops/ops.h"
#include "gen/random/random_model.h"
#include "tank/artifact/compare.h"
#include "tank/artifact/constraint.h"
#include "tank/interpret/interpret.h"
#include "tests/unit/check.h"

static void check_case(Arena *arena, const Artifact *artifact) {
  const Case *only = &artifact->cases[0];
  Tensor *outputs = NULL;
  assert_ok(error_wrap(constraints_check(artifact, only->inputs, artifact->input_count), "%s",
                       artifact->name));
  assert_ok(error_wrap(interpret_artifact(arena, artifact, only->inputs, &outputs), "%s",
                       artifact->name));
  for (size_t i = 0; i < artifact->output_count; i++)
    if (!compare_tensors(&outputs[i], &only->goldens[i], only->tolerances[i]).matches)
      fail_msg("%s: %s", artifact->name,
               compare_describe(arena, artifact->outputs[i].name, &outputs[i], &only->goldens[i],
                                only->tolerances[i]));
}

static void note_kinds(json_t *seen, const Artifact *artifact) {
  json_object_update(seen, json_object_get(artifact->provenance, "lowered"));
  for (size_t i = 0; i < artifact->output_count; i++) {
    const Tensor *golden = &artifact->cases->goldens[i];
    json_object_set(seen, dtype_info(golden->dtype)->name, json_null());
    if (!shape_count(&golden->shape)) json_object_set(seen, "empty", json_null());
    if (!shape_equal(&golden->shape, &artifact->outputs[i].shape))
      json_object_set(seen, "dynamic", json_null());
    for (size_t k = 0; k < shape_count(&golden->shape); k++)
      assert_true(isfinite(tensor_f64(golden, k)));
  }
}

static void require_kind(const json_t *seen, const char *kind) {
  if (!json_object_get(seen, kind)) fail_msg("no random model has a %s", kind);
}

static void random_models_compute_what_the_reference_does(void **state) {
  json_t *seen = json_in_arena(*state, json_object());
  for (uint64_t number = 0; number < check_rounds(300, 5000); number++) {
    Arena *arena = arena_create();
    Artifact artifact;
    assert_ok(random_model_make(arena, 0, number, &artifact));
    check_case(arena, &artifact);
    note_kinds(seen, &artifact);
    arena_destroy(arena);
  }
  static const char *const kinds[] = {
      "empty",      "dynamic", "cast",   "bitcast", "dequantize", "transpose",  "broadcast",
      "reshape",    "slice",   "insert", "concat",  "matmul",     "reduce_add", "reduce_max",
      "reduce_mul", "gather",  "bag",    "iota",    "constant",   "pad",        "window",
      "scan_add",   "sort",    "tie",    "search",  "scatter_add"};
  for (size_t i = 0; i < COUNT_OF(kinds); i++) require_kind(seen, kinds[i]);
  for (Scalar scalar = 0; scalar < SCALAR_COUNT; scalar++)
    require_kind(seen, scalar_info(scalar)->name);
  for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
    require_kind(seen, dtype_info((DType)dtype)->name);
}

// Keys with many ties and some NaN, and indices into a line of them.
static void make_lines(Arena *arena, int64_t length, Tensor out_inputs[2]) {
  Random random = {(uint64_t)length};
  size_t count = 2 * (size_t)length;
  float *keys = arena_alloc(arena, count + 1, sizeof *keys);
  int64_t *ids = arena_alloc(arena, count + 1, sizeof *ids);
  for (size_t i = 0; i < count; i++) {
    int64_t key = random_between(&random, -40, 40);
    keys[i] = key == 40 ? NAN : (float)key;
    ids[i] = random_zipf(&random, length);
  }
  out_inputs[0] = (Tensor){DTYPE_F32, SHAPE(length, 2), keys};
  out_inputs[1] = (Tensor){DTYPE_I64, SHAPE(length, 2), ids};
}

static void check_lines(Arena *arena, int64_t length, bool is_dynamic) {
  Graph *graph = graph_create(arena);
  Shape shape = SHAPE(is_dynamic ? size_symbol(graph, "length", 0, SIZE_LIMIT) : length, 2);
  const Node *keys = graph_input(graph, "keys", DTYPE_F32, shape);
  const Node *ids = graph_input(graph, "ids", DTYPE_I64, shape);
  const Node *sums = graph_scan(graph, SCALAR_ADD, ids, 0);
  const Node *shared = graph_broadcast(graph, graph_slice(graph, ids, 1, 0, 1, 1), shape);
  graph_output(graph, "sums", sums);
  graph_output(graph, "maxima", graph_scan(graph, SCALAR_MAX, keys, 0));
  graph_output(graph, "ascending", graph_sort(graph, keys, 0, false));
  graph_output(graph, "descending", graph_sort(graph, keys, 0, true));
  graph_output(graph, "left", graph_search(graph, sums, 0, ids, false));
  graph_output(graph, "unordered", graph_search(graph, keys, 0, keys, true));
  graph_output(graph, "added", graph_scatter(graph, SCALAR_ADD, keys, 0, ids, keys));
  graph_output(graph, "rows", graph_scatter(graph, SCALAR_MAX, ids, 0, shared, sums));

  Tensor inputs[2], *goldens = NULL;
  make_lines(arena, length, inputs);
  Artifact artifact = {.name = arena_printf(arena, "lines of %d", (int)length), .case_count = 1};
  assert_ok(graph_lower(graph, &artifact));
  assert_ok(graph_evaluate(graph, inputs, arena, &goldens));
  artifact.cases =
      &(Case){"only", inputs, goldens, arena_alloc(arena, graph->output_count, sizeof(Tolerance))};
  check_case(arena, &artifact);
}

static void lines_of_any_length_compute_what_the_reference_does(void **state) {
  static const int64_t lengths[] = {0, 1, 2, 16, 64, 65, 96, 128, 129, 513, 2049};
  for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++) check_lines(*state, lengths[i / 2], i % 2);
}

static void names_from_users_stay_names(void **state) {
  Graph *graph = graph_create(*state);
  static const char *const names[] = {"out", "in0", "0",   "c0", "a\") loc(\"b",
                                      "a b", "a_b", "é\n", ""};
  const Node *sum = graph_scalar(graph, DTYPE_F32, 0);
  Tensor inputs[COUNT_OF(names)];
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    graph->scope = names[i];
    Size size = size_symbol(graph, "%n }", 0, SIZE_LIMIT);
    sum =
        graph_binary(graph, SCALAR_ADD, sum, graph_input(graph, names[i], DTYPE_F32, SHAPE(size)));
    inputs[i] =
        (Tensor){DTYPE_F32, SHAPE(1), &(const float[]){1, 2, 4, 8, 16, 32, 64, 128, 256}[i]};
    inputs[i].data = arena_copy(*state, inputs[i].data, 1, sizeof(float));
  }
  graph_output(graph, "sum", sum);
  Artifact artifact = {.name = "names"};
  Tensor *outputs = NULL;
  assert_ok(graph_lower(graph, &artifact));
  assert_ok(interpret_artifact(*state, &artifact, inputs, &outputs));
  assert_true(tensor_f64(&outputs[0], 0) == 511);
}

static void only_what_the_outputs_need_is_lowered(void **state) {
  Graph *graph = graph_create(*state);
  Tensor one = {DTYPE_F32, SHAPE(1), &(float){1}};
  const Node *x = graph_input(graph, "x", DTYPE_F32, SHAPE(1));
  graph_input(graph, "ignored", DTYPE_F32, SHAPE(1));
  graph_binary(graph, SCALAR_MUL, x, graph_weight(graph, "dead", one));
  graph_enter(graph, "layer");
  x = graph_binary(graph, SCALAR_ADD, x, graph_weight(graph, "alive", one));
  graph_output(graph, "y", graph_binary(graph, SCALAR_ADD, x, x));
  Artifact artifact = {0};
  assert_ok(graph_lower(graph, &artifact));
  assert_int_equal(artifact.input_count, 2);
  assert_int_equal(artifact.weight_count, 1);
  assert_string_equal(json_format(*state, artifact.provenance, 0), "{\"lowered\": {\"add\": 2}}");
  assert_non_null(strstr((const char *)artifact.ir.data, "loc(\"layer.add_2\")"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(random_models_compute_what_the_reference_does),
      ARENA_TEST(lines_of_any_length_compute_what_the_reference_does),
      ARENA_TEST(names_from_users_stay_names),
      ARENA_TEST(only_what_the_outputs_need_is_lowered),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
