#include "runner/triage/smoke_test.h"

// The two share no operation or type, so a bug in one operation cannot make both fail.
static const struct {
  DType dtype;
  const char *op;
} simplest[] = {{DTYPE_F32, "arith.addf"}, {DTYPE_I32, "arith.muli"}};

static Error *run_simplest(Arena *arena, RunRequest request, size_t which, Result **out_result) {
  static const int32_t zeros[4];
  Port port = {"x", simplest[which].dtype, SHAPE(COUNT_OF(zeros))};
  Case only = {"zeros", &(Tensor){port.dtype, port.shape, zeros}};
  const char *type = dtype_info(port.dtype)->mlir;
  const char *ir =
      arena_printf(arena,
                   "func.func @forward(%%x: tensor<4x%s>) -> tensor<4x%s> {\n"
                   "  %%y = %s %%x, %%x : tensor<4x%s>\n  return %%y : tensor<4x%s>\n}\n",
                   type, type, simplest[which].op, type, type);
  Artifact artifact = {"simplest", "forward", bytes_of_string(ir), &port,          1,
                       &port,      1,         .cases = &only,      .case_count = 1};
  request.artifact = &artifact;
  request.cases = NULL;
  request.has_final_bounds = true;
  return run_cases(arena, &request, out_result);
}

Error *smoke_test(RunRequest request, Status status, size_t *run_count, bool *out_fails) {
  Arena *arena = arena_create();
  Error *err = NULL;
  *out_fails = true;
  for (size_t i = 0; *out_fails && i < COUNT_OF(simplest); i++, ++*run_count) {
    Result *result;
    err = run_simplest(arena, request, i, &result);
    *out_fails = !err && result->status == status;
  }
  arena_destroy(arena);
  return err;
}
