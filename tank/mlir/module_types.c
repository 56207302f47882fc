#include "tank/mlir/module_types.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#include "tank/base/text.h"

bool module_read_element_type(MlirType type, DType *out_dtype) {
  if (!mlirTypeIsAInteger(type)) {
    *out_dtype = mlirTypeIsAF16(type)    ? DTYPE_F16
                 : mlirTypeIsABF16(type) ? DTYPE_BF16
                 : mlirTypeIsAF32(type)  ? DTYPE_F32
                 : mlirTypeIsAF64(type)  ? DTYPE_F64
                                         : DTYPE_I64;
    return *out_dtype != DTYPE_I64;
  }
  bool is_unsigned = mlirIntegerTypeIsUnsigned(type);
  switch (mlirIntegerTypeGetWidth(type)) {
    case 1: *out_dtype = DTYPE_BOOL; return true;
    case 8: *out_dtype = is_unsigned ? DTYPE_U8 : DTYPE_I8; return true;
    case 16: *out_dtype = is_unsigned ? DTYPE_U16 : DTYPE_I16; return true;
    case 32: *out_dtype = is_unsigned ? DTYPE_U32 : DTYPE_I32; return true;
    case 64: *out_dtype = is_unsigned ? DTYPE_U64 : DTYPE_I64; return true;
    default: return false;
  }
}

bool module_read_shape(MlirType type, Shape *out_shape) {
  if (!mlirTypeIsARankedTensor(type) || mlirShapedTypeGetRank(type) > MAX_RANK) return false;
  out_shape->rank = (size_t)mlirShapedTypeGetRank(type);
  for (intptr_t d = 0; d < (intptr_t)out_shape->rank; d++)
    out_shape->dims[d] =
        mlirShapedTypeIsDynamicDim(type, d) ? DIM_DYNAMIC : mlirShapedTypeGetDimSize(type, d);
  return true;
}

bool module_read_type(MlirType type, DType *out_dtype, Shape *out_shape) {
  return module_read_shape(type, out_shape) &&
         module_read_element_type(mlirShapedTypeGetElementType(type), out_dtype);
}

const char *module_type_text(Arena *arena, MlirType type) {
  Text text = {0};
  mlirTypePrint(type, module_append_to_text, &text);
  return text_finish(&text, arena);
}

MlirType module_reshape_type(MlirType like, const Shape *shape) {
  return mlirRankedTensorTypeGet((intptr_t)shape->rank, shape->dims,
                                 mlirShapedTypeGetElementType(like), mlirAttributeGetNull());
}

MlirBlock module_function_body(MlirOperation function) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(function, 0));
}

// There is a dictionary for each argument, or none at all.
static void resize_argument_attributes(Module *module, MlirOperation function, intptr_t count) {
  MlirAttribute old = module_op_attribute(function, "arg_attrs");
  if (mlirAttributeIsNull(old)) return;
  MlirAttribute *kept = arena_alloc(module->arena, (size_t)count, sizeof *kept);
  for (intptr_t i = 0; i < count; i++)
    kept[i] = i < mlirArrayAttrGetNumElements(old)
                  ? mlirArrayAttrGetElement(old, i)
                  : mlirDictionaryAttrGet(module->context, 0, NULL);
  mlirOperationSetAttributeByName(function, mlirStringRefCreateFromCString("arg_attrs"),
                                  mlirArrayAttrGet(module->context, count, kept));
}

void module_update_signature(Module *module, MlirOperation function) {
  MlirBlock body = module_function_body(function);
  MlirType old = mlirTypeAttrGetValue(module_op_attribute(function, "function_type"));
  MlirOperation end = mlirBlockGetTerminator(body);
  bool returns = module_op_is(end, "func.return");
  intptr_t input_count = mlirBlockGetNumArguments(body);
  intptr_t result_count =
      returns ? mlirOperationGetNumOperands(end) : mlirFunctionTypeGetNumResults(old);
  MlirType *types = arena_alloc(module->arena, (size_t)(input_count + result_count), sizeof *types);
  for (intptr_t i = 0; i < input_count; i++)
    types[i] = mlirValueGetType(mlirBlockGetArgument(body, i));
  for (intptr_t i = 0; i < result_count; i++)
    types[input_count + i] = returns ? mlirValueGetType(mlirOperationGetOperand(end, i))
                                     : mlirFunctionTypeGetResult(old, i);
  MlirType type =
      mlirFunctionTypeGet(module->context, input_count, types, result_count, types + input_count);
  mlirOperationSetAttributeByName(function, mlirStringRefCreateFromCString("function_type"),
                                  mlirTypeAttrGet(type));
  resize_argument_attributes(module, function, input_count);
}
