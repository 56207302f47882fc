// Turns the results of one series into changes. What is stored depends only on the results and the
// acknowledgements, never on the order in which records arrived.
#pragma once

#include "nightly/history/query.h"

// Works out again what changed in a series from the run `from` on, since records come in any order.
void timeline_replay(Query query, int64_t series, int64_t from);

// Works out how the result of a pre-merge run differs from `baseline`.
void timeline_compare(Query query, int64_t series, int64_t run, const char *baseline);
