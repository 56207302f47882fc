// The files that a user hands to an import.
#pragma once

#include "gen/import/request.h"

// Maps a file, but refuses what users often have in its place, such as a Git LFS pointer.
MUST_CHECK Error *import_map_file(Arena *arena, const char *path, Bytes *out_bytes);

// Sets a case's inputs and goldens to the folder's input_<k> and <golden_stem>_<k>, or its steps to
// those of the folders step_<n> in it.
MUST_CHECK Error *import_find_tensors(Arena *arena, const char *folder, const char *golden_stem,
                                      CaseFiles *files);

// Gives `request` a case, with the sample's tolerance, for each folder in `directory`, from its
// input_<k> and golden_<k>, which end in .npy or .pb. Those of a step lie in step_<n>.
MUST_CHECK Error *import_find_cases(Arena *arena, const char *directory, ImportRequest *request);

// Reads a .npy or TensorProto file. `*out_name` is the name that the latter has, or "".
MUST_CHECK Error *import_read_tensor(Arena *arena, const char *path, Tensor *out_tensor,
                                     const char **out_name);

// A folder's own name, also where it is given as ".".
const char *import_folder_name(Arena *arena, const char *directory);
