// Reads an MLIR file that is not part of an artifact, such as one from torch-mlir, JAX or an
// editor.
#pragma once

#include "tank/artifact/artifact.h"

typedef struct {
  const char *path;      // Stands for the IR in messages.
  Bytes ir;              // Text or bytecode.
  const char *function;  // NULL: the only public one.
  // Converts the IR to text, and moves a large module's constants into weights.
  bool is_for_import;
} IrFile;

// Verifies the IR in a child process, and makes an artifact with no cases. Its name is the path,
// and its ports, `input_<k>` and `output_<k>`, follow the function's type. Faults are ERROR_INPUT,
// a crash of the parser included.
MUST_CHECK Error *ir_file_read(Arena *arena, const IrFile *ir_file, Artifact *out_artifact);

// MLIR's integers have no sign, so an i8 port stands for u8 too. Gives each of `count` ports the
// sign of its tensor, where the two differ in nothing else.
void ir_file_adopt_signs(Port *ports, const Tensor *tensors, size_t count);
