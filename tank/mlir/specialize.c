// Upstream's canonicalisation carries static sizes through most operations. This file starts it at
// the arguments, helps it past reshapes and concatenations, and finishes at the results.
#include "tank/mlir/specialize.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#include "tank/artifact/layout.h"
#include "tank/mlir/expand.h"
#include "tank/mlir/module_types.h"
#include "tank/os/process.h"

static bool is_dynamic(MlirValue value) {
  MlirType type = mlirValueGetType(value);
  return mlirTypeIsARankedTensor(type) && !mlirShapedTypeHasStaticShape(type);
}

// Null unless an operation called `name` gives `value`.
static MlirOperation defined_by(MlirValue value, const char *name) {
  bool matches = mlirValueIsAOpResult(value) && module_op_is(mlirOpResultGetOwner(value), name);
  return matches ? mlirOpResultGetOwner(value) : (MlirOperation){0};
}

// Gives `value` a static shape. Its users keep the old type, through a cast that goes after
// `anchor`, or with null first in `block`.
static void give_shape(MlirValue value, const Shape *shape, MlirBlock block, MlirOperation anchor) {
  MlirType old = mlirValueGetType(value);
  mlirValueSetType(value, module_reshape_type(old, shape));
  MlirOperationState state = mlirOperationStateGet(mlirStringRefCreateFromCString("tensor.cast"),
                                                   mlirValueGetLocation(value));
  mlirOperationStateAddOperands(&state, 1, &value);
  mlirOperationStateAddResults(&state, 1, &old);
  MlirOperation cast = mlirOperationCreate(&state);
  mlirBlockInsertOwnedOperationAfter(block, anchor, cast);
  mlirValueReplaceAllUsesExcept(value, mlirOperationGetResult(cast, 0), 1, &cast);
}

// The shape that a tensor.reshape is given, if that is a constant.
static bool read_new_shape(MlirOperation reshape, Shape *out_shape) {
  MlirOperation constant = defined_by(mlirOperationGetOperand(reshape, 1), "arith.constant");
  if (mlirOperationIsNull(constant)) return false;
  MlirAttribute sizes = module_op_attribute(constant, "value");
  if (!mlirAttributeIsADenseIntElements(sizes) || mlirElementsAttrGetNumElements(sizes) > MAX_RANK)
    return false;
  out_shape->rank = (size_t)mlirElementsAttrGetNumElements(sizes);
  for (uint64_t d = 0; d < out_shape->rank; d++)
    if ((out_shape->dims[d] = mlirIntegerAttrGetValueInt(mlirElementsAttrGetValue(sizes, 1, &d))) <
        0)
      return false;
  return true;
}

// Has `op` take the static source of a tensor.cast in place of its result, and says whether it did.
// `op` must accept any type for that operand.
static bool bypass_cast(MlirOperation op, intptr_t operand) {
  MlirOperation cast = defined_by(mlirOperationGetOperand(op, operand), "tensor.cast");
  if (mlirOperationIsNull(cast)) return false;
  MlirValue source = mlirOperationGetOperand(cast, 0);
  if (!mlirTypeIsARankedTensor(mlirValueGetType(source)) || is_dynamic(source)) return false;
  mlirOperationSetOperand(op, operand, source);
  return true;
}

static bool refine(Module *module, MlirOperation function) {
  bool has_changed = false;
  size_t count;
  MlirOperation *reshapes = module_find_ops(module, function, "tensor.reshape", &count);
  for (size_t i = 0; i < count; i++) {
    has_changed |= bypass_cast(reshapes[i], 0);
    MlirValue result = mlirOperationGetResult(reshapes[i], 0);
    Shape shape;
    if (!is_dynamic(result) || !read_new_shape(reshapes[i], &shape)) continue;
    give_shape(result, &shape, mlirOperationGetBlock(reshapes[i]), reshapes[i]);
    has_changed = true;
  }
  MlirOperation *concats = module_find_ops(module, function, "tensor.concat", &count);
  for (size_t i = 0; i < count; i++)
    for (intptr_t k = 0; k < mlirOperationGetNumOperands(concats[i]); k++)
      has_changed |= bypass_cast(concats[i], k);
  MlirOperation end = mlirBlockGetTerminator(module_function_body(function));
  for (intptr_t i = 0; module_op_is(end, "func.return") && i < mlirOperationGetNumOperands(end);
       i++)
    has_changed |= bypass_cast(end, i);
  return has_changed;
}

// The inliner drops a private function, and its callers would stop us from changing its type.
static void make_only_entry(Module *module, MlirOperation function) {
  MlirStringRef visibility = mlirStringRefCreateFromCString("sym_visibility");
  MlirAttribute private =
      mlirStringAttrGet(module->context, mlirStringRefCreateFromCString("private"));
  size_t count;
  MlirOperation *all =
      module_find_ops(module, mlirModuleGetOperation(module->module), "func.func", &count);
  for (size_t i = 0; i < count; i++) mlirOperationSetAttributeByName(all[i], visibility, private);
  mlirOperationSetAttributeByName(
      function, visibility,
      mlirStringAttrGet(module->context, mlirStringRefCreateFromCString("public")));
}

static Error *inline_calls(Module *module, MlirOperation function) {
  size_t count;
  (void)module_find_ops(module, mlirModuleGetOperation(module->module), "func.call", &count);
  if (!count) return NULL;
  make_only_entry(module, function);
  return module_run_passes(module, "inline");
}

Error *specialize_inline(Module *module, MlirOperation function) {
  return inline_calls(module, function) ?: expand_module(module);
}

static Error *give_shapes(Module *module, MlirOperation function, const Tensor *inputs,
                          size_t count) {
  Error *err = inline_calls(module, function);
  if (err) return err;
  (void)mlirContextGetOrLoadDialect(module->context, mlirStringRefCreateFromCString("tensor"));
  MlirBlock body = module_function_body(function);
  for (size_t i = 0; i < count; i++) {
    MlirValue argument = mlirBlockGetArgument(body, (intptr_t)i);
    if (is_dynamic(argument)) give_shape(argument, &inputs[i].shape, body, (MlirOperation){0});
  }
  do {
    module_update_signature(module, function);
    err = module_run_passes(module,
                            "canonicalize,resolve-ranked-shaped-type-result-dims,canonicalize");
  } while (!err && refine(module, function));
  return error_wrap(err, "giving the inputs' shapes to the IR");
}

Error *specialize_shapes(Module *module, MlirOperation function, const Tensor *inputs,
                         size_t count) {
  return give_shapes(module, function, inputs, count) ?: expand_module(module);
}

// Weights become dense_resource attributes, which keep the function's text readable. Booleans do
// not, since tools disagree on their layout in a resource.
static MlirAttribute weight_attribute(Module *module, MlirType type, const Weight *weight) {
  const Tensor *tensor = &weight->tensor;
  size_t count = shape_count(&tensor->shape);
  if (tensor->dtype != DTYPE_BOOL && count)
    return mlirUnmanagedDenseResourceElementsAttrGet(
        type, mlirStringRefCreateFromCString(weight->name), (void *)tensor->data,
        tensor_size_bytes(tensor), dtype_info(tensor->dtype)->size_bytes, /*dataIsMutable=*/false,
        NULL, NULL);
  int *flags = arena_alloc(module->arena, count, sizeof *flags);
  for (size_t i = 0; i < count; i++) flags[i] = (int)tensor_i64(tensor, i);
  return count ? mlirDenseElementsAttrBoolGet(type, (intptr_t)count, flags)
               : mlirDenseElementsAttrGet(type, 0, NULL);
}

static Error *inline_weights(Module *module, MlirOperation function, const Artifact *artifact) {
  Error *err = inline_calls(module, function);
  if (err) return err;
  (void)mlirContextGetOrLoadDialect(module->context, mlirStringRefCreateFromCString("arith"));
  MlirBlock body = module_function_body(function);
  for (size_t i = artifact->weight_count; i-- > 0;) {
    MlirValue argument = mlirBlockGetArgument(body, (intptr_t)(artifact->input_count + i));
    MlirType type = mlirValueGetType(argument);
    MlirNamedAttribute value = mlirNamedAttributeGet(
        mlirIdentifierGet(module->context, mlirStringRefCreateFromCString("value")),
        weight_attribute(module, type, &artifact->weights[i]));
    MlirOperationState state = mlirOperationStateGet(
        mlirStringRefCreateFromCString("arith.constant"), mlirValueGetLocation(argument));
    mlirOperationStateAddAttributes(&state, 1, &value);
    mlirOperationStateAddResults(&state, 1, &type);
    MlirOperation constant = mlirOperationCreate(&state);
    mlirBlockInsertOwnedOperation(body, 0, constant);
    mlirValueReplaceAllUsesOfWith(argument, mlirOperationGetResult(constant, 0));
    mlirBlockEraseArgument(body, (unsigned)(artifact->input_count + i));
  }
  module_update_signature(module, function);
  return NULL;
}

static bool has_type(MlirValue value, DType dtype, const Shape *shape) {
  DType found_dtype;
  Shape found_shape;
  return module_read_type(mlirValueGetType(value), &found_dtype, &found_shape) &&
         shape_equal(&found_shape, shape) && dtype_is_alike(found_dtype, dtype);
}

static Error *check_carried_results(MlirBlock body, const Artifact *artifact) {
  MlirOperation end = mlirBlockGetTerminator(body);
  for (size_t i = 0; i < artifact->carry_count && module_op_is(end, "func.return"); i++) {
    intptr_t result = (intptr_t)artifact->carries[i].output;
    const Port *port = &artifact->outputs[result];
    if (result >= mlirOperationGetNumOperands(end) ||
        !has_type(mlirOperationGetOperand(end, result), port->dtype, &port->shape))
      return error_new(ERROR_INPUT,
                       "the function %s does not return %s with the type it is carried in",
                       artifact->function, port->name);
  }
  return NULL;
}

// The manifest and the IR are separate files, and nothing has compared them yet.
Error *specialize_check_signature(MlirOperation function, const Artifact *artifact) {
  MlirBlock body = module_function_body(function);
  size_t count = artifact->input_count + artifact->weight_count;
  bool matches = (size_t)mlirBlockGetNumArguments(body) == count;
  for (size_t i = artifact->input_count; matches && i < count; i++) {
    const Tensor *weight = &artifact->weights[i - artifact->input_count].tensor;
    matches = has_type(mlirBlockGetArgument(body, (intptr_t)i), weight->dtype, &weight->shape);
  }
  return matches ? check_carried_results(body, artifact)
                 : error_new(ERROR_INPUT,
                             "the function %s does not take the artifact's inputs and weights",
                             artifact->function);
}

Error *specialize_ir(Arena *arena, const Artifact *artifact, Specialization how, Bytes *out_ir) {
  bool has_dynamic_inputs = false;
  for (size_t i = 0; how.inputs && i < artifact->input_count; i++)
    has_dynamic_inputs |= !shape_equal(&artifact->inputs[i].shape, &how.inputs[i].shape);
  bool has_weights = how.inlines_weights && artifact->weight_count;
  if (!has_dynamic_inputs && !has_weights && !module_is_bytecode(artifact->ir)) {
    *out_ir = bytes_without_bom(artifact->ir);
    return NULL;
  }

  Module *module = NULL;
  MlirOperation function;
  Error *err;
  if ((err = module_open(IR_PATH, artifact->ir, &module))) goto done;
  if ((err = module_find_function(module, artifact->function, &function))) goto done;
  if ((err = specialize_check_signature(function, artifact))) goto done;
  if (has_dynamic_inputs &&
      (err = give_shapes(module, function, how.inputs, artifact->input_count)))
    goto done;
  if (has_weights && (err = inline_weights(module, function, artifact))) goto done;
  *out_ir = module_print(module, arena);
done:
  module_close(module);
  return err;
}

typedef struct {
  Arena *arena;
  const Artifact *artifact;
  Specialization how;
} Request;

static Error *specialize_in_child(void *context, Channel *channel) {
  const Request *request = context;
  Bytes ir;
  Error *err = specialize_ir(request->arena, request->artifact, request->how, &ir);
  return err ? err : channel_send(channel, &ir, 1);
}

static Port *static_ports(Arena *arena, const Port *ports, const Tensor *tensors, size_t count) {
  Port *fixed = arena_alloc(arena, count, sizeof *fixed);
  for (size_t i = 0; i < count; i++)
    fixed[i] = (Port){.name = ports[i].name,
                      .dtype = ports[i].dtype,
                      .shape = tensors ? tensors[i].shape : ports[i].shape};
  return fixed;
}

Error *specialize_artifact(Arena *arena, const Artifact *artifact, const Case *only_case,
                           bool inlines_weights, Artifact *out_artifact) {
  Request request = {arena, artifact, {only_case ? only_case->inputs : NULL, inlines_weights}};
  ProcessReport report;
  Error *err = process_call(arena, NULL, specialize_in_child, &request, &report);
  if (err) return err;

  Artifact copy = *artifact;
  copy.ir = report.reply;
  if (inlines_weights) {
    copy.weights = NULL;
    copy.weight_count = 0;
  }
  if (only_case) {
    copy.cases = arena_copy(arena, only_case, 1, sizeof *only_case);
    copy.case_count = 1;
    copy.inputs = static_ports(arena, copy.inputs, only_case->inputs, copy.input_count);
    copy.outputs = static_ports(arena, copy.outputs, only_case->goldens, copy.output_count);
  }
  *out_artifact = copy;
  return NULL;
}
