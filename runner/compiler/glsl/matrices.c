// Declares a kernel's cooperative matrices. glslang 12 lacks GL_KHR_cooperative_matrix, so they are
// spelt as SPIR-V's own instructions. Even so it cannot name the type of their components. A number
// stands for that, until runner/vulkan/matrix_types.c puts the type in its place.
#include <inttypes.h>

#include "runner/compiler/glsl/printer.h"
#include "runner/compiler/ir/stage.h"
#include "tank/base/embedded.h"

// SPIR-V's numbers for what each type needs, besides CooperativeMatrixKHR.
static const char *capabilities_of(DType dtype) {
  if (dtype == DTYPE_BF16) return ", 5116, 5118";
  return dtype == DTYPE_F16 ? ", 9" : dtype_info(dtype)->size_bytes == 1 ? ", 39" : "";
}

static void declare_type(Text *text, MatrixRole role, DType dtype, const char *sizes) {
  static const char *const uses[] = {
      [MATRIX_FIRST] = "use_a", [MATRIX_SECOND] = "use_b", [MATRIX_SUM] = "use_sum"};
  text_printf(text,
              "#define %s spirv_type(extensions = [\"SPV_KHR_cooperative_matrix\"%s], "
              "capabilities = [6022%s], id = 4456, %d /* %s */, subgroup_scope, %s, %s)\n",
              glsl_type_name((ValueType){.matrix = role}),
              dtype == DTYPE_BF16 ? ", \"SPV_KHR_bfloat16\"" : "", capabilities_of(dtype), dtype,
              dtype_info(dtype)->name, sizes, uses[role]);
}

// The operands of OpCooperativeMatrixMulAddKHR that say which integers are signed.
static unsigned find_signs(const MatrixShape *shape) {
  return (shape->factors[0] == DTYPE_I8 ? 1U : 0) | (shape->factors[1] == DTYPE_I8 ? 2U : 0) |
         (shape->sum == DTYPE_I32 ? 12U : 0);
}

void glsl_print_matrices(const MatrixShape *shape, Text *text) {
  const char *word = glsl_type_name(scalar_type(type_of_dtype(shape->sum)));
  text_printf(text,
              "const uint matrix_m = %" PRId64 ", matrix_n = %" PRId64 ", matrix_k = %" PRId64
              ";\n"
              "const uint subgroup_scope = 3, use_a = 0, use_b = 1, use_sum = 2;\n",
              shape->sides[0], shape->sides[1], shape->depth);
  declare_type(text, MATRIX_FIRST, shape->factors[0], "matrix_m, matrix_k");
  declare_type(text, MATRIX_SECOND, shape->factors[1], "matrix_k, matrix_n");
  declare_type(text, MATRIX_SUM, shape->sum, "matrix_m, matrix_n");
  text_printf(text, "#define SUM_WORD %s\n#define SUM_COMPONENT %s\n#define SIGNS %u\n", word,
              shape->sum == DTYPE_U32 ? "uint" : word, find_signs(shape));
  text_puts(text, embedded_text("runner/compiler/glsl/library/matrices.glsl"));
}
