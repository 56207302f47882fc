// Walks blocks, hands each op to its reader, and keeps what each value has become.
#include "runner/compiler/read/read.h"

#include <inttypes.h>
#include <string.h>

#include "runner/compiler/read/reader.h"
#include "tank/mlir/module_types.h"

static const OpReader *const reader_tables[] = {scalar_readers, constant_readers, tensor_readers,
                                                linalg_readers, branch_readers,   loop_readers};

// ---- Types and sizes

static bool find_dtype(MlirType type, DType *out_dtype) {
  if (mlirTypeIsARankedTensor(type)) {
    if (mlirShapedTypeGetRank(type) > MAX_RANK) return false;
    type = mlirShapedTypeGetElementType(type);
  }
  unsigned width = mlirTypeIsAInteger(type) ? mlirIntegerTypeGetWidth(type) : 0;
  if (width == 1)
    *out_dtype = DTYPE_BOOL;
  else if (width > 1 && width <= 8)
    *out_dtype = DTYPE_I8;
  else if (width == 16)
    *out_dtype = DTYPE_I16;
  else if (width == 32 || mlirTypeIsAIndex(type))
    *out_dtype = DTYPE_I32;
  else if (width == 64)
    *out_dtype = DTYPE_I64;
  else if (mlirTypeIsAF16(type))
    *out_dtype = DTYPE_F16;
  else if (mlirTypeIsABF16(type))
    *out_dtype = DTYPE_BF16;
  else if (mlirTypeIsAF32(type))
    *out_dtype = DTYPE_F32;
  else if (mlirTypeIsAF64(type))
    *out_dtype = DTYPE_F64;
  else
    return false;
  return true;
}

static Error *check_type(Arena *arena, MlirType type) {
  DType dtype;
  if (find_dtype(type, &dtype)) return NULL;
  return error_new(ERROR_COMPILE, "the vulkan back end has no type %s",
                   module_type_text(arena, type));
}

DType dtype_of_type(MlirType type) {
  DType dtype = DTYPE_F32;
  find_dtype(type, &dtype);
  return dtype;
}

Shape shape_of_type(MlirType type) {
  Shape shape = {mlirTypeIsARankedTensor(type) ? (size_t)mlirShapedTypeGetRank(type) : 0};
  for (size_t i = 0; i < shape.rank; i++) {
    int64_t size = mlirShapedTypeGetDimSize(type, (intptr_t)i);
    shape.dims[i] = mlirShapedTypeIsDynamicSize(size) ? DIM_DYNAMIC : size;
  }
  return shape;
}

static Error *check_shape(Arena *arena, const Shape *shape, DType dtype, MlirType type) {
  Shape declared = shape_of_type(type);
  if (!dtype_is_alike(dtype, dtype_of_type(type)) || !shape_fits(shape, &declared))
    return error_new(ERROR_INPUT, "expected %s, but got %s",
                     shape_describe(arena, &declared, dtype_of_type(type)),
                     shape_describe(arena, shape, dtype));
  Error *err = shape_check(shape, dtype);
  if (err || shape_count(shape) <= MAX_STAGE_ELEMENTS) return err;
  return error_new(ERROR_UNSUPPORTED, "%s has more than the limit of %d elements",
                   shape_describe(arena, shape, dtype), MAX_STAGE_ELEMENTS);
}

Error *read_size(const Expr *scalar, int64_t *out_size) {
  if (!expr_is_constant(scalar))
    return error_new(ERROR_COMPILE,
                     "a size depends on the data; sizes must follow from the inputs' shapes");
  *out_size = scalar->integer;
  return NULL;
}

ExprList read_mixed(Reader *reader, MlirOperation op, const char *attribute, size_t *next_operand) {
  MlirAttribute array = module_op_attribute(op, attribute);
  ExprList list = {0};
  for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(array); i++) {
    int64_t entry = mlirDenseI64ArrayGetElement(array, i);
    *ARENA_PUSH(reader->arena, list.items, list.count) =
        mlirShapedTypeIsDynamicSize(entry)
            ? read_scalar(reader, op, (*next_operand)++)
            : operator_convert(reader->pool, OP_SATURATE, TYPE_INT,
                               expr_integer(reader->pool, TYPE_LONG, entry));
  }
  return list;
}

// ---- Operands and results

MlirType operand_type(MlirOperation op, size_t index) {
  return mlirValueGetType(mlirOperationGetOperand(op, (intptr_t)index));
}

MlirType result_type(MlirOperation op, size_t index) {
  return mlirValueGetType(mlirOperationGetResult(op, (intptr_t)index));
}

Value read_operand(const Reader *reader, MlirOperation op, size_t index) {
  return *(Value *)pointer_map_get(&reader->values,
                                   mlirOperationGetOperand(op, (intptr_t)index).ptr);
}

Expr *read_scalar(const Reader *reader, MlirOperation op, size_t index) {
  return read_operand(reader, op, index).scalar;
}

Stage *read_tensor(const Reader *reader, MlirOperation op, size_t index) {
  return read_operand(reader, op, index).tensor;
}

static void define(Reader *reader, MlirValue origin, Value value) {
  pointer_map_set(&reader->values, origin.ptr, arena_copy(reader->arena, &value, 1, sizeof value));
}

void define_result(Reader *reader, MlirOperation op, size_t index, Value value) {
  define(reader, mlirOperationGetResult(op, (intptr_t)index), value);
}

Error *define_scalar(Reader *reader, MlirOperation op, Expr *scalar) {
  define_result(reader, op, 0, (Value){.scalar = scalar});
  return NULL;
}

Error *begin_tensor(Reader *reader, MlirOperation op, size_t index, const Shape *shape,
                    Stage **out_stage) {
  MlirType type = result_type(op, index);
  Error *err = check_shape(reader->arena, shape, dtype_of_type(type), type);
  if (err) return err;
  *out_stage = stage_create(reader->pool, STAGE_COMPUTED, dtype_of_type(type), shape,
                            module_op_label(reader->arena, op));
  (*out_stage)->origin = mlirOperationGetResult(op, (intptr_t)index);
  return NULL;
}

Stage *begin_helper(Reader *reader, const Stage *like, const Shape *shape) {
  DType dtype = type_of_dtype(like->dtype) == TYPE_FLOAT ? DTYPE_F32 : like->dtype;
  return stage_create(reader->pool, STAGE_COMPUTED, dtype, shape, like->label);
}

Error *define_tensor(Reader *reader, Stage *stage, Expr *body) {
  stage->body = body;
  stage->is_transient = body && stage_count_counters(stage, body);
  if (!stage->is_transient) program_add(reader->program, stage);
  if (!mlirValueIsNull(stage->origin)) define(reader, stage->origin, (Value){.tensor = stage});
  return NULL;
}

// ---- Blocks

static Error *dispatch(Reader *reader, MlirOperation op, const char *name) {
  Error *err;
  for (size_t i = 0; i < result_count(op); i++)
    if ((err = check_type(reader->arena, result_type(op, i)))) return err;
  for (size_t i = 0; i < COUNT_OF(reader_tables); i++)
    for (const OpReader *row = reader_tables[i]; row->name; row++)
      if (strcmp(row->name, name) == 0) return row->read(reader, op);
  const Operator *row = operator_find(name);
  if (row) return read_operator(reader, op, row);
  return error_new(ERROR_COMPILE, "the vulkan back end cannot run this op");
}

static Error *read_op(Reader *reader, MlirOperation op) {
  const char *name =
      mlirIdentifierStr(mlirOperationGetName(op)).data;  // Identifiers are terminated.
  return error_wrap(dispatch(reader, op, name), "%s at %s", name,
                    module_op_label(reader->arena, op));
}

Error *read_region(Reader *reader, MlirRegion region, const Value *arguments, Values *out_yielded) {
  MlirBlock block = mlirRegionGetFirstBlock(region);
  if (!mlirBlockIsNull(mlirBlockGetNextInRegion(block)))
    return error_new(ERROR_COMPILE, "branches between blocks cannot be run; use scf");
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++)
    define(reader, mlirBlockGetArgument(block, i), arguments[i]);

  MlirOperation last = mlirBlockGetTerminator(block);
  for (MlirOperation op = mlirBlockGetFirstOperation(block); op.ptr != last.ptr;
       op = mlirOperationGetNextInBlock(op)) {
    Error *err = read_op(reader, op);
    if (err) return err;
  }
  *out_yielded =
      (Values){arena_alloc(reader->arena, operand_count(last), sizeof(Value)), operand_count(last)};
  for (size_t i = 0; i < out_yielded->count; i++)
    out_yielded->items[i] = read_operand(reader, last, i);
  return NULL;
}

Error *read_body(Reader *reader, MlirRegion region, Expr **arguments, Expr **indices,
                 ExprList *out_yielded) {
  size_t count = (size_t)mlirBlockGetNumArguments(mlirRegionGetFirstBlock(region));
  Value *values = arena_alloc(reader->arena, count, sizeof *values);
  for (size_t i = 0; i < count; i++) values[i].scalar = arguments[i];

  Body *outer = reader->body, body = {indices ? indices : outer ? outer->indices : NULL};
  Values yielded;
  Expr *reached = reader->reached;
  reader->reached =
      expr_integer(reader->pool, TYPE_BOOL, true);  // Branches around it choose its value.
  reader->body = &body;
  Error *err = read_region(reader, region, values, &yielded);
  reader->body = outer;
  reader->reached = reached;
  if (err) return err;

  *out_yielded =
      (ExprList){arena_alloc(reader->arena, yielded.count, sizeof(Expr *)), yielded.count};
  for (size_t i = 0; i < yielded.count; i++) {
    Expr *value = yielded.items[i].scalar;
    for (size_t j = body.assertion_count; j-- > 0;)
      value = expr_assert(reader->pool, value, body.assertions[j]);
    out_yielded->items[i] = value;
  }
  return NULL;
}

// ---- The function

static Error *read_argument(Reader *reader, MlirValue origin, const Argument *argument,
                            Value *out_value) {
  MlirType type = mlirValueGetType(origin);
  const Tensor *tensor = &argument->tensor;
  Error *err = check_type(reader->arena, type);
  if (!err) err = check_shape(reader->arena, &tensor->shape, tensor->dtype, type);
  if (err) return error_wrap(err, "%s", argument->name);

  Stage *stage = stage_create(reader->pool, argument->is_resident ? STAGE_RESIDENT : STAGE_INPUT,
                              dtype_of_type(type), &tensor->shape, argument->name);
  stage->origin = origin;
  program_add(reader->program, stage);
  stage->data = tensor->data;
  Program *program = reader->program;
  if (!argument->is_resident) stage_list_add(reader->arena, &program->inputs, stage);
  if (argument->is_carried) {
    stage_make_carried(reader->pool, stage);
    *ARENA_PUSH(reader->arena, program->carries, program->carry_count) =
        (StageCarry){stage, argument->next};
  }
  *out_value = mlirTypeIsATensor(type) ? (Value){.tensor = stage}
                                       : (Value){.scalar = stage_load(reader->pool, stage, NULL)};
  return NULL;
}

// Each output is written by a kernel, into memory that was poisoned.
static void add_output(Reader *reader, MlirValue origin, Value value) {
  Stage *stage = value.tensor;
  if (!stage || stage_is_uploaded(stage)) {
    stage = stage_create(reader->pool, STAGE_COMPUTED, dtype_of_type(mlirValueGetType(origin)),
                         value.tensor ? &value.tensor->shape : &(Shape){0},
                         arena_printf(reader->arena, "output %zu", reader->program->outputs.count));
    stage->body = value.tensor ? stage_load(reader->pool, value.tensor, stage->axes) : value.scalar;
    stage->origin = origin;
    program_add(reader->program, stage);
  }
  stage->is_kept = true;
  stage_list_add(reader->arena, &reader->program->outputs, stage);
}

static Error *read_function(Reader *reader) {
  const ReadRequest *request = reader->request;
  MlirRegion region = mlirOperationGetRegion(request->function, 0);
  MlirBlock block = mlirRegionGetFirstBlock(region);
  if ((size_t)mlirBlockGetNumArguments(block) != request->argument_count)
    return error_new(ERROR_INPUT, "the function takes %" PRIdPTR " arguments, but got %zu",
                     mlirBlockGetNumArguments(block), request->argument_count);

  Value *values = arena_alloc(reader->arena, request->argument_count, sizeof *values);
  Values results;
  Error *err;
  for (size_t i = 0; i < request->argument_count; i++)
    if ((err = read_argument(reader, mlirBlockGetArgument(block, (intptr_t)i),
                             &request->arguments[i], &values[i])))
      return err;
  if ((err = read_region(reader, region, values, &results))) return err;
  for (size_t i = 0; i < results.count; i++)
    add_output(reader, mlirOperationGetOperand(mlirBlockGetTerminator(block), (intptr_t)i),
               results.items[i]);
  return NULL;
}

static Reader open_reader(Arena *arena, const ReadRequest *request, bool unrolls) {
  Program *program = arena_alloc(arena, 1, sizeof *program);
  program->pool = (ExprPool){arena, .buckets = {arena}, .narrow_dtypes = request->narrow_dtypes,
                             .max_narrow_bytes = request->max_narrow_bytes};
  return (Reader){arena,
                  request,
                  program,
                  &program->pool,
                  .values = {arena},
                  .globals = {arena},
                  .reached = expr_integer(&program->pool, TYPE_BOOL, true),
                  .unrolls = unrolls};
}

// A size that differs from step to step of a loop is only known if the loop is unrolled.
Error *program_read(Arena *arena, const ReadRequest *request, Program **out_program) {
  Reader reader = open_reader(arena, request, false);
  Error *err = read_function(&reader);
  if (err && reader.has_kept_loop) {
    error_free(err);
    reader = open_reader(arena, request, true);
    err = read_function(&reader);
  }
  if (!err) *out_program = reader.program;
  return err;
}
