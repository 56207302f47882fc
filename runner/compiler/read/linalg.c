// Reads linalg. A result's axes are the loops that its map names; the others reduce into it.
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "runner/compiler/ir/loop.h"
#include "runner/compiler/read/reader.h"

enum { MAX_LOOPS = 2 * MAX_RANK };

typedef struct {
  MlirOperation op;
  MlirAttribute maps;
  size_t input_count;
  size_t loop_count;
  int64_t extents[MAX_LOOPS];
} Generic;

static MlirAffineMap map_of(const Generic *generic, size_t operand) {
  return mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(generic->maps, (intptr_t)operand));
}

// The loop that indexes this axis of an operand, or -1 if it is not simply one loop.
static intptr_t loop_of_axis(const Generic *generic, size_t operand, size_t axis) {
  MlirAffineExpr index = mlirAffineMapGetResult(map_of(generic, operand), (intptr_t)axis);
  return mlirAffineExprIsADim(index) ? mlirAffineDimExprGetPosition(index) : -1;
}

static Error *find_extents(Reader *reader, Generic *generic) {
  const Stage *given_by[MAX_LOOPS] = {0};
  for (size_t i = 0; i < operand_count(generic->op); i++) {
    const Stage *stage = read_tensor(reader, generic->op, i);
    for (size_t axis = 0; stage && axis < stage->shape.rank; axis++) {
      intptr_t loop = loop_of_axis(generic, i, axis);
      if (loop < 0) continue;
      if (given_by[loop] && generic->extents[loop] != stage->shape.dims[axis])
        return error_new(ERROR_INPUT, "sizes differ: %s has %" PRId64 " where %s has %" PRId64,
                         given_by[loop]->label, generic->extents[loop], stage->label,
                         stage->shape.dims[axis]);
      given_by[loop] = stage;
      generic->extents[loop] = stage->shape.dims[axis];
    }
  }
  return NULL;
}

static Expr *operand_element(Reader *reader, const Generic *generic, size_t operand, Expr **loops) {
  Value value = read_operand(reader, generic->op, operand);
  if (value.scalar) return value.scalar;
  Stage *stage = value.tensor;
  Expr *indices[MAX_RANK];
  for (size_t axis = 0; axis < stage->shape.rank; axis++) {
    MlirAffineExpr index = mlirAffineMapGetResult(map_of(generic, operand), (intptr_t)axis);
    indices[axis] = read_affine(reader, index, loops, generic->loop_count);
    if (loop_of_axis(generic, operand, axis) < 0)
      indices[axis] =
          expr_bound(reader->pool, indices[axis], stage->shape.dims[axis], stage->label);
  }
  return stage_element(reader->pool, stage, indices);
}

// Gives each loop its value at one element of `stage`. Those that reduce become digits of one
// counter, and `reduction` gets its bounds.
static Error *place_loops(Reader *reader, const Generic *generic, size_t operand, Stage *stage,
                          Expr **loops, Loop *reduction) {
  for (size_t axis = 0; axis < stage->shape.rank; axis++) {
    intptr_t loop = loop_of_axis(generic, operand, axis);
    if (loop < 0 ? stage->shape.dims[axis] != 1 : loops[loop] != NULL)
      return error_new(ERROR_COMPILE,
                       "each dimension of a result must be indexed by a loop of its own");
    if (loop >= 0) loops[loop] = stage->axes[axis];
  }
  int64_t extents[MAX_LOOPS], steps = 1;
  size_t count = 0;
  for (size_t i = 0; i < generic->loop_count; i++) {
    if (loops[i]) continue;
    extents[count++] = generic->extents[i];
    steps *= generic->extents[i];
    if (steps > INT32_MAX)
      return error_new(ERROR_UNSUPPORTED, "it reduces more than %d elements into one", INT32_MAX);
  }
  reduction->lower = expr_index(reader->pool, 0);
  reduction->upper = expr_index(reader->pool, steps);
  reduction->counter = loop_counter(reader->pool, reduction->lower, reduction->upper);
  Expr *digits[MAX_LOOPS], **digit = digits;
  index_unflatten(reader->pool, reduction->counter, extents, count, digits);
  for (size_t i = 0; i < generic->loop_count; i++)
    if (!loops[i]) loops[i] = *digit++;
  return NULL;
}

// Begins the results from `first` on that have the same map, and so can have the same axes.
static Error *begin_siblings(Reader *reader, const Generic *generic, size_t first,
                             StageList *out_stages) {
  MlirOperation op = generic->op;
  size_t operand = generic->input_count + first;
  size_t count = 1;
  while (first + count < result_count(op) &&
         mlirAffineMapEqual(map_of(generic, operand), map_of(generic, operand + count)))
    count++;
  for (size_t i = 0; i < count; i++) {
    Stage *stage;
    Error *err =
        begin_tensor(reader, op, first + i, &read_tensor(reader, op, operand + i)->shape, &stage);
    if (err) return err;
    stage_list_add(reader->arena, out_stages, stage);
    if (!i) continue;
    stage->sibling = out_stages->items[0]->sibling = out_stages->items[0];
    memcpy(stage->axes, stage->sibling->axes, sizeof stage->axes);
  }
  return NULL;
}

// If one result that is used needs the whole loop, as an argmax does, the others come from it too.
static void share_whole_loop(ExprPool *pool, const Loop *loop, StageList stages, size_t first,
                             Expr **results) {
  for (size_t i = 0; i < stages.count; i++) {
    Expr *node = results[i]->kind == EXPR_RESULT ? results[i]->args[0] : NULL;
    if (!node || loop_of(node).counter != loop->counter ||
        loop_of(node).carry_count != loop->carry_count ||
        mlirOpOperandIsNull(mlirValueGetFirstUse(stages.items[i]->origin)))
      continue;
    for (size_t k = 0; k < stages.count; k++) results[k] = loop_result_of(pool, node, first + k);
  }
}

// Reads one or more results from `*next` on, and moves it past them.
static Error *read_generic_results(Reader *reader, const Generic *generic, size_t *next) {
  MlirOperation op = generic->op;
  Expr *loops[MAX_LOOPS] = {0};
  Loop reduction = {.carry_count = result_count(op)};
  StageList stages = {0};
  Error *err = begin_siblings(reader, generic, *next, &stages);
  if (err || (err = place_loops(reader, generic, generic->input_count + *next, stages.items[0],
                                loops, &reduction)))
    return err;

  Expr **arguments = arena_alloc(reader->arena, operand_count(op), sizeof(Expr *));
  for (size_t i = 0; i < operand_count(op); i++)
    arguments[i] = operand_element(reader, generic, i, loops);
  reduction.inits =
      arena_copy(reader->arena, arguments + generic->input_count, result_count(op), sizeof(Expr *));
  for (size_t i = 0; i < result_count(op); i++) {
    if (expr_depends_on(reduction.inits[i], reduction.counter))
      return error_new(ERROR_COMPILE, "its results must all reduce over the same loops");
    arguments[generic->input_count + i] =
        loop_carry(reader->pool, reduction.counter, i, reduction.inits[i]->type);
  }
  ExprList yielded;
  if ((err = read_body(reader, mlirOperationGetRegion(op, 0), arguments, loops, &yielded)))
    return err;
  reduction.nexts = yielded.items;
  Expr *results[stages.count];
  for (size_t i = 0; i < stages.count; i++)
    results[i] = loop_result(reader->pool, &reduction, *next + i);
  share_whole_loop(reader->pool, &reduction, stages, *next, results);
  for (size_t i = 0; !err && i < stages.count; i++)
    err = define_tensor(reader, stages.items[i], results[i]);
  *next += stages.count;
  return err;
}

static Error *read_generic(Reader *reader, MlirOperation op) {
  Generic generic = {op, module_op_attribute(op, "indexing_maps"),
                     operand_count(op) - result_count(op)};
  if (!result_count(op)) return error_new(ERROR_COMPILE, "only linalg on tensors can be run");
  generic.loop_count = (size_t)mlirAffineMapGetNumDims(map_of(&generic, 0));
  if (generic.loop_count > MAX_LOOPS)
    return error_new(ERROR_COMPILE, "it has more than %d loops", MAX_LOOPS);
  Error *err = find_extents(reader, &generic);
  for (size_t next = 0; !err && next < result_count(op);)
    err = read_generic_results(reader, &generic, &next);
  return err;
}

static Error *read_index(Reader *reader, MlirOperation op) {
  return define_scalar(
      reader, op,
      reader->body->indices[mlirIntegerAttrGetValueInt(module_op_attribute(op, "dim"))]);
}

static Error *read_map(Reader *reader, MlirOperation op) {
  Stage *stage;
  Error *err =
      begin_tensor(reader, op, 0, &read_tensor(reader, op, operand_count(op) - 1)->shape, &stage);
  if (err) return err;
  Expr **arguments = arena_alloc(reader->arena, operand_count(op), sizeof(Expr *));
  for (size_t i = 0; i < operand_count(op); i++) {
    if (!shape_equal(&read_tensor(reader, op, i)->shape, &stage->shape))
      return error_new(ERROR_INPUT, "its operands differ in size");
    arguments[i] = stage_element(reader->pool, read_tensor(reader, op, i), stage->axes);
  }
  ExprList yielded;
  err = read_body(reader, mlirOperationGetRegion(op, 0), arguments, stage->axes, &yielded);
  return err ? err : define_tensor(reader, stage, yielded.items[0]);
}

// A stage like `source`, reduced by `id` to one element along `axis`.
static Stage *reduce_axis(Reader *reader, Stage *source, size_t axis, OperatorId id,
                          const Stage *user) {
  Shape shape = source->shape;
  shape.dims[axis] = 1;
  Stage *stage = begin_helper(reader, user, &shape);
  Expr *indices[MAX_RANK],
      *counter = expr_variable(reader->pool, TYPE_INT, 0, MAX(source->shape.dims[axis], 1) - 1);
  for (size_t i = 0; i < shape.rank; i++) indices[i] = i == axis ? counter : stage->axes[i];
  stage->body = loop_reduce(reader->pool, operator_get(id), counter,
                            stage_element(reader->pool, source, indices));
  program_add(reader->program, stage);
  return stage;
}

// id(full, reduced) at the axes of `stage`.
static Expr *combine_with_reduced(Reader *reader, OperatorId id, Stage *full, Stage *reduced,
                                  Stage *stage) {
  Expr *indices[MAX_RANK];
  for (size_t i = 0; i < stage->shape.rank; i++)
    indices[i] = reduced->shape.dims[i] == 1 ? expr_index(reader->pool, 0) : stage->axes[i];
  Expr *element = stage_element(reader->pool, full, stage->axes);
  return operator_binary(reader->pool, id, element, stage_load(reader->pool, reduced, indices));
}

static Error *read_softmax(Reader *reader, MlirOperation op) {
  size_t axis = (size_t)mlirIntegerAttrGetValueInt(module_op_attribute(op, "dimension"));
  Stage *source = read_tensor(reader, op, 0), *stage;
  if (source->is_transient) return error_new(ERROR_COMPILE, "it cannot be run inside scalar code");
  Error *err = begin_tensor(reader, op, 0, &source->shape, &stage);
  if (err) return err;
  Stage *largest = reduce_axis(reader, source, axis, OP_MAXIMUM, stage);
  Stage *powers = begin_helper(reader, stage, &stage->shape);
  powers->body = operator_unary(reader->pool, OP_EXP,
                                combine_with_reduced(reader, OP_SUBTRACT, source, largest, powers));
  program_add(reader->program, powers);
  Stage *total = reduce_axis(reader, powers, axis, OP_ADD, stage);
  Expr *share = combine_with_reduced(reader, OP_DIVIDE, powers, total, stage);
  return define_tensor(reader, stage, narrow_to_dtype(reader, share, stage->dtype));
}

const OpReader linalg_readers[] = {
    {"linalg.generic", read_generic},
    {"linalg.index", read_index},
    {"linalg.map", read_map},
    {"linalg.softmax", read_softmax},
    {0},
};
