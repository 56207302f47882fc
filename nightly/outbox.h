// Records on their way to a `tank serve`. Each waits in the tank's outbox until the server has it.
#pragma once

#include "nightly/change.h"

#define SERVER_TOKEN_VARIABLE "TANK_SERVER_TOKEN"

typedef struct {
  const char *tank;
  const char *url;  // Of the server: "http://dashboard:8080".
  const char *token;
} Outbox;

// Puts `record` in the outbox, then sends all that waits there for this server, the oldest first.
// After an error, what was not sent is kept for the next call.
//
// `out_changes` gets the changes that the server found in `record`. Prefer them to those from the
// worker's own database, which may have no history.
MUST_CHECK Error *outbox_send(Arena *arena, const Outbox *outbox, const Record *record,
                              Changes *out_changes);
