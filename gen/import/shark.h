// SHARK's tank folders, both ways:
//
//     <name>_torch.mlir  function_name.npy  inputs.npz  golden_out.npz  hash.npy
//
// SHARK saves a lone output as the arrays along its first axis.
#pragma once

#include "gen/import/importer.h"

bool shark_recognize(Arena *arena, const char *directory);
MUST_CHECK Error *shark_read(Importer *importer);

// Writes an artifact that has one case and no weights. SHARK's loader finds the IR by the folder's
// name, so `progress` hears of a name that it would not accept.
MUST_CHECK Error *shark_write(Arena *arena, const Artifact *artifact, const char *directory,
                              Progress *progress);
