// What commands print with: JSON, tables and progress.
#pragma once

#include "cli/command.h"

// Prints `document` on stdout and releases it.
void output_json(json_t *document);

// Prints "tank: message" on stderr and frees the error. Returns the exit status for its code.
ExitStatus output_error(Error *err);

// `text` with control characters made visible, so that it cannot drive the terminal.
const char *output_safe(Arena *arena, const char *text);

// Columns as wide as their contents.
//
//     Table table = {.arena = arena, .layout = "llr"};
//     table_row(&table, "MODEL", "CASE", "TIME");
typedef struct {
  Arena *arena;
  const char *layout;  // For each column, 'l' or 'r': the side to which it is aligned.
  Words cells;
} Table;

#define table_row(table, ...) table_add_row(table, (const char *const[]){__VA_ARGS__})
void table_add_row(Table *table, const char *const *cells);
void table_print(const Table *table);

// Reports on stderr: with a bar on a terminal, and otherwise with a plain line now and then.
Progress *output_progress(Arena *arena);
