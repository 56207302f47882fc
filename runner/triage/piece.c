#include "runner/triage/piece.h"

#include <mlir-c/BuiltinAttributes.h>

#include "tank/calibrate/calibrate.h"
#include "tank/interpret/ir.h"
#include "tank/mlir/module_shim.h"
#include "tank/mlir/module_types.h"
#include "tank/mlir/specialize.h"

Tensor *piece_arguments(Arena *arena, const Artifact *piece) {
  return artifact_arguments(arena, piece, piece->cases->inputs);
}

ParsedModel parsed_model_of(Arena *arena, const Artifact *artifact, Module *module,
                            MlirOperation function) {
  MlirBlock block = module_function_body(function);
  return (ParsedModel){artifact, module, block,
                       interpret_bind_arguments(arena, block, piece_arguments(arena, artifact))};
}

Error *parsed_model_open(Arena *arena, const Artifact *artifact, bool specializes,
                         ParsedModel *out_model) {
  Module *module;
  MlirOperation function;
  Error *err;
  if ((err = module_open("model.mlir", artifact->ir, &module))) return err;
  arena_adopt(arena, module->arena);
  if ((err = module_find_function(module, artifact->function, &function))) return err;
  if ((err = specialize_check_signature(function, artifact))) return err;
  if ((err = specializes ? specialize_shapes(module, function, artifact->cases->inputs,
                                             artifact->input_count)
                         : specialize_inline(module, function)))
    return err;
  *out_model = parsed_model_of(arena, artifact, module, function);
  return NULL;
}

MlirValue *parsed_model_results(Arena *arena, const ParsedModel *model, size_t *out_count) {
  MlirOperation end = mlirBlockGetTerminator(model->block);
  *out_count = ir_operand_count(end);
  MlirValue *results = arena_alloc(arena, *out_count, sizeof *results);
  for (size_t i = 0; i < *out_count; i++) results[i] = ir_operand(end, i);
  return results;
}

static Error *describe_ports(Arena *arena, const char *prefix, const MlirValue *values,
                             size_t count, Port **out_ports) {
  Port *ports = arena_alloc(arena, count, sizeof *ports);
  for (size_t i = 0; i < count; i++) {
    ports[i].name = arena_printf(arena, "%s_%zu", prefix, i);
    if (!module_read_type(mlirValueGetType(values[i]), &ports[i].dtype, &ports[i].shape))
      return error_new(ERROR_UNSUPPORTED, "%s would not be a tensor of numbers", ports[i].name);
  }
  *out_ports = ports;
  return NULL;
}

// Fills in the ports, goldens and tolerances of a piece that has its IR, weights and inputs.
static Error *complete(Arena *arena, Artifact *piece, Tensor *inputs) {
  ParsedModel model;
  Error *err = parsed_model_open(arena, piece, false, &model);
  if (err) return err;
  MlirValue *arguments = arena_alloc(arena, piece->input_count, sizeof *arguments);
  for (size_t i = 0; i < piece->input_count; i++) arguments[i] = ir_argument(model.block, i);
  const MlirValue *results = parsed_model_results(arena, &model, &piece->output_count);
  size_t count = piece->output_count;
  if ((err = describe_ports(arena, "input", arguments, piece->input_count, &piece->inputs)) ||
      (err = describe_ports(arena, "output", results, count, &piece->outputs)))
    return err;
  for (size_t i = 0; i < piece->input_count; i++) inputs[i].dtype = piece->inputs[i].dtype;
  Tolerance *tolerances = arena_alloc(arena, count, sizeof *tolerances);
  piece->cases->tolerances = tolerances;
  err = calibrate_function(arena, mlirBlockGetParentOperation(model.block),
                           piece_arguments(arena, piece), NULL, tolerances,
                           (Tensor **)&piece->cases->goldens);
  return error_wrap(err, "evaluating on the host");
}

static Artifact blank_piece(Arena *arena, const Artifact *from, Bytes ir, const Tensor *inputs) {
  Case only_case = {from->cases->name, inputs};
  return (Artifact){.name = from->name,
                    .function = from->function,
                    .ir = ir,
                    .cases = arena_copy(arena, &only_case, 1, sizeof only_case),
                    .case_count = 1};
}

Error *piece_create_variant(Arena *arena, const Artifact *like, Bytes ir, const Tensor *arguments,
                            Artifact *out_piece) {
  Tensor *inputs = arena_copy(arena, arguments, like->input_count, sizeof *inputs);
  Artifact piece = blank_piece(arena, like, ir, inputs);
  piece.input_count = like->input_count;
  for (size_t i = 0; i < like->weight_count; i++)
    *ARENA_PUSH(arena, piece.weights, piece.weight_count) =
        (Weight){like->weights[i].name, arguments[like->input_count + i]};
  Error *err = complete(arena, &piece, inputs);
  if (!err) *out_piece = piece;
  return err;
}

// ---- Cutting

typedef struct {
  Arena *arena;
  const ParsedModel *model;
  IrMap cut_points;  // Includes the model's arguments.
  IrMap reached;     // The cut points that the outputs depend on, and the operations in between.
  IrMap copies;      // The piece's value for each of the model's.
  Module module;     // The piece's, in the model's MLIR context.
  MlirBlock block;
} Cut;

static void reach(void *context, MlirOperation user, MlirValue value) {
  Cut *cut = context;
  if (ir_map_find(&cut->cut_points, value.ptr))
    ir_map_at(&cut->reached, value.ptr);
  else if (mlirValueIsAOpResult(value))
    ir_map_at(&cut->reached, mlirOpResultGetOwner(value).ptr);
}

static void add_argument(Cut *cut, MlirValue value) {
  *(MlirValue *)ir_map_at(&cut->copies, value.ptr) =
      mlirBlockAddArgument(cut->block, mlirValueGetType(value), mlirValueGetLocation(value));
}

static Error *add_inputs(Cut *cut, Bindings cut_points, Tensor **out_inputs, size_t *out_count) {
  const Bindings *arguments = &cut->model->arguments;
  size_t own_count = cut->model->artifact->input_count;
  Bindings inputs = {0}, known = {0};
  for (size_t i = 0; i < own_count + cut_points.count; i++) {
    Binding input = i < own_count ? arguments->items[i] : cut_points.items[i - own_count];
    if (i >= own_count && mlirValueIsABlockArgument(input.value)) continue;
    if (!ir_map_find(&cut->reached, input.value.ptr) || ir_map_find(&cut->copies, input.value.ptr))
      continue;
    add_argument(cut, input.value);
    *ARENA_PUSH(cut->arena, inputs.items, inputs.count) = input;
    if (input.tensor.data && i >= own_count)
      *ARENA_PUSH(cut->arena, known.items, known.count) = input;
  }
  for (size_t i = 0; i < arguments->count; i++)
    *ARENA_PUSH(cut->arena, known.items, known.count) = arguments->items[i];

  Error *err = interpret_values(cut->arena, known, (Arithmetic){PRECISION_F64}, inputs);
  *out_inputs = arena_alloc(cut->arena, inputs.count, sizeof(Tensor));
  *out_count = inputs.count;
  for (size_t i = 0; !err && i < inputs.count; i++) {
    Tensor type;
    if (!(err = ir_type(inputs.items[i].value, &type)))
      err = interpret_round(cut->arena, &inputs.items[i].tensor, type.dtype, &(*out_inputs)[i]);
  }
  return err;
}

static MlirWalkResult redirect_operands(MlirOperation op, void *context) {
  const Cut *cut = context;
  for (size_t i = 0; i < ir_operand_count(op); i++) {
    const MlirValue *copy = ir_map_find(&cut->copies, ir_operand(op, i).ptr);
    if (copy) mlirOperationSetOperand(op, (intptr_t)i, *copy);
  }
  return MlirWalkResultAdvance;
}

static MlirWalkResult copy_global(MlirOperation op, void *context) {
  Cut *cut = context;
  MlirOperation global = ir_find_global(op);
  if (mlirOperationIsNull(global) || ir_map_find(&cut->reached, global.ptr))
    return MlirWalkResultAdvance;
  ir_map_at(&cut->reached, global.ptr);
  mlirBlockInsertOwnedOperation(mlirModuleGetBody(cut->module.module), 0,
                                mlirOperationClone(global));
  return MlirWalkResultAdvance;
}

static void add_ops(Cut *cut, const MlirValue *outputs, size_t output_count) {
  MlirOperation end = mlirBlockGetTerminator(cut->block);
  IR_FOR_EACH_OP(op, cut->model->block) {
    if (!ir_map_find(&cut->reached, op.ptr)) continue;
    MlirOperation copy = mlirOperationClone(op);
    // Keeps the label that the operation had in the whole model, which may be its line there.
    MlirStringRef label = mlirStringRefCreateFromCString(module_op_label(cut->arena, op));
    mlirOperationSetLocation(copy,
                             mlirLocationNameGet(cut->module.context, label, (MlirLocation){0}));
    mlirOperationWalk(copy, redirect_operands, cut, MlirWalkPreOrder);
    mlirOperationWalk(op, copy_global, cut, MlirWalkPreOrder);
    mlirBlockInsertOwnedOperationBefore(cut->block, end, copy);
    for (size_t i = 0; i < ir_result_count(op); i++)
      if (!ir_map_find(&cut->cut_points, ir_result(op, i).ptr))
        *(MlirValue *)ir_map_at(&cut->copies, ir_result(op, i).ptr) = ir_result(copy, i);
  }
  mlirOperationSetOperands(end, (intptr_t)output_count, outputs);
  redirect_operands(end, cut);
}

static void trace(Cut *cut, Bindings cut_points, const MlirValue *outputs, size_t output_count) {
  const Bindings *arguments = &cut->model->arguments;
  for (size_t i = 0; i < cut_points.count; i++)
    ir_map_at(&cut->cut_points, cut_points.items[i].value.ptr);
  for (size_t i = 0; i < arguments->count; i++)
    ir_map_at(&cut->cut_points, arguments->items[i].value.ptr);
  for (size_t i = 0; i < output_count; i++) reach(cut, (MlirOperation){0}, outputs[i]);
  size_t count;
  MlirOperation *ops = ir_block_ops(cut->arena, cut->model->block, &count);
  while (count--)
    if (ir_map_find(&cut->reached, ops[count].ptr)) ir_visit_uses(ops[count], reach, cut);
}

Error *piece_cut(Arena *arena, const ParsedModel *model, Bindings cut_points,
                 const MlirValue *outputs, size_t output_count, Artifact *out_piece) {
  Cut cut = {arena,         model, {{arena}, 1}, {{arena}, 1}, {{arena}, sizeof(MlirValue)},
             *model->module};
  trace(&cut, cut_points, outputs, output_count);
  static const char frame[] = "func.func @forward() { return }";
  cut.module.module = shim_parse(cut.module.context, cut.module.name, frame, sizeof frame - 1);
  MlirOperation function = mlirBlockGetFirstOperation(mlirModuleGetBody(cut.module.module));
  cut.block = module_function_body(function);

  const Artifact *whole = model->artifact;
  Tensor *inputs;
  size_t input_count;
  Error *err = add_inputs(&cut, cut_points, &inputs, &input_count);
  Artifact piece = blank_piece(arena, whole, (Bytes){0}, inputs);
  piece.function = "forward";
  piece.input_count = input_count;
  for (size_t i = 0; i < whole->weight_count; i++) {
    MlirValue weight = model->arguments.items[whole->input_count + i].value;
    if (!ir_map_find(&cut.reached, weight.ptr)) continue;
    add_argument(&cut, weight);
    *ARENA_PUSH(arena, piece.weights, piece.weight_count) = whole->weights[i];
  }
  add_ops(&cut, outputs, output_count);
  module_update_signature(&cut.module, function);
  piece.ir = module_print(&cut.module, arena);
  mlirModuleDestroy(cut.module.module);

  if (!err) err = complete(arena, &piece, inputs);
  if (!err) *out_piece = piece;
  return err;
}
