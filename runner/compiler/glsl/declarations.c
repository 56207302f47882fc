// What stands before the functions: extensions, buffers, arguments and shared arrays.
#include <inttypes.h>

#include "runner/compiler/glsl/printer.h"

const char *glsl_type_name(ValueType type) {
  static const char *const names[][3] = {[TYPE_BOOL] = {"bool", "bvec2", "bvec4"},
                                         [TYPE_INT] = {"int", "ivec2", "ivec4"},
                                         [TYPE_LONG] = {"int64_t", "i64vec2", "i64vec4"},
                                         [TYPE_FLOAT] = {"float", "vec2", "vec4"},
                                         [TYPE_DOUBLE] = {"double", "dvec2", "dvec4"},
                                         [TYPE_HALF] = {"float16_t", "f16vec2", "f16vec4"}};
  static const char *const matrices[] = {
      [MATRIX_FIRST] = "MatrixA", [MATRIX_SECOND] = "MatrixB", [MATRIX_SUM] = "MatrixSums"};
  return matrices[type.matrix] ?: names[type.scalar][type.width / 2];
}

const char *glsl_view_suffix(View view) {
  return view == VIEW_WORDS ? "" : view == VIEW_QUADS ? "_quads" : "_narrow";
}

const char *glsl_element_type(ValueType word, View view) {
  if (view == VIEW_QUADS) word.width = QUAD;
  if (view == VIEW_HALVES) word.scalar = TYPE_HALF;
  return view == VIEW_BYTES ? "int8_t" : view == VIEW_SHORTS ? "int16_t" : glsl_type_name(word);
}

const char *glsl_operand_name(const Printer *printer, size_t operand) {
  return arena_printf(printer->arena, "%s%zu",
                      printer->kernel->operands[operand].is_written ? "out" : "in", operand);
}

// Functions that choose among the bindings of an operand that is too large for one.
static void declare_accessor(Text *text, const Operand *operand, const char *name) {
  const char *type = glsl_type_name(operand->word);
  size_t words = operand->binding_bytes / word_bytes(operand->word);
  if (operand->is_written)
    text_printf(text, "void %s_put(int i, %s value) {\n", name, type);
  else
    text_printf(text, "%s %s_get(int i) {\n  %s value;\n", type, name, type);
  for (size_t i = 0; i < operand->binding_count; i++) {
    text_printf(text, "  if (uint(i) / %zuu == %zu) ", words, i);
    text_printf(text,
                operand->is_written ? "%s_words[%zu].at[uint(i) %% %zuu] = value;\n"
                                    : "value = %s_words[%zu].at[uint(i) %% %zuu];\n",
                name, i, words);
  }
  text_puts(text, operand->is_written ? "}\n" : "  return value;\n}\n");
}

static void declare_buffer(const Printer *printer, Text *text, size_t index) {
  const Operand *operand = &printer->kernel->operands[index];
  const char *name = glsl_operand_name(printer, index);
  size_t count = printer->instance_count * operand->binding_count;
  for (View view = VIEW_WORDS; view < VIEW_TEXELS; view <<= 1) {
    if (!(operand->views & view)) continue;
    const char *suffix = view == VIEW_WORDS ? "words" : view == VIEW_QUADS ? "vectors" : "elements";
    text_printf(text, "layout(binding = %u) %s buffer %s_%s_block { %s at[]; } %s_%s",
                glsl_binding(index), operand->is_written ? "writeonly" : "readonly", name, suffix,
                glsl_element_type(operand->word, view), name, suffix);
    if (count > 1) text_printf(text, "[%zu]", count);
    text_puts(text, ";\n");
    if (operand->binding_count > 1)
      declare_accessor(text, operand, name);
    else
      text_printf(text, "#define %s%s %s_%s%s.at\n", name, glsl_view_suffix(view), name, suffix,
                  count > 1 ? "[gl_WorkGroupID.z]" : "");
  }
  if (operand->views & VIEW_TEXELS)
    text_printf(text, "layout(binding = %u) uniform itextureBuffer %s_texels;\n",
                glsl_binding(index) + 1, name);
}

static void declare_arguments(const Printer *printer, Text *text) {
  const Kernel *kernel = printer->kernel;
  size_t count = glsl_argument_count(kernel, printer->uses_pointers), word = 0;
  if (!count) return;
  text_printf(text, "layout(binding = %d) readonly buffer Arguments { int arguments[][%zu]; };\n",
              ARGUMENTS_BINDING, count);
  text_puts(text, "#define ARGUMENT(i) arguments[gl_WorkGroupID.z][i]\n");
  for (; word < kernel->parameter_count; word++)
    text_printf(text, "int %s = ARGUMENT(%zu);\n", kernel->parameters[word].name, word);
  for (size_t i = 0; word < count; i++, word += 2)
    text_printf(text, "int64_t %s = packInt2x32(ivec2(ARGUMENT(%zu), ARGUMENT(%zu)));\n",
                glsl_operand_name(printer, i), word, word + 1);
}

typedef struct {
  bool has_subgroups, has_reductions, has_rolled_loop;
  unsigned views;
} Needs;

static void note_needs(void *context, Instruction *instruction) {
  Needs *needs = context;
  needs->has_subgroups |=
      instruction->opcode == KERNEL_BUILTIN && instruction->integer >= BUILTIN_SUBGROUP;
  needs->has_reductions |= instruction->opcode == KERNEL_SUBGROUP_REDUCE;
  needs->has_rolled_loop |= instruction->stays_rolled;
  needs->views |= instruction->view;
}

static void declare_extensions(const Printer *printer, Text *text) {
  Needs needs = {0};
  kernel_visit(printer->kernel, note_needs, &needs);
  const struct {
    bool is_needed;
    const char *name;
  } extensions[] = {
      {true, "GL_EXT_spirv_intrinsics"},
      {printer->uses_int64, "GL_ARB_gpu_shader_int64"},
      {printer->uses_pointers, "GL_EXT_buffer_reference"},
      {needs.has_rolled_loop, "GL_EXT_control_flow_attributes"},
      {needs.has_subgroups, "GL_KHR_shader_subgroup_basic"},
      {needs.has_reductions, "GL_KHR_shader_subgroup_arithmetic"},
      {needs.views & VIEW_BYTES, "GL_EXT_shader_8bit_storage"},
      {needs.views & (VIEW_SHORTS | VIEW_HALVES), "GL_EXT_shader_16bit_storage"},
      {kernel_uses_type(printer->kernel, TYPE_HALF),
       "GL_EXT_shader_explicit_arithmetic_types_float16"},
      {printer->kernel->matrix, "GL_KHR_memory_scope_semantics"},
  };
  text_puts(text, "#version 450\n");
  for (size_t i = 0; i < COUNT_OF(extensions); i++)
    if (extensions[i].is_needed) text_printf(text, "#extension %s : require\n", extensions[i].name);
  if (printer->kernel->matrix) text_puts(text, "#pragma use_vulkan_memory_model\n");
}

void glsl_print_declarations(const Printer *printer, Text *text) {
  const Kernel *kernel = printer->kernel;
  declare_extensions(printer, text);
  text_printf(text, "\nlayout(local_size_x = %" PRId64 ") in;\n", kernel->workgroup_size);
  declare_arguments(printer, text);
  if (kernel->site_count)
    text_printf(text, "layout(binding = %d) buffer Faults { int faults[]; };\n", FAULTS_BINDING);
  for (size_t i = 0; !printer->uses_pointers && i < kernel->operand_count; i++)
    declare_buffer(printer, text, i);
  for (size_t i = 0; i < kernel->array_count; i++)
    text_printf(text, "shared %s array%zu[%" PRId64 "];\n", glsl_type_name(kernel->arrays[i].type),
                i, kernel->arrays[i].length);
  if (kernel->matrix) glsl_print_matrices(kernel->matrix, text);
  text_puts(text, "\n");
}
