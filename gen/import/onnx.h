// ONNX: a model's file, or a folder in the layout of ONNX's own tests:
//
//     model.onnx  test_data_set_0/input_0.pb  test_data_set_0/output_0.pb  test_data_set_1/...
#pragma once

#include "gen/import/importer.h"
#include "tank/base/digest.h"

bool onnx_recognize_folder(Arena *arena, const char *directory);
MUST_CHECK Error *onnx_read_folder(Importer *importer);
MUST_CHECK Error *onnx_read_file(Importer *importer);

// Adds the files of a model's external data, as fingerprint_path does. Any other file has none.
bool onnx_fingerprint_data(Hasher *hasher, const char *path);
