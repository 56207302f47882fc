// The table of forms, and the choice among them.
#pragma once

#include "runner/compiler/schedule/form.h"

// It ends with NULL, and its last form applies to everything.
extern const Form *const forms[];

// The form that the user asked for if it applies, and otherwise the first in the table that does.
Schedule schedule_choose(ExprPool *pool, const Fusion *fusion, const CompileTarget *target);

// The kernel lives in the pool's arena. The fusion must have its `stages`.
Kernel *schedule_build(ExprPool *pool, const Fusion *fusion, const CompileTarget *target,
                       const Schedule *schedule);

// "matmul.shared, workgroups of 256, tiles of 4 x 4, unrolled by 16".
const char *schedule_print(Arena *arena, const Schedule *schedule);
