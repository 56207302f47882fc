// Charts, as inline SVG that the style sheet colours.
#pragma once

#include "nightly/dashboard/page.h"

// A word-sized trend of time, with a mark for each failure.
void emit_sparkline(Page *page, Points points);

typedef struct {
  Points points;
  Changes changes;     // Any; those that began with one of the points are marked.
  double baseline_ms;  // Drawn on the chart of time, unless it is NaN.
  bool has_tips;       // Each point names its run and value, and links to its result.
} History;

// The charts of time and of error.
void emit_history(Page *page, const History *history);

// A bar for each of triage's "kernels", on a scale of what rounding can explain.
void emit_kernel_errors(Page *page, const json_t *kernels, size_t culprit);
