// The dashboard over HTTP. The server is also an HTTP remote for its tank.
#pragma once

#include "tank/base/arena.h"
#include "tank/base/progress.h"

typedef struct Server Server;

typedef struct {
  const char *tank;
  const char *address;  // "HOST:PORT" or "[HOST]:PORT". Port 0 takes a free one.
  const char *token;    // NULL: no writes.
  Progress *progress;   // Told of the server's own faults.
} ServerOptions;

// Answers on threads of its own until it is stopped. The options' strings must last as long.
MUST_CHECK Error *server_start(const ServerOptions *options, Server **out_server);
void server_stop(Server *server);

// With the port that it got.
const char *server_url(const Server *server);

// Imports the records in `directory` that are new or changed since the last call. Faults go to
// `progress`.
void server_import(Server *server, const char *directory);
