// One call of an ATen op, as its translation sees it.
//
// Arguments go by the names in the op's schema, so one translation serves all its overloads, and
// "dim|dims" is either name. One that is None, or left out, is absent. An argument that the
// translation never asks for fails the graph, so that no option is ignored in silence.
#pragma once

#include "gen/pt2/value.h"
#include "tank/base/text.h"

typedef struct Call Call;

// Returns the op's last result, after yielding any before it; or yields them all and returns NULL.
// Each is then cast to the dtype that the archive declares.
typedef const Node *Translation(Call *call);

// A row of the table. An op whose name ends in "_" is the op without it, written to its first
// argument. One whose name ends in "_copy" is a copy of what the op without that gives.
typedef struct {
  const char *names;  // With spaces between.
  Translation *translate;
  const char *formula;  // See gen/pt2/formula.h.
  int variant;          // For the translation to tell its rows apart.
  bool takes_complex;   // The translation handles complex tensors itself.
} AtenOp;

typedef struct {
  const char *name;
  Value *value;
  bool used;
} Argument;

struct Call {
  Graph *graph;
  const AtenOp *op;
  const char *name;  // Which of the row's.
  Argument *arguments;
  size_t argument_count;

  DType result_dtype;      // Of the first result, as declared.
  DType dtype;             // What to compute that in: f32 for f16 and bf16.
  bool result_is_complex;  // Then those are the dtypes of its parts.
  size_t expected_count;
  Value **results;
  size_t result_count;
};

// NULL if absent. The required forms fail the graph instead, and return something harmless.
Value *arg(Call *call, const char *name);
Value *arg_required(Call *call, const char *name);

// Whether it is a number that is known only at run time, or a list with one.
bool arg_is_runtime(Call *call, const char *name);

// graph_stored, in the result's dtype.
const Node *call_stored(Call *call, const Node *x);

// An operand as `call->dtype`. PyTorch first gives it the result's dtype, so that the 0.1 which
// meets an f16 tensor is 0.09998.
const Node *call_operand(Call *call, Value *value);

// The first argument: as it is, as a node, and by call_operand.
Value *arg_first(Call *call);
const Node *arg_self(Call *call);
const Node *arg_operand(Call *call);

const Node *arg_tensor(Call *call, const char *name);
const Node *arg_as(Call *call, const char *name, DType dtype);
const Node *arg_optional(Call *call, const char *name, DType dtype);
NodeList arg_tensors(Call *call, const char *name);

Size arg_size(Call *call, const char *name, Size fallback);
int64_t arg_int(Call *call, const char *name, int64_t fallback);
double arg_real(Call *call, const char *name, double fallback);
bool arg_is(Call *call, const char *name, const char *string);

// Where `name` stands among `choices`, which have spaces between. Absent, it is the first.
int arg_choice(Call *call, const char *name, const char *choices);

// A lone size is a list of one, and an absent list is empty.
SizeList arg_sizes(Call *call, const char *name);
Shape arg_shape(Call *call, const char *name);

// Item `index` of a list in which one number may stand for all.
int64_t arg_int_at(Call *call, const char *name, size_t index, int64_t fallback);

// Axes may count from the end. No axes at all means every one.
size_t call_axis(Call *call, Size axis, size_t rank);
size_t arg_axis(Call *call, const char *name, int64_t fallback, size_t rank);
unsigned arg_axes(Call *call, const char *name, size_t rank);

// For options that change nothing here.
void arg_ignore(Call *call, const char *names);

// These return NULL, so that a translation can end with one.
const Node *call_yield(Call *call, const Node *node);
const Node *call_yield_value(Call *call, Value *value);

// Fills the results that are left with tensors which fail the graph, with `reason`, if read.
const Node *call_withhold_rest(Call *call, const char *reason);

// Runs the row's translation, which leaves its results in the call.
void call_translate(Call *call);

// The same with each argument, or each item of a list, replaced. The results come back as a list.
typedef Value *Replacement(Call *call, const char *name, Value *value, void *context);
Value *call_translate_with(Call *call, Replacement *replace, void *context);

// The first argument, or item of one, that passes `test`; or NULL.
Value *call_find(const Call *call, bool (*test)(const Value *value));

// Whether the op is one of `names`, which have spaces between.
bool call_is(const Call *call, const char *names);
