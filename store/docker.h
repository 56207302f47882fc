// A user's credentials for a registry, where `docker login` and `oras login` leave them.
#pragma once

#include "tank/base/arena.h"
#include "tank/base/progress.h"

// All NULL for a user who has not logged in.
typedef struct {
  const char *user;
  const char *password;
  const char *refresh_token;  // In place of those two.
} Account;

// Docker Hub has several host names. This one serves its API.
#define DOCKER_HUB_HOST "registry-1.docker.io"
bool docker_is_hub(const char *host);

// TANK_REGISTRY_USER and TANK_REGISTRY_PASSWORD come first, then the credential helper that
// config.json names, then its "auths". Call it while the process has one thread.
MUST_CHECK Error *docker_find_account(Arena *arena, const char *host, Progress *progress,
                                      Account *out_account);
