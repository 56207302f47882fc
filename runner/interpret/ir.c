#include "runner/interpret/ir.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/Linalg.h>

bool ir_made_by(MlirValue value, const char *name) {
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

static bool find_dtype(MlirType type, DType *out_dtype) {
  if (!mlirTypeIsAInteger(type)) {
    *out_dtype = mlirTypeIsAF16(type)    ? DTYPE_F16
                 : mlirTypeIsABF16(type) ? DTYPE_BF16
                 : mlirTypeIsAF32(type)  ? DTYPE_F32
                 : mlirTypeIsAF64(type)  ? DTYPE_F64
                                         : DTYPE_I64;
    return *out_dtype != DTYPE_I64 || mlirTypeIsAIndex(type);
  }
  bool is_unsigned = mlirIntegerTypeIsUnsigned(type);
  switch (mlirIntegerTypeGetWidth(type)) {
    case 1: *out_dtype = DTYPE_BOOL; return true;
    case 8: *out_dtype = is_unsigned ? DTYPE_U8 : DTYPE_I8; return true;
    case 16: *out_dtype = is_unsigned ? DTYPE_U16 : DTYPE_I16; return true;
    case 32: *out_dtype = is_unsigned ? DTYPE_U32 : DTYPE_I32; return true;
    case 64: *out_dtype = is_unsigned ? DTYPE_U64 : DTYPE_I64; return true;
    default: return false;
  }
}

Error *ir_type(MlirValue value, Tensor *out_type) {
  MlirType type = mlirValueGetType(value);
  Tensor found = {0};
  if (mlirTypeIsARankedTensor(type)) {
    found.shape.rank = (size_t)mlirShapedTypeGetRank(type);
    if (found.shape.rank > MAX_RANK)
      return error_new(ERROR_UNSUPPORTED, "a tensor has more than %d dimensions", MAX_RANK);
    for (intptr_t i = 0; i < (intptr_t)found.shape.rank; i++)
      found.shape.dims[i] =
          mlirShapedTypeIsDynamicDim(type, i) ? DIM_DYNAMIC : mlirShapedTypeGetDimSize(type, i);
    type = mlirShapedTypeGetElementType(type);
  }
  if (!find_dtype(type, &found.dtype))
    return error_new(ERROR_UNSUPPORTED, "a value's type is none of tank's element types");
  *out_type = found;
  return NULL;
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

struct IrMapRow {
  const void *key;
  void *entry;
};

// The row of `key`, or the free one that it would take. The table is never more than half full.
static struct IrMapRow *find_row(const IrMap *map, const void *key) {
  size_t at = (size_t)(((uint64_t)(uintptr_t)key * 0x9e3779b97f4a7c15) >> 32);
  for (;; at++) {
    struct IrMapRow *row = &map->rows[at & (map->capacity - 1)];
    if (!row->key || row->key == key) return row;
  }
}

void *ir_map_find(const IrMap *map, const void *key) {
  return map->count ? find_row(map, key)->entry : NULL;
}

void *ir_map_at(IrMap *map, const void *key) {
  if (2 * map->count >= map->capacity) {
    IrMap old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 32;
    map->rows = arena_alloc(map->arena, map->capacity, sizeof *map->rows);
    for (size_t i = 0; i < old.capacity; i++)
      if (old.rows[i].key) *find_row(map, old.rows[i].key) = old.rows[i];
  }
  struct IrMapRow *row = find_row(map, key);
  if (!row->key) {
    *row = (struct IrMapRow){key, arena_alloc(map->arena, 1, map->entry_size)};
    map->count++;
  }
  return row->entry;
}
