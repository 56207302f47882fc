// One node of a model, as its op's translation sees it.
//
// Attributes go by their names and inputs by their places. One that the translation never asks for
// fails the graph, so that no option is ignored in silence. So does a required one that is absent,
// and something harmless is then returned in its place.
#pragma once

#include "gen/nn/quantization.h"
#include "gen/onnx/model.h"
#include "gen/ops/fold.h"

// What a name in a model stands for: a tensor, or a sequence of them.
typedef struct {
  const Node *node;           // NULL for a sequence.
  int bits;                   // As in ElementType.
  const Affine *dequantized;  // What a DequantizeLinear made it from.
  NodeList items;
} Value;

// What all the nodes of one translation share.
typedef struct {
  Graph *graph;
  OnnxModel *model;
  Folding *folding;
  bool has_samples;
  bool *is_fixed;  // For each of the model's inputs.
  size_t steps;    // A measure of the work so far.
  PointerMap constants;
  Map weight_names;
} Translator;

typedef struct Call Call;
typedef struct Frame Frame;

// Returns the op's last output, after adding any before it; or adds them all and returns NULL.
typedef const Node *Translation(Call *call);

// A row of the table.
typedef struct {
  const char *names;  // With spaces between.
  Translation *translate;
  const char *formula;  // See gen/nn/formula.h. It may name the op's attributes.
  int variant;          // For the translation to tell its rows apart.
  bool sets_types;      // Otherwise an output in f32 is rounded to the first input's f16 or bf16.
  const char *domain;   // NULL for the default one.
} Operator;

typedef struct {
  const AttributeProto *proto;
  bool is_used;
} Attribute;

typedef struct {
  const Value *value;  // NULL if it is left out.
  bool is_used;
} Input;

struct Call {
  Graph *graph;
  Translator *translator;
  const Frame *frame;  // The names that a subgraph of the node can see.
  const NodeProto *node;
  const Operator *op;
  int64_t opset;
  Map attributes;
  Input *inputs;
  size_t input_count;
  Value *outputs;
  size_t output_count;
};

typedef struct {
  const double *items;
  size_t count;
} RealList;

// ---- Attributes

// AttributeProto's own numbers.
typedef enum {
  ATTRIBUTE_FLOAT = 1,
  ATTRIBUTE_INT,
  ATTRIBUTE_STRING,
  ATTRIBUTE_TENSOR,
  ATTRIBUTE_GRAPH,
  ATTRIBUTE_FLOATS,
  ATTRIBUTE_INTS,
  ATTRIBUTE_STRINGS,
} AttributeType;

// NULL if absent.
const AttributeProto *attribute_find(Call *call, const char *name, AttributeType type);
const AttributeProto *attribute_required(Call *call, const char *name, AttributeType type);

// Integers are kept within SIZE_LIMIT, so each is a static Size. An absent list is empty.
int64_t attribute_int(Call *call, const char *name, int64_t fallback);
double attribute_real(Call *call, const char *name, double fallback);
SizeList attribute_ints(Call *call, const char *name);

// A required number from 1 up to the greatest i32.
int64_t attribute_count(Call *call, const char *name);

// Where the string stands among `choices`, which have spaces between. Absent, it is the first.
int attribute_choice(Call *call, const char *name, const char *choices);

// `fallback` if it is absent or 0.
ElementType attribute_type(Call *call, const char *name, ElementType fallback);

size_t attribute_axis(Call *call, const char *name, int64_t fallback, size_t rank);

// For options that change nothing here.
void attribute_ignore(Call *call, const char *names);

// ---- Inputs

// These two give NULL if the input is left out.
const Value *input_value(Call *call, size_t index);
const Node *input_optional(Call *call, size_t index);

const Node *input_tensor(Call *call, size_t index);
const Node *input_of_rank(Call *call, size_t index, size_t least, size_t most);
const Node *input_indices(Call *call, size_t index);

// In f32 if they are f16 or bf16.
const Node *input_wide(Call *call, size_t index);
const Node *input_optional_wide(Call *call, size_t index);

// The inputs from `first` on, which must have one dtype.
NodeList input_list(Call *call, size_t first);

// ---- Inputs that decide a shape, so that their elements must be known before the run. A model's
// input that they follow from is fixed at its sample. One that is left out is an empty list.

// The elements of any node, on those terms; or NULL after a fault.
const Folded *call_evaluate(Call *call, const Node *node);

SizeList input_sizes(Call *call, size_t index);
RealList input_reals(Call *call, size_t index);
Shape input_shape(Call *call, size_t index);

// The only element.
Size input_size(Call *call, size_t index, Size fallback);
int64_t input_int(Call *call, size_t index, int64_t fallback);

// For what is the attribute `name` in older opsets, and an input in newer ones.
SizeList call_sizes(Call *call, const char *name, size_t index);

// An axis may count from the end. None may stand twice in a list, which becomes a mask.
size_t resolve_axis(Call *call, Size axis, size_t rank);
unsigned resolve_axes(Call *call, SizeList axes, size_t rank);

// ---- Outputs. These return NULL, so that a translation can end with one.

const Node *output_add(Call *call, const Node *node);
const Node *output_add_value(Call *call, Value value);

// Whether the model has a name for that output.
bool output_is_wanted(const Call *call, size_t index);

// The row's formula or another, in the dtype of its first node.
const Node *call_formula(Call *call, const char *formula, const Node *const *nodes);

// Runs the row's translation, which leaves its outputs in the call.
void call_run(Call *call);
