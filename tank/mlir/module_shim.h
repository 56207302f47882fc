// What MLIR's C API lacks. module_shim.cpp is the project's only C++.
#pragma once

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

// Without these, `inline` silently does nothing and the sizes of reshapes stay dynamic.
void shim_register_extensions(MlirDialectRegistry registry);

// Like mlirModuleCreateParse, but takes bytecode too, and names the source.
MlirModule shim_parse(MlirContext context, const char *name, const void *data, size_t size);

// Parses text and verifies it with each operation's position in place of its own location, for the
// sake of the diagnostics.
void shim_verify_by_position(MlirContext context, const char *name, const void *data, size_t size);

// Gives the users of each elementwise op that is only a copy, such as -(-x), the original instead.
void shim_bypass_copies(MlirOperation root);

// Of an element in a dense attribute.
size_t shim_bit_width(MlirType element);

// The data of a dense_resource attribute, or NULL if its blob is missing.
const void *shim_resource_data(MlirAttribute attribute, size_t *out_size);

#ifdef __cplusplus
}
#endif
