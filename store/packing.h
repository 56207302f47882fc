// Decides which blobs an artifact's files become. The decision is part of the artifact's digest.
#pragma once

#include "store/manifest.h"
#include "tank/artifact/artifact.h"

// A layer that has not been hashed or written yet, with its bytes.
typedef struct {
  Layer layer;
  Bytes *parts;
  size_t part_count;
} PendingLayer;

typedef struct {
  PendingLayer *items;  // In the manifest's order, the config first.
  size_t count;
} PendingLayers;

// Copies no tensor. A file larger than `chunk_bytes`, a multiple of FILE_JOIN_ALIGNMENT_BYTES, is
// cut.
MUST_CHECK Error *packing_plan(Arena *arena, const Artifact *artifact, size_t chunk_bytes,
                               PendingLayers *out_layers);
