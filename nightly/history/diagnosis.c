#include "nightly/history/diagnosis.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tank/base/map.h"

static const struct {
  const char *name;
  const char *sentence;
} wording[] = {
    [FOLLOWS_DEVICE] = {"device", "The failure follows the device or its driver."},
    [FOLLOWS_COMPILER] = {"compiler", "The failure follows the compiler."},
    [FOLLOWS_PAIR] = {"pair", "The failure needs this compiler and this device together."},
    [FOLLOWS_ARTIFACT] =
        {"artifact", "It fails with other compilers and on other devices: suspect the artifact."},
};

const char *follows_name(Follows follows) { return wording[follows].name; }
const char *follows_sentence(Follows follows) { return wording[follows].sentence; }

static bool same_compiler(const Trial *a, const Trial *b) {
  return same_text(a->backend, b->backend) && same_text(a->flags, b->flags) &&
         same_text(a->shapes, b->shapes) &&
         same_text(a->result.platform.build, b->result.platform.build);
}

static bool same_device(const Platform *a, const Platform *b) {
  return same_text(a->device, b->device) && same_text(a->driver, b->driver);
}

Follows diagnosis_follows(const Trial *failure, Rows peers) {
  // By whether the peer has the same compiler, and the same device.
  bool passed[2][2] = {0}, failed[2][2] = {0};
  if (!failure->result.platform.device) return FOLLOWS_UNKNOWN;
  for (size_t i = 0; i < peers.count; i++) {
    const Trial *peer = &peers.items[i].trial;
    const Platform *platform = &peer->result.platform;
    // A pass under another tolerance, or a failure of another kind, is no evidence.
    if (!platform->device || !same_text(peer->tolerance, failure->tolerance)) continue;
    bool compiler = same_compiler(peer, failure),
         device = same_device(platform, &failure->result.platform);
    passed[compiler][device] |= peer->result.status == STATUS_PASS;
    failed[compiler][device] |= peer->result.status == failure->result.status;
  }
  if (passed[1][1]) return FOLLOWS_UNKNOWN;
  bool passed_anywhere = passed[0][0] || passed[0][1] || passed[1][0];
  if (!passed_anywhere && (failed[0][0] || (failed[0][1] && failed[1][0]))) return FOLLOWS_ARTIFACT;

  int device = passed[1][0] + failed[0][1], compiler = passed[0][1] + failed[1][0];
  if (!passed_anywhere) return FOLLOWS_UNKNOWN;
  if (device != compiler) return device > compiler ? FOLLOWS_DEVICE : FOLLOWS_COMPILER;
  return passed[1][0] && passed[0][1] ? FOLLOWS_PAIR : FOLLOWS_UNKNOWN;
}

static double grown_ms(const Growth *growth) { return growth->after_ms - growth->before_ms; }

static int by_growth(const void *a, const void *b) {
  return (grown_ms(a) < grown_ms(b)) - (grown_ms(a) > grown_ms(b));
}

// Kernels of one name are summed.
static void add_profile(Arena *arena, Growths *growths, Map *indices, const Execution *execution,
                        bool is_after) {
  for (size_t i = 0; i < execution->profile_count; i++) {
    const KernelTime *kernel = &execution->profile[i];
    MapEntry *index = map_entry(indices, kernel->name);
    if (indices->count > growths->count) {
      index->number = growths->count;
      ARENA_PUSH(arena, growths->items, growths->count)->name = kernel->name;
    }
    assert(index->number < growths->count);
    Growth *growth = &growths->items[index->number];
    *(is_after ? &growth->after_ms : &growth->before_ms) += fmax(kernel->duration_ms, 0);
  }
}

Growths diagnosis_growth(Query query, const Change *change) {
  enum { MAX_KERNELS = 5, MAX_SPREAD = 10 };
  Growths growths = {0};
  if (change->kind != CHANGE_SLOWER) return growths;
  Map indices = {query.arena};
  for (int is_after = 0; is_after < 2; is_after++) {
    const Row *row =
        query_row(query, is_after ? change->result_after : change->result_before, ROWS_FULL);
    if (!row || !row->trial.result.execution.profile_count) return (Growths){0};
    add_profile(query.arena, &growths, &indices, &row->trial.result.execution, is_after);
  }
  if (growths.count) qsort(growths.items, growths.count, sizeof(Growth), by_growth);

  // Kernels that grew by less than a tenth as much as the largest are taken for noise.
  size_t count = 0;
  while (count < growths.count && count < MAX_KERNELS &&
         grown_ms(&growths.items[count]) > fmax(grown_ms(growths.items) / MAX_SPREAD, 0))
    count++;
  return (Growths){growths.items, count};
}
