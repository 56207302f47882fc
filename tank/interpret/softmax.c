// linalg.softmax, as the four passes that define it: the maximum of each row, the powers, their
// sum, and the quotients.
#include <math.h>
#include <mlir-c/BuiltinAttributes.h>

#include "tank/interpret/body.h"

typedef struct {
  Call *call;
  DType dtype;  // In which it computes.
  Loops elements, rows;
  Layout of_elements, of_rows;
  Array largest, powers, totals;
} Softmax;

static Error *start_rows(Softmax *softmax, double value, Array *rows) {
  Array filled = {{DTYPE_F64, rows->tensor.shape}};
  Error *err = array_reserve(&filled);
  for (size_t i = 0; !err && i < shape_count(&filled.tensor.shape); i++)
    ((double *)array_elements(&filled))[i] = value;
  if (!err) err = call_prepare_result(softmax->call, &filled, rows);
  array_release(&filled);
  return err;
}

// operation(element of `elements`, element of its row in `rows`).
static Register combine(const Softmax *softmax, Body *body, const char *operation,
                        const Array *elements, const Array *rows) {
  Register element = body_read(body, elements, softmax->dtype, &softmax->of_elements);
  return body_apply(body, operation, softmax->dtype, element,
                    body_read(body, rows, softmax->dtype, &softmax->of_rows));
}

static Error *find_largest(Softmax *softmax) {
  Body *body = body_create(softmax->call);
  body_fail(body, start_rows(softmax, -INFINITY, &softmax->largest));
  body_write(body, &softmax->largest, softmax->dtype, &softmax->of_rows,
             combine(softmax, body, "arith.maximumf", softmax->call->operands, &softmax->largest));
  return body_run(body, &softmax->rows);
}

static Error *find_powers(Softmax *softmax) {
  Body *body = body_create(softmax->call);
  body_fail(body, call_prepare_result(softmax->call, NULL, &softmax->powers));
  Register exponent =
      combine(softmax, body, "arith.subf", softmax->call->operands, &softmax->largest);
  body_write(body, &softmax->powers, softmax->dtype, &softmax->of_elements,
             body_apply(body, "math.exp", softmax->dtype, exponent, 0));
  return body_run(body, &softmax->elements);
}

static Error *find_totals(Softmax *softmax, int64_t length) {
  Body *body = body_create(softmax->call);
  body_fail(body, start_rows(softmax, 0, &softmax->totals));
  Register power = body_read(body, &softmax->powers, softmax->dtype, &softmax->of_elements);
  if (length > 1)
    body_reduce(body, "arith.addf", &softmax->totals, softmax->dtype, &softmax->of_rows, power);
  else
    body_write(body, &softmax->totals, softmax->dtype, &softmax->of_rows, power);
  return body_run(body, &softmax->rows);
}

static Error *find_shares(Softmax *softmax, DType declared) {
  Call *call = softmax->call;
  Body *body = body_create(call);
  body_fail(body, call_prepare_result(call, NULL, call->results));
  Register share = combine(softmax, body, "arith.divf", &softmax->powers, &softmax->totals);
  if (declared != softmax->dtype) share = body_apply(body, "arith.truncf", declared, share, 0);
  body_write(body, call->results, declared, &softmax->of_elements, share);
  return body_run(body, &softmax->elements);
}

Error *call_softmax(Call *call) {
  Tensor type;
  Error *err = ir_type(ir_result(call->op, 0), &type);
  if (err) return err;
  size_t dim = (size_t)mlirIntegerAttrGetValueInt(module_op_attribute(call->op, "dimension"));
  Shape shape = call->results->tensor.shape = call->operands->tensor.shape, row_shape = shape;
  row_shape.dims[dim] = 1;
  // tank's own kernels stay in f32 until the end.
  bool is_wide = call->arithmetic.precision == PRECISION_INTERVAL;
  Array rows = {{call->results->tensor.dtype, row_shape}};
  Softmax softmax = {call,
                     is_wide ? rounding_type(type.dtype) : type.dtype,
                     loops_over(&shape),
                     loops_over(&shape),
                     layout_row_major(&shape),
                     layout_row_major(&row_shape),
                     rows,
                     *call->results,
                     rows};
  softmax.rows.is_parallel[dim] = false;
  softmax.of_rows.strides[dim] = 0;
  if (!(err = find_largest(&softmax)) && !(err = find_powers(&softmax)) &&
      !(err = find_totals(&softmax, shape.dims[dim])))
    err = find_shares(&softmax, type.dtype);
  array_release(&softmax.largest);
  array_release(&softmax.powers);
  array_release(&softmax.totals);
  return err;
}
