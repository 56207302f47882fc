// An MLIR module, parsed and verified by upstream MLIR.
//
// Upstream's parser can crash on bad input, so open IR from outside in a child process.
#pragma once

#include <mlir-c/IR.h>

#include "tank/base/arena.h"

typedef struct {
  MlirContext context;
  MlirModule module;
  Arena *arena;       // Owns all of this. To close it with another arena, use arena_adopt.
  const char *name;   // Of the source.
  char *diagnostic;   // MLIR's first error since the last call.
  size_t fault_line;  // Where in the source that error is, or 0.
} Module;

// Parses text or bytecode. `name` stands for the file in messages. Faults are ERROR_INPUT, with
// line and column. They include a dense_resource that lacks some of its data, and a module past the
// limits in module_limits.h.
MUST_CHECK Error *module_open(const char *name, Bytes ir, Module **out_module);
void module_close(Module *module);

// For module_open: a context with our dialects, and no IR in it yet.
Module *module_create(const char *name);

// Turns `diagnostic` into an error, and clears it.
MUST_CHECK NEVER_NULL Error *module_take_diagnostic(Module *module, ErrorCode code);

// A callback for MLIR's printers. `text` is a Text.
void module_append_to_text(MlirStringRef piece, void *text);

// Runs a pipeline in mlir-opt's syntax, such as "inline,canonicalize". Faults are ERROR_COMPILE.
MUST_CHECK Error *module_run_passes(Module *module, const char *pipeline);

// Inlines all calls, and turns named linalg ops and elementwise ops on tensors into linalg.generic.
MUST_CHECK Error *module_generalize(Module *module);

// The function called `name`, or with NULL the only public one.
MUST_CHECK Error *module_find_function(Module *module, const char *name,
                                       MlirOperation *out_function);

// The bytes of a dense_resource attribute. False if the module does not carry them.
bool module_resource_bytes(MlirAttribute attribute, Bytes *out_bytes);

// The model's name for an operation ("encoder.layer.3.softmax"), or else its file and line.
const char *module_op_label(Arena *arena, MlirOperation op);

bool module_op_is(MlirOperation op, const char *name);

// Null if `op` has no such attribute.
MlirAttribute module_op_attribute(MlirOperation op, const char *name);

// The operations called `name` (with NULL, all) in and under `root`, in the order of the text.
MlirOperation *module_find_ops(Module *module, MlirOperation root, const char *name,
                               size_t *out_count);

// The module as text. It keeps the model's names, but not positions in the file that it came from.
Bytes module_print(Module *module, Arena *arena);

bool module_is_bytecode(Bytes ir);
