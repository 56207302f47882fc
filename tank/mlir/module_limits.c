#include "tank/mlir/module_limits.h"

#include <mlir-c/BuiltinAttributes.h>

#include "tank/base/pointer_map.h"
#include "tank/mlir/module_types.h"

enum { MAX_OPERATIONS = 1 << 22 };  // In one function, with its calls inlined.

static Error *check_results(Module *module, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    DType dtype;
    Shape shape;
    if (!module_read_type(mlirValueGetType(mlirOperationGetResult(op, i)), &dtype, &shape))
      continue;
    Error *err = shape_check_declared(&shape, dtype);
    if (err) return error_wrap(err, "%s", module_op_label(module->arena, op));
  }
  return NULL;
}

typedef struct {
  Module *module;
  MlirSymbolTable symbols;
  PointerMap counts;  // By function.
} InlineCounter;

// Stops counting once past the limit. A recursive call adds nothing.
static size_t count_inlined(InlineCounter *counter, MlirOperation function) {
  size_t *total = pointer_map_get(&counter->counts, function.ptr);
  if (total) return *total;
  total = arena_alloc(counter->module->arena, 1, sizeof *total);
  pointer_map_set(&counter->counts, function.ptr, total);
  size_t op_count;
  MlirOperation *ops = module_find_ops(counter->module, function, NULL, &op_count);
  size_t sum = op_count;
  for (size_t i = 0; i < op_count && sum <= MAX_OPERATIONS; i++) {
    if (!module_op_is(ops[i], "func.call")) continue;
    MlirOperation callee = mlirSymbolTableLookup(
        counter->symbols, mlirFlatSymbolRefAttrGetValue(module_op_attribute(ops[i], "callee")));
    if (!mlirOperationIsNull(callee)) sum += count_inlined(counter, callee);
  }
  return *total = sum;
}

Error *module_check_limits(Module *module) {
  MlirOperation root = mlirModuleGetOperation(module->module);
  InlineCounter counter = {module, mlirSymbolTableCreate(root), {module->arena}};
  size_t count;
  MlirOperation *ops = module_find_ops(module, root, NULL, &count);
  Error *err = NULL;
  for (size_t i = 0; !err && i < count; i++) {
    err = check_results(module, ops[i]);
    if (!err && module_op_is(ops[i], "func.func") &&
        count_inlined(&counter, ops[i]) > MAX_OPERATIONS)
      err = error_new(ERROR_INPUT,
                      "%s: the function has more than the limit of %d operations, counting what "
                      "its calls stand for",
                      module_op_label(module->arena, ops[i]), MAX_OPERATIONS);
  }
  mlirSymbolTableDestroy(counter.symbols);
  return err;
}
