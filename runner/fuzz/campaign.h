// A campaign runs random models on a target, and turns their failures into findings: one for each
// cause, confirmed and shrunk by triage. docs/random-models.md gives the rules.
#pragma once

#include "runner/fuzz/state.h"

#define FUZZ_DEFAULT_TIMEOUT_MS 60e3
#define FUZZ_MAX_SEED ((INT64_C(1) << 53) - 1)  // Any reader of JSON keeps such a number whole.
enum { FUZZ_DEFAULT_MAX_FINDINGS = 100 };

// Opens the target, and starts the clock. All that the campaign holds belongs to `arena`.
MUST_CHECK Error *campaign_open(Arena *arena, const CampaignRequest *request,
                                Campaign *out_campaign);

// Runs the model of an earlier campaign's finding, with the flags that it had. If it fails, the
// campaign takes `cause` as found already.
MUST_CHECK Error *campaign_replay(Campaign *campaign, uint64_t seed, uint64_t number,
                                  const char *cause, Result *out_result);

// An error means that the target could not be tested any further. What was found until then stays.
MUST_CHECK Error *campaign_run(Campaign *campaign);

// A new object, which is what `tank fuzz --json` prints.
json_t *campaign_to_json(const Campaign *campaign);
