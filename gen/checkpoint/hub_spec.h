// The keys of a spec that name a repository or a folder.
#pragma once

#include "gen/checkpoint/hub.h"
#include "gen/family/family.h"

// Takes those of `folder`, `repository`, `revision` and `digests` that the spec has.
MUST_CHECK Error *hub_read_source(Arena *arena, const Spec *spec, HubSource *source);

// A Family's `fingerprint`, for the files that those keys name.
bool hub_fingerprint(const Spec *spec, Hasher *hasher);
