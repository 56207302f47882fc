// Finds the operations, parses their replacements, and puts those in their place.
#include "tank/mlir/expand.h"

#include <inttypes.h>

#include "tank/mlir/expansion.h"

static const struct {
  const char *name;
  Expander *write;
} expanders[] = {
    {"arith.addui_extended", expand_wide_sum},
    {"arith.mulsi_extended", expand_wide_product},
    {"arith.mului_extended", expand_wide_product},
    {"linalg.pack", expand_pack},
    {"linalg.unpack", expand_unpack},
    {"math.sincos", expand_sincos},
    {"scf.forall", expand_forall},
    {"tensor.gather", expand_gather},
    {"tensor.scatter", expand_scatter},
};

// ---- Writing

static void add_line(Expansion *expansion, const char *format, va_list args) {
  text_vprintf(&expansion->code, format, args);
  text_puts(&expansion->code, "\n");
}

void expansion_line(Expansion *expansion, const char *format, ...) {
  va_list args;
  va_start(args, format);
  add_line(expansion, format, args);
  va_end(args);
}

const char *expansion_value(Expansion *expansion, const char *format, ...) {
  const char *name = arena_printf(expansion->module->arena, "%%v%zu", expansion->name_count++);
  text_printf(&expansion->code, "%s = ", name);
  va_list args;
  va_start(args, format);
  add_line(expansion, format, args);
  va_end(args);
  return name;
}

const char *expansion_index(Expansion *expansion, int64_t value) {
  return expansion_value(expansion, "arith.constant %" PRId64 " : index", value);
}

const char **expansion_new_list(Expansion *expansion, size_t count) {
  return arena_alloc(expansion->module->arena, count, sizeof(const char *));
}

const char **expansion_mixed(Expansion *expansion, const char *attribute, size_t *next) {
  MlirAttribute array = module_op_attribute(expansion->op, attribute);
  const char **entries = expansion_new_list(expansion, (size_t)mlirDenseArrayGetNumElements(array));
  for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(array); i++) {
    int64_t entry = mlirDenseI64ArrayGetElement(array, i);
    entries[i] = mlirShapedTypeIsDynamicSize(entry)
                     ? arena_printf(expansion->module->arena, "%%in%zu", (*next)++)
                     : expansion_index(expansion, entry);
  }
  return entries;
}

const char **expansion_sizes(Expansion *expansion, size_t operand) {
  MlirType type = expansion_operand(expansion, operand);
  const char **sizes = expansion_new_list(expansion, rank_of(type));
  for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
    sizes[i] = mlirShapedTypeIsDynamicDim(type, i)
                   ? expansion_value(expansion, "tensor.dim %%in%zu, %s : %s", operand,
                                     expansion_index(expansion, i), expansion_type(expansion, type))
                   : expansion_index(expansion, mlirShapedTypeGetDimSize(type, i));
  return sizes;
}

const char *expansion_open_sizes(Expansion *expansion, MlirType type, const char *const *sizes) {
  const char **open = expansion_new_list(expansion, rank_of(type));
  size_t count = 0;
  for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
    if (mlirShapedTypeIsDynamicDim(type, i)) open[count++] = sizes[i];
  return expansion_list(expansion, open, count);
}

const char *expansion_list(Expansion *expansion, const char *const *items, size_t count) {
  Text list = {0};
  for (size_t i = 0; i < count; i++) text_printf(&list, "%s%s", i ? ", " : "", items[i]);
  return text_finish(&list, expansion->module->arena);
}

// ---- Replacing

// The code as the one block of an operation, which ends by listing the results.
static const char *finish_code(Expansion *expansion) {
  size_t result_count = (size_t)mlirOperationGetNumResults(expansion->op);
  Text text = {0};
  text_puts(&text, "func.func private @f(");
  for (size_t i = 0; i < (size_t)mlirOperationGetNumOperands(expansion->op); i++)
    text_printf(&text, "%s%%in%zu: %s", i ? ", " : "", i,
                expansion_type(expansion, expansion_operand(expansion, i)));
  const char **types = expansion_new_list(expansion, result_count);
  for (size_t i = 0; i < result_count; i++)
    types[i] = expansion_type(expansion, expansion_result(expansion, i));
  const char *results = expansion_list(expansion, types, result_count);
  text_printf(&text, ") -> (%s) {\n%sreturn", results, text_string(&expansion->code));
  for (size_t i = 0; i < result_count; i++) text_printf(&text, "%s %%out%zu", i ? "," : "", i);
  text_printf(&text, "%s%s\n}", result_count ? " : " : "", results);
  text_free(&expansion->code);
  return text_finish(&text, expansion->module->arena);
}

static MlirWalkResult set_location(MlirOperation op, void *location) {
  mlirOperationSetLocation(op, *(MlirLocation *)location);
  return MlirWalkResultAdvance;
}

static Error *replace(Expansion *expansion) {
  MlirOperation op = expansion->op;
  MlirModule holder = mlirModuleCreateParse(expansion->module->context,
                                            mlirStringRefCreateFromCString(finish_code(expansion)));
  if (mlirModuleIsNull(holder))
    return error_new(ERROR_COMPILE, "it cannot be rewritten: %s", expansion->module->diagnostic);
  MlirLocation location = mlirOperationGetLocation(op);
  mlirOperationWalk(mlirModuleGetOperation(holder), set_location, &location, MlirWalkPreOrder);

  MlirBlock block = module_function_body(mlirBlockGetFirstOperation(mlirModuleGetBody(holder)));
  MlirOperation end = mlirBlockGetTerminator(block), last = end;
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(block, i), mlirOperationGetOperand(op, i));
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, i), mlirOperationGetOperand(end, i));
  while (!mlirOperationEqual(mlirBlockGetFirstOperation(block), end))
    mlirOperationMoveBefore(last = mlirBlockGetFirstOperation(block), op);
  if (module_op_is(op, "scf.forall")) expand_forall_body(op, last);
  mlirOperationDestroy(op);
  mlirModuleDestroy(holder);
  return NULL;
}

// Refuses other rounding modes, since the compiler and the interpreter would both ignore them.
static Error *check_rounding(MlirOperation op) {
  MlirAttribute mode = module_op_attribute(op, "roundingmode");
  if (mlirAttributeIsNull(mode) || !mlirAttributeIsAInteger(mode) ||
      !mlirIntegerAttrGetValueInt(mode))
    return NULL;
  return error_new(ERROR_COMPILE, "of the rounding modes, only to_nearest_even can be run");
}

static Error *expand_op(Module *module, MlirOperation op) {
  Expansion expansion = {module, op};
  for (size_t i = 0; i < COUNT_OF(expanders); i++)
    if (module_op_is(op, expanders[i].name)) expanders[i].write(&expansion);
  return expansion.code.size ? replace(&expansion) : check_rounding(op);
}

Error *expand_module(Module *module) {
  size_t count;
  MlirOperation *ops =
      module_find_ops(module, mlirModuleGetOperation(module->module), NULL, &count);
  // In reverse order, so that nested operations are expanded before their parent is destroyed.
  while (count--) {
    Error *err = expand_op(module, ops[count]);
    if (err)
      return error_prefix(err, "%s at %s", mlirIdentifierStr(mlirOperationGetName(ops[count])).data,
                          module_op_label(module->arena, ops[count]));
  }
  return NULL;
}
