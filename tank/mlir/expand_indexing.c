// Operations that move elements. Each becomes a tensor.generate that finds an element's source.
#include "tank/mlir/expansion.h"

typedef struct {
  const char **indices;  // Of the result's element.
  const char *type;
  const char *element;
} Generator;

static Generator open_generator(Expansion *expansion, const char *const *sizes) {
  MlirType type = expansion_result(expansion, 0);
  Generator generator = {expansion_new_list(expansion, rank_of(type)),
                         expansion_type(expansion, type),
                         expansion_type(expansion, mlirShapedTypeGetElementType(type))};
  expansion_line(expansion, "%%out0 = tensor.generate %s { ^element(",
                 expansion_open_sizes(expansion, type, sizes));
  for (size_t i = 0; i < rank_of(type); i++) {
    generator.indices[i] = arena_printf(expansion->module->arena, "%%i%zu", i);
    expansion_line(expansion, "%s%s: index", i ? ", " : "", generator.indices[i]);
  }
  expansion_line(expansion, "):");
  return generator;
}

static void close_generator(Expansion *expansion, const Generator *generator, const char *value) {
  expansion_line(expansion, "tensor.yield %s : %s } : %s", value, generator->element,
                 generator->type);
}

static const char *extract(Expansion *expansion, size_t operand, const char *const *indices) {
  MlirType type = expansion_operand(expansion, operand);
  return expansion_value(expansion, "tensor.extract %%in%zu[%s] : %s", operand,
                         expansion_list(expansion, indices, rank_of(type)),
                         expansion_type(expansion, type));
}

static const char *calculate(Expansion *expansion, const char *op, const char *a, const char *b) {
  return expansion_value(expansion, "arith.%s %s, %s : index", op, a, b);
}

static const char *both(Expansion *expansion, const char *a, const char *b) {
  return a ? expansion_value(expansion, "arith.andi %s, %s : i1", a, b) : b;
}

static size_t length_of(const Expansion *expansion, const char *attribute) {
  MlirAttribute array = module_op_attribute(expansion->op, attribute);
  return mlirAttributeIsNull(array) ? 0 : (size_t)mlirDenseArrayGetNumElements(array);
}

// An entry of a list of dimensions. An empty list stands for them all, in order.
static size_t dimension_at(const Expansion *expansion, const char *attribute, size_t index) {
  if (!length_of(expansion, attribute)) return index;
  MlirAttribute array = module_op_attribute(expansion->op, attribute);
  return (size_t)mlirDenseI64ArrayGetElement(array, (intptr_t)index);
}

// ---- Tiles. A packed tensor has a dimension for each plain one, in the order of outer_dims_perm,
// and then one within a tile for each of inner_dims_pos.

void expand_pack(Expansion *expansion) {
  size_t rank = rank_of(expansion_operand(expansion, 0)), next = 2;
  bool pads =
      mlirDenseI32ArrayGetElement(module_op_attribute(expansion->op, "operandSegmentSizes"), 2);
  next += pads;
  const char **tiles = expansion_mixed(expansion, "static_inner_tiles", &next);
  const char **sizes = expansion_sizes(expansion, 0), **at = expansion_new_list(expansion, rank);
  const char *one = expansion_index(expansion, 1), *is_inside = NULL;
  Generator generator = open_generator(expansion, expansion_sizes(expansion, 1));
  for (size_t i = 0; i < rank; i++)
    at[dimension_at(expansion, "outer_dims_perm", i)] = generator.indices[i];
  for (size_t i = 0; i < length_of(expansion, "inner_dims_pos"); i++) {
    size_t axis = dimension_at(expansion, "inner_dims_pos", i);
    const char *start = calculate(expansion, "muli", at[axis], tiles[i]);
    at[axis] = calculate(expansion, "addi", start, generator.indices[rank + i]);
    if (!pads) continue;
    is_inside =
        both(expansion, is_inside, calculate(expansion, "cmpi slt,", at[axis], sizes[axis]));
    at[axis] =
        calculate(expansion, "minsi", at[axis], calculate(expansion, "subi", sizes[axis], one));
  }
  const char *value = extract(expansion, 0, at);
  if (is_inside)
    value = expansion_value(expansion, "arith.select %s, %s, %%in2 : %s", is_inside, value,
                            generator.element);
  close_generator(expansion, &generator, value);
}

void expand_unpack(Expansion *expansion) {
  size_t rank = rank_of(expansion_result(expansion, 0));
  const char **tiles = expansion_mixed(expansion, "static_inner_tiles", &(size_t){2});
  const char **at = expansion_new_list(expansion, rank_of(expansion_operand(expansion, 0)));
  Generator generator = open_generator(expansion, expansion_sizes(expansion, 1));
  const char **outer = generator.indices;
  for (size_t i = 0; i < length_of(expansion, "inner_dims_pos"); i++) {
    size_t axis = dimension_at(expansion, "inner_dims_pos", i);
    at[rank + i] = calculate(expansion, "remsi", outer[axis], tiles[i]);
    outer[axis] = calculate(expansion, "divsi", outer[axis], tiles[i]);
  }
  for (size_t i = 0; i < rank; i++) at[i] = outer[dimension_at(expansion, "outer_dims_perm", i)];
  close_generator(expansion, &generator, extract(expansion, 0, at));
}

// ---- Slices by index. The tensor of slices has the leading dimensions of the tensor of indices,
// and then those of the whole, in which the indexed ones have size 1 or are left out.

typedef struct {
  size_t indices;  // The operand.
  size_t leading;
  size_t whole_rank;
  bool keeps_indexed;
  const char *attribute;  // That lists the indexed dimensions.
} Slicing;

static Slicing slicing_of(const Expansion *expansion, const char *attribute, MlirType whole,
                          MlirType slices) {
  size_t indices = (size_t)mlirOperationGetNumOperands(expansion->op) - 1;
  size_t leading = rank_of(expansion_operand(expansion, indices)) - 1;
  return (Slicing){indices, leading, rank_of(whole), rank_of(slices) == leading + rank_of(whole),
                   attribute};
}

static bool is_indexed(const Expansion *expansion, const Slicing *slicing, size_t axis) {
  for (size_t i = 0; i < length_of(expansion, slicing->attribute); i++)
    if (dimension_at(expansion, slicing->attribute, i) == axis) return true;
  return false;
}

// Builds a list with an item for each dimension of the tensor of slices: first `leading`, and then
// `whole`, with `unit` for each indexed dimension that the slices keep.
static const char **as_slices(Expansion *expansion, const Slicing *slicing,
                              const char *const *leading, const char *const *whole,
                              const char *unit) {
  const char **joined = expansion_new_list(expansion, slicing->leading + slicing->whole_rank);
  size_t count = 0;
  for (; count < slicing->leading; count++) joined[count] = leading[count];
  for (size_t axis = 0; axis < slicing->whole_rank; axis++)
    if (!is_indexed(expansion, slicing, axis))
      joined[count++] = whole[axis];
    else if (slicing->keeps_indexed)
      joined[count++] = unit;
  return joined;
}

// Coordinate `which` of the slice at `leading`.
static const char *coordinate(Expansion *expansion, const Slicing *slicing,
                              const char *const *leading, size_t which) {
  const char **at = expansion_new_list(expansion, slicing->leading + 1);
  for (size_t i = 0; i < slicing->leading; i++) at[i] = leading[i];
  at[slicing->leading] = expansion_index(expansion, (int64_t)which);
  const char *value = extract(expansion, slicing->indices, at);
  MlirType type = mlirShapedTypeGetElementType(expansion_operand(expansion, slicing->indices));
  if (mlirTypeIsAIndex(type)) return value;
  return expansion_value(expansion, "arith.index_cast %s : %s to index", value,
                         expansion_type(expansion, type));
}

void expand_gather(Expansion *expansion) {
  Slicing slicing = slicing_of(expansion, "gather_dims", expansion_operand(expansion, 0),
                               expansion_result(expansion, 0));
  const char **counts = expansion_sizes(expansion, slicing.indices);
  const char **sizes = expansion_sizes(expansion, 0), *one = expansion_index(expansion, 1);
  Generator generator =
      open_generator(expansion, as_slices(expansion, &slicing, counts, sizes, one));
  const char **at = expansion_new_list(expansion, slicing.whole_rank);
  for (size_t axis = 0, next = slicing.leading, which = 0; axis < slicing.whole_rank; axis++) {
    bool is_given = is_indexed(expansion, &slicing, axis);
    at[axis] = is_given ? coordinate(expansion, &slicing, generator.indices, which++)
                        : generator.indices[next];
    next += !is_given || slicing.keeps_indexed;
  }
  close_generator(expansion, &generator, extract(expansion, 0, at));
}

// Each element of the result searches all the indices for a slice that lands on it.
void expand_scatter(Expansion *expansion) {
  Slicing slicing = slicing_of(expansion, "scatter_dims", expansion_operand(expansion, 1),
                               expansion_operand(expansion, 0));
  const char **counts = expansion_sizes(expansion, slicing.indices);
  const char *zero = expansion_index(expansion, 0), *one = expansion_index(expansion, 1);
  Generator generator = open_generator(expansion, expansion_sizes(expansion, 1));
  const char **steps = expansion_new_list(expansion, slicing.leading);
  const char **totals = expansion_new_list(expansion, slicing.leading);
  const char *value = extract(expansion, 1, generator.indices), *is_hit = NULL;
  for (size_t i = 0; i < slicing.leading; i++) {
    steps[i] = arena_printf(expansion->module->arena, "%%step%zu", i);
    totals[i] =
        expansion_value(expansion, "scf.for %s = %s to %s step %s iter_args(%%old%zu = %s) -> %s {",
                        steps[i], zero, counts[i], one, i, value, generator.element);
    value = arena_printf(expansion->module->arena, "%%old%zu", i);
  }
  for (size_t i = 0; i < length_of(expansion, "scatter_dims"); i++) {
    const char *own = generator.indices[dimension_at(expansion, "scatter_dims", i)];
    is_hit = both(expansion, is_hit,
                  calculate(expansion, "cmpi eq,", coordinate(expansion, &slicing, steps, i), own));
  }
  const char *update =
      extract(expansion, 0, as_slices(expansion, &slicing, steps, generator.indices, zero));
  value = expansion_value(expansion, "arith.select %s, %s, %s : %s", is_hit, update, value,
                          generator.element);
  for (size_t i = slicing.leading; i-- > 0; value = totals[i])
    expansion_line(expansion, "scf.yield %s : %s }", value, generator.element);
  close_generator(expansion, &generator, value);
}
