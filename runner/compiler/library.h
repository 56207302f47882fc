// The GLSL functions that kernels call, from the files of library/. Vulkan allows its own exp, log,
// sin and the like errors above tank's tolerances; these stay within a few units in the last place
// on any driver.
//
// The files are read as paragraphs. Each defines one name that starts with tank_, after all that it
// uses. Several may define the same name, for different types. One that mentions `real` stands for
// two, for float and for double, in which these words are replaced:
//
//     real, real2   the type, and a vector of two
//     BIAS          that of its exponent
//     TOP_BITS      the bits of its fraction that share a 32-bit word with the exponent
//
// A literal without a suffix is a float even there, so write real(0.1lf) where its digits matter.
#pragma once

#include "runner/compiler/shader.h"

// The paragraphs that the shader's code needs, for the types that it has.
const char *library_select(Arena *arena, const Shader *shader);
