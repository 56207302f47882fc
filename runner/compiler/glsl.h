// Writes expressions as GLSL, for the schedules that lay out a kernel's loops.
//
// Each expression is computed once, in the outermost scope that has its variables, so a schedule
// gets hoisting and sharing without asking. What is guarded stays inside the branches and dynamic
// loops around it. Loads are clamped to their tensors, and so are safe anywhere.
#pragma once

#include "runner/compiler/contraction.h"
#include "runner/compiler/shader.h"
#include "tank/base/text.h"

typedef struct {
  Text text;
  size_t serial;
  size_t parent;  // The scope that its text goes to: not always the one that was innermost.
  size_t indent;
  bool is_guard;
  double repeats;         // For each invocation.
  const char *last_line;  // Or NULL.
} Scope;

typedef struct {
  ExprPool *pool;
  Arena *arena;  // For what ends with the writer. The shader is in the pool's.
  const Tuning *tuning;
  Shader *shader;
  Error *error;  // The first; writing goes on.

  // A schedule may set these.
  bool reads_quads;   // Aligned floats are read four at a time.
  bool reads_texels;  // ... through texel buffers, where the tuning asks for them.
  Expr *lane;         // Counts the lanes of one vector, if neighbouring loads may be joined.
  Expr *teammate;     // Counts a workgroup that shares each reduction at the top of main().

  Text shared;
  Scope *scopes;
  size_t scope_count;
  size_t depth;
  size_t serial;
  PointerMap names;
  Expr *starts[2];    // Of a part in its home, in words and in quads.
  double loop_steps;  // That an invocation may have taken so far.
  bool has_library_loop;
} Glsl;

// ---- Schedules

void schedule_rows(Glsl *glsl);
void schedule_register_tiles(Glsl *glsl, const Contraction *product);
void schedule_shared_tiles(Glsl *glsl, const Contraction *product);

// ---- Statements

// Sets the launch, and gives the workgroup's number.
Expr *glsl_launch(Glsl *glsl, int64_t group_count, int64_t local_size);

// Adds a line to the innermost scope.
void glsl_line(Glsl *glsl, const char *format, ...) PRINTF_LIKE(2);

// Declares `name` in the innermost scope as `code`, which is below `extent`.
Expr *glsl_counter(Glsl *glsl, const char *name, const char *code, int64_t extent);

// Declares the invocation's place in its vector, and makes it glsl->lane if the tuning allows.
Expr *glsl_lane(Glsl *glsl);

// A variable that stands for `code` within the innermost scope.
Expr *glsl_variable(Glsl *glsl, Type type, const char *code);

// Each is ended by glsl_close. A loop of one step and a branch that is always taken cost nothing.
Expr *glsl_open_loop(Glsl *glsl, const char *name, int64_t steps);
void glsl_open_branch(Glsl *glsl, Expr *condition);
void glsl_close(Glsl *glsl);

// How many of a loop's `steps` to take in each pass. A pass costs a CPU device as much as a light
// body does.
int64_t glsl_unroll(Glsl *glsl, Expr *body, int64_t steps);

// Ends a kernel with a check that the driver cut none of the library's loops short.
void glsl_check_library_loops(Glsl *glsl);

// ---- Values

// Computes `expr` if need be, and gives a name or literal for it.
const char *glsl_value(Glsl *glsl, Expr *expr);
bool glsl_can_compute(const Glsl *glsl, const Expr *expr);  // Its variables are all in scope.
const char *glsl_type(Glsl *glsl, Type type);

// Writes `count` values to the kernel's stage, side by side from `position`.
void glsl_store(Glsl *glsl, Expr *position, Expr *const *values, size_t count);

// ---- Between glsl.c, glsl_loop.c and glsl_memory.c

const char *glsl_known(const Glsl *glsl, const Expr *expr);
void glsl_remember(Glsl *glsl, const Expr *expr, size_t depth, const char *name);
size_t glsl_home(const Glsl *glsl, const Expr *expr);
const char *glsl_fresh_name(Glsl *glsl, const char *stem);
void glsl_line_at(Glsl *glsl, size_t depth, const char *format, ...) PRINTF_LIKE(3);
const char *glsl_define(Glsl *glsl, const Expr *expr, const char *type, const char *code);
void glsl_push(Glsl *glsl, size_t parent, const char *header, bool is_guard, double repeats);
const char *glsl_apply(Glsl *glsl, const Operator *op, const Expr *like, const char *const *args);
const char *glsl_parameter(Glsl *glsl, const char *stem, int64_t value);
// Like glsl_value, but a constant becomes a parameter: the bags of one model differ only in these.
const char *glsl_size(Glsl *glsl, Expr *expr);
size_t glsl_fault_site(Glsl *glsl, FaultSite site);
const char *glsl_reduce(Glsl *glsl, Expr *reduction);
const char *glsl_loop(Glsl *glsl, Expr *node);  // Its results are this name with _0, _1, ...
const char *glsl_load(Glsl *glsl, Expr *load);
