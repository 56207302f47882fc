#include "store/meter.h"

enum { BRIEF_BYTES = 1 << 20 };  // Of a smaller transfer, only the end is reported.

void meter_start(Meter *meter, Remote *remote, const char *label, Blobs blobs) {
  *meter = (Meter){.remote = remote, .label = label};
  for (size_t i = 0; i < blobs.count; i++)
    if (blobs.items[i].kind == BLOB_LAYER) meter->total_bytes += blobs.items[i].size_bytes;
}

void meter_advance(Meter *meter, uint64_t *furthest, uint64_t offset, size_t size) {
  meter->remote->moved_bytes += size;
  if (offset + size <= *furthest) return;
  uint64_t done_bytes = meter->done_bytes += offset + size - *furthest;
  *furthest = offset + size;
  if (done_bytes < meter->total_bytes && meter->total_bytes >= BRIEF_BYTES)
    progress_advance(meter->remote->options.progress, meter->label, done_bytes, meter->total_bytes);
}

void meter_finish(Meter *meter) {
  if (meter->total_bytes)
    progress_advance(meter->remote->options.progress, meter->label, meter->total_bytes,
                     meter->total_bytes);
}
