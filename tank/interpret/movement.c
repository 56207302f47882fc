// Operations that make, reshape or move elements without computing.
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <string.h>

#include "tank/interpret/call.h"

static int64_t integer_operand(const Call *call, size_t index) {
  return tensor_i64(&call->operands[index].tensor, 0);
}

// The numbers of an array attribute, whose dynamic ones are the operands from `*next` on.
static Shape mixed_numbers(const Call *call, const char *name, size_t *next) {
  MlirAttribute array = module_op_attribute(call->op, name);
  Shape numbers = {.rank = (size_t)mlirDenseArrayGetNumElements(array)};
  for (size_t i = 0; i < numbers.rank; i++) {
    int64_t number = mlirDenseI64ArrayGetElement(array, (intptr_t)i);
    numbers.dims[i] =
        mlirShapedTypeIsDynamicSize(number) ? integer_operand(call, (*next)++) : number;
  }
  return numbers;
}

// The result's dynamic sizes are the operands from `next` on.
static void take_sizes(Call *call, size_t next) {
  Shape *shape = &call->results->tensor.shape;
  for (size_t i = 0; i < shape->rank; i++)
    if (shape->dims[i] == DIM_DYNAMIC) shape->dims[i] = integer_operand(call, next++);
}

static void copy_element(Array *to, size_t offset, const Tensor *scalar) {
  array_copy(to, &(Layout){(int64_t)offset}, scalar, &(Layout){0}, &(Shape){0});
}

static Error *fill(Array *array, const Tensor *scalar) {
  Error *err = array_alloc(array);
  if (err) return err;
  array_copy(array, &(Layout){.strides = {1}}, scalar, &(Layout){0},
             &SHAPE((int64_t)shape_count(&array->tensor.shape)));
  return NULL;
}

// ---- New tensors

static Error *run_empty(Call *call) {
  take_sizes(call, 0);
  return array_alloc(call->results);
}

static Error *run_splat(Call *call) {
  take_sizes(call, 1);
  return fill(call->results, &call->operands->tensor);
}

static Error *run_generate(Call *call) {
  take_sizes(call, 0);
  return call_fill_from_body(call);
}

static Error *run_from_elements(Call *call) {
  Error *err = array_alloc(call->results);
  for (size_t i = 0; !err && i < ir_operand_count(call->op); i++)
    copy_element(call->results, i, &call->operands[i].tensor);
  return err;
}

static Error *read_elements(Call *call, MlirAttribute elements) {
  Array *result = call->results;
  Tensor stored;
  Error *err = ir_type(ir_result(call->op, 0), &stored);
  if (err || (err = shape_check(&stored.shape, stored.dtype))) return err;
  if (mlirAttributeIsNull(elements)) return error_new(ERROR_INPUT, "it has no value");
  if (mlirAttributeIsADenseResourceElements(elements)) {
    Bytes bytes;
    if (!module_resource_bytes(elements, &bytes) || bytes.size != tensor_size_bytes(&stored))
      return error_new(ERROR_INPUT, "its dense_resource is missing, or of the wrong size");
    result->tensor = (Tensor){stored.dtype, stored.shape, bytes.data};
    return NULL;
  }
  if (!mlirAttributeIsADenseElements(elements))
    return error_new(ERROR_UNSUPPORTED, "its value is not dense");
  if (stored.dtype == DTYPE_BOOL) {  // These are packed as bits.
    err = array_alloc(result);
    for (size_t i = 0; !err && i < shape_count(&stored.shape); i++)
      ((bool *)array_elements(result))[i] =
          mlirDenseElementsAttrGetBoolValue(elements, (intptr_t)i);
    return err;
  }
  stored.data = mlirDenseElementsAttrGetRawData(elements);
  if (mlirDenseElementsAttrIsSplat(elements) || !shape_count(&stored.shape))
    return fill(result, &stored);
  result->tensor = stored;
  return NULL;
}

static Error *run_constant(Call *call) {
  if (!ir_is_tensor(ir_result(call->op, 0))) return call_elementwise(call);
  return read_elements(call, module_op_attribute(call->op, "value"));
}

static Error *run_global_load(Call *call) {
  MlirOperation global = ir_find_global(call->op);
  if (mlirOperationIsNull(global)) return error_new(ERROR_INPUT, "its global is missing");
  return read_elements(call, module_op_attribute(global, "value"));
}

// ---- Reshapes

// Makes the result the first operand's elements under `shape`.
static Error *reshape(Call *call, Shape shape) {
  const Tensor *source = &call->operands->tensor;
  const Shape *declared = &call->results->tensor.shape;
  Error *err = shape_check(&shape, source->dtype);
  if (err) return err;
  if (shape_count(&shape) != shape_count(&source->shape) || !shape_fits(&shape, declared))
    return error_new(ERROR_INPUT, "%s does not fit its result",
                     shape_describe(call->arena, &source->shape, source->dtype));
  *call->results = array_share(call->operands);
  call->results->tensor.shape = shape;
  return NULL;
}

static Error *run_cast(Call *call) { return reshape(call, call->operands->tensor.shape); }

static Error *run_expand_shape(Call *call) {
  return reshape(call, mixed_numbers(call, "static_output_shape", &(size_t){1}));
}

static Error *run_collapse_shape(Call *call) {
  MlirAttribute groups = module_op_attribute(call->op, "reassociation");
  Shape shape = call->results->tensor.shape;
  const int64_t *next = call->operands->tensor.shape.dims;
  for (size_t i = 0; i < shape.rank; i++) {
    intptr_t count = mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, (intptr_t)i));
    for (shape.dims[i] = 1; count--;) shape.dims[i] *= *next++;
  }
  return reshape(call, shape);
}

static Error *run_reshape(Call *call) {
  Shape shape = call->results->tensor.shape;
  for (size_t i = 0; i < shape.rank; i++) shape.dims[i] = tensor_i64(&call->operands[1].tensor, i);
  return reshape(call, shape);
}

// ---- Parts of tensors

typedef struct {
  Shape offsets, sizes, strides;
} Window;

static Window window_of_slice(const Call *call, size_t next) {
  Window window;
  window.offsets = mixed_numbers(call, "static_offsets", &next);
  window.sizes = mixed_numbers(call, "static_sizes", &next);
  window.strides = mixed_numbers(call, "static_strides", &next);
  return window;
}

static Window window_at(Shape offsets, Shape sizes) {
  return (Window){offsets, sizes, {sizes.rank, {1, 1, 1, 1, 1, 1, 1, 1}}};
}

static Error *locate(const Window *window, const Shape *whole, Layout *out_layout) {
  Layout rows = layout_row_major(whole), layout = {0};
  Error *err = shape_check(&window->sizes, DTYPE_BOOL);
  if (err) return err;
  for (size_t i = 0; i < whole->rank && shape_count(&window->sizes); i++) {
    int64_t first = window->offsets.dims[i], steps = window->sizes.dims[i] - 1;
    double last = (double)first + (double)steps * (double)window->strides.dims[i];
    if (first < 0 || first >= whole->dims[i] || last < 0 || last >= (double)whole->dims[i])
      return error_new(ERROR_INPUT, "it reaches outside dimension %zu of its tensor", i);
    layout.offset += first * rows.strides[i];
    layout.strides[i] = steps ? window->strides.dims[i] * rows.strides[i] : 1;
  }
  *out_layout = layout;
  return NULL;
}

static Error *paste(Array *whole, const Window *window, const Tensor *part) {
  Layout to;
  Error *err = locate(window, &whole->tensor.shape, &to);
  if (err) return err;
  if (shape_count(&window->sizes) != shape_count(&part->shape))
    return error_new(ERROR_INPUT, "the sizes of its operands disagree");
  Layout from = layout_row_major(&window->sizes);
  array_copy(whole, &to, part, &from, &window->sizes);
  return NULL;
}

static Error *run_extract_slice(Call *call) {
  const Tensor *source = &call->operands->tensor;
  Window window = window_of_slice(call, 1);
  Layout from;
  Error *err = locate(&window, &source->shape, &from);
  if (err) return err;

  // The result may lack dimensions of size 1, but it has every dynamic one, in order.
  MlirAttribute sizes = module_op_attribute(call->op, "static_sizes");
  Tensor *result = &call->results->tensor;
  for (size_t i = 0, next = 0; i < result->shape.rank; i++) {
    if (result->shape.dims[i] != DIM_DYNAMIC) continue;
    while (!mlirShapedTypeIsDynamicSize(mlirDenseI64ArrayGetElement(sizes, (intptr_t)next))) next++;
    result->shape.dims[i] = window.sizes.dims[next++];
  }
  result->dtype = source->dtype;
  if ((err = array_alloc(call->results))) return err;
  Layout to = layout_row_major(&window.sizes);
  array_copy(call->results, &to, source, &from, &window.sizes);
  return NULL;
}

static Error *replace_part(Call *call, Window window) {
  Error *err = array_take(&call->operands[1], call->results);
  return err ? err : paste(call->results, &window, &call->operands->tensor);
}

static Error *run_insert_slice(Call *call) { return replace_part(call, window_of_slice(call, 2)); }

static Error *run_insert(Call *call) {
  Shape offsets = {.rank = ir_operand_count(call->op) - 2}, sizes = offsets;
  for (size_t i = 0; i < offsets.rank; i++) {
    offsets.dims[i] = integer_operand(call, 2 + i);
    sizes.dims[i] = 1;
  }
  return replace_part(call, window_at(offsets, sizes));
}

static Error *run_pad(Call *call) {
  const Tensor *source = &call->operands->tensor;
  size_t next = 1;
  Shape low = mixed_numbers(call, "static_low", &next);
  Shape high = mixed_numbers(call, "static_high", &next);
  for (size_t i = 0; i < low.rank; i++)  // Any overflow leaves the source outside the result.
    call->results->tensor.shape.dims[i] =
        (int64_t)((uint64_t)low.dims[i] + (uint64_t)source->shape.dims[i] + (uint64_t)high.dims[i]);
  Window window = window_at(low, source->shape);
  Error *err = call_fill_from_body(call);
  return err ? err : paste(call->results, &window, source);
}

static Error *run_concat(Call *call) {
  int64_t dim = mlirIntegerAttrGetValueInt(module_op_attribute(call->op, "dim"));
  size_t count = ir_operand_count(call->op);
  Shape *shape = &call->results->tensor.shape;
  *shape = call->operands->tensor.shape;
  for (size_t i = 1; i < count; i++) shape->dims[dim] += call->operands[i].tensor.shape.dims[dim];
  Error *err = array_alloc(call->results);
  Window window = window_at((Shape){shape->rank}, *shape);
  for (size_t i = 0; !err && i < count; i++) {
    const Tensor *part = &call->operands[i].tensor;
    window.sizes.dims[dim] = part->shape.dims[dim];
    err = paste(call->results, &window, part);
    window.offsets.dims[dim] += part->shape.dims[dim];
  }
  return err;
}

static const struct {
  const char *name;
  CallFunction *run;
} movements[] = {
    {"arith.constant", run_constant},
    {"ml_program.global_load", run_global_load},
    {"ml_program.global_load_const", run_global_load},
    {"tensor.cast", run_cast},
    {"tensor.collapse_shape", run_collapse_shape},
    {"tensor.concat", run_concat},
    {"tensor.empty", run_empty},
    {"tensor.expand_shape", run_expand_shape},
    {"tensor.extract_slice", run_extract_slice},
    {"tensor.from_elements", run_from_elements},
    {"tensor.generate", run_generate},
    {"tensor.insert", run_insert},
    {"tensor.insert_slice", run_insert_slice},
    {"tensor.pad", run_pad},
    {"tensor.reshape", run_reshape},
    {"tensor.splat", run_splat},
};

CallFunction *call_find_movement(MlirOperation op) {
  for (size_t i = 0; i < COUNT_OF(movements); i++)
    if (strcmp(movements[i].name, ir_op_name(op)) == 0) return movements[i].run;
  return NULL;
}
