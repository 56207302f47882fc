// The parts of pages that show what shaders use, and what drivers make of them.
#pragma once

#include "nightly/dashboard/parts.h"
#include "nightly/history/coverage.h"
#include "nightly/history/shader_diff.h"

// For features.html.
void add_coverage(Page *page, View *view, Coverages coverages);

// For shader_changes.html: adds a view to the list "shader_changes". `sides` are the two drivers.
void add_shader_changes(Page *page, View *view, const char *title, const char *const sides[2],
                        const ShaderDiff *diff);

// The same for each target of `run` whose driver has changed since its run before, and for each
// that has another target's device under another driver.
void add_driver_changes(Page *page, View *view, const RunSummary *run, Coverages coverages);

// "shaders": a row for each of a result's.
void add_shaders(Page *page, View *view, const Execution *execution);
