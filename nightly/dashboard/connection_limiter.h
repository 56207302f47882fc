// Keeps clients without the token from using up the server: by holding its connections with
// requests that never end, or by guessing at the token. Any thread may call these.
#pragma once

#include <sys/socket.h>

#include "tank/base/arena.h"

enum {
  MAX_CONNECTIONS = 256,
  MAX_WAITING = 192,  // Connections on which the server is still waiting for a request.
  MAX_WRONG_TOKENS = 100,
  WRONG_TOKEN_SECONDS = 60,
};

typedef struct ConnectionLimiter ConnectionLimiter;

// It lasts as long as the arena.
ConnectionLimiter *limiter_create(Arena *arena);

// The server starts or stops waiting for a request on the socket `fd`. It must stop before the
// socket is closed. When too many are waiting, the oldest is shut down.
void limiter_start_waiting(ConnectionLimiter *limiter, int fd);
void limiter_stop_waiting(ConnectionLimiter *limiter, int fd);

// Counts a wrong token. False if the address has sent too many recently. Even the right token must
// then be refused, or an attacker could keep guessing.
bool limiter_admits_token(ConnectionLimiter *limiter, const struct sockaddr *address,
                          bool is_right);
