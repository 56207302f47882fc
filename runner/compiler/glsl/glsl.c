#include "runner/compiler/glsl/glsl.h"

#include "runner/compiler/glsl/printer.h"

const char *glsl_print(Arena *arena, const Kernel *kernel, bool uses_pointers,
                       size_t instance_count) {
  Arena *scratch = arena_create();
  Printer printer = {scratch,
                     kernel,
                     uses_pointers,
                     uses_pointers || kernel_uses_type(kernel, TYPE_LONG),
                     kernel_uses_type(kernel, TYPE_DOUBLE),
                     instance_count,
                     {scratch}};
  Text main = {0}, text = {0};
  glsl_print_main(&printer, &main);
  glsl_print_declarations(&printer, &text);
  glsl_print_library(&printer, &text);
  text_puts(&text, text_string(&main));
  text_free(&main);
  arena_destroy(scratch);
  return text_finish(&text, arena);
}
