// A function of the IR with every size known: a list of tensors, each defined by one expression.
#pragma once

#include "runner/compiler/ir/stage.h"

// A loop over tensors: a run of the program's stages that is computed again and again.
struct StageLoop {
  StageLoop *parent;
  int64_t steps;     // Or UNCOUNTED.
  StageList values;  // What it carries. These are reused stages, which its last stages overwrite.
};

// Such a loop takes a step while its first value, which is one bool, holds.
enum { UNCOUNTED = -1 };

// An output that is to end up in the memory of an input.
typedef struct {
  Stage *input;
  size_t output;
} StageCarry;

typedef struct {
  ExprPool pool;
  StageList stages;  // Each after those that it reads.
  StageList inputs;
  StageList outputs;
  StageCarry *carries;
  size_t carry_count;
  StageLoop *loop;  // The one that program_add adds to.
} Program;

void program_add(Program *program, Stage *stage);

// Adds a stage that holds what `source` does, in memory of its own.
Stage *program_add_copy(Program *program, Stage *source);

// Adds a stage that takes over the memory of `base`.
Stage *program_add_reuse(Program *program, Stage *base);

// Adds a part that writes all of `source` into `home`.
void program_add_overwrite(Program *program, Stage *home, Stage *source);

// Whether it is what a loop's value has become after the last step.
static inline bool stage_is_loop_result(const Stage *stage) {
  return stage->kind == STAGE_REUSED && stage->base->loop &&
         stage->base->loop->parent == stage->loop;
}

// Builds the list of stages anew. `edit` sees each stage in turn, just before it is added again. It
// may change the stage, and add others for it to read.
typedef void ProgramEdit(void *context, Program *program, Stage *stage);
void program_edit(Program *program, ProgramEdit *edit, void *context);

// The stages that are added between these two calls are a loop's body. The first gives the loop's
// values, which start as `firsts`. Each step replaces them with `nexts`, and the second call gives
// them as they are after the last.
Stage **program_open_loop(Program *program, StageList firsts, int64_t steps);
Stage **program_close_loop(Program *program, Stage *const *nexts);

// The body of a computed stage at `indices`.
Expr *stage_inline(ExprPool *pool, const Stage *stage, Expr **indices);

// False if inlining would drop the check on an index, because the body ignores its axis.
bool stage_keeps_checks(const Stage *stage, Expr *const *indices);

// stage[indices...], looking through views and fills, which never need memory of their own.
Expr *stage_element(ExprPool *pool, Stage *stage, Expr **indices);
