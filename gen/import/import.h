// From a user's file or folder to an artifact. The format is told by the contents, not by the name.
#pragma once

#include "gen/import/request.h"

// The result belongs to `arena`. Faults in the files are ERROR_INPUT or ERROR_NOT_FOUND, and a
// missing converter is ERROR_ENVIRONMENT.
MUST_CHECK Error *import_model(Arena *arena, const ImportRequest *request, Import *out_import);
