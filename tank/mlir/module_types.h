// Between MLIR's types and ours, and the few edits that change a function's type.
#pragma once

#include "tank/base/tensor.h"
#include "tank/mlir/module.h"

// False unless `type` is a ranked tensor that a Tensor can hold. A signless integer reads as
// signed.
bool module_read_type(MlirType type, DType *out_dtype, Shape *out_shape);
bool module_read_shape(MlirType type, Shape *out_shape);
bool module_read_element_type(MlirType type, DType *out_dtype);

// As MLIR writes it.
const char *module_type_text(Arena *arena, MlirType type);

// A tensor of `shape`, with the elements of the tensor type `like`.
MlirType module_reshape_type(MlirType like, const Shape *shape);

MlirBlock module_function_body(MlirOperation function);

// Makes the function's type follow its arguments and its return, after edits to them. Arguments
// may have been added or removed at the end.
void module_update_signature(Module *module, MlirOperation function);
