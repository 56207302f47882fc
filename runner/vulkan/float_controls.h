// Has a shader ask to keep NaN, infinity, -0 and denormals, and to round to nearest even, as far as
// the device offers that.
//
// This is added to the SPIR-V, since GLSL can declare each mode for only one width of float.
#pragma once

#include "runner/vulkan/adapter.h"

// A copy of `spirv`, which has one entry point.
Bytes float_controls_declare(Arena *arena, const Adapter *adapter, Bytes spirv);
