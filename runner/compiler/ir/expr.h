// Scalar expressions: the compiler's one language. A tensor is an expression of its indices, so
// fusing is substituting.
//
// Expressions are pure and immutable. Equal ones are one node, so pointers compare them. Every
// constructor simplifies.
#pragma once

#include "tank/base/pointer_map.h"

// What kernels compute in. Narrower integers are held sign-extended in TYPE_INT, as `index` is, and
// narrower floats are held, already rounded, in TYPE_FLOAT. Only the kernel IR has TYPE_HALF.
typedef enum { TYPE_BOOL, TYPE_INT, TYPE_LONG, TYPE_FLOAT, TYPE_DOUBLE, TYPE_HALF } Type;

static inline bool type_is_real(Type type) { return type >= TYPE_FLOAT; }

typedef enum {
  EXPR_CONSTANT,  // `integer` or `real`.
  EXPR_VARIABLE,
  EXPR_SUM,     // integer + scales[0] * args[0] + ..., in TYPE_INT: see index.h.
  EXPR_APPLY,   // op(args...): see operator.h.
  EXPR_LOAD,    // stage[args...].
  EXPR_BOUND,   // args[0], or a fault about `text` if it is not in [0, integer).
  EXPR_ASSERT,  // args[0], or the error `integer` with `text` if args[1] is false.
  EXPR_REDUCE,  // args[1] for each value of the variable args[0], combined by `op` in any order.
                // If there is an args[2], only for the values below it: see loop.h.
  EXPR_LOOP,    // A loop that carries values from step to step: see loop.h.
  EXPR_CARRY,   // Carried value `integer` of the loop over the variable args[0].
  EXPR_RESULT,  // Carried value `integer`, after the loop args[0].
  EXPR_STORE,   // If args[0] holds, stage[args[2]...] = args[1]. It has no value.
  EXPR_STORES,  // Each of args, which are stores. It has no value.
} ExprKind;

typedef struct Operator Operator;
typedef struct Stage Stage;
typedef struct Expr Expr;

typedef struct {
  Expr **items;
  size_t count;
} ExprList;

struct Expr {
  ExprKind kind;
  Type type;
  union {
    int64_t integer;
    double real;
  };
  union {
    const Operator *op;
    Stage *stage;
    const char *text;
  };
  Expr **args;
  int64_t *scales;
  size_t arg_count;

  // For TYPE_INT, the values that it can take. Whoever makes a node says what is known.
  int64_t low, high;

  // These follow from the rest.
  size_t id;      // In order of creation.
  ExprList free;  // The variables that it depends on, by id.
  bool has_load;
  bool has_loop;
  bool is_guarded;  // See guard.h.
  Expr *next_in_bucket;
};

// Owns expressions, and finds the equal one.
typedef struct {
  Arena *arena;
  PointerMap buckets;
  size_t count;
  size_t folded_loads;  // Of a weight's element, each of which became a constant.

  // A bit for each narrow DType that kernels store as it is, in tensors up to that size.
  unsigned narrow_dtypes;
  size_t max_narrow_bytes;
} ExprPool;

// The node equal to `draft`, without simplifying it. For the constructors' use.
Expr *expr_intern(ExprPool *pool, const Expr *draft);

// A number in any type, wrapped or rounded to fit it.
Expr *expr_integer(ExprPool *pool, Type type, int64_t value);
Expr *expr_real(ExprPool *pool, Type type, double value);

static inline Expr *expr_index(ExprPool *pool, int64_t value) {
  return expr_integer(pool, TYPE_INT, value);
}

// A new variable. A counter takes the values from 0 to below `extent`, and is 0 if that is all.
Expr *expr_variable(ExprPool *pool, Type type, int64_t low, int64_t high);
Expr *expr_counter(ExprPool *pool, int64_t extent);

Expr *expr_bound(ExprPool *pool, Expr *index, int64_t extent, const char *subject);

typedef struct {
  Expr *condition;
  ErrorCode code;
  const char *message;
} Assertion;

Expr *expr_assert(ExprPool *pool, Expr *value, Assertion assertion);

static inline bool expr_is_constant(const Expr *expr) { return expr->kind == EXPR_CONSTANT; }
static inline bool expr_is_loop(const Expr *expr) {
  return expr->kind == EXPR_REDUCE || expr->kind == EXPR_LOOP;
}
// Whether an EXPR_LOOP has constant bounds, and cannot stop early.
static inline bool expr_is_static_loop(const Expr *loop) {
  return expr_is_constant(loop->args[1]) && expr_is_constant(loop->args[2]) && !loop->integer;
}
static inline bool expr_has_stage(const Expr *expr) {
  return expr->kind == EXPR_LOAD || expr->kind == EXPR_STORE;
}
bool expr_is_integer(const Expr *expr, int64_t value);
bool expr_depends_on(const Expr *expr, const Expr *variable);

// The distinct nodes of `expr`, each after its arguments.
ExprList expr_nodes(Arena *arena, Expr *expr);
