// What stands before the functions: extensions, buffers, arguments and shared arrays.
#include <inttypes.h>

#include "runner/compiler/glsl/printer.h"

const char *glsl_type_name(ValueType type) {
  static const char *const names[][3] = {[TYPE_BOOL] = {"bool", "bvec2", "bvec4"},
                                         [TYPE_INT] = {"int", "ivec2", "ivec4"},
                                         [TYPE_LONG] = {"int64_t", "i64vec2", "i64vec4"},
                                         [TYPE_FLOAT] = {"float", "vec2", "vec4"},
                                         [TYPE_DOUBLE] = {"double", "dvec2", "dvec4"}};
  return names[type.scalar][type.width / 2];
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
  for (View view = VIEW_WORDS; view <= VIEW_QUADS; view++) {
    if (!(operand->views & view)) continue;
    const char *suffix = view == VIEW_WORDS ? "words" : "vectors";
    text_printf(text, "layout(binding = %u) %s buffer %s_%s_block { %s at[]; } %s_%s",
                glsl_binding(index), operand->is_written ? "writeonly" : "readonly", name, suffix,
                view == VIEW_WORDS ? glsl_type_name(operand->word) : "vec4", name, suffix);
    if (count > 1) text_printf(text, "[%zu]", count);
    text_puts(text, ";\n");
    if (operand->binding_count > 1)
      declare_accessor(text, operand, name);
    else
      text_printf(text, "#define %s%s %s_%s%s.at\n", name, view == VIEW_WORDS ? "" : "_quads", name,
                  suffix, count > 1 ? "[gl_WorkGroupID.z]" : "");
  }
  if (operand->views & VIEW_TEXELS)
    text_printf(text, "layout(binding = %u) uniform textureBuffer %s_texels;\n",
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

static void note_subgroup_use(void *found, Instruction *instruction) {
  if (instruction->opcode == KERNEL_BUILTIN)
    *(bool *)found |= instruction->integer >= BUILTIN_SUBGROUP;
}

static void declare_extensions(const Printer *printer, Text *text) {
  bool uses_subgroups = false;
  kernel_visit(printer->kernel, note_subgroup_use, &uses_subgroups);
  text_puts(text, "#version 450\n#extension GL_EXT_spirv_intrinsics : require\n");
  if (printer->uses_int64) text_puts(text, "#extension GL_ARB_gpu_shader_int64 : require\n");
  if (printer->uses_pointers) text_puts(text, "#extension GL_EXT_buffer_reference : require\n");
  if (uses_subgroups) text_puts(text, "#extension GL_KHR_shader_subgroup_basic : require\n");
}

void glsl_print_declarations(const Printer *printer, Text *text) {
  const Kernel *kernel = printer->kernel;
  declare_extensions(printer, text);
  text_printf(text, "\nlayout(local_size_x = %" PRId64 ") in;\n", kernel->workgroup_size);
  declare_arguments(printer, text);
  if (kernel->site_count)
    text_printf(text, "layout(binding = %d) writeonly buffer Faults { ivec2 faults[]; };\n",
                FAULTS_BINDING);
  for (size_t i = 0; !printer->uses_pointers && i < kernel->operand_count; i++)
    declare_buffer(printer, text, i);
  for (size_t i = 0; i < kernel->array_count; i++)
    text_printf(text, "shared %s array%zu[%" PRId64 "];\n",
                glsl_type_name(scalar_type(kernel->arrays[i].type)), i, kernel->arrays[i].length);
  text_puts(text, "\n");
}
