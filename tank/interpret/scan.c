#include "tank/interpret/scan.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/BuiltinAttributes.h>

// ---- The bounds

// An index as `constant + linalg.index(loop) + other`. The last two may be absent.
typedef struct {
  uint64_t constant;
  bool has_loop;
  size_t loop;
  MlirValue other;
} IndexSum;

static size_t loop_of_index(MlirOperation op) {
  return (size_t)mlirIntegerAttrGetValueInt(module_op_attribute(op, "dim"));
}

// Adds `value` to the sum, and does not look into `whole`. False if it does not have that form.
static bool add_index(MlirValue value, MlirValue whole, int depth_left, IndexSum *sum) {
  MlirOperation producer =
      mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : (MlirOperation){0};
  if (ir_is_defined_by(value, "arith.constant")) {
    sum->constant += (uint64_t)mlirIntegerAttrGetValueInt(module_op_attribute(producer, "value"));
    return true;
  }
  if (mlirValueEqual(value, whole)) {
    if (!mlirValueIsNull(sum->other)) return false;
    sum->other = value;
    return true;
  }
  if (ir_is_defined_by(value, "linalg.index") && !sum->has_loop) {
    sum->loop = loop_of_index(producer);
    return sum->has_loop = true;
  }
  return depth_left > 0 && ir_is_defined_by(value, "arith.addi") &&
         add_index(ir_operand(producer, 0), whole, depth_left - 1, sum) &&
         add_index(ir_operand(producer, 1), whole, depth_left - 1, sum);
}

// Whether the scf.for takes linalg.index(loop) + 1 steps of 1, and for which loop.
static bool takes_prefix(MlirOperation op, size_t *out_loop) {
  MlirValue start = ir_operand(op, 0);
  IndexSum low = {0}, high = {0}, step = {0};
  if (!mlirAttributeIsNull(module_op_attribute(op, "unsignedCmp")) ||
      !add_index(start, start, 0, &low) || !add_index(ir_operand(op, 1), start, 2, &high) ||
      !ir_is_defined_by(ir_operand(op, 2), "arith.constant") ||
      !add_index(ir_operand(op, 2), start, 0, &step))
    return false;
  *out_loop = high.loop;
  return step.constant == 1 && high.has_loop && high.constant == low.constant + 1 &&
         high.other.ptr == low.other.ptr;
}

// ---- What depends on the index

typedef struct {
  const Scan *scan;
  MlirOperation steps;  // Its upper bound is not counted.
  bool varies;
} Visit;

static MlirWalkResult visit_part(MlirOperation op, void *context) {
  Visit *visit = context;
  visit->varies |= module_op_is(op, "linalg.index") && loop_of_index(op) == visit->scan->loop;
  for (size_t i = 0; i < ir_operand_count(op); i++) {
    MlirValue value = ir_operand(op, i);
    if (i != 1 || !mlirOperationEqual(op, visit->steps))
      visit->varies |= scan_varies(
          visit->scan, mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value).ptr : value.ptr);
  }
  return MlirWalkResultAdvance;
}

static bool map_uses_loop(MlirAffineMap map, size_t loop) {
  for (intptr_t i = 0; i < mlirAffineMapGetNumResults(map); i++)
    if (mlirAffineExprIsFunctionOfDim(mlirAffineMapGetResult(map, i), (intptr_t)loop)) return true;
  return false;
}

// Fills in `scan->varying`. False if more of the scf.for than its upper bound varies, or if the
// body reads what its results held before.
static bool find_varying(MlirOperation op, Scan *scan) {
  MlirBlock block = ir_block(op, 0);
  for (size_t i = 0; i < ir_argument_count(block); i++) {
    MlirValue argument = ir_argument(block, i);
    if (i + ir_result_count(op) >= ir_operand_count(op) && ir_is_used(argument)) return false;
    if (map_uses_loop(ir_indexing_map(op, i), scan->loop)) ir_map_at(&scan->varying, argument.ptr);
  }
  IR_FOR_EACH_OP(part, block) {
    Visit visit = {scan, scan->steps};
    mlirOperationWalk(part, visit_part, &visit, MlirWalkPreOrder);
    bool is_steps = mlirOperationEqual(part, scan->steps);
    if (is_steps && visit.varies) return false;
    if (is_steps || visit.varies) ir_map_at(&scan->varying, part.ptr);
  }
  return true;
}

Scan scan_find(Arena *arena, MlirOperation op) {
  IR_FOR_EACH_OP(part, ir_block(op, 0)) {
    Scan scan = {part, .varying = {{arena}, 1}};
    if (module_op_is(part, "scf.for") && takes_prefix(part, &scan.loop))
      return find_varying(op, &scan) ? scan : (Scan){0};
  }
  return (Scan){0};
}
