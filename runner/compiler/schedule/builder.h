// Turns expressions into instructions, for the forms that lay out a kernel's loops.
//
// Each expression is computed once, in the outermost scope that has its variables, so a form gets
// hoisting and sharing without asking. What is guarded stays inside the branches and dynamic loops
// around it. Loads are clamped to their tensors, and so are safe anywhere.
#pragma once

#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/loop.h"
#include "runner/compiler/ir/rewrite.h"
#include "runner/compiler/ir/simplify.h"
#include "runner/compiler/schedule/form.h"

// A block that is still being built.
typedef struct {
  Block *block;
  Instruction *owner;  // The branch or loop whose body it is. NULL if it is to be merged.
  size_t parent;       // The scope that it goes to: not always the one that was innermost.
  size_t serial;       // Tells it from earlier scopes at the same depth.
  int64_t stride;      // Of a loop's counter.
  bool is_guard;
} Scope;

struct Builder {
  Problem problem;
  ExprPool *pool;
  Kernel *kernel;
  Arena *arena;  // For what ends with the builder.

  // A form may set these.
  bool reads_quads;   // Aligned words are read four at a time.
  bool reads_texels;  // Those quads come through texel buffers.
  int64_t unroll;     // The steps that a light reduction takes in each pass.
  Expr *lane;         // Counts the lanes of one subgroup, if neighbouring loads are to be joined.
  int64_t lane_run;   // If not 0, each lane takes so many neighbouring elements.
  bool stops_at_end;  // It takes no step of its matmul's sum past that sum's end.

  // If not 0, the workgroup has this many *teams*, whose *workers* share each reduction of the
  // outermost scope. Invocation i is worker i / teams of team i % teams.
  int64_t teams;
  bool uses_subgroups;  // To combine the totals of its one team.

  Expr *invocation;
  size_t totals_arrays[TYPE_HALF];  // For each type, a shared array, counted from 1.
  Scope *scopes;
  size_t scope_count;
  size_t depth;  // Of the innermost scope.
  size_t serial;
  PointerMap values;  // For each expression, its latest instruction and where that stands.
  Expr *starts[2];    // Of a part in its home, in words and in quads.
};

Builder builder_open(Problem problem);
Kernel *builder_finish(Builder *builder);

// ---- Who computes what

// Sets the number of workgroups, and gives this one's.
Expr *builder_launch(Builder *builder, int64_t workgroup_count);

// The invocation's number in its workgroup.
Expr *builder_invocation(Builder *builder);

// Its subgroup's number in the workgroup.
Expr *builder_subgroup(Builder *builder);

// Its number in its subgroup, which also becomes builder->lane if the target joins lane loads.
// Otherwise the workgroup must be one subgroup.
Expr *builder_lane(Builder *builder);

// Launches `count` invocations, and gives each its number.
Expr *builder_launch_invocations(Builder *builder, int64_t count);

// ---- Statements

// The innermost scope's block, for instructions of a form's own.
Block *builder_block(Builder *builder);

// Each is ended by builder_close. A loop of one step and a branch that is always taken cost
// nothing.
Expr *builder_open_loop(Builder *builder, const char *name, int64_t steps);
void builder_open_branch(Builder *builder, Expr *condition);
void builder_close(Builder *builder);

// The same for a number of steps that all invocations share, and that is at least 1.
Expr *builder_open_counted(Builder *builder, const char *name, Expr *steps);

// Asks the driver not to unroll the loop that was just opened.
void builder_keep_rolled(Builder *builder);

// A loop from `start` to `end`, which is at most `limit`.
Expr *builder_open_range(Builder *builder, const char *name, Instruction *start, Instruction *end,
                         int64_t limit);

// A loop over `first`, `first + stride` and so on, while that is below `count`.
Expr *builder_open_share(Builder *builder, Expr *first, int64_t stride, int64_t count);
void builder_close_share(Builder *builder);

void builder_barrier(Builder *builder);
Instruction *builder_load_shared(Builder *builder, size_t array, Expr *index);
void builder_store_shared(Builder *builder, size_t array, Expr *index, Instruction *value);

// How many of a loop's `steps` to take in each pass, given builder->unroll.
int64_t builder_unroll(const Builder *builder, Expr *body, int64_t steps);

// Carries out `count` copies of a fusion's body. Neighbouring floats are stored as one quad.
void builder_store(Builder *builder, Expr **bodies, size_t count);

// Runs a prefix loop of `body` once, and carries out the body after each of its steps.
void builder_scan(Builder *builder, Expr *body, PrefixLoop prefix);

// ---- Values

// Computes `expr` if need be.
Instruction *builder_value(Builder *builder, Expr *expr);

// Whether all its variables are in scope.
bool builder_can_compute(const Builder *builder, const Expr *expr);

// A variable that stands for `value` within the innermost scope.
Expr *builder_variable(Builder *builder, Instruction *value);

// The same for a value of the outermost scope.
Expr *builder_outer_variable(Builder *builder, Instruction *value);

// ---- Combining the totals of invocations that have shared a reduction

// Whether subgroup operations are to be used, and can be on this type.
bool builder_can_use_subgroups(const Builder *builder, Type type);

// Each subgroup combines `value`, and stores that at `start` plus its own number. No subgroup size
// is assumed, so there must be room for one total from each invocation.
void builder_store_subgroup_totals(Builder *builder, const Operator *op, Instruction *value,
                                   size_t array, Expr *start);

// Totals in a shared array.
typedef struct {
  const Operator *op;
  size_t array;
  Expr *start;
  int64_t spacing, count;
  bool are_of_subgroups;  // There is one for each, which is at most `count`.
} Totals;

// Combines them one after another. A barrier must stand between their stores and this.
Instruction *builder_combine_totals(Builder *builder, Totals totals);

// Combines `total` over the workers of each team, and gives that to them all.
Instruction *builder_share_totals(Builder *builder, const Operator *op, Instruction *total);

// ---- Between the builder's own files

// The outermost scope that `expr` can be computed in, and that scope's block.
size_t builder_home(const Builder *builder, const Expr *expr);
Block *builder_home_block(const Builder *builder, const Expr *expr);

// The instruction for `expr`, or NULL if it has none in scope.
Instruction *builder_known(const Builder *builder, const Expr *expr);
Instruction *builder_remember(Builder *builder, const Expr *expr, size_t depth, Instruction *value);

// Opens a scope that ends up in `parent`, as the body of a copy of `owner` if that is given.
void builder_push(Builder *builder, size_t parent, const Instruction *owner, bool is_guard);

// Like builder_value, but a constant becomes a parameter. Kernels that differ only in such sizes,
// as a model's embedding bags do, then share a shader.
Instruction *builder_size(Builder *builder, Expr *expr);

Instruction *builder_reduce(Builder *builder, Expr *reduction);
Instruction *builder_loop_result(Builder *builder, Expr *result);
Instruction *builder_load(Builder *builder, Expr *load);
