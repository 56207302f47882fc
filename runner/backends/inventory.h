// What a target runs with besides its own settings: the binaries of its driver and tools, Vulkan
// layers, and inherited variables. Two builds often print the same version, and these tell them
// apart.
#pragma once

#include "runner/backend.h"

// A member is NULL if it is not known.
typedef struct {
  const char *layers;  // The names of the active Vulkan layers, with spaces between.
  json_t *variables;   // An object of the inherited variables that change a driver or a compiler.
  json_t *binaries;    // An object of files' names, each with "sha256:<hex>".
} Inventory;

// Looks in a child process. After an error, `*out_inventory` still has the variables.
MUST_CHECK Error *inventory_take(Arena *arena, const Target *target, double timeout_ms,
                                 Inventory *out_inventory);

// The inventory's variables, as "NAME=value" and in order. None that may hold a secret is among
// them.
const char **inventory_list_variables(Arena *arena, const Target *target, size_t *out_count);

// Whether the target gives the variable a value of its own, and so does not inherit it.
bool target_sets_variable(const Target *target, const char *name);
