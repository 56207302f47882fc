// compile_shader GLSL SPIRV: compiles a shader as the vulkan back end does, so that a test can edit
// one and have the faulty layer put it in the original's place.
#include <stdio.h>

#include "runner/vulkan/spirv.h"
#include "tank/os/file.h"

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  spirv_prepare();
  Arena *arena = arena_create();
  Bytes glsl, spirv;
  Error *err = file_read(arena, argv[1], 1 << 24, &glsl);
  if (!err) err = spirv_compile(arena, (const char *)glsl.data, &spirv);
  if (!err) err = file_write(argv[2], spirv);
  if (err) fprintf(stderr, "%s\n", err->message);
  return err != NULL;
}
