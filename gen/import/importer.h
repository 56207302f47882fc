// What an importer works with. Each is one row of the table in import.c.
#pragma once

#include "gen/import/import.h"

// One import under way.
typedef struct {
  Arena *arena;
  const ImportRequest *request;
  Bytes bytes;  // Of a file. A folder has none.
  Tensor *inputs;
  size_t input_count;
  Tensor *goldens;
  size_t golden_count;
  Import result;
} Intake;

void intake_warn(Intake *intake, const char *format, ...) PRINTF_LIKE(2);

// Sets the artifact, still without a case, from linalg, StableHLO or MHLO in `ir`.
MUST_CHECK Error *intake_read_mlir(Intake *intake, const char *path, Bytes ir,
                                   const char *function);

// Checks the inputs and goldens against the artifact's ports, and makes them its one case.
MUST_CHECK Error *intake_add_case(Intake *intake);
