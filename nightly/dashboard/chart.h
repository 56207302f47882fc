// The geometry of charts. Their templates draw them as inline SVG, which the style sheet colours.
#pragma once

#include "nightly/dashboard/parts.h"

// "sparkline": a word-sized trend of time, with a mark for each failure.
void add_sparkline(Page *page, View *view, Points points);

typedef struct {
  Points points;
  Changes changes;     // Any; those that began with one of the points are marked.
  double baseline_ms;  // Drawn on the chart of time, unless it is NaN.
  bool has_tips;       // Each point names its run and value, and links to its result.
} History;

// "charts": those of time and of error.
void add_history(Page *page, View *view, const History *history);

// "kernel_chart": a bar for each of triage's "kernels", on a scale of what rounding can explain.
void add_kernel_chart(Page *page, View *view, const json_t *kernels, size_t culprit);
