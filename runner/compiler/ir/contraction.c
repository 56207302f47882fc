#include "runner/compiler/ir/contraction.h"

#include "runner/compiler/ir/loop.h"
#include "runner/compiler/ir/operator.h"

bool contraction_find(const Stage *stage, Expr *body, Contraction *out_contraction) {
  Expr *sum = loop_find_only(body);
  if (!sum || sum->kind != EXPR_REDUCE || sum->op != operator_get(OP_ADD) ||
      sum->type == TYPE_LONG || sum->is_guarded || !operator_is(sum->args[1], OP_MULTIPLY))
    return false;
  Contraction found = {sum, sum->args[0], sum->args[0]->high + 1, .batch = {.size = 1}};
  for (size_t side = 0; side < 2; side++) {
    Expr *value = sum->args[1]->args[side];
    if (!value->has_load || !expr_depends_on(value, found.counter)) return false;
    found.factors[side] = (Factor){value, {.size = 1}};
  }
  AxisGroup all = axis_group_of(stage);
  for (size_t i = 0; i < all.count; i++) {
    bool in_first = expr_depends_on(found.factors[0].value, all.axes[i]);
    bool in_second = expr_depends_on(found.factors[1].value, all.axes[i]);
    axis_group_add(in_first == in_second ? &found.batch : &found.factors[in_second].own,
                   all.axes[i]);
  }
  *out_contraction = found;
  return found.batch.count < all.count;  // Otherwise no element is used twice.
}
