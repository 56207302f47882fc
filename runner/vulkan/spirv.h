// GLSL to SPIR-V, by glslang.
#pragma once

#include "runner/plan/plan.h"
#include "tank/base/arena.h"

// Does the work that glslang puts off until its first shader, so that it can overlap other work.
void spirv_prepare(void);

// Compiles a compute shader for Vulkan 1.1. Threads may call it at once, each with its own arena.
MUST_CHECK Error *spirv_compile(Arena *arena, const char *glsl, Bytes *out_spirv);

// Writes shader_<k>.comp for each, and shader_<k>.spv for each that has its SPIR-V.
MUST_CHECK Error *shaders_write(const PlanShader *shaders, size_t count, const char *directory);
