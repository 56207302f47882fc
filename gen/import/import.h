// From a user's file or folder to an artifact. The format is told by the contents, not by the name.
#pragma once

#include "gen/import/request.h"

// Gives `request` a case, with the sample's tolerance, for each folder in `directory`, from its
// input_<k> and golden_<k>, which end in .npy or .pb. Those of a step lie in step_<n>.
MUST_CHECK Error *import_find_cases(Arena *arena, const char *directory, ImportRequest *request);

// Reads a .npy or TensorProto file. `*out_name` is the name that the latter has, or "".
MUST_CHECK Error *import_read_tensor(Arena *arena, const char *path, Tensor *out_tensor,
                                     const char **out_name);

// The result belongs to `arena`. Faults in the files are ERROR_INPUT or ERROR_NOT_FOUND, and a
// missing converter is ERROR_ENVIRONMENT.
MUST_CHECK Error *import_model(Arena *arena, const ImportRequest *request, Import *out_import);
