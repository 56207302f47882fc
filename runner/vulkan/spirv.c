#include "runner/vulkan/spirv.h"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>

#include "runner/vulkan/matrix_types.h"
#include "tank/os/file.h"

void spirv_prepare(void) {
  glslang_initialize_process();
  Arena *arena = arena_create();
  error_free(spirv_compile(arena, "#version 450\nvoid main() {}\n", &(Bytes){0}));
  arena_destroy(arena);
}

Error *spirv_compile(Arena *arena, const char *glsl, Bytes *out_spirv) {
  glslang_input_t input = {
      .language = GLSLANG_SOURCE_GLSL,
      .stage = GLSLANG_STAGE_COMPUTE,
      .client = GLSLANG_CLIENT_VULKAN,
      .client_version = GLSLANG_TARGET_VULKAN_1_1,
      .target_language = GLSLANG_TARGET_SPV,
      .target_language_version = GLSLANG_TARGET_SPV_1_3,
      .code = glsl,
      .default_version = 450,
      .default_profile = GLSLANG_NO_PROFILE,
      .messages = GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT,
      .resource = glslang_default_resource(),
  };
  glslang_shader_t *shader = glslang_shader_create(&input);
  glslang_program_t *program = glslang_program_create();
  glslang_program_add_shader(program, shader);
  Error *err = NULL;
  if (!glslang_shader_preprocess(shader, &input) || !glslang_shader_parse(shader, &input)) {
    err = error_new(ERROR_COMPILE, "%s", glslang_shader_get_info_log(shader));
  } else if (!glslang_program_link(program, (int)input.messages)) {
    err = error_new(ERROR_COMPILE, "%s", glslang_program_get_info_log(program));
  } else {
    // Optimising is the driver's job, and the driver is what is being tested.
    glslang_program_SPIRV_generate_with_options(
        program, input.stage, &(glslang_spv_options_t){.disable_optimizer = true});
    size_t word_count = glslang_program_SPIRV_get_size(program);
    Bytes words = {arena_copy(arena, glslang_program_SPIRV_get_ptr(program), word_count, 4),
                   4 * word_count};
    *out_spirv = matrix_types_complete(arena, words);
  }
  glslang_program_delete(program);
  glslang_shader_delete(shader);
  return err;
}

Error *shaders_write(const PlanShader *shaders, size_t count, const char *directory) {
  Arena *arena = arena_create();
  Error *err = NULL;
  for (size_t i = 0; !err && i < count; i++) {
    err = file_write(arena_printf(arena, "%s/shader_%zu.comp", directory, i),
                     bytes_of_string(shaders[i].glsl));
    if (!err && shaders[i].spirv)
      err = file_write(arena_printf(arena, "%s/shader_%zu.spv", directory, i),
                       (Bytes){(const uint8_t *)shaders[i].spirv, shaders[i].spirv_bytes});
  }
  arena_destroy(arena);
  return err;
}
