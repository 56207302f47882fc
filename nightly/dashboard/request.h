// What a route of the dashboard is given, and what it gives back.
#pragma once

#include <stdbool.h>

#include "tank/base/map.h"

typedef struct {
  const char *tank;
  const char *token;  // The token that writes must carry. NULL: the site is read-only.

  // For static files: the set of run ids that get pages, and the set of paths that pages have
  // linked to. NULL in a server.
  const Map *static_runs;
  Map *static_paths;
} Site;

typedef struct {
  bool is_post;
  const char *path;  // Decoded, without the leading slash.
  Map parameters;    // Strings or NULL, from the query or the form.
  Bytes body;
  bool has_token;  // The request carried the right token.
} Request;

typedef struct {
  const char *name;
  const char *value;
} Header;

typedef struct {
  unsigned status;
  const char *type;
  Bytes body;
  Header header;      // An optional extra header.
  const char *fault;  // The message of the Error that this stands for, or NULL.
} Reply;
