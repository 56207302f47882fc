// Short ways to ask MLIR's C API what the interpreter and triage ask most.
#pragma once

#include <mlir-c/AffineMap.h>

#include "tank/base/pointer_map.h"
#include "tank/base/tensor.h"
#include "tank/mlir/module.h"

#define IR_FOR_EACH_OP(op, block)                                                        \
  for (MlirOperation op = mlirBlockGetFirstOperation(block); !mlirOperationIsNull((op)); \
       (op) = mlirOperationGetNextInBlock((op)))

static inline size_t ir_operand_count(MlirOperation op) {
  return (size_t)mlirOperationGetNumOperands(op);
}
static inline MlirValue ir_operand(MlirOperation op, size_t index) {
  return mlirOperationGetOperand(op, (intptr_t)index);
}
static inline size_t ir_result_count(MlirOperation op) {
  return (size_t)mlirOperationGetNumResults(op);
}
static inline MlirValue ir_result(MlirOperation op, size_t index) {
  return mlirOperationGetResult(op, (intptr_t)index);
}
static inline size_t ir_argument_count(MlirBlock block) {
  return (size_t)mlirBlockGetNumArguments(block);
}
static inline MlirValue ir_argument(MlirBlock block, size_t index) {
  return mlirBlockGetArgument(block, (intptr_t)index);
}
static inline MlirBlock ir_block(MlirOperation op, size_t region) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, (intptr_t)region));
}
static inline bool ir_is_used(MlirValue value) {
  return !mlirOpOperandIsNull(mlirValueGetFirstUse(value));
}

// MLIR keeps names terminated, for as long as their context lasts.
static inline const char *ir_op_name(MlirOperation op) {
  return mlirIdentifierStr(mlirOperationGetName(op)).data;
}

MlirOperation *ir_block_ops(Arena *arena, MlirBlock block, size_t *out_count);

// The operation of `block` that is `op`, or holds it.
MlirOperation ir_ancestor_in(MlirBlock block, MlirOperation op);

// The global that `op` loads or stores. Null for any other operation.
MlirOperation ir_find_global(MlirOperation op);

// The one operation that uses `value`, once. Null if there is no use, or several.
MlirOperation ir_only_user(MlirValue value);

// Whether `value` is a result of an operation called `name`.
bool ir_is_defined_by(MlirValue value, const char *name);

// Whether `op` is linalg.generic, or a named operation with a body and indexing maps.
bool ir_is_structured(MlirOperation op);
MlirAffineMap ir_indexing_map(MlirOperation op, size_t operand);

bool ir_is_tensor(MlirValue value);
MlirType ir_element_type(MlirValue value);  // Of a scalar, its type.

// The declared type, as a tensor without elements. A scalar has rank 0, and an index is i64.
MUST_CHECK Error *ir_type(MlirValue value, Tensor *out_type);

// The same, of a value whose type is known to be supported.
DType ir_dtype(MlirValue value);

// Calls `visit` for each operand of `op`, and of all the operations inside it.
typedef void UseVisitor(void *context, MlirOperation user, MlirValue value);
void ir_visit_uses(MlirOperation op, UseVisitor *visit, void *context);

// A table from MLIR's objects, by their `ptr`, to entries of one size.
//
//     IrMap slots = {{arena}, sizeof(Slot)};
typedef struct {
  PointerMap entries;
  size_t entry_size;
} IrMap;

// NULL if there is no entry.
void *ir_map_find(const IrMap *map, const void *key);

// Adds a zeroed entry if there is none. Entries never move.
NEVER_NULL void *ir_map_at(IrMap *map, const void *key);
