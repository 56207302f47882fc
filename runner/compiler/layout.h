// Lays intermediates out for the kernels that read them, on a device that joins lane loads.
//
// A kernel's lanes run along one axis: tokens, say, while it sums over features. Where that axis is
// not innermost in memory, every load is a gather. So the stage is cut into blocks of one vector
// along it, and each block's elements are put side by side.
#pragma once

#include "runner/compiler/contraction.h"
#include "runner/compiler/fuse.h"

void fusions_choose_layouts(ExprPool *pool, Fusions fusions, int64_t lanes);

// Whether lanes that run along `axis` find all that `expr` loads for them side by side.
bool layout_suits_lanes(ExprPool *pool, Expr *expr, Expr *axis, int64_t lanes);

// Parts the axes of a kernel into those that its loops depend on (all, if it has none) and the
// rest.
void layout_find_rows(const Fusion *fusion, AxisGroup *out_rows, AxisGroup *out_columns);
