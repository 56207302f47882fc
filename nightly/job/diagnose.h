// Triage of the night's new failures. It comes after all the runs, so that it disturbs no timing.
#pragma once

#include "nightly/job/state.h"

// Gives new failures their findings and reproducers, within the configured time.
void diagnose_failures(Job *job);
