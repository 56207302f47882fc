// SPIR-V's capabilities, by their names in its specification: those that a device offers, and those
// that a shader declares. Each list is text, with spaces between the names.
#pragma once

#include "runner/plan/plan.h"
#include "runner/vulkan/adapter.h"

// The optional ones that bear on a model's arithmetic and memory, whether or not tank can use them.
const char *capabilities_offered(Arena *arena, const Adapter *adapter);

// One that has no name here is given by its number, as in "Capability6024".
const char *capabilities_declared(Arena *arena, const PlanShader *shader);
