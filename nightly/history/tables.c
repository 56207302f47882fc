#include "nightly/history/tables.h"

typedef struct {
  int choice;
  int64_t count;
} Tally;

void tallies_read(Sql sql, Arena *arena, const char *(*choice)(int), int64_t *counts) {
  const Field fields[] = {
      {FIELD("choice", CHOICE, Tally, choice), .choice = choice},
      {FIELD("count", INTEGER, Tally, count)},
      {0},
  };
  size_t count;
  const Tally *tallies = sql_rows(sql, arena, fields, sizeof(Tally), &count);
  for (size_t i = 0; i < count; i++) counts[tallies[i].choice] = tallies[i].count;
}

Rows rows_read(Sql sql, Arena *arena) {
  Rows rows;
  rows.items = sql_rows(sql, arena, row_fields, sizeof(Row), &rows.count);
  return rows;
}

Points points_read(Sql sql, Arena *arena) {
  Points points;
  points.items = sql_rows(sql, arena, point_fields, sizeof(Point), &points.count);
  for (size_t i = 0; i < points.count / 2; i++) {
    Point newer = points.items[i];
    points.items[i] = points.items[points.count - 1 - i];
    points.items[points.count - 1 - i] = newer;
  }
  return points;
}
