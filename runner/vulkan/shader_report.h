// What a driver tells of the pipelines that it has compiled, through
// VK_KHR_pipeline_executable_properties. One that tells nothing, or fails to, is not at fault.
#pragma once

#include "runner/backend.h"
#include "runner/player/player.h"

// One for each of the plan's shaders.
ShaderReport *shaders_report(Arena *arena, const Player *player);

// Writes shader_<n>.driver.txt, with each text that the driver keeps of that shader, down to its
// machine code. The player must have compiled with `keeps_disassembly`.
MUST_CHECK Error *shaders_write_disassembly(const Player *player, const char *directory);
