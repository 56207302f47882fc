// The findings of a campaign, which keep one failure for each cause.
#pragma once

#include "runner/run.h"

typedef struct {
  const char *cause;
  uint64_t number;     // Of the model that stands for the cause,
  Target target;       // with the flags that were drawn for it,
  Result result;       // and what it gave.
  json_t *triage;      // As `tank triage --json` prints it.
  const char *folder;  // NULL, like `triage`, for what an earlier campaign found.
  size_t model_count;  // How many models failed from this cause.
  json_t *explained;   // An object, whose keys are the causes that triage named for those.
} Finding;

// Start with `{arena}`.
typedef struct {
  Arena *arena;
  Finding *items;
  size_t count;
} FindingList;

// If `result` is a compile error with the message of a finding, this counts it there.
bool finding_list_count_message(FindingList *list, const Result *result);

// If a finding explains the cause of `failure`, this counts it there.
bool finding_list_count_cause(FindingList *list, const Finding *failure);

// What `finding` points to must outlive the list. Earlier findings that it explains become part of
// it, and their folders are removed.
MUST_CHECK Error *finding_list_add(FindingList *list, Finding finding);
