// Counts the bytes of blobs that threads move at once, for one progress bar and the remote's
// traffic.
#pragma once

#include "store/driver.h"

typedef struct {
  Remote *remote;
  const char *label;
  uint64_t total_bytes;
  _Atomic uint64_t done_bytes;
} Meter;

// Only layers get a bar.
void meter_start(Meter *meter, Remote *remote, const char *label, Blobs blobs);

// `size` bytes were transferred at `offset` of a blob. `*furthest` starts at 0 for each blob, and
// keeps a transfer that starts again from advancing the bar twice.
void meter_advance(Meter *meter, uint64_t *furthest, uint64_t offset, size_t size);

// Call it after success.
void meter_finish(Meter *meter);
