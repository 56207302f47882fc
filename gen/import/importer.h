// What an importer works with. Each is one row of the table in import.c.
#pragma once

#include "gen/import/request.h"
#include "gen/pt2/pt2.h"

// One case's tensors, before they are checked against the model.
typedef struct {
  const char *name;
  Tensor *inputs;
  size_t input_count;
  Tensor *goldens;
  size_t golden_count;
  ToleranceRequest tolerance;
} GivenCase;

// One import under way.
typedef struct {
  Arena *arena;
  const ImportRequest *request;
  Bytes bytes;  // Of a file. A folder has none.
  GivenCase *cases;
  size_t case_count;
  Import result;
} Intake;

void intake_warn(Intake *intake, const char *format, ...) PRINTF_LIKE(2);

// Sets the artifact, still without a case, from linalg, StableHLO or MHLO in `ir`.
MUST_CHECK Error *intake_read_mlir(Intake *intake, const char *path, Bytes ir,
                                   const char *function);

// Reads the tensors of the request's cases.
MUST_CHECK Error *intake_read_cases(Intake *intake);

// Checks the cases against the artifact's ports, adds them to it, and calibrates them. With `pt2`,
// its reference makes the goldens that are not given, and is compared with those that are.
MUST_CHECK Error *intake_add_cases(Intake *intake, const Pt2Import *pt2);
