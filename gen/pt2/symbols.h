// The dynamic sizes of an exported program's inputs.
#pragma once

#include "gen/graph/graph.h"
#include "gen/pt2/archive.h"

typedef struct {
  const char *name;  // After the first dimension that has it: "input_ids_dim1".
  int64_t hint;      // Its value at export.
  int64_t min;
  int64_t max;
  bool fixed;  // Stands for its hint.
} Symbol;

// scale * symbol + offset.
typedef struct {
  Symbol *symbol;  // NULL for a plain number.
  int64_t scale;
  int64_t offset;
} Extent;

typedef struct {
  const char *name;
  DType dtype;
  size_t rank;
  Extent extents[MAX_RANK];
} InputType;

typedef struct {
  InputType *inputs;  // One for each SLOT_INPUT.
  Symbol **symbols;   // All start fixed.
  size_t symbol_count;
} InputTypes;

MUST_CHECK Error *input_types_read(const Export *export, InputTypes *out_types);

Shape input_type_shape(Graph *graph, const InputType *type);
