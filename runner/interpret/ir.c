#include "runner/interpret/ir.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/Linalg.h>

#include "tank/module_types.h"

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
