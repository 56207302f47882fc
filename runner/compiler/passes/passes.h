// The passes over a program, in the order in which compile.c runs them. None changes a result,
// except that a reduction may be taken in another order.
#pragma once

#include "runner/compiler/ir/fusion.h"
#include "runner/compiler/ir/target.h"

// Drops the stages that no output and no check needs, such as views that were looked through.
void program_remove_dead(Program *program);

// linalg has no sort, scatter or scan, so producers have each element of the result go through a
// whole line of the input. These find such stages, and replace the quadratic work.
void program_find_top_k(Program *program);
void program_find_sorts(Program *program);
void program_find_scatters(Program *program);
void program_find_scans(Program *program);

// Where a stage differs from another in a small window, and that other is not needed again, it
// becomes a copy and a write of the window.
void program_find_updates(Program *program);

// Drops the copies that updates and loops start with, where the original can be overwritten.
void program_reuse_memory(Program *program);

// Has each carried output end up in the memory of its input.
void program_write_back_carries(Program *program);

// Makes each attention one stage, which the form "attention" computes without its scores in memory.
void program_find_attention(Program *program, const CompileTarget *target);

// Ends a reduction where a mask from the inputs has made all its further terms idle.
void program_find_ends(Program *program);

// Cuts the sum of a matmul with too few results to fill a GPU into runs, and adds up their sums.
void program_split_matmuls(Program *program, const CompileTarget *target);

// Cuts long reductions into partial results and a reduction of those. They then run in parallel,
// round less, and stay under the limit that some drivers put on loops.
void program_split_reductions(Program *program);

// Decides which stages get memory. Each of those is a kernel, and the rest are computed inside
// them. No kernel has more than `max_operands` besides one result, unless one op of the IR has.
Fusions program_fuse(Program *program, size_t max_operands);

// Has each fusion compute an axis only as far as the reductions that read it go. That takes one
// more operand, for the end.
void fusions_trim(ExprPool *pool, Fusions fusions, size_t max_operands);

// Lays intermediates out for the kernels that read them, on a device that joins lane loads.
void fusions_choose_layouts(ExprPool *pool, Fusions fusions, int64_t lanes);

// Sets each fusion's `stages`, `first_repeat` and `repeat_count`. One kernel then serves all
// repeats, and they share the driver's time to compile it. Layouts must be final.
void fusions_find_repeats(Arena *arena, Fusions fusions);
