// Saves the progress of a job, so that one that was killed can resume.
#pragma once

#include "nightly/job/state.h"

// Waits for the same job, if it is running. If it was killed, takes over its run id and the tasks
// that it finished on the same artifact, with the same tools and driver.
MUST_CHECK Error *journal_open(Job *job);

// A record of just the task's trials, which a child sends to its parent and the journal saves.
MUST_CHECK Error *journal_encode(const Job *job, const Task *task, Bytes *out_encoded);

// In the task's own process, before and after its work: keeps the footprint of its tools.
MUST_CHECK Error *journal_begin_task(const Job *job, const Task *task);
void journal_end_task(const Job *job, const Task *task);

void journal_add(Job *job, const Task *task, Bytes encoded);
void journal_discard(Job *job);
