// An artifact as a folder of plain files:
//
//     artifact.json  model.mlir  weights/<name>.npy  cases/<case>/input_<k>.npy, golden_<k>.npy
#pragma once

#include "tank/artifact/artifact.h"

// Makes `directory` if need be. An old artifact.json is removed first, and the new one written
// last.
MUST_CHECK Error *folder_write(const Artifact *artifact, const char *directory);

// Whether `directory` holds an artifact.json.
bool folder_recognize(const char *directory);

// Reads what folder_write or `oras pull` left. The files stay mapped until the arena is destroyed.
MUST_CHECK Error *folder_read(Arena *arena, const char *directory, Artifact *out_artifact);
