// Stored results, as queries give them: a Row has all of one, and a Point only what a chart needs.
#pragma once

#include "nightly/record.h"
#include "runner/measure.h"

typedef struct {
  Trial trial;
  int64_t id;
  int64_t series;
  int64_t run;
  const char *run_id;
  int64_t artifact_id;  // Equal for equal artifacts, and set in ROWS_BRIEF too. 0 for none.
  int64_t shader_list;  // Likewise, for the same shaders with the same statistics.
  bool has_reproducer;
  double bound_used;  // Stored, since a brief row lacks the bounds that trial_bound_used needs.
} Row;

typedef struct {
  Row *items;
  size_t count;
} Rows;

extern const Field row_fields[];

typedef struct {
  int64_t id;
  int64_t run;
  Outcome outcome;
  Status status;
  Measures measures;
} Point;

extern const Field point_fields[];

typedef struct {
  Point *items;  // The oldest first.
  size_t count;
} Points;
