#include "tank/module_types.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

static bool read_element_type(MlirType type, DType *out_dtype) {
  bool is_integer = mlirTypeIsAInteger(type);
  size_t bits = is_integer ? mlirIntegerTypeGetWidth(type) : 0;
  for (DType dtype = 0; (int)dtype < DTYPE_COUNT; dtype++) {
    const DTypeInfo *info = dtype_info(dtype);
    bool matches =
        is_integer && bits > 1
            ? !info->is_float && dtype != DTYPE_BOOL && info->size_bytes * 8 == bits &&
                  info->is_signed != mlirIntegerTypeIsUnsigned(type)
            : mlirTypeEqual(type, mlirTypeParseGet(mlirTypeGetContext(type),
                                                   mlirStringRefCreateFromCString(info->mlir)));
    if (!matches) continue;
    *out_dtype = dtype;
    return true;
  }
  return false;
}

bool module_read_type(MlirType type, DType *out_dtype, Shape *out_shape) {
  if (!mlirTypeIsARankedTensor(type) || mlirShapedTypeGetRank(type) > MAX_RANK) return false;
  out_shape->rank = (size_t)mlirShapedTypeGetRank(type);
  for (intptr_t d = 0; d < (intptr_t)out_shape->rank; d++)
    out_shape->dims[d] =
        mlirShapedTypeIsDynamicDim(type, d) ? DIM_DYNAMIC : mlirShapedTypeGetDimSize(type, d);
  return read_element_type(mlirShapedTypeGetElementType(type), out_dtype);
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
  intptr_t input_count = mlirBlockGetNumArguments(body),
           result_count = mlirFunctionTypeGetNumResults(old);
  MlirType *types = arena_alloc(module->arena, (size_t)(input_count + result_count), sizeof *types);
  for (intptr_t i = 0; i < input_count; i++)
    types[i] = mlirValueGetType(mlirBlockGetArgument(body, i));
  for (intptr_t i = 0; i < result_count; i++)
    types[input_count + i] = module_op_is(end, "func.return")
                                 ? mlirValueGetType(mlirOperationGetOperand(end, i))
                                 : mlirFunctionTypeGetResult(old, i);
  MlirType type =
      mlirFunctionTypeGet(module->context, input_count, types, result_count, types + input_count);
  mlirOperationSetAttributeByName(function, mlirStringRefCreateFromCString("function_type"),
                                  mlirTypeAttrGet(type));
  resize_argument_attributes(module, function, input_count);
}
