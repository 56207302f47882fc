// Requests to a registry, which log in when it asks: with Basic, or with a token from the service
// that its Bearer challenge names. Threads may share a Login.
#pragma once

#include "store/docker.h"
#include "tank/net/http.h"

typedef struct Login Login;

// `origin` is "https://host". It lasts as long as the arena.
Login *login_create(Arena *arena, const char *origin, const char *repository, Account account,
                    Progress *progress);

// Later tokens are asked for pushing too. Call it while no request is under way.
void login_want_push(Login *login);

// http_send, with credentials if the request is for `origin`. Only `origin` may ask for them.
MUST_CHECK Error *login_send(Login *login, Arena *arena, HttpRequest request,
                             HttpResponse *response);
