// What the files that read and write the database share.
#pragma once

#include "nightly/history/database.h"
#include "nightly/history/query.h"

extern const Field row_fields[];

// The results that say whether a case works. Infra, skips and flakes do not.
#define IS_VERDICT "outcome IN ('pass', 'unexpected-pass', 'failure', 'known-failure')"

// Oldest first, from a statement that gives the newest first.
Points points_read(Sql sql, Arena *arena);
#define POINT_COLUMNS "id, run AS started, outcome, status, median_ms, max_abs_error"

// Works out again what changed in a series from the run `from` on, since records come in any order.
void timeline_replay(Query query, int64_t series, int64_t from);

// Works out how the result of a pre-merge run differs from `baseline`.
void timeline_compare(Query query, int64_t series, int64_t run, const char *baseline);

// To follow SELECT, in a statement that is bound to a Trial.
#define SERIES_OF_TRIAL \
  "series FROM series WHERE model = :model AND target = :target AND \"case\" = ifnull(:case, '')"

#define NEWEST_RUN "(SELECT run FROM runs WHERE baseline IS NULL ORDER BY run DESC LIMIT 1)"

// Fills `counts` from a statement that gives the columns `choice` and `count`.
void tallies_read(Sql sql, Arena *arena, const char *(*choice)(int), int64_t *counts);
