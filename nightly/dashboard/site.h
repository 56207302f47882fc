// The dashboard as a function from a request to a reply. The server and the static report both
// call it, so they have the same pages at the same paths.
#pragma once

#include "nightly/dashboard/request.h"
#include "nightly/history/query.h"
#include "tank/base/text.h"

// Faults become replies too. The reply lives in the query's arena.
Reply site_answer(const Site *site, Query query, const Request *request);

// The reply for a fault, as JSON or as a page, whichever suits the path. Takes `err`.
Reply site_refuse(const Site *site, Arena *arena, const Request *request, Error *err);
Reply site_refuse_with(const Site *site, Arena *arena, const Request *request, unsigned status,
                       const char *message);
