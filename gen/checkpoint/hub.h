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

// The same for a reader that opens the file itself. A repository's files keep their places
// relative to each other.
MUST_CHECK Error *hub_find_file(Arena *arena, const HubSource *source, const char *name,
                                Progress *progress, json_t *digests, const char **out_path);

// Refuses a pin for a file that is not among `digests`, since it would check nothing.
MUST_CHECK Error *hub_check_pins_used(const HubSource *source, const json_t *digests);

// Whether a revision is a whole commit, and so cannot move as a branch or a tag can.
bool hub_is_commit(const char *revision);
