// Change-point detection: finds lasting steps in a series of nightly values, measured against the
// series' own noise. docs/dashboard.md gives the method.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { STEP_WINDOW = 64 };  // The most nights that are looked at.

typedef struct {
  double floor;          // Smaller values count as this one.
  double min_ratio;      // A smaller step is not worth a report, however clear.
  bool repeats_exactly;  // It may have no noise at all, and then one night confirms a step.
} Metric;

extern const Metric time_metric;   // In milliseconds.
extern const Metric error_metric;  // Absolute.

typedef struct {
  const double *values;  // The oldest first.
  size_t count;          // 1 to STEP_WINDOW.
  size_t level_start;    // The first value since the last step.
} Nights;

typedef struct {
  bool found;
  size_t first;  // The index of the first value at the new level.
  double before;
  double after;
  double resolution;  // The ratio below which two levels cannot be told apart.
} Step;

// Whether the newest value completes a step.
Step step_find(const Metric *metric, Nights nights);

// Whether a single new value differs from the present level by more than the noise. `first` is not
// set.
Step step_compare(const Metric *metric, Nights nights, double value);

// The present level.
double step_level(Nights nights);
