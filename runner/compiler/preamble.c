#include "runner/compiler/preamble.h"

#include <inttypes.h>
#include <sys/param.h>

#include "runner/compiler/library.h"
#include "tank/base/text.h"

static size_t record_words(const Shader *shader, const Tuning *tuning) {
  return shader->parameter_count + (tuning_uses_pointers(tuning) ? 2 * shader->operand_count : 0);
}

// Each operand has two binding numbers: for a storage buffer, and for texels.
static size_t storage_binding(size_t operand) { return FIRST_OPERAND_BINDING + 2 * operand; }

// ---- Declarations

// Functions that choose among the bindings of an operand that is too large for one.
static void declare_parts(Text *text, const Operand *operand, const char *type,
                          const Tuning *tuning) {
  size_t words = tuning->max_binding_bytes / (stage_element_bytes(operand->stage) == 8 ? 8 : 4);
  const char *name = operand->name;
  if (operand->is_written)
    text_printf(text, "void %s_put(int i, %s value) {\n", name, type);
  else
    text_printf(text, "%s %s_get(int i) {\n  %s value;\n", type, name, type);
  for (size_t part = 0; part < operand->part_count; part++) {
    text_printf(text, "  if (uint(i) / %zuu == %zu) ", words, part);
    text_printf(text,
                operand->is_written ? "%s_words[%zu].at[uint(i) %% %zuu] = value;\n"
                                    : "value = %s_words[%zu].at[uint(i) %% %zuu];\n",
                name, part, words);
  }
  text_puts(text, operand->is_written ? "}\n" : "  return value;\n}\n");
}

static void declare_buffer(Text *text, const Operand *operand, size_t index, size_t instance_count,
                           const Tuning *tuning) {
  const char *name = operand->name, *type = operand_word_type(operand, tuning);
  size_t count = instance_count * operand->part_count;
  for (View view = VIEW_WORDS; view <= VIEW_QUADS; view++) {
    if (!(operand->views & view)) continue;
    const char *suffix = view == VIEW_WORDS ? "words" : "vectors";
    text_printf(text, "layout(binding = %zu) %s buffer %s_%s_block { %s at[]; } %s_%s",
                storage_binding(index), operand->is_written ? "writeonly" : "readonly", name,
                suffix, view == VIEW_WORDS ? type : "vec4", name, suffix);
    if (count > 1) text_printf(text, "[%zu]", count);
    text_puts(text, ";\n");
    if (operand->part_count > 1)
      declare_parts(text, operand, type, tuning);
    else
      text_printf(text, "#define %s%s %s_%s%s.at\n", name, view == VIEW_WORDS ? "" : "_quads", name,
                  suffix, count > 1 ? "[gl_WorkGroupID.z]" : "");
  }
  if (operand->views & VIEW_TEXELS)
    text_printf(text, "layout(binding = %zu) uniform textureBuffer %s_texels;\n",
                storage_binding(index) + 1, name);
}

static void declare_arguments(Text *text, const Shader *shader, const Tuning *tuning) {
  if (!record_words(shader, tuning)) return;
  text_printf(text, "layout(binding = %d) readonly buffer Arguments { int arguments[][%zu]; };\n",
              ARGUMENTS_BINDING, record_words(shader, tuning));
  text_puts(text, "#define ARGUMENT(i) arguments[gl_WorkGroupID.z][i]\n");
  size_t word = 0;
  for (; word < shader->parameter_count; word++)
    text_printf(text, "int %s = ARGUMENT(%zu);\n", shader->parameters[word].name, word);
  for (size_t i = 0; tuning_uses_pointers(tuning) && i < shader->operand_count; i++, word += 2)
    text_printf(text, "int64_t %s = packInt2x32(ivec2(ARGUMENT(%zu), ARGUMENT(%zu)));\n",
                shader->operands[i].name, word, word + 1);
}

const char *preamble_complete(Arena *arena, const Shader *shader, size_t instance_count,
                              const Tuning *tuning) {
  Text text = {0};
  text_puts(&text, "#version 450\n#extension GL_EXT_spirv_intrinsics : require\n");
  if (shader->needs_int64) text_puts(&text, "#extension GL_ARB_gpu_shader_int64 : require\n");
  if (tuning_uses_pointers(tuning))
    text_puts(&text, "#extension GL_EXT_buffer_reference : require\n");
  if (tuning->joins_lane_loads)
    text_puts(&text, "#extension GL_KHR_shader_subgroup_basic : require\n");
  text_printf(&text, "\nlayout(local_size_x = %" PRId64 ") in;\n", shader->local_size);
  declare_arguments(&text, shader, tuning);
  if (shader->site_count)
    text_printf(&text, "layout(binding = %d) writeonly buffer Faults { ivec2 faults[]; };\n",
                FAULTS_BINDING);
  for (size_t i = 0; i < shader->operand_count; i++)
    declare_buffer(&text, &shader->operands[i], i, instance_count, tuning);
  text_printf(&text, "\n%s%s", library_select(arena, shader), shader->code);
  return text_finish(&text, arena);
}

// ---- Bindings

size_t preamble_max_instances(const Shader *shader, const Tuning *tuning) {
  if (tuning_uses_pointers(tuning)) return MAX_GROUPS;
  size_t bindings = 0;
  bool must_be_alone = !tuning->has_buffer_arrays;
  for (size_t i = 0; i < shader->operand_count; i++) {
    bindings += shader->operands[i].part_count;
    must_be_alone |= shader->operands[i].part_count > 1 || shader->operands[i].views & VIEW_TEXELS;
  }
  size_t count = (tuning->max_bindings - FIRST_OPERAND_BINDING) / MAX(bindings, 1);
  return MIN(count, must_be_alone ? 1 : MAX_GROUPS);
}

static void add_accesses(Arena *arena, Interface *interface, const Operand *operand, Access access,
                         const Tuning *tuning) {
  size_t size_bytes = padded_size(stage_size_bytes(operand->stage));
  access.stage = operand->stage;
  access.is_written = operand->is_written;
  for (size_t part = 0; part < operand->part_count; part++, access.element++) {
    access.offset_bytes = part * tuning->max_binding_bytes;
    access.size_bytes = part + 1 < operand->part_count ? tuning->max_binding_bytes
                                                       : size_bytes - access.offset_bytes;
    *ARENA_PUSH(arena, interface->accesses, interface->access_count) = access;
  }
}

Interface preamble_interface(Arena *arena, const Shader *const *instances, size_t count,
                             const Tuning *tuning) {
  const Shader *first = instances[0];
  size_t words = record_words(first, tuning);
  Interface interface = {.arguments = arena_alloc(arena, count * words, sizeof(int32_t)),
                         .argument_count = count * words};
  for (size_t n = 0; n < count; n++)
    for (size_t i = 0; i < first->parameter_count; i++)
      interface.arguments[n * words + i] = instances[n]->parameters[i].value;

  for (size_t i = 0; i < first->operand_count; i++) {
    uint32_t binding = (uint32_t)storage_binding(i);
    for (uint32_t n = 0; n < count; n++) {
      const Operand *operand = &instances[n]->operands[i];
      if (tuning_uses_pointers(tuning))
        add_accesses(
            arena, &interface, operand,
            (Access){ACCESS_POINTER, .address_word = n * words + first->parameter_count + 2 * i},
            tuning);
      if (operand->views & (VIEW_WORDS | VIEW_QUADS))
        add_accesses(arena, &interface, operand, (Access){ACCESS_STORAGE, binding, n}, tuning);
      if (operand->views & VIEW_TEXELS)
        add_accesses(arena, &interface, operand, (Access){ACCESS_TEXELS, binding + 1}, tuning);
    }
  }
  return interface;
}
