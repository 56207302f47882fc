// Files of tensors, from their bytes. Results belong to the arena and may point into the bytes.
// Faults are ERROR_INPUT, and start with `name`.
#pragma once

#include "gen/checkpoint/pickle.h"
#include "tank/artifact/artifact.h"

// What torch.save wrote, as a zip or in the older form of bare pickles. Each PICKLED_TENSOR has its
// `tensor`. `allowance` limits the bytes that are copied, and is shared with the outermost file.
MUST_CHECK Error *saved_read(Arena *arena, const char *name, Bytes bytes, Allowance *allowance,
                             const Pickled **out_root);

// These append to `*weights`, an array that grows by ARENA_PUSH.
MUST_CHECK Error *saved_read_state_dict(Arena *arena, const char *name, Bytes bytes,
                                        Weight **weights, size_t *weight_count);
MUST_CHECK Error *saved_read_safetensors(Arena *arena, const char *name, Bytes bytes,
                                         Weight **weights, size_t *weight_count);
