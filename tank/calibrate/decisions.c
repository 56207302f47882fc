#include "tank/calibrate/decisions.h"

#include <mlir-c/BuiltinTypes.h>

#include "tank/interpret/builtin.h"

// What is known of one operation of the function's own block.
typedef struct {
  bool rounds;  // It does arithmetic on floats.
  bool has_loop;
  bool has_builtin;
  bool has_steps;    // It has a floor, a cast to an integer or the like.
  bool follows_sum;  // It is a sum of floats, or depends on one.
  bool is_dependent;
  bool is_choice;
  bool feeds_choice;
} Facts;

typedef struct {
  Arena *arena;
  MlirBlock block;
  IrMap facts;     // By operation.
  IrMap sources;   // By value.
  Facts *current;  // Of the operation whose uses are being visited.
  Decisions found;
  bool builtin_math;
} Finder;

static bool holds_floats(MlirValue value) { return mlirTypeIsAFloat(ir_element_type(value)); }

static bool holds_bools(MlirValue value) {
  MlirType type = ir_element_type(value);
  return mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) == 1;
}

static MlirWalkResult learn_from_part(MlirOperation op, void *context) {
  Facts *facts = context;
  const ScalarOp *scalar = scalar_find(ir_op_name(op));
  bool is_softmax = module_op_is(op, "linalg.softmax");
  facts->rounds |= is_softmax || (scalar && scalar->accuracy != ACCURACY_EXACT);
  if (is_softmax || scalar)
    facts->has_builtin |= builtin_find(is_softmax ? scalar_find("math.exp") : scalar,
                                       ir_dtype(ir_result(op, 0))) != NULL;
  facts->has_loop |= is_softmax || module_op_is(op, "scf.for") || module_op_is(op, "scf.while") ||
                     (ir_is_structured(op) &&
                      !mlirAffineMapIsPermutation(ir_indexing_map(op, ir_operand_count(op) - 1)));
  facts->has_steps |=
      scalar && (scalar->monotonicity == MONOTONICITY_STEPS || module_op_is(op, "arith.remf"));
  return MlirWalkResultAdvance;
}

// NULL for an argument, and for a value inside an operation.
static Facts *facts_of_producer(const Finder *finder, MlirValue value) {
  return mlirValueIsAOpResult(value) ? ir_map_find(&finder->facts, mlirOpResultGetOwner(value).ptr)
                                     : NULL;
}

static void learn_from_use(void *context, MlirOperation user, MlirValue value) {
  Finder *finder = context;
  const Facts *producer = facts_of_producer(finder, value);
  // The size of a tensor does not depend on its elements.
  if (!producer || module_op_is(user, "tensor.dim")) return;
  finder->current->follows_sum |= producer->follows_sum;
  finder->current->is_dependent |= producer->is_dependent;
}

static bool is_returned(const Finder *finder, MlirValue value) {
  MlirOperation end = mlirBlockGetTerminator(finder->block);
  for (size_t i = 0; i < ir_operand_count(end); i++)
    if (mlirValueEqual(ir_operand(end, i), value)) return true;
  return false;
}

// A comparison after a sum usually selects between two pieces of a continuous function, as in a
// leaky ReLU, so rounding barely matters. It counts as a choice only if it is returned or turned
// into an integer.
static void learn(Finder *finder, MlirOperation op) {
  Facts *facts = finder->current = ir_map_at(&finder->facts, op.ptr);
  mlirOperationWalk(op, learn_from_part, facts, MlirWalkPreOrder);
  facts->follows_sum = finder->builtin_math ? facts->has_builtin : facts->rounds && facts->has_loop;
  finder->found.has_builtins |= facts->has_builtin;
  ir_visit_uses(op, learn_from_use, finder);
  bool decides = facts->has_steps;
  for (size_t i = 0; i < ir_result_count(op); i++) {
    MlirValue result = ir_result(op, i);
    decides |= !holds_floats(result) &&
               (!facts->follows_sum || !holds_bools(result) || is_returned(finder, result));
  }
  facts->is_choice = facts->feeds_choice = decides && facts->follows_sum;
  facts->is_dependent |= facts->is_choice;
  if (decides && !facts->follows_sum) ir_map_at(&finder->found.pinned, op.ptr);
  for (size_t i = 0; i < ir_result_count(op) && facts->is_dependent; i++) {
    ir_map_at(&finder->found.dependent, ir_result(op, i).ptr);
    Values *choices = &finder->found.choices;
    if (facts->is_choice)
      *ARENA_PUSH(finder->arena, choices->items, choices->count) = ir_result(op, i);
  }
}

static void pin_producer(void *context, MlirOperation user, MlirValue value) {
  Finder *finder = context;
  if (facts_of_producer(finder, value) && !module_op_is(user, "tensor.dim"))
    ir_map_at(&finder->found.pinned, mlirOpResultGetOwner(value).ptr);
}

static void trace_source(void *context, MlirOperation user, MlirValue value) {
  Finder *finder = context;
  Facts *producer = facts_of_producer(finder, value);
  if (!producer || !producer->follows_sum || producer->is_choice ||
      ir_map_find(&finder->sources, value.ptr))
    return;
  producer->feeds_choice = !producer->rounds || !holds_floats(value);
  if (producer->feeds_choice) return;
  ir_map_at(&finder->sources, value.ptr);
  *ARENA_PUSH(finder->arena, finder->found.sources.items, finder->found.sources.count) = value;
}

Decisions decisions_find(Arena *arena, MlirBlock block, bool builtin_math) {
  Finder finder = {arena,
                   block,
                   {{arena}, sizeof(Facts)},
                   {{arena}, 1},
                   .found = {.pinned = {{arena}, 1}, .dependent = {{arena}, 1}},
                   .builtin_math = builtin_math};
  size_t count;
  MlirOperation *ops = ir_block_ops(arena, block, &count);
  for (size_t i = 0; i < count; i++) learn(&finder, ops[i]);
  while (count--) {
    const Facts *facts = ir_map_find(&finder.facts, ops[count].ptr);
    if (ir_map_find(&finder.found.pinned, ops[count].ptr))
      ir_visit_uses(ops[count], pin_producer, &finder);
    if (facts->feeds_choice) ir_visit_uses(ops[count], trace_source, &finder);
  }
  return finder.found;
}
