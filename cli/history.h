// What the commands that write or read runs share.
#pragma once

#include "cli/command.h"
#include "nightly/history/query.h"

#define RUN_ID_OPTION {"run-id", "ID", "the run (default: the newest in history)"}

// The run that RUN_ID_OPTION names, or else `default_id`, which may be NULL.
MUST_CHECK Error *history_find_run(const Invocation *call, Query query, const char *default_id,
                                   const RunSummary **out_run);

// A paragraph for each result that is not as expected, with its triage and its command.
void history_print_faults(Arena *arena, const Record *record);

// A table under `heading`, or nothing if there are none.
void history_print_changes(Arena *arena, const char *heading, Changes changes);
