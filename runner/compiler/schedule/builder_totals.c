// Combines the totals of invocations that have shared a reduction, by way of shared memory.
#include "runner/compiler/schedule/builder.h"

enum { MAX_SERIAL_TOTALS = 16 };

// Wider types need a feature of their own.
bool builder_can_use_subgroups(const Builder *builder, Type type) {
  return builder->problem.target->choices.subgroups && type != TYPE_LONG && type != TYPE_DOUBLE;
}

void builder_store_subgroup_totals(Builder *builder, const Operator *op, Instruction *value,
                                   size_t array, Expr *start) {
  Instruction *index =
      builder_value(builder, index_step(builder->pool, start, 1, builder_subgroup(builder)));
  Block *block = builder_block(builder);
  Instruction *total =
      block_add(block, (Instruction){KERNEL_SUBGROUP_REDUCE, value->type, {value}, .op = op});
  Instruction *is_first =
      block_add(block, (Instruction){KERNEL_SUBGROUP_ELECT, scalar_type(TYPE_BOOL)});
  block_store_shared(block_if(block, is_first), array, index, total);
}

Instruction *builder_combine_totals(Builder *builder, Totals totals) {
  Kernel *kernel = builder->kernel;
  Instruction *first = builder_load_shared(builder, totals.array, totals.start);
  Instruction *total = block_variable(builder_block(builder), "combined", first);
  Instruction *count = totals.are_of_subgroups ? kernel_builtin(kernel, BUILTIN_SUBGROUP_COUNT)
                                               : kernel_index(kernel, totals.count);
  Expr *i = builder_open_range(builder, "i", kernel_index(kernel, 1), count, totals.count);
  Instruction *next = builder_load_shared(
      builder, totals.array, index_step(builder->pool, i, totals.spacing, totals.start));
  Block *block = builder_block(builder);
  block_assign(block, total, block_apply(block, operator_id(totals.op), total, next));
  builder_close(builder);
  return total;
}

// Reductions of one type take turns at one array, so that any number of them fits shared memory.
static size_t claim_array(Builder *builder, ValueType type) {
  size_t *number = &builder->totals_arrays[type.scalar];
  if (*number)
    builder_barrier(builder);
  else
    *number = 1 + kernel_add_array(builder->kernel, type, builder->kernel->workgroup_size);
  return *number - 1;
}

// Halves the number of totals until few are left, and gives that number for each team.
static int64_t halve(Builder *builder, const Operator *op, size_t array) {
  ExprPool *pool = builder->pool;
  int64_t count = builder->kernel->workgroup_size / builder->teams;
  Expr *own = builder_invocation(builder);
  for (; count > MAX_SERIAL_TOTALS; count /= 2) {
    int64_t span = count / 2 * builder->teams;
    builder_open_branch(builder, operator_binary(pool, OP_LESS, own, expr_index(pool, span)));
    Instruction *first = builder_load_shared(builder, array, own);
    Instruction *second = builder_load_shared(builder, array, index_affine(pool, own, 1, span));
    builder_store_shared(builder, array, own,
                         block_apply(builder_block(builder), operator_id(op), first, second));
    builder_close(builder);
    builder_barrier(builder);
  }
  return count;
}

Instruction *builder_share_totals(Builder *builder, const Operator *op, Instruction *total) {
  builder_push(builder, 0, NULL, false);
  Totals totals = {
      op,
      claim_array(builder, total->type),
      index_modulo(builder->pool, builder_invocation(builder), builder->teams),
      builder->teams,
      builder->kernel->workgroup_size,
      builder->uses_subgroups && builder_can_use_subgroups(builder, total->type.scalar)};
  if (totals.are_of_subgroups)
    builder_store_subgroup_totals(builder, op, total, totals.array, totals.start);
  else
    builder_store_shared(builder, totals.array, builder_invocation(builder), total);
  builder_barrier(builder);
  if (!totals.are_of_subgroups) totals.count = halve(builder, op, totals.array);
  Instruction *combined = builder_combine_totals(builder, totals);
  builder_close(builder);
  return combined;
}
