// Shrinks a piece's shapes. Dimensions that must be equal form a group, and a group can be resized
// unless some operation needs its present size, which pins it. The result need not compute the same
// thing: it only has to be valid IR that fails in the same way.
#include <mlir-c/AffineExpr.h>
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#include "runner/triage/reducer.h"
#include "tank/interpret/array.h"
#include "tank/interpret/ir.h"
#include "tank/interpret/scalar.h"
#include "tank/mlir/module_types.h"

enum {
  LEAST_SIZE = 4,
  // A constant of at least this value that equals a size, or that size minus 1, is assumed to come
  // from the size, and changes with it.
  MIN_SIZE_CONSTANT = 5,
};

typedef struct {
  size_t parent;
  int64_t size;
  bool is_pinned;
} Dimension;

// An argument whose elements index a dimension, or bound a loop that does.
typedef struct {
  size_t argument;
  size_t dimension;
  bool is_bound;
} IndexArgument;

typedef struct {
  Arena *arena;
  ParsedModel model;
  Dimension *dimensions;
  size_t count;
  IrMap firsts;       // For each value, the index of its first dimension plus 1.
  MlirValue *values;  // All that have dimensions.
  size_t value_count;
  IndexArgument *index_arguments;
  size_t index_argument_count;
} Groups;

static Shape shape_of(MlirValue value) {
  Shape shape = {0};
  (void)module_read_shape(mlirValueGetType(value), &shape);
  return shape;
}

static size_t add_dimension(Groups *groups, int64_t size) {
  Dimension added = {groups->count, size, size == DIM_DYNAMIC};
  *ARENA_PUSH(groups->arena, groups->dimensions, groups->count) = added;
  return added.parent;
}

static size_t group_of(const Groups *groups, size_t dimension) {
  while (groups->dimensions[dimension].parent != dimension)
    dimension = groups->dimensions[dimension].parent;
  return dimension;
}

static size_t dimension_of(Groups *groups, MlirValue value, size_t axis) {
  size_t *first = ir_map_at(&groups->firsts, value.ptr);
  if (!*first) {
    *first = groups->count + 1;
    *ARENA_PUSH(groups->arena, groups->values, groups->value_count) = value;
    Shape shape = shape_of(value);
    for (size_t i = 0; i < shape.rank; i++) add_dimension(groups, shape.dims[i]);
  }
  return *first - 1 + axis;
}

static void pin(Groups *groups, size_t dimension) {
  groups->dimensions[group_of(groups, dimension)].is_pinned = true;
}

// Merges two groups. The earlier dimension becomes the root, so that a group has the same number
// after a resize.
static void join(Groups *groups, size_t a, size_t b) {
  a = group_of(groups, a);
  b = group_of(groups, b);
  Dimension *first = &groups->dimensions[a < b ? a : b],
            *second = &groups->dimensions[a < b ? b : a];
  first->is_pinned |= second->is_pinned;
  second->parent = first->parent;
}

static void join_values(Groups *groups, MlirValue a, MlirValue b) {
  for (size_t i = 0; i < shape_of(a).rank && i < shape_of(b).rank; i++) {
    size_t first = dimension_of(groups, a, i);
    join(groups, first, dimension_of(groups, b, i));
  }
}

static void pin_value(void *groups, MlirOperation user, MlirValue value) {
  for (size_t i = 0; i < shape_of(value).rank; i++) pin(groups, dimension_of(groups, value, i));
}

// Follows an index back to the arguments that it is read from.
static void trace_index(Groups *groups, MlirValue value, IndexArgument use, int depth) {
  if (!depth--) return;
  if (mlirValueIsAOpResult(value)) {
    MlirOperation op = mlirOpResultGetOwner(value);
    size_t count = module_op_is(op, "tensor.extract") ? 1 : ir_operand_count(op);
    for (size_t i = 0; i < count; i++) trace_index(groups, ir_operand(op, i), use, depth);
    return;
  }
  MlirOperation owner = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
  use.argument = (size_t)mlirBlockArgumentGetArgNumber(value);
  if (module_op_is(owner, "func.func")) {
    *ARENA_PUSH(groups->arena, groups->index_arguments, groups->index_argument_count) = use;
  } else if (ir_is_structured(owner)) {
    trace_index(groups, ir_operand(owner, use.argument), use, depth);
  } else if (module_op_is(owner, "scf.for") && use.argument == 0) {
    use.is_bound = true;
    for (size_t i = 0; i < 2; i++) trace_index(groups, ir_operand(owner, i), use, depth);
  }
}

static void relate_extracts(Groups *groups, MlirOperation op, size_t first_loop) {
  enum { TRACE_DEPTH = 10 };
  size_t count;
  MlirOperation *extracts = module_find_ops(groups->model.module, op, "tensor.extract", &count);
  for (size_t i = 0; i < count; i++) {
    for (size_t axis = 0; axis + 1 < ir_operand_count(extracts[i]); axis++) {
      size_t dimension = dimension_of(groups, ir_operand(extracts[i], 0), axis);
      MlirValue index = ir_operand(extracts[i], axis + 1);
      if (!ir_is_defined_by(index, "linalg.index")) {
        trace_index(groups, index, (IndexArgument){.dimension = dimension}, TRACE_DEPTH);
        continue;
      }
      MlirAttribute number = module_op_attribute(mlirOpResultGetOwner(index), "dim");
      size_t loop = first_loop + (size_t)mlirIntegerAttrGetValueInt(number);
      const Dimension *all = groups->dimensions;
      if (all[group_of(groups, loop)].size == all[dimension].size) join(groups, loop, dimension);
    }
  }
}

static void relate_structured(Groups *groups, MlirOperation op) {
  size_t count = ir_operand_count(op), input_count = count - ir_result_count(op);
  for (size_t i = 0; i < count; i++) (void)dimension_of(groups, ir_operand(op, i), 0);
  size_t first_loop = groups->count;
  size_t loop_count = (size_t)mlirAffineMapGetNumDims(ir_indexing_map(op, 0));
  for (size_t i = 0; i < loop_count; i++) add_dimension(groups, 0);
  for (size_t i = 0; i < count; i++) {
    MlirValue operand = ir_operand(op, i);
    for (size_t axis = 0; axis < shape_of(operand).rank; axis++) {
      MlirAffineExpr index = mlirAffineMapGetResult(ir_indexing_map(op, i), (intptr_t)axis);
      size_t dimension = dimension_of(groups, operand, axis);
      if (!mlirAffineExprIsADim(index)) pin(groups, dimension);
      for (size_t loop = 0; loop < loop_count; loop++)
        if (mlirAffineExprIsFunctionOfDim(index, (intptr_t)loop))
          join(groups, dimension, first_loop + loop);
    }
    if (i >= input_count) join_values(groups, operand, ir_result(op, i - input_count));
  }
  relate_extracts(groups, op, first_loop);
}

// A collapsed dimension can be resized only if at most one of its parts is larger than 1.
static void relate_reshape(Groups *groups, MlirOperation op, MlirValue merged, MlirValue split) {
  MlirAttribute lists = module_op_attribute(op, "reassociation");
  Shape whole = shape_of(merged), parts = shape_of(split);
  for (size_t axis = 0, part = 0; axis < whole.rank; axis++) {
    intptr_t count = mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(lists, (intptr_t)axis));
    for (size_t dimension = dimension_of(groups, merged, axis); count--; part++) {
      if (parts.dims[part] == 1) continue;
      join(groups, dimension, dimension_of(groups, split, part));
      if (parts.dims[part] != whole.dims[axis]) pin(groups, dimension);
    }
  }
}

static bool is_splat(MlirOperation op) {
  MlirAttribute value = module_op_attribute(op, "value");
  return module_op_is(op, "arith.constant") && mlirAttributeIsADenseElements(value) &&
         mlirDenseElementsAttrIsSplat(value);
}

static void relate(Groups *groups, MlirOperation op) {
  if (ir_is_structured(op)) {
    relate_structured(groups, op);
  } else if (module_op_is(op, "tensor.collapse_shape")) {
    relate_reshape(groups, op, ir_result(op, 0), ir_operand(op, 0));
  } else if (module_op_is(op, "tensor.expand_shape")) {
    relate_reshape(groups, op, ir_operand(op, 0), ir_result(op, 0));
  } else if (module_op_is(op, "linalg.softmax") || module_op_is(op, "arith.select") ||
             scalar_find(ir_op_name(op))) {
    for (size_t i = 0; i < ir_operand_count(op); i++)
      join_values(groups, ir_operand(op, i), ir_result(op, 0));
  } else if (!module_op_is(op, "tensor.empty") && !module_op_is(op, "func.return") &&
             !is_splat(op)) {
    ir_visit_uses(op, pin_value, groups);
    for (size_t i = 0; i < ir_result_count(op); i++) pin_value(groups, op, ir_result(op, i));
  }
}

static Error *groups_open(Arena *arena, const Artifact *piece, Groups *out_groups) {
  Groups groups = {arena, .firsts = {{arena}, sizeof(size_t)}};
  Error *err = parsed_model_open(arena, piece, false, &groups.model);
  if (err) return err;
  IR_FOR_EACH_OP(op, groups.model.block) relate(&groups, op);
  *out_groups = groups;
  return NULL;
}

// ---- Giving a group its new size

typedef struct {
  const Artifact *piece;
  size_t group;
  int64_t size;
} Resize;

static void set_attribute(MlirOperation op, const char *name, MlirAttribute value) {
  mlirOperationSetAttributeByName(op, mlirStringRefCreateFromCString(name), value);
}

static void retype(Groups *groups, const Resize *resize, MlirValue value) {
  Shape shape = shape_of(value);
  if (!shape.rank) return;
  for (size_t i = 0; i < shape.rank; i++)
    if (group_of(groups, dimension_of(groups, value, i)) == resize->group)
      shape.dims[i] = resize->size;
  MlirType type = module_reshape_type(mlirValueGetType(value), &shape);
  mlirValueSetType(value, type);
  if (!mlirValueIsAOpResult(value)) return;
  MlirOperation op = mlirOpResultGetOwner(value);
  if (module_op_is(op, "tensor.expand_shape"))
    set_attribute(op, "static_output_shape",
                  mlirDenseI64ArrayGet(mlirTypeGetContext(type), (intptr_t)shape.rank, shape.dims));
  if (is_splat(op))
    set_attribute(op, "value",
                  mlirDenseElementsAttrSplatGet(
                      type, mlirDenseElementsAttrGetSplatValue(module_op_attribute(op, "value"))));
}

// Static shapes have turned tensor.dim, and the limits on ids, into constants.
static void update_constants(const Groups *groups, const Resize *resize) {
  int64_t old_size = groups->dimensions[resize->group].size;
  size_t count;
  Module *module = groups->model.module;
  MlirOperation *constants =
      module_find_ops(module, mlirModuleGetOperation(module->module), "arith.constant", &count);
  for (size_t i = 0; i < count; i++) {
    MlirAttribute value = module_op_attribute(constants[i], "value");
    if (!mlirAttributeIsAInteger(value)) continue;
    int64_t number = mlirIntegerAttrGetValueInt(value);
    if (number >= MIN_SIZE_CONSTANT && (number == old_size || number == old_size - 1))
      set_attribute(
          constants[i], "value",
          mlirIntegerAttrGet(mlirAttributeGetType(value), number - old_size + resize->size));
  }
}

// Crops an argument to its new shape. If its elements are indices, they are brought within the new
// size.
static Error *crop(Groups *groups, const Resize *resize, size_t argument, Tensor *out_tensor) {
  const Binding *old = &groups->model.arguments.items[argument];
  Array array = {{old->tensor.dtype, shape_of(old->value)}};
  for (size_t i = 0; i < array.tensor.shape.rank; i++)
    if (array.tensor.shape.dims[i] == DIM_DYNAMIC)
      array.tensor.shape.dims[i] = old->tensor.shape.dims[i];
  Error *err = array_alloc(&array);
  if (err) return err;
  Layout to = layout_row_major(&array.tensor.shape), from = layout_row_major(&old->tensor.shape);
  array_copy(&array, &to, &old->tensor, &from, &array.tensor.shape);
  for (const IndexArgument *at = groups->index_arguments;
       at < groups->index_arguments + groups->index_argument_count; at++) {
    if (at->argument != argument || group_of(groups, at->dimension) != resize->group) continue;
    for (size_t i = 0; i < shape_count(&array.tensor.shape); i++) {
      int64_t index = tensor_i64(&array.tensor, i);
      if (index >= resize->size)
        dtype_store_i64(array.tensor.dtype, array_elements(&array), i,
                        at->is_bound ? resize->size : index % resize->size);
    }
  }
  *out_tensor = array_finish(&array, groups->arena);
  return NULL;
}

static Error *make_resized(Arena *arena, const void *context, Artifact *out_piece) {
  const Resize *resize = context;
  Groups groups;
  Error *err = groups_open(arena, resize->piece, &groups);
  if (err) return err;
  for (size_t i = 0; i < groups.value_count; i++) retype(&groups, resize, groups.values[i]);
  update_constants(&groups, resize);
  Module *module = groups.model.module;
  module_update_signature(module, mlirBlockGetParentOperation(groups.model.block));

  Tensor *arguments = arena_alloc(arena, groups.model.arguments.count, sizeof *arguments);
  for (size_t i = 0; !err && i < groups.model.arguments.count; i++)
    err = crop(&groups, resize, i, &arguments[i]);
  return err ? err
             : piece_create_variant(arena, resize->piece, module_print(module, arena), arguments,
                                    out_piece);
}

// Sizes are halved, rounding up, since that tends to keep a size a multiple of a tile, or not one.
static int64_t halved(int64_t size, int times) { return ((size - 1) >> times) + 1; }

// Finds how many times the group can be halved, by bisection, starting with the smallest size.
static void shrink_group(Reducer *reducer, size_t group, int64_t size) {
  int too_many = 1;
  while (halved(size, too_many) >= LEAST_SIZE) too_many++;
  for (int done = 0, times = too_many - 1; times > done; times = (done + too_many) / 2) {
    if (reducer_try(reducer, make_resized, &(Resize){&reducer->piece, group, halved(size, times)}))
      done = times;
    else
      too_many = times;
  }
}

Error *reducer_shrink_shapes(Reducer *reducer) {
  Groups groups;
  Error *err = groups_open(reducer->arena, &reducer->piece, &groups);
  if (err) return err;
  // The largest come first, which makes the later tries cheap.
  for (;;) {
    Dimension *largest = NULL;
    for (size_t i = 0; i < groups.count; i++) {
      Dimension *at = &groups.dimensions[i];
      if (at->parent == i && !at->is_pinned && at->size > (largest ? largest->size : LEAST_SIZE))
        largest = at;
    }
    if (!largest) return NULL;
    largest->is_pinned = true;
    shrink_group(reducer, largest->parent, largest->size);
  }
}
