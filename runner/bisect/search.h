// Binary search for the first bad build, where some builds cannot be judged and a build that seemed
// good may yet turn out bad.
#pragma once

#include "runner/bisect/build.h"
#include "runner/run.h"
#include "tank/base/progress.h"

typedef enum {
  MARK_UNTESTED,
  MARK_GOOD,
  MARK_BAD,
  // The search passes over the rest.
  MARK_OTHER,    // It fails in another way.
  MARK_BROKEN,   // It runs no model at all.
  MARK_UNCLEAR,  // Its times are too noisy to tell.
} Mark;

const char *mark_name(Mark mark);

// What is known of one build.
typedef struct {
  const Build *build;
  Mark mark;
  bool is_sure;  // More runs would not change the mark.
  size_t run_count;
  size_t failure_count;
  Status status;        // Of the last run, or of the one that decided the mark.
  const char *message;  // Likewise.
  Platform platform;
  double ratio;  // Its time over the baseline's, or NaN.
} Step;

typedef struct Search Search;
struct Search {
  Arena *arena;
  Progress *progress;
  Step *steps;  // One for each build, the oldest first.
  size_t count;
  Step **tested;  // In the order in which each was first tested.
  size_t tested_count;

  // Sets a step's mark. With `must_be_sure` it goes on until the step `is_sure`.
  MUST_CHECK Error *(*judge)(Search *search, Step *step, bool must_be_sure);
  void *context;
};

Search search_create(Arena *arena, Progress *progress, const Build *builds, size_t count);

// Judges one build, and reports its mark.
MUST_CHECK Error *search_test(Search *search, Step *step, bool must_be_sure);

// Keeps what a step shows of a result.
void search_note_result(Search *search, Step *step, const Result *result);

// Each is NULL if there is none. The second is the newest before the first.
Step *search_first_bad(const Search *search);
Step *search_last_good(const Search *search);

// Needs a bad build. Tests the oldest, and then goes on until the last good one is sure and no
// build between that and the first bad one is untested. It gives up after a few that are unclear.
MUST_CHECK Error *search_narrow(Search *search);
