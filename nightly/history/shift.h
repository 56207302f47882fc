// Change-point detection: finds shifts, which are lasting changes in the level of a nightly time or
// error, measured against the series' own noise. docs/dashboard.md gives the method.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SHIFT_WINDOW = 64 };  // The most nights that are looked at.

typedef struct {
  double floor;          // Smaller values count as this one.
  double min_ratio;      // A smaller shift is not worth a report, however clear.
  bool repeats_exactly;  // It may have no noise at all, and then one night confirms a shift.
} Metric;

extern const Metric time_metric;   // In milliseconds.
extern const Metric error_metric;  // Absolute.

typedef struct {
  const double *values;  // The oldest first.
  size_t count;          // 1 to SHIFT_WINDOW.
  size_t level_start;    // The first value since the last shift.
} Nights;

typedef struct {
  bool found;
  size_t first;  // The index of the first value at the new level.
  double before;
  double after;
  double resolution;  // The ratio below which two levels cannot be told apart.
} Shift;

// Whether the newest value completes a shift.
Shift shift_find(const Metric *metric, Nights nights);

// Whether a single new value differs from the present level by more than the noise. `first` is not
// set.
Shift shift_compare(const Metric *metric, Nights nights, double value);

// The present level.
double present_level(Nights nights);
