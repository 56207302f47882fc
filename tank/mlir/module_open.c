// module_open: parses IR, checks what upstream does not, and explains a refusal.
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#include "tank/base/text.h"
#include "tank/mlir/module.h"
#include "tank/mlir/module_hint.h"
#include "tank/mlir/module_limits.h"
#include "tank/mlir/module_shim.h"

static Error *explain_refusal(Module *module, Bytes ir) {
  // The verifier reports an operation's loc(), if it has one. Verify again to get its line and
  // column.
  if (!module->fault_line && !module_is_bytecode(ir)) {
    char *first = module->diagnostic;
    module->diagnostic = NULL;
    shim_verify_by_position(module->context, module->name, ir.data, ir.size);
    if (!module->diagnostic) module->diagnostic = first;
  }
  const char *hint = module->diagnostic
                         ? module_hint(module->arena, ir, module->diagnostic, module->fault_line)
                         : NULL;
  if (hint)
    module->diagnostic = arena_printf(module->arena, "%.300s\n%s", module->diagnostic, hint);
  return module_take_diagnostic(module, ERROR_INPUT);
}

// Upstream checks neither that a resource has data nor that it has enough, and would read garbage.
static Error *check_resource(Module *module, MlirOperation op, MlirAttribute resource) {
  MlirType type = mlirAttributeGetType(resource);
  size_t wanted_bytes = (shim_bit_width(mlirShapedTypeGetElementType(type)) + 7) / 8;
  for (intptr_t d = 0; d < mlirShapedTypeGetRank(type); d++)
    if (__builtin_mul_overflow(wanted_bytes, mlirShapedTypeGetDimSize(type, d), &wanted_bytes))
      wanted_bytes = SIZE_MAX;
  Bytes blob;
  bool has_blob = module_resource_bytes(resource, &blob);
  if (has_blob && blob.size == wanted_bytes) return NULL;

  Text text = {0};
  text_printf(&text, "%s: ", module_op_label(module->arena, op));
  mlirAttributePrint(resource, module_append_to_text, &text);
  const char *what = text_finish(&text, module->arena);
  if (has_blob)
    return error_new(ERROR_INPUT, "%s needs %zu bytes, but its data has %zu", what, wanted_bytes,
                     blob.size);
  return error_new(
      ERROR_INPUT,
      "%s has no data in the file; print the module again without eliding its resources", what);
}

static Error *check_resources(Module *module) {
  size_t count;
  MlirOperation *ops =
      module_find_ops(module, mlirModuleGetOperation(module->module), NULL, &count);
  for (size_t i = 0; i < count; i++) {
    MlirAttribute value = module_op_attribute(ops[i], "value");
    if (mlirAttributeIsNull(value) || !mlirAttributeIsADenseResourceElements(value)) continue;
    Error *err = check_resource(module, ops[i], value);
    if (err) return err;
  }
  return NULL;
}

Error *module_open(const char *name, Bytes ir, Module **out_module) {
  ir = bytes_without_bom(ir);
  Module *module = module_create(name);
  module->module = shim_parse(module->context, name, ir.data, ir.size);
  Error *err =
      mlirModuleIsNull(module->module) ? explain_refusal(module, ir) : check_resources(module);
  if (err || (err = module_check_limits(module))) {
    module_close(module);
    return err;
  }
  *out_module = module;
  return NULL;
}
