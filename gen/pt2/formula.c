#include "gen/pt2/formula.h"

static Term look_up(void *owner, const char *name, const double *fallback) {
  Call *call = owner;
  Value *value = fallback && !arg(call, name)
                     ? value_new(call->graph, (Value){VALUE_REAL, .real = *fallback})
                     : arg_required(call, name);
  if (word_index("self other exponent", ' ', name) >= 0) return (Term){call_operand(call, value)};
  if (value_is_constant(value))
    return (Term){NULL, value_constant(value), value->kind != VALUE_REAL, value->integer};
  DType dtype = word_index("condition mask", ' ', name) < 0 ? call->dtype : DTYPE_BOOL;
  return (Term){value_read_as(call->graph, value, dtype)};
}

const Node *formula_build(Call *call, const char *formula, const Node *const *nodes) {
  FormulaContext context = {call->graph, call->dtype, call->result_dtype, nodes, look_up, call};
  return formula_parse(&context, formula);
}
