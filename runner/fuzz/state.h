// What a campaign is asked to do, and what it has found so far.
#pragma once

#include "runner/fuzz/finding.h"
#include "runner/fuzz/flags.h"
#include "tank/base/digest.h"
#include "tank/base/progress.h"

enum { FUZZ_LISTED_UNCONFIRMED = 100 };

// Makes model `number` of `seed`, with one case. The runner does not know how.
typedef Error *ModelMaker(Arena *arena, uint64_t seed, uint64_t number, Artifact *out_artifact);

typedef struct {
  ModelMaker *make;
  RunRequest run;  // Its target, time limit and tolerances.
  uint64_t seed;
  uint64_t start;               // The number of the first model.
  uint64_t count;               // Of models, in all shards together. 0: no limit.
  uint64_t shard, shard_count;  // Of each `shard_count` models in a row, it runs this one.
  double budget_ms;             // No model starts after this, but for the first. 0: no limit.
  size_t max_findings;          // It stops when it has this many.
  const char *directory;        // Gets a folder for each finding.
  Progress *progress;
} CampaignRequest;

typedef struct {
  Arena *arena;
  CampaignRequest request;
  double deadline_ms;  // On clock_now_ms.
  Platform platform;
  FlagPool flags;
  json_t *triaged;  // One failure for each cause that triage has named.

  Digest digest;  // Of the models that ran, with their inputs and weights.
  size_t model_count;
  size_t passed_count;       // Of those, how many passed, or on such a target compiled;
  size_t unsupported_count;  // how many needed something that the device lacks;
  size_t unconfirmed_count;  // and how many had a failure that is not known to be the target's.
  json_t *unconfirmed;       // The first of those failures, as campaign_to_json gives them.
  FindingList findings;
} Campaign;
