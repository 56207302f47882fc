// Works out which tasks this shard runs, and which targets share a device.
#pragma once

#include "nightly/job/state.h"

// Opens each target, and lists this shard's tasks.
MUST_CHECK Error *plan_make(Job *job);

// Whether the expectations skip the work of every shard, as far as this shard can tell.
bool plan_skips_all(const Job *job);
