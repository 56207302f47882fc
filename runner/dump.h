// The folder of `tank run --dump`, in which a back end shows what it compiled.
#pragma once

#include "runner/backend.h"

// In a dump, the IR that an outside compiler was given.
#define DUMP_IR_NAME "model.mlir"

// Makes the folder, and removes what tank's compiler dumped there earlier, so that none of it is
// mistaken for this run's. Other files stay.
MUST_CHECK Error *dump_prepare(Arena *arena, const char *directory);

// Fails with ERROR_INPUT if the back end's dump would replace the file at `ir_path`.
MUST_CHECK Error *dump_check_keeps(Arena *arena, const Backend *backend, const char *directory,
                                   const char *ir_path);
