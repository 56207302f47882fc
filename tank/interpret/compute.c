// Operations that compute. Any of them runs as a Body over its loops; copies and contractions have
// faster ways.
#include <inttypes.h>
#include <string.h>

#include "tank/interpret/body.h"
#include "tank/interpret/contraction.h"
#include "tank/interpret/scan.h"

Error *call_prepare_result(const Call *call, Array *start, Array *result) {
  bool has_intervals = call->arithmetic.precision == PRECISION_INTERVAL;
  Array high = {result->tensor},
        start_high = start && has_intervals ? array_split(start) : (Array){0};
  Error *err = start ? array_take(start, result) : array_reserve(result);
  if (!err && has_intervals) err = start ? array_take(&start_high, &high) : array_reserve(&high);
  array_join(result, &high);
  array_release(&start_high);
  return err;
}

// Ends a body that gives each element of the first result, and runs it.
static Error *fill_result(Call *call, Body *body, Register element) {
  const Shape *shape = &call->results->tensor.shape;
  Layout layout = layout_row_major(shape);
  Loops loops = loops_over(shape);
  body_fail(body, call_prepare_result(call, NULL, call->results));
  body_write(body, call->results, ir_dtype(ir_result(call->op, 0)), &layout, element);
  return body_run(body, &loops);
}

// Also runs operations with a scalar result or none, as a nest of zero loops.
Error *call_elementwise(Call *call) {
  MlirOperation op = call->op;
  Body *body = body_create(call);
  const Shape *shape = &(Shape){0};
  bool is_on_tensors = ir_result_count(op) == 1 && ir_is_tensor(ir_result(op, 0));
  for (size_t i = 0; is_on_tensors && i < ir_operand_count(op); i++) {
    const Shape *own = &call->operands[i].tensor.shape;
    if (own->rank && shape->rank && !shape_equal(own, shape))
      return error_new(ERROR_INPUT, "its operands differ in size");
    if (own->rank) shape = own;
    Layout layout = layout_row_major(own);
    body_bind(body, ir_operand(op, i),
              body_read(body, &call->operands[i], ir_dtype(ir_operand(op, i)), &layout));
  }
  body_compile_op(body, op);
  if (ir_result_count(op) != 1) return body_run(body, &(Loops){0});
  call->results->tensor.shape = *shape;
  return fill_result(call, body, body_find(body, ir_result(op, 0)));
}

Error *call_fill_from_body(Call *call) {
  Body *body = body_create(call);
  MlirBlock block = ir_block(call->op, 0);
  const Register *indices = body_loop_indices(body, ir_argument_count(block));
  for (size_t i = 0; i < ir_argument_count(block); i++)
    body_bind(body, ir_argument(block, i), indices[i]);
  Error *err =
      fill_result(call, body, body_find(body, ir_operand(body_compile_block(body, block), 0)));
  Array high = array_split(call->results);
  array_release(call->moves_high ? call->results : &high);
  if (call->moves_high) *call->results = high;
  return err;
}

// ---- linalg

// A loop gets its size from the operand dimensions whose index is exactly that loop. It is parallel
// if every output has such a dimension.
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

// Adds `scale` times the expression to `sum`. False unless it is linear, with factors that fit in
// 32 bits.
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

// False unless the operand is indexed linearly, no loop is empty, and the index always stays within
// its bounds.
static bool find_layout(const Call *call, size_t operand, const Array *array, const Loops *loops,
                        Layout *out_layout) {
  MlirAffineMap map = ir_indexing_map(call->op, operand);
  const Shape *shape = &array->tensor.shape;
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

static Error *copy_through(const Tensor *source, const Layout *from, const Layout *to,
                           const Shape *sizes, Array *result) {
  Error *err = array_reserve(result);
  if (!err) array_copy(result, to, source, from, sizes);
  return err;
}

static Error *run_copy(Call *call, const Loops *loops, const Layout *from, const Layout *to) {
  Shape sizes = {.rank = loops->count};
  for (size_t i = 0; i < sizes.rank; i++) sizes.dims[i] = loops->sizes[i];
  const Array *source = call->operands;
  call->results->tensor = (Tensor){source->tensor.dtype, call->operands[1].tensor.shape};
  Array high = *call->results;
  Error *err = copy_through(&source->tensor, from, to, &sizes, call->results);
  if (!err && source->high)
    err = copy_through(&(Tensor){source->tensor.dtype, source->tensor.shape, source->high}, from,
                       to, &sizes, &high);
  array_join(call->results, &high);
  return err;
}

// For a body that yields `name`(accumulator, term), gives the term. Null for any other body.
static MlirValue find_term(MlirOperation op, const char *name) {
  MlirBlock block = ir_block(op, 0);
  if (ir_result_count(op) != 1 || ir_argument_count(block) != ir_operand_count(op) ||
      !ir_is_defined_by(only_yield(block), name))
    return (MlirValue){0};
  MlirValue carried = ir_argument(block, ir_argument_count(block) - 1);
  MlirOperation sum = mlirOpResultGetOwner(only_yield(block)), user = ir_only_user(carried);
  if (mlirOperationIsNull(user) || !mlirOperationEqual(user, sum) ||
      mlirOperationIsNull(ir_only_user(only_yield(block))))
    return (MlirValue){0};
  return ir_operand(sum, mlirValueEqual(ir_operand(sum, 0), carried));
}

enum { PART_ADD, PART_MULTIPLY, PART_WIDEN, PART_COUNT };
static const char *const FLOAT_PARTS[PART_COUNT] = {"arith.addf", "arith.mulf", "arith.extf"};
static const char *const INTEGER_PARTS[PART_COUNT] = {"arith.addi", "arith.muli", "arith.extsi"};

static bool is_widened(MlirValue value, const char *widening, MlirValue argument) {
  if (ir_is_defined_by(value, widening)) value = ir_operand(mlirOpResultGetOwner(value), 0);
  return mlirValueEqual(value, argument);
}

// Whether the body yields out + left * right, with either pair in any order.
static bool is_contraction(MlirOperation op, const char *const parts[PART_COUNT]) {
  MlirBlock block = ir_block(op, 0);
  MlirValue term = find_term(op, parts[PART_ADD]);
  if (ir_operand_count(op) != 3 || mlirValueIsNull(term) ||
      !ir_is_defined_by(term, parts[PART_MULTIPLY]) || !has_only(block, parts, PART_COUNT) ||
      !mlirAffineMapIsProjectedPermutation(ir_indexing_map(op, 2)))
    return false;
  MlirOperation product = mlirOpResultGetOwner(term);
  const char *widening = parts[PART_WIDEN];
  size_t left = is_widened(ir_operand(product, 1), widening, ir_argument(block, 0));
  return is_widened(ir_operand(product, left), widening, ir_argument(block, 0)) &&
         is_widened(ir_operand(product, 1 - left), widening, ir_argument(block, 1));
}

// Whether it sums products of known, narrow integers into i32, and so few that an f64 holds each
// sum exactly.
static bool is_exact_in_f64(const Call *call, const Loops *loops) {
  double term_count = 1;
  for (size_t i = 0; i < loops->count; i++)
    if (!loops->is_parallel[i]) term_count *= (double)loops->sizes[i];
  for (size_t i = 0; i < 2; i++) {
    DType dtype = call->operands[i].tensor.dtype;
    if (call->operands[i].high || (dtype != DTYPE_I8 && dtype != DTYPE_I16) ||
        ir_dtype(ir_operand(call->op, i)) != dtype)
      return false;
  }
  const Array *sums = call->results;
  bool starts_known =
      !sums->high || memcmp(sums->high, sums->tensor.data, tensor_size_bytes(&sums->tensor)) == 0;
  return term_count <= 0x1p22 && sums->tensor.dtype == DTYPE_I32 && starts_known;
}

static bool has_steps(const Loops *loops) {
  for (size_t i = 0; i < loops->count; i++)
    if (!loops->is_parallel[i] && loops->sizes[i] > 1) return true;
  return false;
}

static bool is_empty(const Loops *loops) {
  for (size_t i = 0; i < loops->count; i++)
    if (!loops->sizes[i]) return true;
  return false;
}

// Whether the result needs the initial values in this `outs` operand.
static bool keeps_start(const Call *call, size_t operand, const Loops *loops) {
  MlirBlock block = ir_block(call->op, 0);
  return is_empty(loops) || !mlirAffineMapIsPermutation(ir_indexing_map(call->op, operand)) ||
         (operand < ir_argument_count(block) && ir_is_used(ir_argument(block, operand)));
}

static Register read_operand(const Call *call, Body *body, size_t operand, const Array *array,
                             const Loops *loops) {
  DType dtype = ir_dtype(ir_operand(call->op, operand));
  Layout layout;
  if (find_layout(call, operand, array, loops, &layout))
    return body_read(body, array, dtype, &layout);
  const Register *indices = body_loop_indices(body, loops->count);
  return body_load(body, array, dtype,
                   body_apply_map(body, ir_indexing_map(call->op, operand), indices));
}

// Compiles the arguments and operations of the body that vary along the scan, or those that do not.
// Without a scan, none varies. A reduction's `term` is compiled, but not what combines it.
static void compile_parts(const Call *call, Body *body, const Loops *loops, bool has_term,
                          const Scan *scan, bool varying) {
  MlirBlock block = ir_block(call->op, 0);
  size_t input_count = ir_operand_count(call->op) - ir_result_count(call->op);
  for (size_t i = 0; i < ir_argument_count(block) - has_term; i++) {
    MlirValue argument = ir_argument(block, i);
    const Array *array = i < input_count ? &call->operands[i] : &call->results[i - input_count];
    if (ir_is_used(argument) && scan_varies(scan, argument.ptr) == varying)
      body_bind(body, argument, read_operand(call, body, i, array, loops));
  }
  MlirOperation yield = mlirBlockGetTerminator(block);
  MlirOperation left_out = has_term ? mlirOpResultGetOwner(only_yield(block)) : scan->steps;
  IR_FOR_EACH_OP(op, block) {
    if (!mlirOperationEqual(op, yield) && !mlirOperationEqual(op, left_out) &&
        scan_varies(scan, op.ptr) == varying)
      body_compile_op(body, op);
  }
}

static Error *run_body(Call *call, size_t input_count, const Loops *loops) {
  MlirBlock block = ir_block(call->op, 0);
  bool takes_maximum = call->arithmetic.precision != PRECISION_INTERVAL &&
                       ir_is_defined_by(only_yield(block), "arith.maximumf");
  const char *combiner = takes_maximum ? "arith.maximumf" : "arith.addf";
  MlirValue term = has_steps(loops) ? find_term(call->op, combiner) : (MlirValue){0};
  bool has_term = !mlirValueIsNull(term);
  Scan scan = has_steps(loops) ? (Scan){0} : scan_find(call->arena, call->op);
  Body *body = body_create(call);
  if (has_steps(loops)) body_enter_reduction(body);
  compile_parts(call, body, loops, has_term, &scan, false);
  if (!mlirOperationIsNull(scan.steps)) {
    body_begin_scan(body, scan.steps, scan.loop, loops->sizes[scan.loop]);
    compile_parts(call, body, loops, has_term, &scan, true);
  }
  MlirOperation yield = mlirBlockGetTerminator(block);
  for (size_t i = 0; i < ir_result_count(call->op); i++) {
    Layout layout = {0};
    if (!find_layout(call, input_count + i, &call->results[i], loops, &layout))
      body_fail(body,
                error_new(ERROR_UNSUPPORTED, "the index of a result is not linear in the loops"));
    DType dtype = ir_dtype(ir_result(call->op, i));
    if (has_term)
      body_reduce(body, combiner, &call->results[i], dtype, &layout, body_find(body, term));
    else
      body_write(body, &call->results[i], dtype, &layout, body_find(body, ir_operand(yield, i)));
  }
  return body_run(body, loops);
}

Error *call_structured(Call *call) {
  size_t count = ir_operand_count(call->op), input_count = count - ir_result_count(call->op);
  if (!ir_result_count(call->op)) return NULL;
  Loops loops;
  Error *err = find_loops(call, input_count, &loops);
  if (err) return err;

  Layout layouts[3];
  bool is_linear = count <= COUNT_OF(layouts);
  for (size_t i = 0; is_linear && i < count; i++)
    is_linear = find_layout(call, i, &call->operands[i], &loops, &layouts[i]);
  if (is_linear && is_copy(call->op)) return run_copy(call, &loops, &layouts[0], &layouts[1]);

  for (size_t i = input_count; !err && i < count; i++) {
    Array *start = &call->operands[i], *result = &call->results[i - input_count];
    result->tensor.shape = start->tensor.shape;
    err = call_prepare_result(call, keeps_start(call, i, &loops) ? start : NULL, result);
  }
  if (err || is_empty(&loops)) return err;
  bool is_product =
      is_linear && (is_contraction(call->op, FLOAT_PARTS) ||
                    (is_contraction(call->op, INTEGER_PARTS) && is_exact_in_f64(call, &loops)));
  if (!is_product) return run_body(call, input_count, &loops);
  Contraction contraction = {&loops,
                             {&call->operands[0], &call->operands[1], call->results},
                             {layouts[0], layouts[1], layouts[2]}};
  return contraction_run(call->arena, &call->arithmetic, ir_dtype(ir_result(call->op, 0)),
                         &contraction);
}
