// Operations that compute. Any of them runs as a Body over its loops; copies and contractions have
// faster ways.
#include <inttypes.h>
#include <math.h>
#include <mlir-c/BuiltinAttributes.h>

#include "tank/interpret/body.h"
#include "tank/interpret/contraction.h"

static Loops loops_over(const Shape *shape) {
  Loops loops = {.count = shape->rank};
  for (size_t i = 0; i < shape->rank; i++) {
    loops.sizes[i] = shape->dims[i];
    loops.is_parallel[i] = true;
  }
  return loops;
}

// Also runs what makes a scalar or nothing, as a nest of no loops.
Error *call_elementwise(Call *call) {
  MlirOperation op = call->op;
  Body *body = body_create(call);
  const Shape *shape = &(Shape){0};
  bool is_on_tensors = ir_result_count(op) == 1 && ir_is_tensor(ir_result(op, 0));
  for (size_t i = 0; is_on_tensors && i < ir_operand_count(op); i++) {
    const Tensor *operand = &call->operands[i].tensor;
    if (operand->shape.rank) shape = &operand->shape;
    body_bind(body, ir_operand(op, i), body_load(body, operand, body_loop_indices(body)));
  }
  body_compile_op(body, op);
  if (ir_result_count(op) == 1) {
    call->results[0].tensor.shape = *shape;
    body_store(body, call->results, body_loop_indices(body), body_find(body, ir_result(op, 0)));
    Error *err = array_alloc(call->results);
    if (err) body_fail(body, err);
  }
  Loops loops = loops_over(shape);
  return body_run(body, &loops);
}

Error *call_fill_from_body(Call *call) {
  Error *err = array_alloc(call->results);
  if (err) return err;
  Body *body = body_create(call);
  MlirBlock block = ir_block(call->op, 0);
  for (size_t i = 0; i < ir_argument_count(block); i++)
    body_bind(body, ir_argument(block, i), body_loop_indices(body)[i]);
  MlirValue yielded = ir_operand(body_compile_block(body, block), 0);
  body_store(body, call->results, body_loop_indices(body), body_find(body, yielded));
  Loops loops = loops_over(&call->results->tensor.shape);
  return body_run(body, &loops);
}

// ---- linalg

// A loop's size is that of the dimensions that it alone indexes. It is parallel if it so indexes a
// dimension of every output.
static Error *find_loops(const Call *call, size_t input_count, Loops *out_loops) {
  Loops loops = {.count = (size_t)mlirAffineMapGetNumDims(ir_indexing_map(call->op, 0))};
  if (loops.count > MAX_LOOPS)
    return error_new(ERROR_UNSUPPORTED, "it has more than %d loops", MAX_LOOPS);
  bool is_sized[MAX_LOOPS] = {0};
  size_t output_counts[MAX_LOOPS] = {0};
  for (size_t i = 0; i < ir_operand_count(call->op); i++) {
    MlirAffineMap map = ir_indexing_map(call->op, i);
    const Shape *shape = &call->operands[i].tensor.shape;
    for (size_t dim = 0; dim < shape->rank; dim++) {
      MlirAffineExpr index = mlirAffineMapGetResult(map, (intptr_t)dim);
      if (!mlirAffineExprIsADim(index)) continue;
      size_t loop = (size_t)mlirAffineDimExprGetPosition(index);
      if (is_sized[loop] && loops.sizes[loop] != shape->dims[dim])
        return error_new(ERROR_INPUT,
                         "its operands give one loop the sizes %" PRId64 " and %" PRId64,
                         loops.sizes[loop], shape->dims[dim]);
      is_sized[loop] = true;
      loops.sizes[loop] = shape->dims[dim];
      if (i == input_count + output_counts[loop]) output_counts[loop]++;
    }
  }
  for (size_t i = 0; i < loops.count; i++)
    loops.is_parallel[i] = output_counts[i] == ir_result_count(call->op);
  *out_loops = loops;
  return NULL;
}

// Adds `scale` times the expression to `sum`. False unless it is linear, with modest factors.
static bool add_linear(MlirAffineExpr expression, int64_t scale, Layout *sum) {
  if (mlirAffineExprIsADim(expression)) {
    sum->strides[mlirAffineDimExprGetPosition(expression)] += scale;
    return true;
  }
  if (mlirAffineExprIsAAdd(expression))
    return add_linear(mlirAffineBinaryOpExprGetLHS(expression), scale, sum) &&
           add_linear(mlirAffineBinaryOpExprGetRHS(expression), scale, sum);
  bool is_product = mlirAffineExprIsAMul(expression);
  MlirAffineExpr factor = is_product ? mlirAffineBinaryOpExprGetRHS(expression) : expression;
  int32_t scaled;
  if (!mlirAffineExprIsAConstant(factor) ||
      __builtin_mul_overflow(scale, mlirAffineConstantExprGetValue(factor), &scaled))
    return false;
  if (is_product) return add_linear(mlirAffineBinaryOpExprGetLHS(expression), scaled, sum);
  sum->offset += scaled;
  return true;
}

// False unless the operand is indexed linearly, at some point, and always within its bounds.
static bool find_layout(const Call *call, size_t operand, const Loops *loops, Layout *out_layout) {
  MlirAffineMap map = ir_indexing_map(call->op, operand);
  const Shape *shape = &call->operands[operand].tensor.shape;
  Layout rows = layout_row_major(shape), layout = {0};
  for (size_t dim = 0; dim < shape->rank; dim++) {
    Layout index = {0};
    if (!add_linear(mlirAffineMapGetResult(map, (intptr_t)dim), 1, &index)) return false;
    double least = (double)index.offset, most = least;
    for (size_t i = 0; i < loops->count; i++) {
      if (!loops->sizes[i]) return false;
      double reach = (double)index.strides[i] * (double)(loops->sizes[i] - 1);
      *(reach < 0 ? &least : &most) += reach;
    }
    if (least < 0 || most >= (double)shape->dims[dim]) return false;
    layout.offset += index.offset * rows.strides[dim];
    for (size_t i = 0; i < loops->count; i++)
      if (loops->sizes[i] > 1) layout.strides[i] += index.strides[i] * rows.strides[dim];
  }
  *out_layout = layout;
  return true;
}

static MlirValue only_yield(MlirBlock block) {
  return ir_operand(mlirBlockGetTerminator(block), 0);
}

static bool has_only(MlirBlock block, const char *const *names, size_t count) {
  IR_FOR_EACH_OP(op, block) {
    bool is_listed = module_op_is(op, "linalg.yield");
    for (size_t i = 0; i < count; i++) is_listed |= module_op_is(op, names[i]);
    if (!is_listed) return false;
  }
  return true;
}

static bool is_copy(MlirOperation op) {
  MlirBlock block = ir_block(op, 0);
  return ir_operand_count(op) == 2 && ir_result_count(op) == 1 && has_only(block, NULL, 0) &&
         mlirValueEqual(only_yield(block), ir_argument(block, 0)) &&
         mlirAffineMapIsPermutation(ir_indexing_map(op, 1));
}

static Error *run_copy(Call *call, const Loops *loops, const Layout *from, const Layout *to) {
  Shape sizes = {.rank = loops->count};
  for (size_t i = 0; i < sizes.rank; i++) sizes.dims[i] = loops->sizes[i];
  const Tensor *source = &call->operands[0].tensor;
  call->results->tensor = (Tensor){source->dtype, call->operands[1].tensor.shape};
  Error *err = array_alloc(call->results);
  if (!err) array_copy(call->results, to, source, from, &sizes);
  return err;
}

static bool is_widened(MlirValue value, MlirValue argument) {
  if (ir_made_by(value, "arith.extf")) value = ir_operand(mlirOpResultGetOwner(value), 0);
  return mlirValueEqual(value, argument);
}

// Whether the body yields out + left * right, with either pair in any order.
static bool is_contraction(MlirOperation op) {
  static const char *const parts[] = {"arith.addf", "arith.mulf", "arith.extf"};
  MlirBlock block = ir_block(op, 0);
  if (ir_argument_count(block) != 3 || ir_result_count(op) != 1) return false;
  if (!has_only(block, parts, COUNT_OF(parts)) || !ir_made_by(only_yield(block), "arith.addf") ||
      !mlirAffineMapIsProjectedPermutation(ir_indexing_map(op, 2)))
    return false;
  MlirOperation sum = mlirOpResultGetOwner(only_yield(block));
  size_t out = mlirValueEqual(ir_operand(sum, 1), ir_argument(block, 2));
  if (!mlirValueEqual(ir_operand(sum, out), ir_argument(block, 2)) ||
      !ir_made_by(ir_operand(sum, 1 - out), "arith.mulf"))
    return false;
  MlirOperation product = mlirOpResultGetOwner(ir_operand(sum, 1 - out));
  size_t left = is_widened(ir_operand(product, 1), ir_argument(block, 0));
  return is_widened(ir_operand(product, left), ir_argument(block, 0)) &&
         is_widened(ir_operand(product, 1 - left), ir_argument(block, 1));
}

// The type to which each step of the first result rounds.
static Error *find_rounding(const Call *call, DType *out_dtype) {
  Tensor type = {DTYPE_F64};
  Error *err = call->precision == PRECISION_F64 ? NULL : ir_type(ir_result(call->op, 0), &type);
  *out_dtype = type.dtype;
  return err;
}

static Error *run_body(Call *call, size_t input_count, const Loops *loops) {
  MlirBlock block = ir_block(call->op, 0);
  size_t count = ir_operand_count(call->op);
  for (size_t i = input_count; i < count; i++) {
    Error *err = array_take(&call->operands[i], &call->results[i - input_count]);
    if (err) return err;
  }
  Body *body = body_create(call);
  const Register **indices = arena_alloc(call->arena, count, sizeof *indices);
  for (size_t i = 0; i < count; i++) {
    const Array *array = i < input_count ? &call->operands[i] : &call->results[i - input_count];
    indices[i] = body_apply_map(body, ir_indexing_map(call->op, i), body_loop_indices(body));
    if (i < ir_argument_count(block) && ir_is_used(ir_argument(block, i)))
      body_bind(body, ir_argument(block, i), body_load(body, &array->tensor, indices[i]));
  }
  MlirOperation yield = body_compile_block(body, block);
  for (size_t i = 0; i < ir_result_count(call->op); i++)
    body_store(body, &call->results[i], indices[input_count + i],
               body_find(body, ir_operand(yield, i)));
  return body_run(body, loops);
}

Error *call_structured(Call *call) {
  size_t count = ir_operand_count(call->op), input_count = count - ir_result_count(call->op);
  if (!ir_result_count(call->op)) return NULL;
  Loops loops;
  DType rounding;
  Error *err;
  if ((err = find_loops(call, input_count, &loops))) return err;
  if ((err = find_rounding(call, &rounding))) return err;

  Layout layouts[3];
  bool is_linear = count <= COUNT_OF(layouts);
  for (size_t i = 0; is_linear && i < count; i++)
    is_linear = find_layout(call, i, &loops, &layouts[i]);
  if (is_linear && is_copy(call->op)) return run_copy(call, &loops, &layouts[0], &layouts[1]);
  if (!is_linear || !is_contraction(call->op) || (rounding != DTYPE_F64 && rounding != DTYPE_F32))
    return run_body(call, input_count, &loops);

  if ((err = array_take(&call->operands[2], call->results))) return err;
  Contraction contraction = {&loops,
                             &call->operands[0].tensor,
                             &call->operands[1].tensor,
                             call->results,
                             layouts[0],
                             layouts[1],
                             layouts[2],
                             rounding == DTYPE_F32};
  return contraction_run(call->arena, &contraction);
}

static void normalize_line(double *line, size_t length, size_t stride, DType rounding) {
  double largest = -INFINITY, sum = 0;
  for (size_t i = 0; i < length; i++) largest = fmax(largest, line[i * stride]);
  for (size_t i = 0; i < length; i++) {
    line[i * stride] =
        dtype_round(rounding, exp(dtype_round(rounding, line[i * stride] - largest)));
    sum = dtype_round(rounding, sum + line[i * stride]);
  }
  for (size_t i = 0; i < length; i++)
    line[i * stride] = dtype_round(rounding, line[i * stride] / sum);
}

Error *call_softmax(Call *call) {
  DType rounding;
  Error *err;
  if ((err = find_rounding(call, &rounding))) return err;
  if ((err = array_take(call->operands, call->results))) return err;
  const Shape *shape = &call->results->tensor.shape;
  int64_t dim = mlirIntegerAttrGetValueInt(module_op_attribute(call->op, "dimension"));
  size_t length = (size_t)shape->dims[dim], stride = (size_t)layout_row_major(shape).strides[dim];
  double *elements = array_elements(call->results);
  for (size_t outer = 0; outer < shape_count(shape); outer += length * stride)
    for (size_t inner = 0; inner < stride; inner++)
      normalize_line(elements + outer + inner, length, stride, rounding);
  return NULL;
}
