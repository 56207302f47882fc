// Where a job's results go. Each destination is tried, even if another has failed.
#pragma once

#include "nightly/job/state.h"

// Removes an earlier job's report files, so that they are not mistaken for this job's if it is
// killed. Call it first.
void deliver_clear_reports(Job *job);

// Stores the record, sends it, writes the reports and calls the webhook. False if the record could
// not be stored in this tank's database.
bool deliver_results(Job *job);
