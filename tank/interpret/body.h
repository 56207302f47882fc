// Compiles scalar operations into a Machine. The first fault sticks, and body_run returns it.
#pragma once

#include <mlir-c/AffineExpr.h>

#include "tank/interpret/call.h"
#include "tank/interpret/machine.h"

typedef struct Body Body;

// Values that are neither bound nor compiled here are looked up in `call`, whose arena owns this.
Body *body_create(const Call *call);

// Takes `err`, which may be NULL.
void body_fail(Body *body, Error *err);

// The registers that hold the indices of loops 0, 1, 2 and so on.
const Register *body_loop_indices(const Body *body);

void body_bind(Body *body, MlirValue value, Register source);
Register body_find(Body *body, MlirValue value);

// The results of `map`, whose dimensions and symbols are `operands`.
const Register *body_apply_map(Body *body, MlirAffineMap map, const Register *operands);

// The tensors and `indices` must last until body_run.
Register body_load(Body *body, const Tensor *tensor, const Register *indices);
void body_store(Body *body, Array *array, const Register *indices, Register source);

void body_compile_op(Body *body, MlirOperation op);

// Compiles all but the terminator, which it returns. The block's arguments must be bound.
MlirOperation body_compile_block(Body *body, MlirBlock block);

MUST_CHECK Error *body_run(Body *body, const Loops *loops);
