// Moves the tag that consumers follow, after the night's run has validated the models.
#pragma once

#include "nightly/job/state.h"

// Does nothing if any result fails the job. Otherwise pushes, under the configured tag, each model
// that ran and had no infra result.
void promote_models(Job *job);
