// Finds the first bad build among those of a compiler or a driver. docs/bisect.md gives the method.
#pragma once

#include "runner/bisect/request.h"
#include "runner/measure.h"

typedef struct {
  Search model;
  Search reproducer;      // Empty unless one was used.
  const char *case_name;  // The one that was followed, or NULL.
  Measure measure;        // MEASURE_STATUS unless a slowdown was followed.

  // NULL without an answer. Any builds between the two could not be judged.
  const Step *last_good;
  const Step *first_bad;
  const char *summary;
} Bisection;

// If the ends are not one good and one bad, that is ERROR_INPUT. If no build works, or the noise is
// too large, it is ERROR_ENVIRONMENT. `*out_bisection` has the steps that were taken even then.
MUST_CHECK Error *bisect_run(Arena *arena, const BisectRequest *request, Bisection *out_bisection);

// Judges only the request's last build, for a search that someone else makes. For a slowdown, the
// one before it is the baseline.
MUST_CHECK Error *bisect_judge(Arena *arena, const BisectRequest *request,
                               Bisection *out_bisection);
