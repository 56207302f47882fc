// Saves the progress of a job, so that one that was killed can resume.
#pragma once

#include "nightly/job/state.h"

// If the same job is running, waits for it. If it was killed, reuses its run id, and the results of
// the tasks whose artifact, tools and driver have not changed.
MUST_CHECK Error *journal_open(Job *job);

// A record of just the task's trials, which a child sends to its parent and the journal saves.
MUST_CHECK Error *journal_encode(const Job *job, const Task *task, Bytes *out_encoded);

// Call these in the task's own process, before and after its work. They save the footprint of its
// tools.
MUST_CHECK Error *journal_begin_task(const Job *job, const Task *task);
void journal_end_task(const Job *job, const Task *task);

void journal_add(Job *job, const Task *task, Bytes encoded);
void journal_discard(Job *job);
