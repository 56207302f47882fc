// What the files of this folder share. The reader evaluates the IR abstractly: a scalar becomes an
// expression, and a tensor a stage.
#pragma once

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#include "runner/compiler/ir/index.h"
#include "runner/compiler/ir/program.h"
#include "runner/compiler/ir/rewrite.h"
#include "runner/compiler/ir/simplify.h"
#include "runner/compiler/read/request.h"

// Exactly one is set.
typedef struct {
  Expr *scalar;
  Stage *tensor;
} Value;

// The region of scalar code that is being read.
typedef struct {
  Expr **indices;  // What linalg.index gives.
  Assertion *assertions;
  size_t assertion_count;
} Body;

typedef struct {
  Arena *arena;
  const ReadRequest *request;
  Program *program;
  ExprPool *pool;

  PointerMap values;   // By MlirValue.
  PointerMap globals;  // By the MlirOperation that declares them.
  Body *body;          // NULL at the top of the function.
  Expr *reached;       // When the branch that is being read is taken.

  bool unrolls;  // Loops over tensors, as far as their steps are known.
  bool has_kept_loop;
  size_t unrolled_steps;
} Reader;

// A reader of one op sets the values of its results. Its errors need not name the op.
typedef struct {
  const char *name;
  MUST_CHECK Error *(*read)(Reader *reader, MlirOperation op);
} OpReader;

// Each is ended by a row without a name.
extern const OpReader scalar_readers[], constant_readers[], tensor_readers[], linalg_readers[],
    branch_readers[], loop_readers[];

// Reads an op that has a row in operator.c.
MUST_CHECK Error *read_operator(Reader *reader, MlirOperation op, const Operator *row);

// ---- Blocks

typedef struct {
  Value *items;
  size_t count;
} Values;

// Reads the block of `region` with these arguments, and gives what its terminator yields.
MUST_CHECK Error *read_region(Reader *reader, MlirRegion region, const Value *arguments,
                              Values *out_yielded);

// The same for scalar code. Its assertions are attached to all that it yields. `indices` may be
// NULL, to keep those of the code around it.
MUST_CHECK Error *read_body(Reader *reader, MlirRegion region, Expr **arguments, Expr **indices,
                            ExprList *out_yielded);

// ---- Operands and results

static inline size_t operand_count(MlirOperation op) {
  return (size_t)mlirOperationGetNumOperands(op);
}
static inline size_t result_count(MlirOperation op) {
  return (size_t)mlirOperationGetNumResults(op);
}
MlirType operand_type(MlirOperation op, size_t index);
MlirType result_type(MlirOperation op, size_t index);

Value read_operand(const Reader *reader, MlirOperation op, size_t index);
Expr *read_scalar(const Reader *reader, MlirOperation op, size_t index);
Stage *read_tensor(const Reader *reader, MlirOperation op, size_t index);

void define_result(Reader *reader, MlirOperation op, size_t index, Value value);
void define_results(Reader *reader, MlirOperation op, const Value *values);

// Sets the one result. Never fails; the return value lets a reader end with it.
MUST_CHECK Error *define_scalar(Reader *reader, MlirOperation op, Expr *scalar);

// A stage for result `index`, whose type `shape` must fit. define_tensor adds it to the program,
// once it has its body.
MUST_CHECK Error *begin_tensor(Reader *reader, MlirOperation op, size_t index, const Shape *shape,
                               Stage **out_stage);
MUST_CHECK Error *define_tensor(Reader *reader, Stage *stage, Expr *body);

// A stage that no value of the IR stands for.
Stage *begin_helper(Reader *reader, const Stage *like, const Shape *shape);

// ---- Types and sizes

// The dtype of a scalar type, or of a tensor type's elements. Reading an op checks its results.
DType dtype_of_type(MlirType type);

// The sizes of a tensor type, with DIM_DYNAMIC where they are open.
Shape shape_of_type(MlirType type);

// The value of a scalar that gives a size, and so must not depend on the data.
MUST_CHECK Error *read_size(const Expr *scalar, int64_t *out_size);

// An array attribute whose dynamic entries are operands, from `*next_operand` on.
ExprList read_mixed(Reader *reader, MlirOperation op, const char *attribute, size_t *next_operand);

// Rounds or wraps a value to what `dtype` can hold.
Expr *narrow_to_dtype(Reader *reader, Expr *value, DType dtype);

// An affine expression at these dimensions, which its `dim_count` symbols follow.
Expr *read_affine(Reader *reader, MlirAffineExpr expr, Expr **operands, size_t dim_count);
