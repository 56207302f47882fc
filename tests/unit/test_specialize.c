#include <string.h>

#include "tank/mlir/ir_file.h"
#include "tank/mlir/specialize.h"
#include "tests/unit/check.h"

// Flattens x, by a size that it computes, and scales it by a weight.
static const char model[] =
    "func.func private @flat(%x: tensor<?x?xf32>) -> tensor<?xf32> {\n"
    "  %c0 = arith.constant 0 : index\n"
    "  %c1 = arith.constant 1 : index\n"
    "  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>\n"
    "  %columns = tensor.dim %x, %c1 : tensor<?x?xf32>\n"
    "  %count = arith.muli %rows, %columns : index\n"
    "  %shape = tensor.from_elements %count : tensor<1xindex>\n"
    "  %y = tensor.reshape %x(%shape) : (tensor<?x?xf32>, tensor<1xindex>) -> tensor<?xf32>\n"
    "  return %y : tensor<?xf32>\n"
    "}\n"
    "func.func @forward(%x: tensor<?x?xf32> {my.note}, %w: tensor<f32>) -> tensor<?xf32> {\n"
    "  %y = call @flat(%x) : (tensor<?x?xf32>) -> tensor<?xf32>\n"
    "  %z = linalg.generic {indexing_maps = [affine_map<(i) -> ()>, affine_map<(i) -> (i)>],\n"
    "      iterator_types = [\"parallel\"]} ins(%w : tensor<f32>) outs(%y : tensor<?xf32>) {\n"
    "  ^bb0(%a: f32, %b: f32):\n"
    "    %c = arith.mulf %a, %b : f32\n"
    "    linalg.yield %c : f32\n"
    "  } -> tensor<?xf32> loc(\"head.scale\")\n"
    "  return %z : tensor<?xf32>\n"
    "}\n";

static Artifact with_weight(Arena *arena, DType dtype) {
  static const float scale = 2;
  Artifact artifact;
  assert_ok(
      ir_file_read(arena, &(IrFile){.path = "m.mlir", .ir = bytes_of_string(model)}, &artifact));
  artifact.input_count = 1;
  *ARENA_PUSH(arena, artifact.weights, artifact.weight_count) =
      (Weight){"head.weight", {.dtype = dtype, .data = &scale}};
  return artifact;
}

static const char *specialized(Arena *arena, Specialization how) {
  Artifact artifact = with_weight(arena, DTYPE_F32);
  Bytes ir;
  Module *module = NULL;
  assert_ok(specialize_ir(arena, &artifact, how, &ir));
  assert_ok(module_open("specialized.mlir", ir, &module));
  module_close(module);
  return arena_strndup(arena, (const char *)ir.data, ir.size);
}

static void static_shapes_reach_the_result_and_names_stay(void **state) {
  const char *ir =
      specialized(*state, (Specialization){.inputs = &(Tensor){DTYPE_F32, SHAPE(2, 3)}});
  assert_null(strchr(ir, '?'));
  assert_non_null(strstr(ir, "-> tensor<6xf32> {"));
  assert_non_null(strstr(ir, "head.scale"));
}

static void weights_become_constants(void **state) {
  const char *ir = specialized(*state, (Specialization){.inlines_weights = true});
  assert_non_null(strstr(ir, "head.weight: \"0x0400000000000040\""));
  assert_null(strstr(ir, "%arg1"));
}

static void with_nothing_to_change_the_text_stays(void **state) {
  assert_string_equal(specialized(*state, (Specialization){0}), model);
}

static void weights_must_fit_the_function(void **state) {
  Artifact artifact = with_weight(*state, DTYPE_F16), inlined;
  assert_error(specialize_artifact(*state, &artifact, NULL, true, &inlined), ERROR_INPUT,
               "does not take the artifact's inputs and weights");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ARENA_TEST(static_shapes_reach_the_result_and_names_stay),
      ARENA_TEST(weights_become_constants),
      ARENA_TEST(with_nothing_to_change_the_text_stays),
      ARENA_TEST(weights_must_fit_the_function),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
