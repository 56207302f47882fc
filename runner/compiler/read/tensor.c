// Reads the tensor dialect. Nearly all of it is arithmetic on indices.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "runner/compiler/read/reader.h"

// Up to this many pieces, a concatenation is a choice inside whatever reads it.
enum { MAX_CHOSEN_PIECES = 2 };

static Error *read_sizes(ExprList sizes, Shape *out_shape) {
  Error *err = NULL;
  out_shape->rank = sizes.count;
  for (size_t i = 0; !err && i < sizes.count; i++)
    err = read_size(sizes.items[i], &out_shape->dims[i]);
  return err;
}

// Begins a result whose dynamic sizes are the operands from `first` on.
static Error *begin_sized(Reader *reader, MlirOperation op, size_t first, Stage **out_stage) {
  Shape shape = shape_of_type(result_type(op, 0));
  Error *err = NULL;
  for (size_t i = 0; !err && i < shape.rank; i++)
    if (shape.dims[i] == DIM_DYNAMIC)
      err = read_size(read_scalar(reader, op, first++), &shape.dims[i]);
  return err ? err : begin_tensor(reader, op, 0, &shape, out_stage);
}

static Expr *both(Reader *reader, Expr *a, Expr *b) {
  return operator_binary(reader->pool, OP_BOTH, a, b);
}

static Expr *is_within(Reader *reader, Expr *index, int64_t extent) {
  ExprPool *pool = reader->pool;
  return both(reader, operator_binary(pool, OP_AT_MOST, expr_index(pool, 0), index),
              operator_binary(pool, OP_LESS, index, expr_index(pool, extent)));
}

// ---- Making tensors

// Its contents are undefined, and IR that reads them must not pass by luck.
static Error *read_empty(Reader *reader, MlirOperation op) {
  Stage *stage;
  Error *err = begin_sized(reader, op, 0, &stage);
  if (err) return err;
  Type type = type_of_dtype(stage->dtype);
  return define_tensor(reader, stage,
                       type_is_real(type) ? expr_real(reader->pool, type, NAN)
                                          : expr_integer(reader->pool, type, -99));
}

static Error *read_splat(Reader *reader, MlirOperation op) {
  Stage *stage;
  Error *err = begin_sized(reader, op, 1, &stage);
  return err ? err : define_tensor(reader, stage, read_scalar(reader, op, 0));
}

static Error *read_generate(Reader *reader, MlirOperation op) {
  Stage *stage;
  ExprList yielded;
  Error *err = begin_sized(reader, op, 0, &stage);
  if (!err) err = read_body(reader, mlirOperationGetRegion(op, 0), stage->axes, NULL, &yielded);
  return err ? err : define_tensor(reader, stage, yielded.items[0]);
}

// The operand at `position`, by bisection of [first, end).
static Expr *choose_operand(Reader *reader, MlirOperation op, Expr *position, size_t first,
                            size_t end) {
  if (end - first == 1) return read_scalar(reader, op, first);
  size_t middle = (first + end) / 2;
  Expr *is_low =
      operator_binary(reader->pool, OP_LESS, position, expr_index(reader->pool, (int64_t)middle));
  Expr *low = choose_operand(reader, op, position, first, middle);
  return operator_select(reader->pool, is_low, low,
                         choose_operand(reader, op, position, middle, end));
}

static Error *read_from_elements(Reader *reader, MlirOperation op) {
  if (!operand_count(op)) return read_empty(reader, op);
  Stage *stage;
  Error *err = begin_sized(reader, op, 0, &stage);
  if (err) return err;
  Expr *position = stage_position(reader->pool, stage, stage->axes);
  return define_tensor(reader, stage, choose_operand(reader, op, position, 0, operand_count(op)));
}

// ---- Single elements

// Elements that sizes are computed from must be constants now, and cannot wait for fusion.
static Expr *peek(Reader *reader, Stage *stage, Expr **indices) {
  enum { MAX_PEEKED_ELEMENTS = 64 };
  Expr *element = stage_element(reader->pool, stage, indices);
  if (element->kind != EXPR_LOAD || element->free.count || element->is_guarded) return element;
  const Stage *source = element->stage;
  if (source->kind != STAGE_COMPUTED || stage_count(source) > MAX_PEEKED_ELEMENTS ||
      source->body->has_loop)
    return element;
  Expr *value = stage_inline(reader->pool, source, element->args);
  return expr_is_constant(value) ? value : element;
}

static Error *read_dim(Reader *reader, MlirOperation op) {
  const Shape *shape = &read_tensor(reader, op, 0)->shape;
  int64_t axis;
  Error *err = read_size(read_scalar(reader, op, 1), &axis);
  if (err) return err;
  if (axis < 0 || (size_t)axis >= shape->rank)
    return error_new(ERROR_INPUT, "the tensor has no dimension %" PRId64, axis);
  return define_scalar(reader, op, expr_index(reader->pool, shape->dims[axis]));
}

static Error *read_rank(Reader *reader, MlirOperation op) {
  return define_scalar(reader, op,
                       expr_index(reader->pool, (int64_t)read_tensor(reader, op, 0)->shape.rank));
}

static Expr *bound_index(Reader *reader, Expr *index, const Stage *stage, size_t axis) {
  if (index_is_within(index, stage->shape.dims[axis])) return index;
  return expr_bound(reader->pool, index, stage->shape.dims[axis],
                    arena_printf(reader->arena, "dimension %zu of %s", axis, stage->label));
}

static Error *read_extract(Reader *reader, MlirOperation op) {
  Stage *source = read_tensor(reader, op, 0);
  Expr *indices[MAX_RANK];
  for (size_t i = 0; i < source->shape.rank; i++)
    indices[i] = bound_index(reader, read_scalar(reader, op, 1 + i), source, i);
  return define_scalar(reader, op, peek(reader, source, indices));
}

static Error *read_insert(Reader *reader, MlirOperation op) {
  Stage *target = read_tensor(reader, op, 1), *stage;
  Error *err = begin_tensor(reader, op, 0, &target->shape, &stage);
  if (err) return err;
  Expr *is_here = expr_integer(reader->pool, TYPE_BOOL, true);
  for (size_t i = 0; i < stage->shape.rank; i++) {
    Expr *index = bound_index(reader, read_scalar(reader, op, 2 + i), target, i);
    is_here = both(reader, is_here, operator_binary(reader->pool, OP_EQUAL, stage->axes[i], index));
  }
  Expr *old = stage_element(reader->pool, target, stage->axes);
  return define_tensor(reader, stage,
                       operator_select(reader->pool, is_here, read_scalar(reader, op, 0), old));
}

// ---- Reshapes

// The element of `source` that has the same row-major position as `indices` have in `shape`.
static Expr *reshaped_element(Reader *reader, Stage *source, const Shape *shape, Expr **indices) {
  if (shape_equal(&source->shape, shape)) return stage_element(reader->pool, source, indices);
  // Each run of dimensions with the same size on both sides is mapped by itself, so that indices
  // from elsewhere are not mixed into it.
  Expr *mapped[MAX_RANK];
  const Shape *target = &source->shape;
  size_t from = 0, to = 0;
  while (to < target->rank) {
    size_t from_end = from, to_end = to + 1;
    int64_t from_size = 1, to_size = target->dims[to];
    while (from_size != to_size && (from_end < shape->rank || to_end < target->rank)) {
      if (to_end == target->rank || (from_size < to_size && from_end < shape->rank))
        from_size *= shape->dims[from_end++];
      else
        to_size *= target->dims[to_end++];
    }
    Expr *position =
        index_flatten(reader->pool, indices + from, shape->dims + from, from_end - from);
    index_unflatten(reader->pool, position, target->dims + to, to_end - to, mapped + to);
    from = from_end;
    to = to_end;
  }
  return stage_element(reader->pool, source, mapped);
}

static Error *define_reshape(Reader *reader, MlirOperation op, const Shape *shape) {
  Stage *source = read_tensor(reader, op, 0), *stage;
  Error *err = begin_tensor(reader, op, 0, shape, &stage);
  if (err) return err;
  if (stage_count(stage) != stage_count(source))
    return error_new(ERROR_INPUT, "%s cannot be reshaped to %s",
                     shape_describe(reader->arena, &source->shape, source->dtype),
                     shape_describe(reader->arena, shape, source->dtype));
  return define_tensor(reader, stage, reshaped_element(reader, source, shape, stage->axes));
}

static Error *read_cast(Reader *reader, MlirOperation op) {
  return define_reshape(reader, op, &read_tensor(reader, op, 0)->shape);
}

static Error *read_expand_shape(Reader *reader, MlirOperation op) {
  Shape shape;
  Error *err = read_sizes(read_mixed(reader, op, "static_output_shape", &(size_t){1}), &shape);
  return err ? err : define_reshape(reader, op, &shape);
}

static Error *read_collapse_shape(Reader *reader, MlirOperation op) {
  const int64_t *size = read_tensor(reader, op, 0)->shape.dims;
  MlirAttribute groups = module_op_attribute(op, "reassociation");
  Shape shape = {(size_t)mlirArrayAttrGetNumElements(groups)};
  for (size_t i = 0; i < shape.rank; i++) {
    shape.dims[i] = 1;
    for (intptr_t left = mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, (intptr_t)i));
         left > 0; left--)
      shape.dims[i] *= *size++;
  }
  return define_reshape(reader, op, &shape);
}

static Error *read_reshape(Reader *reader, MlirOperation op) {
  Shape shape = shape_of_type(result_type(op, 0));
  Error *err = NULL;
  for (size_t i = 0; !err && i < shape.rank; i++) {
    Expr *position = expr_index(reader->pool, (int64_t)i);
    if (shape.dims[i] == DIM_DYNAMIC)
      err = read_size(peek(reader, read_tensor(reader, op, 1), &position), &shape.dims[i]);
  }
  return err ? err : define_reshape(reader, op, &shape);
}

// ---- Slices

typedef struct {
  Expr *offsets[MAX_RANK];
  Shape sizes;  // With the unit dimensions that the slice's own type may leave out.
  int64_t strides[MAX_RANK];
} Slice;

// Offsets may come from the data. Then the device checks them.
static Error *read_slice(Reader *reader, MlirOperation op, const Stage *whole, size_t first,
                         Slice *out_slice) {
  ExprList offsets = read_mixed(reader, op, "static_offsets", &first);
  Shape strides;
  Error *err = read_sizes(read_mixed(reader, op, "static_sizes", &first), &out_slice->sizes);
  if (!err) err = read_sizes(read_mixed(reader, op, "static_strides", &first), &strides);
  for (size_t i = 0; !err && i < offsets.count; i++) {
    int64_t size = out_slice->sizes.dims[i], stride = size > 1 ? strides.dims[i] : 1;
    int64_t span = (size - 1) * stride, least = span < 0 ? -span : 0;
    int64_t choices = whole->shape.dims[i] - (span < 0 ? -span : span);
    Expr *start = index_affine(reader->pool, offsets.items[i], 1, -least);
    bool never_fits = choices <= 0 || (expr_is_constant(start) && !index_is_within(start, choices));
    if (size < 0 || !stride || (size && never_fits))
      return error_new(ERROR_INPUT, "the slice leaves dimension %zu of %s", i,
                       shape_describe(reader->arena, &whole->shape, whole->dtype));
    if (size)
      start = expr_bound(reader->pool, start, choices,
                         arena_printf(reader->arena, "the start of a slice of %s", whole->label));
    out_slice->offsets[i] = index_affine(reader->pool, start, 1, least);
    out_slice->strides[i] = stride;
  }
  return err;
}

static Error *read_extract_slice(Reader *reader, MlirOperation op) {
  Stage *source = read_tensor(reader, op, 0), *stage;
  Slice slice;
  Error *err = read_slice(reader, op, source, 1, &slice);
  if (err) return err;

  // The type leaves out dimensions whose size is written as 1.
  MlirAttribute written = module_op_attribute(op, "static_sizes");
  Shape declared = shape_of_type(result_type(op, 0)), shape = {0};
  bool is_kept[MAX_RANK];
  for (size_t i = 0; i < slice.sizes.rank; i++) {
    is_kept[i] = mlirDenseI64ArrayGetElement(written, (intptr_t)i) != 1 ||
                 (shape.rank < declared.rank && declared.dims[shape.rank] == 1);
    if (is_kept[i]) shape.dims[shape.rank++] = slice.sizes.dims[i];
  }
  if ((err = begin_tensor(reader, op, 0, &shape, &stage))) return err;
  Expr *indices[MAX_RANK], **axis = stage->axes;
  for (size_t i = 0; i < slice.sizes.rank; i++)
    indices[i] = is_kept[i] ? index_step(reader->pool, *axis++, slice.strides[i], slice.offsets[i])
                            : slice.offsets[i];
  return define_tensor(reader, stage, stage_element(reader->pool, source, indices));
}

// `piece` where the axes of `stage` fall in `slice`, and `outside` elsewhere.
static Expr *overlay(Reader *reader, const Stage *stage, const Slice *slice, Stage *piece,
                     Expr *outside) {
  ExprPool *pool = reader->pool;
  Expr *is_inside = expr_integer(pool, TYPE_BOOL, stage_count(piece) > 0), *indices[MAX_RANK];
  for (size_t i = 0; i < stage->shape.rank; i++) {
    int64_t stride = slice->strides[i], sign = stride < 0 ? -1 : 1;
    Expr *distance = index_sum(pool, 0, (Expr *[]){stage->axes[i], slice->offsets[i]},
                               (int64_t[]){sign, -sign}, 2);
    Expr *is_on_step = operator_binary(pool, OP_EQUAL, index_modulo(pool, distance, stride * sign),
                                       expr_index(pool, 0));
    indices[i] = index_divide(pool, distance, stride * sign);
    is_inside = both(reader, is_inside,
                     both(reader, is_on_step, is_within(reader, indices[i], slice->sizes.dims[i])));
  }
  return operator_select(pool, is_inside, reshaped_element(reader, piece, &slice->sizes, indices),
                         outside);
}

static Error *read_insert_slice(Reader *reader, MlirOperation op) {
  Stage *piece = read_tensor(reader, op, 0), *target = read_tensor(reader, op, 1), *stage;
  Slice slice;
  Error *err = read_slice(reader, op, target, 2, &slice);
  if (!err) err = begin_tensor(reader, op, 0, &target->shape, &stage);
  if (err) return err;
  if (stage_count(piece) != (int64_t)shape_count(&slice.sizes))
    return error_new(ERROR_INPUT, "%s does not fill the slice",
                     shape_describe(reader->arena, &piece->shape, piece->dtype));
  return define_tensor(
      reader, stage,
      overlay(reader, stage, &slice, piece, stage_element(reader->pool, target, stage->axes)));
}

// The place of all of `piece`, from the origin.
static Slice slice_of_piece(Reader *reader, const Stage *piece) {
  Slice slice = {.sizes = piece->shape};
  for (size_t i = 0; i < piece->shape.rank; i++) {
    slice.offsets[i] = expr_index(reader->pool, 0);
    slice.strides[i] = 1;
  }
  return slice;
}

static Error *read_pad(Reader *reader, MlirOperation op) {
  Stage *source = read_tensor(reader, op, 0), *stage;
  Slice slice = slice_of_piece(reader, source);
  Shape low = {0}, shape;
  size_t next = 1;
  Error *err = read_sizes(read_mixed(reader, op, "static_low", &next), &low);
  if (!err) err = read_sizes(read_mixed(reader, op, "static_high", &next), &shape);
  if (err) return err;
  for (size_t i = 0; i < shape.rank; i++) {
    shape.dims[i] += low.dims[i] + source->shape.dims[i];
    slice.offsets[i] = expr_index(reader->pool, low.dims[i]);
  }
  ExprList padding;
  if ((err = begin_tensor(reader, op, 0, &shape, &stage))) return err;
  if ((err = read_body(reader, mlirOperationGetRegion(op, 0), stage->axes, NULL, &padding)))
    return err;
  return define_tensor(reader, stage, overlay(reader, stage, &slice, source, padding.items[0]));
}

// Has `piece` computed straight into `whole`, from element `offset` on.
static void add_part(Reader *reader, Stage *whole, Stage *piece, int64_t offset) {
  Stage *part =
      stage_create(reader->pool, STAGE_COMPUTED, piece->dtype, &piece->shape, piece->label);
  part->body = stage_element(reader->pool, piece, part->axes);
  part->origin = piece->origin;
  part->home = whole;
  part->offset = offset;
  memcpy(part->strides, whole->strides, sizeof part->strides);
  program_add(reader->program, part);
}

static Error *read_concat(Reader *reader, MlirOperation op) {
  size_t axis = (size_t)mlirIntegerAttrGetValueInt(module_op_attribute(op, "dim"));
  Shape shape = read_tensor(reader, op, 0)->shape;
  int64_t total = 0;
  for (size_t i = 0; i < operand_count(op); i++) {
    const Stage *piece = read_tensor(reader, op, i);
    shape.dims[axis] = piece->shape.dims[axis];
    total += piece->shape.dims[axis];
    if (!shape_equal(&shape, &piece->shape))
      return error_new(ERROR_INPUT, "%s does not line up with the first piece",
                       shape_describe(reader->arena, &piece->shape, piece->dtype));
  }
  shape.dims[axis] = total;
  Stage *stage;
  Error *err = begin_tensor(reader, op, 0, &shape, &stage);
  if (err) return err;

  // Integers may be sizes, which have to fold.
  bool is_chosen = operand_count(op) <= MAX_CHOSEN_PIECES || reader->body ||
                   (!dtype_info(stage->dtype)->is_float && stage_count(stage) <= MAX_RANK);
  Expr *body = NULL;
  int64_t start = 0;
  for (size_t i = 0; i < operand_count(op);
       start += read_tensor(reader, op, i++)->shape.dims[axis]) {
    Stage *piece = read_tensor(reader, op, i);
    Slice slice = slice_of_piece(reader, piece);
    slice.offsets[axis] = expr_index(reader->pool, start);
    if (!is_chosen)
      add_part(reader, stage, piece, start * stage->strides[axis]);
    else
      body = body ? overlay(reader, stage, &slice, piece, body)
                  : stage_element(reader->pool, piece, stage->axes);
  }
  if (!is_chosen) stage->kind = STAGE_JOINED;
  return define_tensor(reader, stage, body);
}

const OpReader tensor_readers[] = {
    {"tensor.empty", read_empty},
    {"tensor.splat", read_splat},
    {"tensor.generate", read_generate},
    {"tensor.from_elements", read_from_elements},
    {"tensor.dim", read_dim},
    {"tensor.rank", read_rank},
    {"tensor.extract", read_extract},
    {"tensor.insert", read_insert},
    {"tensor.cast", read_cast},
    {"tensor.expand_shape", read_expand_shape},
    {"tensor.collapse_shape", read_collapse_shape},
    {"tensor.reshape", read_reshape},
    {"tensor.extract_slice", read_extract_slice},
    {"tensor.insert_slice", read_insert_slice},
    {"tensor.pad", read_pad},
    {"tensor.concat", read_concat},
    {0},
};
