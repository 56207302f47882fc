#include "tank/mlir/module.h"
#include "tests/unit/check.h"

static void a_fault_has_its_line_and_column(void **state) {
  Module *module = NULL;
  Bytes ir = bytes_of_string("func.func @f() {\n  return %x : f32\n}");
  assert_error(module_open("m.mlir", ir, &module), ERROR_INPUT, "m.mlir:2:10");
}

static void calls_are_inlined_into_the_only_public_function(void **state) {
  Module *module = NULL;
  Bytes ir = bytes_of_string(
      "func.func private @g(%x: f32) -> f32 { return %x : f32 }\n"
      "func.func @forward(%x: f32) -> f32 { %y = call @g(%x) : (f32) -> f32\n return %y : f32 }");
  MlirOperation function;
  assert_ok(module_open("m.mlir", ir, &module));
  assert_ok(module_run_passes(module, "inline"));
  assert_error(module_find_function(module, "forwad", &function), ERROR_INPUT, "mean \"forward\"");
  assert_ok(module_find_function(module, NULL, &function));
  MlirBlock body = mlirRegionGetFirstBlock(mlirOperationGetRegion(function, 0));
  assert_true(module_op_is(mlirBlockGetFirstOperation(body), "func.return"));
  module_close(module);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_fault_has_its_line_and_column),
      cmocka_unit_test(calls_are_inlined_into_the_only_public_function),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
