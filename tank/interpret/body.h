// Compiles scalar operations into a Machine. The first error is kept, and body_run returns it.
#pragma once

#include <mlir-c/AffineExpr.h>

#include "tank/interpret/call.h"
#include "tank/interpret/machine.h"

typedef struct Body Body;

// Values that are neither bound nor compiled here are looked up in `call`, whose arena owns this.
Body *body_create(const Call *call);

// Takes `err`, which may be NULL.
void body_fail(Body *body, Error *err);

// The registers that hold the indices of the first `count` loops.
const Register *body_loop_indices(Body *body, size_t count);

// Says that the instructions from here on run once for each step of a reduction.
void body_enter_reduction(Body *body);

void body_bind(Body *body, MlirValue value, Register source);
Register body_find(Body *body, MlirValue value);

// The results of `map`, whose dimensions and symbols are `operands`.
const Register *body_apply_map(Body *body, MlirAffineMap map, const Register *operands);

// An element of `array`, whose declared type is `dtype`: where the layout puts the point, or at
// `indices`. Arrays and indices must last until body_run.
Register body_read(Body *body, const Array *array, DType dtype, const Layout *layout);
Register body_load(Body *body, const Array *array, DType dtype, const Register *indices);

// The scalar operation `name`, whose operands and result have one dtype.
Register body_apply(Body *body, const char *name, DType dtype, Register a, Register b);

// These end a body. A reduction combines the array's element with `term` for each of its steps, of
// which there must be several, by "arith.addf" or, without intervals, "arith.maximumf".
void body_write(Body *body, const Array *array, DType dtype, const Layout *layout, Register source);
void body_reduce(Body *body, const char *name, const Array *array, DType dtype,
                 const Layout *layout, Register term);

// Compiles the scf.for of a scan (see scan.h). One step of it, and all instructions from here on,
// run for each of the `length` indices of `loop` in turn. The earlier ones run once for them all.
void body_begin_scan(Body *body, MlirOperation op, size_t loop, int64_t length);

void body_compile_op(Body *body, MlirOperation op);

// Compiles all but the terminator, which it returns. The block's arguments must be bound.
MlirOperation body_compile_block(Body *body, MlirBlock block);

MUST_CHECK Error *body_run(Body *body, const Loops *loops);
