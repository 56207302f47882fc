// What a .pt2 file holds. The program stays as JSON, in the schema of
// torch/_export/serde/schema.py; jansson reads a member that is missing or of the wrong type as
// empty, which fails a later check.
#pragma once

#include "gen/checkpoint/storage.h"
#include "tank/artifact/artifact.h"
#include "tank/formats/zip.h"

// An input of the program's graph.
typedef struct {
  enum { SLOT_INPUT, SLOT_WEIGHT, SLOT_CONSTANT, SLOT_UNUSED } kind;
  const char *name;  // In the graph.
  Weight weight;     // Tied weights have one name.
  bool is_written;   // The program changes it. Known once program_build has run.
  bool is_carried;   // From one step to the next. A weight is then an input too.
} Slot;

// What users call it.
static inline const char *slot_name(const Slot *slot) { return slot->weight.name ?: slot->name; }

typedef struct {
  Arena *arena;
  Archive *zip;
  const char *root;
  const json_t *program;
  const json_t *graph;
  const json_t *signature;
  Slot *slots;
  size_t slot_count;
  size_t input_count;
} Export;

MUST_CHECK Error *export_open(Arena *arena, Bytes bytes, Export *out_export);

// One tensor for each SLOT_INPUT.
MUST_CHECK Error *export_read_samples(const Export *export, const Tensor **out_samples);

// The member at `path` ("arg.as_tensor.name"), or NULL; and that as a string, or "".
json_t *json_at(const json_t *value, const char *path);
const char *json_text_at(const json_t *value, const char *path);

// The dtype, and the sizes, strides and offset at export, in a tensor's declaration.
MUST_CHECK Error *declared_view(const json_t *declared, StorageView *out_view);

// What the archive declares of the tensor called `name` in `graph`.
const json_t *declared_tensor(const json_t *graph, const char *name);
