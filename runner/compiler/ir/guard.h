// A *guarded* expression may fault or run long, so it must be computed only where the IR would.
#pragma once

#include "runner/compiler/ir/expr.h"

// Whether computing `expr` computes the guarded `part`, whichever way its branches and loops go.
bool expr_always_needs(Expr *expr, const Expr *part);
