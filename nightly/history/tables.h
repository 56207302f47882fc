// What the files that read and write the database share.
#pragma once

#include "nightly/history/database.h"
#include "nightly/history/row.h"

// The results that say whether a case works, or compiles. Infra, skips and flakes do not.
#define IS_VERDICT "outcome IN ('pass', 'unexpected-pass', 'failure', 'known-failure', 'compiled')"

Rows rows_read(Sql sql, Arena *arena);

// Oldest first, from a statement that gives the newest first.
Points points_read(Sql sql, Arena *arena);
#define POINT_COLUMNS \
  "id, run AS started, outcome, status, median_ms, prompt_ms, token_ms, max_abs_error"

// To follow SELECT, in a statement that is bound to a Trial.
#define SERIES_OF_TRIAL \
  "series FROM series WHERE model = :model AND target = :target AND \"case\" = ifnull(:case, '')"

#define NEWEST_RUN "(SELECT run FROM runs WHERE baseline IS NULL ORDER BY run DESC LIMIT 1)"

// Fills `counts` from a statement that gives the columns `choice` and `count`.
void tallies_read(Sql sql, Arena *arena, const char *(*choice)(int), int64_t *counts);
