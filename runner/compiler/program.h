// A function of the IR with every size known: a list of tensors, each defined by one expression.
#pragma once

#include <mlir-c/IR.h>

#include "runner/compiler/expr.h"
#include "tank/base/tensor.h"

// Elements are addressed with 32-bit integers.
enum { MAX_STAGE_ELEMENTS = INT32_MAX };

typedef enum {
  STAGE_INPUT,     // An argument that comes anew with each inference.
  STAGE_RESIDENT,  // A weight or a constant.
  STAGE_COMPUTED,  // `body`, at each value of `axes`.
  STAGE_JOINED,    // A concatenation, whose `parts` are computed straight into it.
} StageKind;

typedef struct {
  Stage **items;
  size_t count;
} StageList;

struct Stage {
  StageKind kind;
  DType dtype;  // Signless integers have the signed dtype, and `index` is DTYPE_I32.
  Shape shape;
  const char *label;
  MlirValue origin;  // Null for what the compiler made up.

  const void *data;  // Of a resident stage, in its own dtype.
  Expr *axes[MAX_RANK];
  Expr *body;
  StageList parts;

  // Element [i, j] is at offset + i * strides[0] + j * strides[1] of `home`: itself, or the joined
  // stage that it is a part of. On an axis with blocks, i stands for i / blocks[0], and
  // i % blocks[0] is added.
  Stage *home;
  int64_t offset;
  int64_t strides[MAX_RANK];
  int64_t blocks[MAX_RANK];

  bool
      is_transient;  // It is made inside scalar code, from that code's variables, so has no memory.
  bool is_kept;      // Something other than a load needs it in memory.
};

typedef struct {
  ExprPool pool;
  StageList stages;  // Each after those that it reads.
  StageList inputs;
  StageList outputs;
  bool has_guess;  // See ReadRequest.
} Program;

static inline void stage_list_add(Arena *arena, StageList *list, Stage *stage) {
  *ARENA_PUSH(arena, list->items, list->count) = stage;
}

// Adds `stage` unless it is there, and gives its position.
size_t stage_list_include(Arena *arena, StageList *list, Stage *stage);

// A row-major stage with fresh axes. It joins a program through program_add.
Stage *stage_create(ExprPool *pool, StageKind kind, DType dtype, const Shape *shape,
                    const char *label);
void program_add(Program *program, Stage *stage);

static inline int64_t stage_count(const Stage *stage) {
  return (int64_t)shape_count(&stage->shape);
}

// A load of stage[indices...], unless the element is a known constant.
Expr *stage_load(ExprPool *pool, Stage *stage, Expr **indices);

// The body of a computed stage at `indices`.
Expr *stage_inline(ExprPool *pool, const Stage *stage, Expr **indices);

// False if inlining would drop the check on an index, because the body ignores its axis.
bool stage_keeps_checks(const Stage *stage, Expr *const *indices);

// stage[indices...], looking through views and fills, which never need memory of their own.
Expr *stage_element(ExprPool *pool, Stage *stage, Expr **indices);

// Where stage[indices...] is, in elements from stage->offset.
Expr *stage_position(ExprPool *pool, const Stage *stage, Expr *const *indices);

// The distinct stages that `expr` loads from.
StageList stages_loaded_by(Arena *arena, Expr *expr);

Type type_of_dtype(DType dtype);

// Inputs and weights lie on the device as they do on the host. What kernels write takes at least 32
// bits for each element, so that no device needs narrow stores.
static inline bool stage_is_packed(const Stage *stage) {
  return stage->kind == STAGE_INPUT || stage->kind == STAGE_RESIDENT;
}
size_t stage_element_bytes(const Stage *stage);
size_t stage_size_bytes(const Stage *stage);
bool stage_is_row_major(const Stage *stage);
