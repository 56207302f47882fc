#include "nightly/job/shard.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "nightly/job/glob.h"

enum { START_UP_MS = 1000, BYTES_PER_MS = 50000 };

Estimates shard_index_estimates(Arena *arena, const Config *config) {
  Estimates estimates = {{arena}};
  for (size_t i = 0; i < config->estimate_count; i++) {
    const Estimate *estimate = &config->estimates[i];
    const char *name = glob_only_name(arena, estimate->pattern);
    if (name)
      map_set(&estimates.by_name, name, estimate);
    else
      *ARENA_PUSH(arena, estimates.globs, estimates.glob_count) = estimate;
  }
  return estimates;
}

int64_t shard_estimate_ms(const Estimates *estimates, const Entry *entry) {
  const Estimate *last = map_get(&estimates->by_name, entry->name);
  for (size_t i = estimates->glob_count; i-- > 0;) {
    const Estimate *glob = estimates->globs[i];
    if (last && last > glob) break;
    if (fnmatch(glob->pattern, entry->name, 0) == 0) last = glob;
  }
  if (last) return 1 + (int64_t)(last->seconds * 1e3);
  return START_UP_MS + (int64_t)(entry->size_bytes / BYTES_PER_MS);
}

static int costliest_first(const void *a, const void *b, void *context) {
  const int64_t *costs = context;
  size_t i = *(const size_t *)a, k = *(const size_t *)b;
  return costs[i] != costs[k] ? (costs[i] < costs[k]) - (costs[i] > costs[k]) : (i > k) - (i < k);
}

// Gives the costliest remaining piece to the shard with the least work so far. That is within 4/3
// of the best split.
int64_t *shard_split(Arena *arena, const int64_t *costs, size_t count, int64_t shard_count) {
  size_t *order = arena_alloc(arena, count, sizeof *order);
  for (size_t i = 0; i < count; i++) order[i] = i;
  qsort_r(order, count, sizeof *order, costliest_first, (void *)costs);

  int64_t *shards = arena_alloc(arena, count, sizeof *shards);
  int64_t *loads = arena_alloc(arena, (size_t)shard_count, sizeof *loads);
  for (size_t i = 0; i < count; i++) {
    int64_t lightest = 0;
    for (int64_t shard = 1; shard < shard_count; shard++)
      if (loads[shard] < loads[lightest]) lightest = shard;
    shards[order[i]] = lightest;
    loads[lightest] += costs[order[i]];
  }
  return shards;
}
