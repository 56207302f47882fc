// Interval arithmetic that follows the roundings of tank's own kernels: each result holds whatever
// a healthy device may give for operands anywhere within theirs.
//
// From -infinity to infinity stands for any float at all, NaN included. An integer whose two ends
// differ may be any integer.
#pragma once

#include <math.h>

#include "tank/interpret/rounding.h"

// A value in each lane of a run. `high` counts only if `is_interval`.
typedef struct {
  Word *low, *high;
  bool is_interval;
} Lanes;

static inline const Word *lanes_high(const Lanes *lanes) {
  return lanes->is_interval ? lanes->high : lanes->low;
}

static inline bool lane_is_known(const Lanes *lanes, size_t lane) {
  return lanes->low[lane].i == lanes_high(lanes)[lane].i;
}

static inline bool interval_is_unbounded(double low, double high) {
  return low == -INFINITY && high == INFINITY;
}

// Lets one lane of the `count` hold any value of `dtype`.
void interval_set_unbounded(Lanes *lanes, size_t count, size_t lane, DType dtype);

// Admits zero for each denormal that was loaded.
void interval_admit_flushing(Lanes *lanes, size_t count, DType dtype);

void interval_apply(const Operation *operation, const Lanes *const operands[3], size_t count,
                    Lanes *result);
void interval_select(DType dtype, const Lanes *const operands[3], size_t count, Lanes *result);

// A sum of `count` terms that may be added in any order.
typedef struct {
  size_t count;
  double centre;     // The sum of the terms' centres.
  double radius;     // The sum of their half widths.
  double magnitude;  // The sum of their largest absolute values.
} Sum;

void sum_add_terms(Sum *sum, const double *lows, const double *highs, size_t count);

// The sum as a result of `dtype`. f16 and bf16 are added in f32, and rounded once.
void sum_bound(const Sum *sum, DType dtype, double *out_low, double *out_high);
