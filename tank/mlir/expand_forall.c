// scf.forall, as nested scf.for loops that take its steps in order. MLIR's own pass for this works
// only on buffers.
#include "tank/mlir/expansion.h"

static size_t loop_count(MlirOperation forall) {
  return (size_t)mlirDenseArrayGetNumElements(module_op_attribute(forall, "staticStep"));
}

// `stem` with the number of each result, from `first` on.
static const char *each_result(Expansion *expansion, const char *stem, size_t first) {
  size_t count = (size_t)mlirOperationGetNumResults(expansion->op);
  const char **names = expansion_new_list(expansion, count);
  for (size_t i = 0; i < count; i++)
    names[i] = arena_printf(expansion->module->arena, "%s%zu", stem, first + i);
  return expansion_list(expansion, names, count);
}

// Writes the loops with empty bodies, which expand_forall_body fills later. Each loop has its own
// range of numbers: %in<k> for its iter_args, and %out<k> for its results.
void expand_forall(Expansion *expansion) {
  size_t count = (size_t)mlirOperationGetNumResults(expansion->op), first = 0;
  if (!count || !loop_count(expansion->op)) return;
  const char **lowers = expansion_mixed(expansion, "staticLowerBound", &first);
  const char **uppers = expansion_mixed(expansion, "staticUpperBound", &first);
  const char **steps = expansion_mixed(expansion, "staticStep", &first);
  const char **each_type = expansion_new_list(expansion, count);
  for (size_t i = 0; i < count; i++)
    each_type[i] = expansion_type(expansion, expansion_result(expansion, i));
  const char *types = expansion_list(expansion, each_type, count);

  for (size_t d = 0; d < loop_count(expansion->op); d++, first += count) {
    expansion_line(expansion, "%s = scf.for %%i%zu = %s to %s step %s iter_args(",
                   each_result(expansion, "%out", d * count), d, lowers[d], uppers[d], steps[d]);
    for (size_t i = 0; i < count; i++)
      expansion_line(expansion, "%s%%in%zu = %%in%zu", i ? ", " : "", first + count + i, first + i);
    expansion_line(expansion, ") -> (%s) {", types);
  }
  const char *yielded = each_result(expansion, "%in", first);
  for (size_t d = loop_count(expansion->op); d-- > 0;) {
    expansion_line(expansion, "scf.yield %s : %s }", yielded, types);
    yielded = each_result(expansion, "%out", d * count);
  }
}

static MlirBlock body_of(MlirOperation op) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, 0));
}

// Turns a tensor.parallel_insert_slice into a tensor.insert_slice on the tensor that `yield` gives,
// and yields the result instead.
static void insert_in_turn(MlirOperation parallel, MlirOperation yield) {
  intptr_t slot = mlirBlockArgumentGetArgNumber(mlirOperationGetOperand(parallel, 1)) - 1;
  MlirValue target = mlirOperationGetOperand(yield, slot);
  MlirType type = mlirValueGetType(target);
  MlirOperationState state = mlirOperationStateGet(
      mlirStringRefCreateFromCString("tensor.insert_slice"), mlirOperationGetLocation(parallel));
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(parallel); i++) {
    MlirValue operand = i == 1 ? target : mlirOperationGetOperand(parallel, i);
    mlirOperationStateAddOperands(&state, 1, &operand);
  }
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(parallel); i++) {
    MlirNamedAttribute attribute = mlirOperationGetAttribute(parallel, i);
    mlirOperationStateAddAttributes(&state, 1, &attribute);
  }
  mlirOperationStateAddResults(&state, 1, &type);
  MlirOperation insert = mlirOperationCreate(&state);
  mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(yield), yield, insert);
  mlirOperationSetOperand(yield, slot, mlirOperationGetResult(insert, 0));
}

void expand_forall_body(MlirOperation forall, MlirOperation loop) {
  MlirBlock from = body_of(forall), to = body_of(loop);
  intptr_t depth = (intptr_t)loop_count(forall);
  for (intptr_t d = 0; d < depth; d++) {
    if (d) to = body_of(mlirBlockGetFirstOperation(to));
    mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(from, d), mlirBlockGetArgument(to, 0));
  }
  for (intptr_t i = 0; i < mlirOperationGetNumResults(forall); i++)
    mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(from, depth + i),
                                  mlirBlockGetArgument(to, 1 + i));

  MlirOperation in_parallel = mlirBlockGetTerminator(from), yield = mlirBlockGetTerminator(to);
  while (!mlirOperationEqual(mlirBlockGetFirstOperation(from), in_parallel))
    mlirOperationMoveBefore(mlirBlockGetFirstOperation(from), yield);
  for (MlirOperation op = mlirBlockGetFirstOperation(body_of(in_parallel));
       !mlirOperationIsNull(op); op = mlirOperationGetNextInBlock(op))
    insert_in_turn(op, yield);
}
