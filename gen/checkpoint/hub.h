// The files of a Hugging Face repository: from the hub by name, or from a folder.
//
// Downloads honour HF_ENDPOINT and HF_TOKEN, and are kept under $XDG_CACHE_HOME/tank/hub, which any
// number of processes may share. What is in the cache needs no network.
#pragma once

#include "tank/base/progress.h"
#include "tank/formats/json.h"

typedef struct {
  const char *folder;      // Read in place of the hub, if set.
  const char *repository;  // "owner/name".
  const char *revision;    // NULL for "main".
  const json_t *pins;      // NULL, or {"model.safetensors": "sha256:<hex>", ...}.
} HubSource;

// Maps one file, checks it against its pin if it has one, and sets `digests[name]`.
// A file that the repository lacks is ERROR_NOT_FOUND; a hub that cannot be reached, or that
// refuses, is ERROR_ENVIRONMENT; a file that differs from its pin is ERROR_INPUT.
MUST_CHECK Error *hub_map_file(Arena *arena, const HubSource *source, const char *name,
                               Progress *progress, json_t *digests, Bytes *out_bytes);
