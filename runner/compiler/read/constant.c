// Reads constants and globals. Large ones stay where MLIR has them, and become resident stages.
#include "runner/compiler/read/reader.h"

static Expr *scalar_of_attribute(Reader *reader, MlirAttribute attribute) {
  MlirType type = mlirAttributeGetType(attribute);
  Type held = type_of_dtype(dtype_of_type(type));
  if (type_is_real(held))
    return expr_real(reader->pool, held, mlirFloatAttrGetValueDouble(attribute));
  if (held == TYPE_BOOL) return expr_integer(reader->pool, held, mlirBoolAttrGetValue(attribute));
  int64_t value = !mlirTypeIsAInteger(type) || mlirIntegerTypeIsSignless(type)
                      ? mlirIntegerAttrGetValueInt(attribute)
                  : mlirIntegerTypeIsSigned(type) ? mlirIntegerAttrGetValueSInt(attribute)
                                                  : (int64_t)mlirIntegerAttrGetValueUInt(attribute);
  Expr *wide = expr_integer(reader->pool, TYPE_LONG, value);
  if (mlirTypeIsAIndex(type)) return operator_convert(reader->pool, OP_SATURATE, TYPE_INT, wide);
  return narrow_to_dtype(reader, wide, dtype_of_type(type));
}

// MLIR keeps `index` in 64 bits and packs a dense i1 into one, so these two are copied.
static Error *find_data(Reader *reader, MlirAttribute attribute, Stage *stage) {
  bool is_index = mlirTypeIsAIndex(mlirShapedTypeGetElementType(mlirAttributeGetType(attribute)));
  bool is_dense = mlirAttributeIsADenseElements(attribute);
  Bytes resource = {0};  // module_open has checked that it is whole.
  if (is_dense)
    stage->data = mlirDenseElementsAttrGetRawData(attribute);
  else if (module_resource_bytes(attribute, &resource))
    stage->data = resource.data;
  if (!is_index && !(is_dense && stage->dtype == DTYPE_BOOL)) return NULL;
  void *copy;
  Error *err = arena_alloc_large(reader->request->constants, stage_size_bytes(stage), &copy);
  if (err) return err;
  for (size_t i = 0; i < shape_count(&stage->shape); i++) {
    int64_t value = is_index ? dtype_load_i64(DTYPE_I64, stage->data, i)
                             : mlirDenseElementsAttrGetBoolValue(attribute, (intptr_t)i);
    dtype_store_i64(stage->dtype, copy, i,
                    value < INT32_MIN   ? INT32_MIN
                    : value > INT32_MAX ? INT32_MAX
                                        : value);
  }
  stage->data = copy;
  return NULL;
}

static Error *define_constant(Reader *reader, MlirOperation op, MlirAttribute value) {
  if (mlirAttributeIsAInteger(value) || mlirAttributeIsAFloat(value))
    return define_scalar(reader, op, scalar_of_attribute(reader, value));
  bool is_dense = mlirAttributeIsADenseElements(value);
  if (!is_dense && !mlirAttributeIsADenseResourceElements(value))
    return error_new(ERROR_COMPILE, "only dense and dense_resource constants can be read");

  Shape shape = shape_of_type(mlirAttributeGetType(value));
  Stage *stage;
  Error *err = begin_tensor(reader, op, 0, &shape, &stage);
  if (err) return err;
  if (is_dense && mlirDenseElementsAttrIsSplat(value))
    return define_tensor(reader, stage,
                         scalar_of_attribute(reader, mlirDenseElementsAttrGetSplatValue(value)));
  stage->kind = STAGE_RESIDENT;
  stage->element_bytes = dtype_info(stage->dtype)->size_bytes;
  err = find_data(reader, value, stage);
  return err ? err : define_tensor(reader, stage, NULL);
}

static Error *read_constant(Reader *reader, MlirOperation op) {
  return define_constant(reader, op, module_op_attribute(op, "value"));
}

// The verifier has made sure that it is there.
static MlirOperation find_global(const Reader *reader, MlirOperation op) {
  MlirSymbolTable symbols =
      mlirSymbolTableCreate(mlirOperationGetParentOperation(reader->request->function));
  MlirOperation global = mlirSymbolTableLookup(
      symbols, mlirSymbolRefAttrGetLeafReference(module_op_attribute(op, "global")));
  mlirSymbolTableDestroy(symbols);
  return global;
}

// Each inference starts from the globals' initial values.
static Error *read_global_load(Reader *reader, MlirOperation op) {
  MlirOperation global = find_global(reader, op);
  const Value *stored = pointer_map_get(&reader->globals, global.ptr);
  if (stored) {
    define_result(reader, op, 0, *stored);
    return NULL;
  }
  MlirAttribute value = module_op_attribute(global, "value");
  if (mlirAttributeIsNull(value)) return error_new(ERROR_INPUT, "the global has no value");
  return define_constant(reader, op, value);
}

static Error *read_global_store(Reader *reader, MlirOperation op) {
  if (reader->body || reader->program->loop || !expr_is_constant(reader->reached))
    return error_new(ERROR_COMPILE, "a store that depends on the data cannot be run");
  Value value = read_operand(reader, op, 0);
  pointer_map_set(&reader->globals, find_global(reader, op).ptr,
                  arena_copy(reader->arena, &value, 1, sizeof value));
  return NULL;
}

const OpReader constant_readers[] = {
    {"arith.constant", read_constant},
    {"ml_program.global_load", read_global_load},
    {"ml_program.global_load_const", read_global_load},
    {"ml_program.global_store", read_global_store},
    {0},
};
