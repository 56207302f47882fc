// What this shard is to run, and which targets must take turns.
#pragma once

#include "nightly/job/state.h"

// Opens each target, and lists this shard's tasks.
MUST_CHECK Error *plan_make(Job *job);

// Whether the expectations skip the work of every shard, as far as one of them can tell.
bool plan_skips_all(const Job *job);
