// Reads arith, math and affine. Narrow types are widened for each op, and its result narrowed.
#include <float.h>
#include <sys/param.h>

#include "runner/compiler/read/reader.h"

static int64_t width_of(DType dtype) {
  return dtype == DTYPE_BOOL ? 1 : 8 * (int64_t)dtype_info(dtype)->size_bytes;
}

static Expr *convert(Reader *reader, Type type, Expr *value) {
  return operator_convert(reader->pool, OP_CONVERT, type, value);
}

static Expr *with_index(Reader *reader, OperatorId id, Expr *a, int64_t b) {
  return operator_binary(reader->pool, id, a, expr_index(reader->pool, b));
}

// Whether `value` would be rounded twice if it went to `dtype` by way of the nearest f32. An
// integer that f32 cannot hold is infinite in f16 either way.
static bool would_round_twice(const Expr *value, DType dtype) {
  if (dtype == DTYPE_F16) return value->type == TYPE_DOUBLE;
  return dtype == DTYPE_BF16 && value->type != TYPE_FLOAT && value->type != TYPE_BOOL;
}

Expr *narrow_to_dtype(Reader *reader, Expr *value, DType dtype) {
  if (value->type == TYPE_BOOL && dtype == DTYPE_BOOL) return value;
  if (would_round_twice(value, dtype))
    value = expr_is_constant(value)
                ? expr_real(reader->pool, TYPE_FLOAT,
                            dtype_round(dtype, convert(reader, TYPE_DOUBLE, value)->real))
                : operator_convert(reader->pool, OP_ROUND_TO_ODD, TYPE_FLOAT, value);
  value = convert(reader, dtype == DTYPE_BOOL ? TYPE_INT : type_of_dtype(dtype), value);
  if (dtype == DTYPE_BOOL)
    return with_index(reader, OP_UNEQUAL, with_index(reader, OP_AND, value, 1), 0);
  if (dtype == DTYPE_F16) return operator_unary(reader->pool, OP_ROUND_F16, value);
  if (dtype == DTYPE_BF16) return operator_unary(reader->pool, OP_ROUND_BF16, value);
  return width_of(dtype) < 32 ? with_index(reader, OP_WRAP, value, width_of(dtype)) : value;
}

// An operand as a number, which for a signed i1 is 0 or -1. Integers of 2 to 7 bits are held as i8,
// with anything above their own bits.
static Expr *read_number(Reader *reader, MlirOperation op, size_t index, bool is_unsigned) {
  Expr *value = read_scalar(reader, op, index);
  MlirType type = operand_type(op, index);
  int64_t width =
      mlirTypeIsAInteger(type) ? mlirIntegerTypeGetWidth(type) : width_of(dtype_of_type(type));
  if (value->type == TYPE_BOOL)
    return index_affine(reader->pool, convert(reader, TYPE_INT, value), is_unsigned ? 1 : -1, 0);
  if (width < 8 && !is_unsigned) return with_index(reader, OP_WRAP, value, width);
  if (value->type != TYPE_INT || !is_unsigned || width == 32) return value;
  return with_index(reader, OP_AND, value, (1 << width) - 1);
}

// An `index` that was made from an i64 is that i64 again, where its high bits matter.
static Expr *unsaturated(Expr *value) {
  return operator_is(value, OP_SATURATE) ? value->args[0] : value;
}

static Error *define_narrowed(Reader *reader, MlirOperation op, Expr *value) {
  if (value->type == TYPE_LONG && mlirTypeIsAIndex(result_type(op, 0)))
    value = operator_convert(reader->pool, OP_SATURATE, TYPE_INT, value);
  return define_scalar(reader, op,
                       narrow_to_dtype(reader, value, dtype_of_type(result_type(op, 0))));
}

Error *read_operator(Reader *reader, MlirOperation op, const Operator *row) {
  OperatorId id = operator_id(row);
  Expr *first = read_scalar(reader, op, 0), *args[3] = {0};
  if (first->type == TYPE_BOOL && (id == OP_AND || id == OP_OR || id == OP_XOR)) {
    OperatorId logical = id == OP_AND ? OP_BOTH : id == OP_OR ? OP_EITHER : OP_UNEQUAL;
    return define_scalar(reader, op,
                         operator_binary(reader->pool, logical, first, read_scalar(reader, op, 1)));
  }
  Type type = first->type == TYPE_BOOL ? TYPE_INT : first->type;
  // Sums of indices stay in the form that index.h understands.
  bool is_linear = operator_is_basic(row) || id == OP_MIN || id == OP_MAX;
  for (size_t i = 0; i < row->arity; i++) {
    args[i] = read_number(reader, op, i, row->is_unsigned);
    if (!is_linear) args[i] = unsaturated(args[i]);
    if (type == TYPE_INT && args[i]->type == TYPE_LONG) type = TYPE_LONG;
  }
  for (size_t i = 0; i < row->arity; i++) args[i] = convert(reader, type, args[i]);
  return define_narrowed(reader, op,
                         operator_apply(reader->pool, row, row->is_test ? TYPE_BOOL : type, args));
}

// Only the operand's own bits count, however many it is held in. An `index` has 64.
static Error *read_zero_count(Reader *reader, MlirOperation op) {
  ExprPool *pool = reader->pool;
  MlirType type = operand_type(op, 0);
  int64_t width = mlirTypeIsAIndex(type) ? 64 : mlirIntegerTypeGetWidth(type);
  Type held = width > 32 ? TYPE_LONG : TYPE_INT;
  Expr *value = convert(reader, held, unsaturated(read_number(reader, op, 0, true)));
  if (module_op_is(op, "math.cttz"))
    value = operator_binary(pool, OP_MIN, operator_unary(pool, OP_TRAILING_ZEROS, value),
                            expr_integer(pool, held, width));
  else
    value = operator_binary(pool, OP_SUBTRACT, operator_unary(pool, OP_LEADING_ZEROS, value),
                            expr_integer(pool, held, MAX(32 - width, 0)));
  return define_narrowed(reader, op, value);
}

// ---- Comparisons

typedef struct {
  OperatorId id;
  bool swapped;
  bool negated;
} Predicate;

static Expr *compare(Reader *reader, Predicate predicate, Expr *a, Expr *b) {
  Expr *test = operator_binary(reader->pool, predicate.id, predicate.swapped ? b : a,
                               predicate.swapped ? a : b);
  return predicate.negated ? operator_unary(reader->pool, OP_NOT, test) : test;
}

static Error *read_cmpi(Reader *reader, MlirOperation op) {
  // eq, ne, slt, sle, sgt, sge, ult, ule, ugt, uge.
  static const Predicate predicates[] = {
      {OP_EQUAL},
      {OP_UNEQUAL},
      {OP_LESS},
      {OP_AT_MOST},
      {OP_LESS, .swapped = true},
      {OP_AT_MOST, .swapped = true},
      {OP_BELOW},
      {OP_BELOW, .swapped = true, .negated = true},
      {OP_BELOW, .swapped = true},
      {OP_BELOW, .negated = true},
  };
  Predicate predicate =
      predicates[mlirIntegerAttrGetValueInt(module_op_attribute(op, "predicate"))];
  bool is_unsigned = operator_get(predicate.id)->is_unsigned;
  return define_scalar(reader, op,
                       compare(reader, predicate, read_number(reader, op, 0, is_unsigned),
                               read_number(reader, op, 1, is_unsigned)));
}

// Drivers turn !(a < b) into a >= b, so NaN is always tested for by name.
static Error *read_cmpf(Reader *reader, MlirOperation op) {
  // After `false` come these for ordered operands, `ord`, these again for unordered, `uno`, `true`.
  enum { NEVER = 0, ORDERED = 7, UNORDERED = 14, ALWAYS = 15 };
  static const Predicate relations[] = {
      {OP_EQUAL},
      {OP_LESS, .swapped = true},
      {OP_AT_MOST, .swapped = true},
      {OP_LESS},
      {OP_AT_MOST},
      {OP_UNEQUAL},
  };
  ExprPool *pool = reader->pool;
  int64_t code = mlirIntegerAttrGetValueInt(module_op_attribute(op, "predicate"));
  if (code == NEVER || code == ALWAYS)
    return define_scalar(reader, op, expr_integer(pool, TYPE_BOOL, code == ALWAYS));
  Expr *a = read_scalar(reader, op, 0), *b = read_scalar(reader, op, 1);
  Expr *unordered = operator_binary(pool, OP_EITHER, operator_unary(pool, OP_IS_NAN, a),
                                    operator_unary(pool, OP_IS_NAN, b));
  Expr *ordered = operator_unary(pool, OP_NOT, unordered);
  if (code == ORDERED || code == UNORDERED)
    return define_scalar(reader, op, code == ORDERED ? ordered : unordered);
  Expr *relation = compare(reader, relations[(code - 1) % ORDERED], a, b);
  return define_scalar(reader, op,
                       code < ORDERED ? operator_binary(pool, OP_BOTH, ordered, relation)
                                      : operator_binary(pool, OP_EITHER, unordered, relation));
}

static Error *read_is_normal(Reader *reader, MlirOperation op) {
  ExprPool *pool = reader->pool;
  DType dtype = dtype_of_type(operand_type(op, 0));
  double least = dtype == DTYPE_F64 ? DBL_MIN : dtype == DTYPE_F16 ? 0x1p-14 : FLT_MIN;
  Expr *value = read_scalar(reader, op, 0);
  Expr *is_finite = operator_apply(pool, operator_find("math.isfinite"), TYPE_BOOL, &value);
  Expr *is_large = operator_binary(pool, OP_AT_MOST, expr_real(pool, value->type, least),
                                   operator_unary(pool, OP_ABS, value));
  return define_scalar(reader, op, operator_binary(pool, OP_BOTH, is_finite, is_large));
}

// ---- Conversions

static Error *read_signed_cast(Reader *reader, MlirOperation op) {
  return define_narrowed(reader, op, unsaturated(read_number(reader, op, 0, false)));
}

static Error *read_unsigned_cast(Reader *reader, MlirOperation op) {
  Expr *value = unsaturated(read_number(reader, op, 0, true));
  DType dtype = dtype_of_type(result_type(op, 0));
  Type type = dtype == DTYPE_BOOL ? TYPE_INT : type_of_dtype(dtype);
  bool to_index = value->type == TYPE_LONG && mlirTypeIsAIndex(result_type(op, 0));
  OperatorId id = to_index                          ? OP_SATURATE
                  : would_round_twice(value, dtype) ? OP_ROUND_TO_ODD_UNSIGNED
                                                    : OP_CONVERT_UNSIGNED;
  return define_narrowed(reader, op, operator_convert(reader->pool, id, type, value));
}

static Expr *reinterpret(Reader *reader, Expr *value, DType from, DType to) {
  ExprPool *pool = reader->pool;
  if (from == DTYPE_F16) value = operator_convert(pool, OP_F16_BITS, TYPE_INT, value);
  if (from == DTYPE_BF16)
    value =
        with_index(reader, OP_SHIFT_RIGHT, operator_convert(pool, OP_BITCAST, TYPE_INT, value), 16);
  if (to == DTYPE_F16) value = operator_convert(pool, OP_F16_OF_BITS, TYPE_FLOAT, value);
  if (to == DTYPE_BF16) value = with_index(reader, OP_SHIFT_LEFT, value, 16);
  if (value->type != type_of_dtype(to))
    value = operator_convert(pool, OP_BITCAST, type_of_dtype(to), value);
  return type_is_real(value->type) ? value : narrow_to_dtype(reader, value, to);
}

static Error *read_bitcast(Reader *reader, MlirOperation op) {
  DType from = dtype_of_type(operand_type(op, 0)), to = dtype_of_type(result_type(op, 0));
  Value source = read_operand(reader, op, 0);
  if (source.scalar) return define_scalar(reader, op, reinterpret(reader, source.scalar, from, to));
  Stage *stage;
  Error *err = begin_tensor(reader, op, 0, &source.tensor->shape, &stage);
  if (err) return err;
  Expr *element = stage_element(reader->pool, source.tensor, stage->axes);
  return define_tensor(reader, stage, reinterpret(reader, element, from, to));
}

// Producers use it between signed, unsigned and signless integers, which are all one here.
static Error *read_sign_cast(Reader *reader, MlirOperation op) {
  if (operand_count(op) != 1 || result_count(op) != 1 ||
      dtype_of_type(operand_type(op, 0)) != dtype_of_type(result_type(op, 0)) ||
      mlirTypeIsATensor(operand_type(op, 0)) != mlirTypeIsATensor(result_type(op, 0)))
    return error_new(ERROR_COMPILE, "only the sign of an integer can be cast away");
  define_result(reader, op, 0, read_operand(reader, op, 0));
  return NULL;
}

// ---- Affine maps

Expr *read_affine(Reader *reader, MlirAffineExpr expr, Expr **operands, size_t dim_count) {
  ExprPool *pool = reader->pool;
  if (mlirAffineExprIsADim(expr)) return operands[mlirAffineDimExprGetPosition(expr)];
  if (mlirAffineExprIsASymbol(expr))
    return operands[dim_count + (size_t)mlirAffineSymbolExprGetPosition(expr)];
  if (mlirAffineExprIsAConstant(expr))
    return expr_index(pool, mlirAffineConstantExprGetValue(expr));
  Expr *a = read_affine(reader, mlirAffineBinaryOpExprGetLHS(expr), operands, dim_count);
  Expr *b = read_affine(reader, mlirAffineBinaryOpExprGetRHS(expr), operands, dim_count);
  if (mlirAffineExprIsAAdd(expr)) return operator_binary(pool, OP_ADD, a, b);
  if (mlirAffineExprIsAMul(expr)) return operator_binary(pool, OP_MULTIPLY, a, b);
  if (mlirAffineExprIsACeilDiv(expr)) return operator_binary(pool, OP_CEIL_DIVIDE, a, b);
  if (mlirAffineExprIsAMod(expr) && expr_is_constant(b) && b->integer > 0)
    return index_modulo(pool, a, b->integer);
  Expr *quotient = operator_binary(pool, OP_FLOOR_DIVIDE, a, b);
  if (mlirAffineExprIsAFloorDiv(expr)) return quotient;
  return operator_binary(pool, OP_SUBTRACT, a, operator_binary(pool, OP_MULTIPLY, quotient, b));
}

// affine.apply has one result in its map, so it is the least of one.
static Error *read_affine_op(Reader *reader, MlirOperation op) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(module_op_attribute(op, "map"));
  OperatorId pick = module_op_is(op, "affine.max") ? OP_MAX : OP_MIN;
  Expr **operands = arena_alloc(reader->arena, operand_count(op), sizeof(Expr *)), *result = NULL;
  for (size_t i = 0; i < operand_count(op); i++) operands[i] = read_scalar(reader, op, i);
  for (intptr_t i = 0; i < mlirAffineMapGetNumResults(map); i++) {
    Expr *next = read_affine(reader, mlirAffineMapGetResult(map, i), operands,
                             (size_t)mlirAffineMapGetNumDims(map));
    result = result ? operator_binary(reader->pool, pick, result, next) : next;
  }
  return define_scalar(reader, op, result);
}

const OpReader scalar_readers[] = {
    {"math.ctlz", read_zero_count},
    {"math.cttz", read_zero_count},
    {"math.isnormal", read_is_normal},
    {"arith.cmpi", read_cmpi},
    {"arith.cmpf", read_cmpf},
    {"arith.extf", read_signed_cast},
    {"arith.truncf", read_signed_cast},
    {"arith.extsi", read_signed_cast},
    {"arith.trunci", read_signed_cast},
    {"arith.sitofp", read_signed_cast},
    {"arith.fptosi", read_signed_cast},
    {"arith.index_cast", read_signed_cast},
    {"arith.extui", read_unsigned_cast},
    {"arith.uitofp", read_unsigned_cast},
    {"arith.fptoui", read_unsigned_cast},
    {"arith.index_castui", read_unsigned_cast},
    {"arith.bitcast", read_bitcast},
    {"tensor.bitcast", read_bitcast},
    {"builtin.unrealized_conversion_cast", read_sign_cast},
    {"affine.apply", read_affine_op},
    {"affine.min", read_affine_op},
    {"affine.max", read_affine_op},
    {0},
};
