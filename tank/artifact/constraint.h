// What an artifact asks of its inputs, checked before any back end sees them.
//
// Beside the ports' types, shapes and DimRules, `constraints` is an array of these:
//
//     {"rule": "size", "input": "input_ids", "axis": 1, "min": 1, "max": 512}
//     {"rule": "range", "input": "ids", "min": 0, "max": 9, "table": "weight"}  table is optional
//     {"rule": "offsets", "input": "offsets", "ids": "ids", "closed": false, "longest": 128}
//     {"rule": "jagged", "input": "values", "offsets": "offsets",
//      "features": [{"table": "users", "rows": 100}]}
//     {"rule": "fixed", "input": "shape", "values": ["2", "-1"]}
//
// Offsets start at 0, never decrease and stay within the ids; closed ones end at their end. With
// `longest`, which is optional, none lies further than that from the one before. Jagged values hold
// each feature's ids in turn, divided by closed offsets with as many bags for each.
#pragma once

#include "tank/artifact/artifact.h"

// Faults are ERROR_INPUT, and name the input, the position, the value and what was expected.
MUST_CHECK Error *constraints_check(const Artifact *artifact, const Tensor *inputs,
                                    size_t input_count);

// A new rule that `input` holds `value` and no other.
json_t *constraint_of_value(const char *input, const Tensor *value);
