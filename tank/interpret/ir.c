#include "tank/interpret/ir.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/Linalg.h>

#include "tank/mlir/module_types.h"

MlirOperation *ir_block_ops(Arena *arena, MlirBlock block, size_t *out_count) {
  MlirOperation *ops = NULL;
  *out_count = 0;
  IR_FOR_EACH_OP(op, block) * ARENA_PUSH(arena, ops, *out_count) = op;
  return ops;
}

MlirOperation ir_ancestor_in(MlirBlock block, MlirOperation op) {
  while (!mlirBlockEqual(mlirOperationGetBlock(op), block))
    op = mlirOperationGetParentOperation(op);
  return op;
}

MlirOperation ir_find_global(MlirOperation op) {
  MlirAttribute symbol = module_op_attribute(op, "global");
  if (mlirAttributeIsNull(symbol) || !mlirAttributeIsASymbolRef(symbol)) return (MlirOperation){0};
  while (!module_op_is(op, "builtin.module")) op = mlirOperationGetParentOperation(op);
  MlirSymbolTable table = mlirSymbolTableCreate(op);
  MlirOperation global = mlirSymbolTableLookup(table, mlirSymbolRefAttrGetLeafReference(symbol));
  mlirSymbolTableDestroy(table);
  return global;
}

MlirOperation ir_only_user(MlirValue value) {
  MlirOpOperand use = mlirValueGetFirstUse(value);
  bool is_only = !mlirOpOperandIsNull(use) && mlirOpOperandIsNull(mlirOpOperandGetNextUse(use));
  return is_only ? mlirOpOperandGetOwner(use) : (MlirOperation){0};
}

bool ir_is_defined_by(MlirValue value, const char *name) {
  return mlirValueIsAOpResult(value) && module_op_is(mlirOpResultGetOwner(value), name);
}

bool ir_is_structured(MlirOperation op) {
  return !mlirAttributeIsNull(mlirLinalgGetIndexingMapsAttribute(op));
}

MlirAffineMap ir_indexing_map(MlirOperation op, size_t operand) {
  MlirAttribute maps = mlirLinalgGetIndexingMapsAttribute(op);
  return mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, (intptr_t)operand));
}

bool ir_is_tensor(MlirValue value) { return mlirTypeIsATensor(mlirValueGetType(value)); }

MlirType ir_element_type(MlirValue value) {
  MlirType type = mlirValueGetType(value);
  return mlirTypeIsARankedTensor(type) ? mlirShapedTypeGetElementType(type) : type;
}

Error *ir_type(MlirValue value, Tensor *out_type) {
  MlirType type = mlirValueGetType(value), element = ir_element_type(value);
  Tensor found = {DTYPE_I64};
  if ((ir_is_tensor(value) && !module_read_shape(type, &found.shape)) ||
      !(mlirTypeIsAIndex(element) || module_read_element_type(element, &found.dtype)))
    return error_new(ERROR_UNSUPPORTED, "a value has a rank or an element type that tank lacks");
  *out_type = found;
  return NULL;
}

DType ir_dtype(MlirValue value) {
  Tensor type = {DTYPE_I64};
  error_free(ir_type(value, &type));
  return type.dtype;
}

typedef struct {
  UseVisitor *visit;
  void *context;
} Walk;

static MlirWalkResult visit_operands(MlirOperation op, void *context) {
  const Walk *walk = context;
  for (size_t i = 0; i < ir_operand_count(op); i++)
    walk->visit(walk->context, op, ir_operand(op, i));
  return MlirWalkResultAdvance;
}

void ir_visit_uses(MlirOperation op, UseVisitor *visit, void *context) {
  mlirOperationWalk(op, visit_operands, &(Walk){visit, context}, MlirWalkPreOrder);
}

void *ir_map_find(const IrMap *map, const void *key) { return pointer_map_get(&map->entries, key); }

void *ir_map_at(IrMap *map, const void *key) {
  void *entry = ir_map_find(map, key);
  if (entry) return entry;
  entry = arena_alloc(map->entries.arena, 1, map->entry_size);
  pointer_map_set(&map->entries, key, entry);
  return entry;
}
