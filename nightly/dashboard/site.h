// The dashboard as a function from a request to a reply. The server and the static report both
// call it, so they have the same pages at the same paths.
#pragma once

#include "nightly/history/query.h"
#include "tank/base/map.h"
#include "tank/base/text.h"

typedef struct {
  const char *tank;
  const char *token;  // That writes need. NULL: there are no writes.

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
  bool has_token;  // The right one.
} Request;

typedef struct {
  const char *name;
  const char *value;
} Header;

typedef struct {
  unsigned status;
  const char *type;
  Bytes body;
  Header header;      // One more, or none.
  const char *fault;  // The message of the Error that this stands for, or NULL.
} Reply;

// Faults become replies too. The reply lives in the query's arena.
Reply site_answer(const Site *site, Query query, const Request *request);

// The reply for a fault, as JSON or as a page, whichever suits the path. Takes `err`.
Reply site_refuse(const Site *site, Arena *arena, const Request *request, Error *err);
Reply site_refuse_with(const Site *site, Arena *arena, const Request *request, unsigned status,
                       const char *message);
