// Checks a case's tensors against the model, step by step, and makes the goldens that it lacks.
#pragma once

#include "gen/import/importer.h"

// Puts the tensors of each step in the order of the ports. Carried ones may be left out, and then
// have NULL for `data`, or else a buffer's stored value.
MUST_CHECK Error *steps_arrange(Importer *importer, GivenCase *given);

// Makes a case of arranged steps. With a `graph`, its reference makes the goldens that are not
// given, and `*out_references` has its outputs for each step that was given some, or else NULL.
MUST_CHECK Error *steps_make_case(Importer *importer, const Graph *graph, const GivenCase *given,
                                  Case *out_case, const Tensor ***out_references);
