// The geometry of charts. Their templates draw them as inline SVG, which the style sheet colours.
#pragma once

#include "nightly/dashboard/parts.h"

// "sparkline": a small inline chart of one time, with a mark for each failure.
void add_sparkline(Page *page, View *view, Points points, Measure time);

typedef struct {
  int64_t series;
  Points points;
  Changes changes;  // Each change that began at one of the points gets a mark. Others are ignored.
  bool has_tips;    // Each point names its run and value, and links to its result.
} History;

// "charts": one for each time that the series has, and one for its error. None if there is nothing
// to draw.
void add_history(Page *page, View *view, const History *history);

// "kernel_chart": a bar for each of triage's "kernels", on a scale of what rounding can explain.
void add_kernel_chart(Page *page, View *view, const json_t *kernels, size_t culprit);
