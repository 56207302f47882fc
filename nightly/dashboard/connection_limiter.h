// Keeps clients without the token from using up the server: by holding its connections with
// requests or downloads that never end, or by guessing at the token. Any thread may call these.
#pragma once

#include <sys/socket.h>

#include "tank/base/arena.h"

enum {
  MAX_WRONG_TOKENS = 100,
  WRONG_TOKEN_SECONDS = 60,
};

typedef struct ConnectionLimiter ConnectionLimiter;

// It lasts as long as the arena. A quarter of the connections may be waiting for a request, and
// half may be downloads, so the rest are always free for pages.
ConnectionLimiter *limiter_create(Arena *arena, size_t max_connections);

// The server starts or stops waiting for a request on the socket `fd`. It must stop before the
// socket is closed. When too many are waiting, the oldest is shut down.
void limiter_start_waiting(ConnectionLimiter *limiter, int fd);
void limiter_stop_waiting(ConnectionLimiter *limiter, int fd);

// False if there are too many already. Otherwise the download counts until the arena is destroyed.
bool limiter_admits_download(ConnectionLimiter *limiter, Arena *arena);

// Counts a wrong token. False if the address has sent too many recently. Even the right token must
// then be refused, or an attacker could keep guessing.
bool limiter_admits_token(ConnectionLimiter *limiter, const struct sockaddr *address,
                          bool is_right);
