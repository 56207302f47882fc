// A change in the result of one case on one target, compared with its history or, in a pre-merge
// run, with the baseline.
#pragma once

#include "nightly/figures.h"
#include "nightly/record.h"
#include "runner/measure.h"

typedef enum {
  CHANGE_BROKE,  // Includes a failure whose status changed, and a first result that fails.
  CHANGE_SLOWER,
  CHANGE_LESS_ACCURATE,
  CHANGE_FIXED,
  CHANGE_FASTER,
  CHANGE_MORE_ACCURATE,
} ChangeKind;
enum { CHANGE_KIND_COUNT = CHANGE_MORE_ACCURATE + 1 };

// A fact (such as the driver), a label, a variable or a binary that differs between two results.
// Either value may be NULL.
typedef struct {
  const char *name;
  const char *before;
  const char *after;
} Difference;

typedef struct {
  int64_t id;  // Users acknowledge a change by this id.
  ChangeKind kind;
  Measure measure;
  const char *model;
  const char *case_name;
  const char *target;

  // A change for the worse that is not expected, acknowledged, or undone by a later result.
  bool is_regression;

  const char *run_before;  // The last good run, or NULL if there was no result before.
  const char *run_after;   // The first bad one.
  int64_t result_before;   // Their results' ids, or -1.
  int64_t result_after;
  const char *status_before;
  const char *status_after;
  // The values before and after a shift in time (milliseconds) or in absolute error. NaN for other
  // kinds.
  double before;
  double after;
  const char *message;  // Of the first bad result, as are the next two.
  bool names_step;
  size_t step;
  const char *note;  // Of the acknowledgement, if there is one.

  Difference *differences;
  size_t difference_count;
} Change;

typedef struct {
  Change *items;  // The worst kinds first.
  size_t count;
} Changes;

extern const Field change_fields[];

// The facts and labels that differ between two results. Labels may be NULL. A fact that one side
// could not learn, such as the driver of a compiler that crashed, does not count.
void change_find_differences(Arena *arena, Change *change, const Trial *const trials[2],
                             json_t *const labels[2]);

static inline bool change_is_worse(ChangeKind kind) { return kind < CHANGE_FIXED; }
const char *change_kind_name(ChangeKind kind);  // "less-accurate".

// "pass to mismatch at step 3", "12.1 ms to 14.0 ms a token (+16%)".
const char *change_describe(Arena *arena, const Change *change);

// For a fact that is a list of words, such as the environment, gives the words that went and those
// that came. False for any other fact, and where only the order changed.
bool difference_in_words(Arena *arena, const Difference *difference, const char **out_lost,
                         const char **out_gained);

// "driver: Mesa 22.3 to Mesa 26.2; flags: lost half=on, gained half=off", or "".
const char *change_describe_differences(Arena *arena, const Change *change);

// Takes "12,13" or "#12".
MUST_CHECK Error *change_parse_ids(Arena *arena, const char *list, int64_t **out_ids,
                                   size_t *out_count);

// New references.
json_t *change_to_json(const Change *change);
json_t *changes_to_json(Changes changes);

// Borrows strings from `array`.
MUST_CHECK Error *changes_from_json(Arena *arena, const json_t *array, Changes *out_changes);
