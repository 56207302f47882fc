// Decides which blobs an artifact's files become. The decision is part of the artifact's digest.
#pragma once

#include "store/manifest.h"
#include "tank/artifact/artifact.h"

// A layer that has no digest yet, and the memory that it consists of.
typedef struct {
  Layer layer;
  Bytes *parts;
  size_t part_count;
} Parcel;

typedef struct {
  Parcel *items;  // In the manifest's order, the config first.
  size_t count;
} Parcels;

// Copies no tensor. A file larger than `chunk_bytes`, a multiple of FILE_JOINT_BYTES, is cut.
MUST_CHECK Error *packing_plan(Arena *arena, const Artifact *artifact, size_t chunk_bytes,
                               Parcels *out_parcels);
