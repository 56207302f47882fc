// Dividing models among shards so that they finish together. The same entries and configuration
// give the same split on any machine.
#pragma once

#include "nightly/job/config.h"
#include "store/entry.h"
#include "tank/base/map.h"

// The configuration's estimates, indexed so that a lookup is fast even with one for each model.
typedef struct {
  Map by_name;             // The estimates whose pattern is a plain name. The last for a name wins.
  const Estimate **globs;  // The others, in order.
  size_t glob_count;
} Estimates;
Estimates shard_index_estimates(Arena *arena, const Config *config);

// How long a model should take on one target: the last estimate that matches, or a guess by size.
int64_t shard_estimate_ms(const Estimates *estimates, const Entry *entry);

// Gives each of `count` pieces of work a shard below `shard_count`.
int64_t *shard_split(Arena *arena, const int64_t *costs, size_t count, int64_t shard_count);
