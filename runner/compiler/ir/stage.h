// A *stage* is one tensor of a program, with the expression that computes it and its place in
// memory.
#pragma once

#include <mlir-c/IR.h>

#include "runner/compiler/ir/expr.h"
#include "tank/base/tensor.h"

// Elements are addressed with 32-bit integers.
enum { MAX_STAGE_ELEMENTS = INT32_MAX };

typedef enum {
  STAGE_INPUT,     // An argument that comes anew with each inference.
  STAGE_RESIDENT,  // A weight or a constant.
  STAGE_COMPUTED,  // `body`, at each value of `axes`.
  STAGE_JOINED,    // New memory, which its parts write: the pieces of a concatenation, say.
  STAGE_REUSED,    // The memory of `base`, which ends there. Later stages may write parts of it.
} StageKind;

typedef struct {
  Stage **items;
  size_t count;
} StageList;

typedef struct StageLoop StageLoop;

// A tensor. A *part* is a computed stage with no memory of its own, which writes into its `home`.
// If its body is an EXPR_STORE, that says where. Otherwise `offset` and `strides` do.
struct Stage {
  StageKind kind;
  DType dtype;  // Signless integers have the signed dtype, and `index` is DTYPE_I32.
  Shape shape;
  const char *label;
  MlirValue origin;  // Null for what the compiler made up.
  size_t position;   // In the program's list.
  StageLoop *loop;   // The innermost that it is in, or NULL.

  const void *data;  // Of an input or a resident stage, in its own dtype.
  Expr *axes[MAX_RANK];
  Expr *body;
  Stage *base;     // Of a reused stage.
  Stage *memory;   // The stage that its memory was first made for: itself, unless it is reused.
  Stage *sibling;  // The first result of its op, if that has several with the same axes.

  // Element [i, j] is at offset + i * strides[0] + j * strides[1] of `home`, which is the stage
  // itself unless it is a part. On an axis with blocks, i stands for i / blocks[0], and
  // i % blocks[0] is added.
  Stage *home;
  int64_t offset;
  int64_t strides[MAX_RANK];
  int64_t blocks[MAX_RANK];

  size_t element_bytes;  // In memory.

  bool is_carried;    // An input whose memory is to hold an output in the end.
  bool is_partial;    // It holds the partial sums of a matmul that was split.
  bool is_trimmed;    // Its store has the condition `axis < end`, and the rest is undefined.
  bool is_transient;  // It is made inside scalar code, from its variables, so has no memory.
  bool is_kept;       // Something other than a load needs it in memory.
};

static inline void stage_list_add(Arena *arena, StageList *list, Stage *stage) {
  *ARENA_PUSH(arena, list->items, list->count) = stage;
}

// Adds `stage` unless it is there, and gives its position.
size_t stage_list_include(Arena *arena, StageList *list, Stage *stage);

// A row-major stage with fresh axes.
Stage *stage_create(ExprPool *pool, StageKind kind, DType dtype, const Shape *shape,
                    const char *label);

// Makes an input a carried one, which kernels can write.
void stage_make_carried(const ExprPool *pool, Stage *input);

// Has a stage take over the memory of `base`, and forgets its body.
void stage_make_reused(Stage *stage, Stage *base);

static inline int64_t stage_count(const Stage *stage) {
  return (int64_t)shape_count(&stage->shape);
}

// A load of stage[indices...], unless the element is a known constant.
Expr *stage_load(ExprPool *pool, Stage *stage, Expr **indices);

// An EXPR_STORE. `condition` may be NULL.
Expr *stage_store(ExprPool *pool, Stage *stage, Expr *const *indices, Expr *value, Expr *condition);

// Whether `expr` loads some stage of the shape of `reader` at the reader's own axes.
bool stage_is_copied_by(const Stage *reader, const Expr *expr);

// How many of the variables in `expr` are not axes of `stage`. Such are the counters of loops.
size_t stage_count_counters(const Stage *stage, const Expr *expr);

// Where stage[indices...] is, in elements from stage->offset.
Expr *stage_position(ExprPool *pool, const Stage *stage, Expr *const *indices);

// The distinct stages that `expr` loads from.
StageList stages_loaded_by(Arena *arena, Expr *expr);

// Those that a stage loads, or its base.
StageList stage_sources(Arena *arena, Stage *stage);

Type type_of_dtype(DType dtype);
DType dtype_holding(Type type);

// Inputs and weights lie on the device as they do on the host. What kernels write, a carried input
// too, takes at least 32 bits for each element, unless the pool's `narrow_dtypes` allow less.
static inline bool stage_is_uploaded(const Stage *stage) {
  return stage->kind == STAGE_INPUT || stage->kind == STAGE_RESIDENT;
}
size_t stage_size_bytes(const Stage *stage);
