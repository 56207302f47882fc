// Which models a job has: generated here, or listed by a remote.
#pragma once

#include "nightly/job/state.h"

// Makes the selected models, or finds them unchanged, and publishes them under today's date.
MUST_CHECK Error *models_produce(Job *job);

// Resolves the tag to one snapshot, and selects among that snapshot's models.
MUST_CHECK Error *models_select(Job *job);

// Marks in `out_chosen` the models that `selectors` match. One that matches none is an error.
MUST_CHECK Error *models_match(Arena *arena, const Model *models, size_t count, Strings selectors,
                               bool **out_chosen);
