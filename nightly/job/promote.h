// Moves the tag that consumers follow, once the night has judged the models.
#pragma once

#include "nightly/job/state.h"

// Moves the configured tag, unless something failed, to the models that every target judged.
void promote_models(Job *job);
