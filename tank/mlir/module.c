#include "tank/mlir/module.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/Diagnostics.h>
#include <mlir-c/Dialect/Affine.h>
#include <mlir-c/Dialect/Arith.h>
#include <mlir-c/Dialect/ControlFlow.h>
#include <mlir-c/Dialect/Func.h>
#include <mlir-c/Dialect/Linalg.h>
#include <mlir-c/Dialect/MLProgram.h>
#include <mlir-c/Dialect/Math.h>
#include <mlir-c/Dialect/MemRef.h>
#include <mlir-c/Dialect/SCF.h>
#include <mlir-c/Dialect/Tensor.h>
#include <mlir-c/Pass.h>
#include <mlir-c/Transforms.h>
#include <pthread.h>
#include <string.h>

#include "tank/base/suggest.h"
#include "tank/base/text.h"
#include "tank/mlir/module_shim.h"

static MlirDialectHandle (*const dialects[])(void) = {
    mlirGetDialectHandle__affine__, mlirGetDialectHandle__arith__,
    mlirGetDialectHandle__cf__,     mlirGetDialectHandle__func__,
    mlirGetDialectHandle__linalg__, mlirGetDialectHandle__math__,
    mlirGetDialectHandle__scf__,    mlirGetDialectHandle__ml_program__,
    mlirGetDialectHandle__tensor__,
};

// One by one, so that the linker leaves the rest out.
static void register_passes(void) {
  mlirRegisterTransformsCanonicalizer();
  mlirRegisterTransformsCSE();
  mlirRegisterTransformsInliner();
  mlirRegisterLinalgConvertElementwiseToLinalgPass();
  mlirRegisterLinalgLinalgGeneralizeNamedOpsPass();
  mlirRegisterMemRefResolveRankedShapeTypeResultDimsPass();
}

void module_append_to_text(MlirStringRef piece, void *text) {
  text_append(text, piece.data, piece.length);
}

static const char *copy_string(Arena *arena, MlirStringRef string) {
  return arena_strndup(arena, string.data, string.length);
}

// NULL for a location that says nothing.
static const char *describe_location(Arena *arena, MlirLocation location) {
  if (mlirLocationIsAName(location))
    return copy_string(arena, mlirIdentifierStr(mlirLocationNameGetName(location)));
  if (mlirLocationIsACallSite(location))
    return describe_location(arena, mlirLocationCallSiteGetCallee(location));
  if (mlirLocationIsAFileLineColRange(location)) {
    MlirStringRef file = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location));
    if (!mlirLocationFileLineColRangeGetStartLine(location)) return copy_string(arena, file);
    return arena_printf(arena, "%s:%d:%d", copy_string(arena, file),
                        mlirLocationFileLineColRangeGetStartLine(location),
                        mlirLocationFileLineColRangeGetStartColumn(location));
  }
  size_t count = mlirLocationIsAFused(location) ? mlirLocationFusedGetNumLocations(location) : 0;
  if (!count) return NULL;
  MlirLocation *parts = arena_alloc(arena, count, sizeof *parts);
  mlirLocationFusedGetLocations(location, parts);
  return describe_location(arena, parts[0]);
}

static bool is_in_source(const Module *module, MlirLocation location) {
  return mlirLocationIsAFileLineColRange(location) &&
         mlirStringRefEqual(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location)),
                            mlirStringRefCreateFromCString(module->name));
}

static MlirLogicalResult keep_diagnostic(MlirDiagnostic diagnostic, void *context) {
  Module *module = context;
  if (mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError && !module->diagnostic) {
    Text text = {0};
    MlirLocation location = mlirDiagnosticGetLocation(diagnostic);
    module->fault_line = is_in_source(module, location)
                             ? (size_t)mlirLocationFileLineColRangeGetStartLine(location)
                             : 0;
    const char *where = describe_location(module->arena, location);
    if (where) text_printf(&text, "%s: ", where);
    mlirDiagnosticPrint(diagnostic, module_append_to_text, &text);
    module->diagnostic = text_finish(&text, module->arena);
  }
  return mlirLogicalResultSuccess();
}

Error *module_take_diagnostic(Module *module, ErrorCode code) {
  Error *err =
      error_new(code, "%s", module->diagnostic ? module->diagnostic : "MLIR gave no reason");
  module->diagnostic = NULL;
  return err;
}

static void destroy_context(void *resource) {
  Module *module = resource;
  if (!mlirModuleIsNull(module->module)) mlirModuleDestroy(module->module);
  mlirContextDestroy(module->context);
}

Module *module_create(const char *name) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  for (size_t i = 0; i < COUNT_OF(dialects); i++)
    mlirDialectHandleInsertDialect(dialects[i](), registry);
  shim_register_extensions(registry);

  Arena *arena = arena_create();
  Module *module = arena_alloc(arena, 1, sizeof *module);
  module->arena = arena;
  module->name = arena_strdup(arena, name);
  module->context = mlirContextCreateWithRegistry(registry, /*threadingEnabled=*/false);
  arena_defer(arena, destroy_context, module);
  mlirDialectRegistryDestroy(registry);
  mlirContextAttachDiagnosticHandler(module->context, keep_diagnostic, module, NULL);
  return module;
}

void module_close(Module *module) {
  if (module) arena_destroy(module->arena);
}

Error *module_run_passes(Module *module, const char *pipeline) {
  static pthread_once_t registered = PTHREAD_ONCE_INIT;
  pthread_once(&registered, register_passes);

  MlirPassManager manager = mlirPassManagerCreate(module->context);
  Text fault = {0};
  Error *err = NULL;
  if (mlirLogicalResultIsFailure(mlirOpPassManagerAddPipeline(
          mlirPassManagerGetAsOpPassManager(manager), mlirStringRefCreateFromCString(pipeline),
          module_append_to_text, &fault)))
    err = error_new(ERROR_COMPILE, "%s", text_string(&fault));
  else if (mlirLogicalResultIsFailure(
               mlirPassManagerRunOnOp(manager, mlirModuleGetOperation(module->module))))
    err = module_take_diagnostic(module, ERROR_COMPILE);
  text_free(&fault);
  mlirPassManagerDestroy(manager);
  return err;
}

// Copies are bypassed first. The conversion would do that too, but in quadratic time for a chain.
Error *module_generalize(Module *module) {
  Error *err = module_run_passes(module, "inline{default-pipeline= }");
  if (err) return err;
  shim_bypass_copies(mlirModuleGetOperation(module->module));
  return module_run_passes(module, "convert-elementwise-to-linalg,linalg-generalize-named-ops");
}

// The text of a string attribute, or "".
static const char *string_attribute(Arena *arena, MlirOperation op, const char *name) {
  MlirAttribute value = module_op_attribute(op, name);
  if (mlirAttributeIsNull(value) || !mlirAttributeIsAString(value)) return "";
  return copy_string(arena, mlirStringAttrGetValue(value));
}

static bool has_body(MlirOperation function) {
  return !mlirBlockIsNull(mlirRegionGetFirstBlock(mlirOperationGetRegion(function, 0)));
}

Error *module_find_function(Module *module, const char *name, MlirOperation *out_function) {
  Suggestion suggestion = {.wanted = name ? name : ""};
  const char *matches = "";
  size_t match_count = 0;
  MlirOperation op = mlirBlockGetFirstOperation(mlirModuleGetBody(module->module));
  for (; !mlirOperationIsNull(op); op = mlirOperationGetNextInBlock(op)) {
    if (!module_op_is(op, "func.func") || !has_body(op)) continue;
    const char *symbol = string_attribute(module->arena, op, "sym_name");
    const char *visibility = string_attribute(module->arena, op, "sym_visibility");
    suggestion_offer(&suggestion, symbol);
    if (name ? strcmp(symbol, name) != 0 : strcmp(visibility, "private") == 0) continue;
    if (match_count < 8)
      matches = arena_printf(module->arena, "%s%s%s", matches, match_count ? ", " : "", symbol);
    match_count++;
    *out_function = op;
  }
  if (match_count == 1) return NULL;
  if (name)
    return suggestion_append(&suggestion,
                             error_new(ERROR_INPUT, "the module has no function \"%s\"", name));
  if (!match_count) return error_new(ERROR_INPUT, "the module has no public function");
  return error_new(ERROR_INPUT, "the module has %zu public functions (%s); choose with --function",
                   match_count, matches);
}

bool module_resource_bytes(MlirAttribute attribute, Bytes *out_bytes) {
  out_bytes->data = shim_resource_data(attribute, &out_bytes->size);
  return out_bytes->data != NULL;
}

const char *module_op_label(Arena *arena, MlirOperation op) {
  const char *label = describe_location(arena, mlirOperationGetLocation(op));
  return label ? label : copy_string(arena, mlirIdentifierStr(mlirOperationGetName(op)));
}

bool module_op_is(MlirOperation op, const char *name) {
  return mlirStringRefEqual(mlirIdentifierStr(mlirOperationGetName(op)),
                            mlirStringRefCreateFromCString(name));
}

MlirAttribute module_op_attribute(MlirOperation op, const char *name) {
  return mlirOperationGetAttributeByName(op, mlirStringRefCreateFromCString(name));
}

typedef struct {
  Arena *arena;
  const char *name;
  MlirOperation *ops;
  size_t count;
} Search;

static MlirWalkResult collect(MlirOperation op, void *context) {
  Search *search = context;
  if (!search->name || module_op_is(op, search->name))
    *ARENA_PUSH(search->arena, search->ops, search->count) = op;
  return MlirWalkResultAdvance;
}

MlirOperation *module_find_ops(Module *module, MlirOperation root, const char *name,
                               size_t *out_count) {
  Search search = {.arena = module->arena, .name = name};
  mlirOperationWalk(root, collect, &search, MlirWalkPreOrder);
  *out_count = search.count;
  return search.ops;
}

// Only what names the model is kept: a name, or a place in the model's own source.
static MlirLocation model_location(const Module *module, MlirLocation location) {
  if (mlirLocationIsACallSite(location))
    return model_location(module, mlirLocationCallSiteGetCallee(location));
  if (mlirLocationIsAFused(location) && mlirLocationFusedGetNumLocations(location)) {
    MlirLocation *parts =
        arena_alloc(module->arena, mlirLocationFusedGetNumLocations(location), sizeof *parts);
    mlirLocationFusedGetLocations(location, parts);
    return model_location(module, parts[0]);
  }
  return is_in_source(module, location) ? mlirLocationUnknownGet(module->context) : location;
}

static void keep_model_locations(const Module *module, MlirOperation op) {
  mlirOperationSetLocation(op, model_location(module, mlirOperationGetLocation(op)));
  for (intptr_t r = 0; r < mlirOperationGetNumRegions(op); r++) {
    MlirBlock block = mlirRegionGetFirstBlock(mlirOperationGetRegion(op, r));
    for (; !mlirBlockIsNull(block); block = mlirBlockGetNextInRegion(block))
      for (intptr_t a = 0; a < mlirBlockGetNumArguments(block); a++) {
        MlirValue argument = mlirBlockGetArgument(block, a);
        mlirBlockArgumentSetLocation(argument,
                                     model_location(module, mlirValueGetLocation(argument)));
      }
  }
}

Bytes module_print(Module *module, Arena *arena) {
  MlirOperation root = mlirModuleGetOperation(module->module);
  size_t count;
  MlirOperation *ops = module_find_ops(module, root, NULL, &count);
  bool has_names = false;
  for (size_t i = 0; i < count; i++) {
    keep_model_locations(module, ops[i]);
    has_names |= !mlirLocationEqual(mlirOperationGetLocation(ops[i]),
                                    mlirLocationUnknownGet(module->context));
  }
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsEnableDebugInfo(flags, has_names, /*prettyForm=*/false);
  Text text = {0};
  mlirOperationPrintWithFlags(root, flags, module_append_to_text, &text);
  mlirOpPrintingFlagsDestroy(flags);
  return text_finish_bytes(&text, arena);
}

bool module_is_bytecode(Bytes ir) { return ir.size >= 4 && memcmp(ir.data, "ML\xefR", 4) == 0; }
