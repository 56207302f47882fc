// Pieces of a model. A piece is an artifact with one case, whose goldens the host computed and
// whose tolerances are calibrated. These functions open IR, so they belong in a
// child.
#pragma once

#include "tank/interpret/interpret.h"

// An artifact's open IR, with the arguments of one case.
typedef struct {
  const Artifact *artifact;
  Module *module;
  MlirBlock block;  // Of the entry function.
  Bindings arguments;
} ParsedModel;

// Opens the IR for the artifact's first case, until `arena` is destroyed. Calls are inlined.
MUST_CHECK Error *parsed_model_open(Arena *arena, const Artifact *artifact, bool specializes,
                                    ParsedModel *out_model);

// For a function that is already open.
ParsedModel parsed_model_of(Arena *arena, const Artifact *artifact, Module *module,
                            MlirOperation function);

// The values that the function returns.
MlirValue *parsed_model_results(Arena *arena, const ParsedModel *model, size_t *out_count);

// The piece that computes `outputs`. It starts at the subject's arguments and at `cut_points`, for
// which the host works out any tensors that are missing. It borrows the subject's weights.
MUST_CHECK Error *piece_cut(Arena *arena, const ParsedModel *model, Bindings cut_points,
                            const MlirValue *outputs, size_t output_count, Artifact *out_piece);

// A piece like `like`, but with this IR and these tensors for its inputs and weights.
MUST_CHECK Error *piece_create_variant(Arena *arena, const Artifact *like, Bytes ir,
                                       const Tensor *arguments, Artifact *out_piece);

// A copy of the tensors of the first case's inputs, and then of the weights.
Tensor *piece_arguments(Arena *arena, const Artifact *piece);
