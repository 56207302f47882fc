// A piece is a part of a model, cut out as an artifact of its own. It has one case, with goldens
// from the host and calibrated tolerances. These functions parse IR, so call them in a child
// process.
#pragma once

#include "tank/interpret/interpret.h"

// An artifact's parsed IR, with the arguments of one case.
typedef struct {
  const Artifact *artifact;
  Module *module;
  MlirBlock block;  // Of the entry function.
  Bindings arguments;
} ParsedModel;

// Opens the IR for the artifact's first case, until `arena` is destroyed. Calls are inlined.
MUST_CHECK Error *parsed_model_open(Arena *arena, const Artifact *artifact, bool specializes,
                                    ParsedModel *out_model);

// The same for a module that is already parsed.
ParsedModel parsed_model_of(Arena *arena, const Artifact *artifact, Module *module,
                            MlirOperation function);

// The values that the function returns.
MlirValue *parsed_model_results(Arena *arena, const ParsedModel *model, size_t *out_count);

// Cuts out the operations that compute `outputs`. The piece's inputs are the model's arguments and
// the values in `cut_points`; the host computes any of those that come without a tensor. The piece
// borrows the model's weights.
MUST_CHECK Error *piece_cut(Arena *arena, const ParsedModel *model, Bindings cut_points,
                            const MlirValue *outputs, size_t output_count, Artifact *out_piece);

// A copy of the piece `like`, with other IR, and with `arguments` as its inputs and weights.
MUST_CHECK Error *piece_create_variant(Arena *arena, const Artifact *like, Bytes ir,
                                       const Tensor *arguments, Artifact *out_piece);

// A copy of the tensors of the first case's inputs, and then of the weights.
Tensor *piece_arguments(Arena *arena, const Artifact *piece);
