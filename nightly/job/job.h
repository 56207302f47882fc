// The nightly job: produce or fetch the models, run them on each target, and report the results.
#pragma once

#include "nightly/job/options.h"

// An error means that nothing ran: the options are wrong, or the list of models could not be found.
MUST_CHECK Error *job_run(Arena *arena, const JobOptions *options, JobSummary *out_summary);

// The digest of the snapshot that the configured tag points at, for shards to share.
MUST_CHECK Error *job_pin(Arena *arena, const JobOptions *options, Digest *out_snapshot);
