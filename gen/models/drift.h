// How far quantizing moved the outputs of an encoder or a DLRM. A Llama has its own measure.
#pragma once

#include "gen/models/model.h"

// Builds a family's graph on a model.
typedef Error *GraphBuilder(Model *model, void *context);

// If the finished model is quantized, builds it again in f32, and records in the provenance how far
// each output moved: the RMS of the differences over all cases, as a share of the f32 one's RMS.
MUST_CHECK Error *drift_record(const Model *model, GraphBuilder *build, void *context);
