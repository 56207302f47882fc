// Substitutes in expressions. Each node that changes is built anew, and so simplified anew.
#pragma once

#include "runner/compiler/ir/expr.h"

// `expr` with each node that is a key of `replacements` replaced, all at once. The map remembers
// what was rewritten, so it serves for several expressions under the same replacements.
Expr *expr_rewrite(ExprPool *pool, Expr *expr, PointerMap *replacements);

// `expr` with `to` in place of `from`.
Expr *expr_replace(ExprPool *pool, Expr *expr, Expr *from, Expr *to);

// The same, for `count` replacements. A constant in `from` is passed over.
Expr *expr_substitute(ExprPool *pool, Expr *expr, Expr *const *from, Expr *const *to, size_t count);
