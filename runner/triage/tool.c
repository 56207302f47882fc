#include "runner/triage/tool.h"

// They have no operation or type in common, so that a fault in one does not look like the tool's.
static const struct {
  DType dtype;
  const char *op;
} simplest[] = {{DTYPE_F32, "arith.addf"}, {DTYPE_I32, "arith.muli"}};

static Error *run_simplest(Hunt *hunt, size_t which, Result **out_result) {
  static const int32_t zeros[4];
  Port port = {"x", simplest[which].dtype, SHAPE(COUNT_OF(zeros))};
  Case only = {"zeros", &(Tensor){port.dtype, port.shape, zeros}};
  const char *type = dtype_info(port.dtype)->mlir;
  const char *ir =
      arena_printf(hunt->arena,
                   "func.func @forward(%%x: tensor<4x%s>) -> tensor<4x%s> {\n"
                   "  %%y = %s %%x, %%x : tensor<4x%s>\n  return %%y : tensor<4x%s>\n}\n",
                   type, type, simplest[which].op, type, type);
  Artifact artifact = {"simplest", "forward", bytes_of_string(ir), &port,          1,
                       &port,      1,         .cases = &only,      .case_count = 1};
  return hunt_run(hunt, hunt->arena, &artifact, out_result);
}

Error *tool_check(Hunt *hunt) {
  for (size_t i = 0; i < COUNT_OF(simplest); i++) {
    Result *result;
    Error *err = run_simplest(hunt, i, &result);
    if (err || result->status != hunt->result.status) return err;
  }
  bool has_flags = hunt->target.flag_count || hunt->target.run_flag_count;
  return error_new(has_flags ? ERROR_INPUT : ERROR_ENVIRONMENT,
                   "no operation is at fault, since %s gives a %s on the simplest models too%s: %s",
                   hunt->target.backend->name, status_name(hunt->result.status),
                   has_flags ? ", with these flags" : "", hunt->result.message);
}
