// What Hugging Face's own client has on this machine: its settings, its token and its downloads.
// tank only reads them.
#pragma once

#include "tank/base/arena.h"

bool hub_client_is_offline(void);

// HF_TOKEN, or else what `hf auth login` saved. NULL if there is neither.
const char *hub_client_token(Arena *arena);

// The commit at which the client last saw a branch or tag. NULL if it has not.
const char *hub_client_commit(Arena *arena, const char *repository, const char *revision);

// The folder in which it keeps the files of a commit. That may not exist.
const char *hub_client_snapshot(Arena *arena, const char *repository, const char *commit);
