#include "runner/triage/smoke_test.h"

// The two share no operation or type, so a bug in one operation cannot make both fail.
static const struct {
  DType dtype;
  const char *op;
} simplest[] = {{DTYPE_F32, "arith.addf"}, {DTYPE_I32, "arith.muli"}};

static Error *run_simplest(Reducer *reducer, size_t which, Result **out_result) {
  static const int32_t zeros[4];
  Port port = {"x", simplest[which].dtype, SHAPE(COUNT_OF(zeros))};
  Case only = {"zeros", &(Tensor){port.dtype, port.shape, zeros}};
  const char *type = dtype_info(port.dtype)->mlir;
  const char *ir =
      arena_printf(reducer->arena,
                   "func.func @forward(%%x: tensor<4x%s>) -> tensor<4x%s> {\n"
                   "  %%y = %s %%x, %%x : tensor<4x%s>\n  return %%y : tensor<4x%s>\n}\n",
                   type, type, simplest[which].op, type, type);
  Artifact artifact = {"simplest", "forward", bytes_of_string(ir), &port,          1,
                       &port,      1,         .cases = &only,      .case_count = 1};
  return reducer_run(reducer, reducer->arena, &artifact, out_result);
}

Error *smoke_test_target(Reducer *reducer) {
  for (size_t i = 0; i < COUNT_OF(simplest); i++) {
    Result *result;
    Error *err = run_simplest(reducer, i, &result);
    if (err || result->status != reducer->result.status) return err;
  }
  bool has_flags = reducer->target.flag_count || reducer->target.run_flag_count;
  return error_new(has_flags ? ERROR_INPUT : ERROR_ENVIRONMENT,
                   "no operation is at fault, since %s gives a %s on the simplest models too%s: %s",
                   reducer->target.backend->name, status_name(reducer->result.status),
                   has_flags ? ", with these flags" : "", reducer->result.message);
}
