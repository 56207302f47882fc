// SQLite, for the files of this folder.
//
// After the first fault, statements do nothing and queries find nothing, until results_take_fault
// returns it. So a transaction is written as a plain list of statements, and checked once at its
// end.
#pragma once

#include <sqlite3.h>

#include "nightly/history/results.h"

typedef struct {
  int type;  // SQLITE_INTEGER, SQLITE_FLOAT or SQLITE_TEXT. 0 ends a list.
  int64_t integer;
  double number;
  const char *text;
} SqlValue;

static inline SqlValue sql_int(int64_t value) {
  return (SqlValue){SQLITE_INTEGER, .integer = value};
}
static inline SqlValue sql_real(double value) { return (SqlValue){SQLITE_FLOAT, .number = value}; }
static inline SqlValue sql_text(const char *value) {
  return (SqlValue){SQLITE_TEXT, .text = value};
}

// A statement that is ready to run: `SQL(results, "... WHERE run = ?1", sql_int(run))`. Its text
// must be a string literal, since prepared statements are cached by its address. Strings are
// borrowed.
typedef struct {
  Results *results;
  sqlite3_stmt *statement;
} Sql;

#define SQL(results, text, ...) \
  sql_prepare(results, "" text, (const SqlValue[]){{0}, ##__VA_ARGS__, {0}} + 1)
Sql sql_prepare(Results *results, const char *text, const SqlValue *values);

// Binds each `:name` in the statement to that member of `base`. In the text, these must come after
// any `?1`.
Sql sql_bind(Sql sql, Arena *arena, const Field *fields, const void *base);

// Each of these runs the statement.
void sql_run(Sql sql);
int64_t sql_integer(Sql sql);  // From its first row, or 0.

// A struct of `size` bytes for each row, with the columns that are named in `fields`.
void *sql_rows(Sql sql, Arena *arena, const Field *fields, size_t size, size_t *out_count);
void *sql_row(Sql sql, Arena *arena, const Field *fields, size_t size);  // NULL if there is none.

// Takes `err`, which may be NULL. The first fault is the one that is kept.
void results_fail(Results *results, Error *err);

// Begins a transaction, waiting for other writers. results_end_write commits it or, after a fault,
// rolls it back and returns the fault.
void results_begin_write(Results *results);
MUST_CHECK Error *results_end_write(Results *results);
