// What commands print with: JSON, tables and progress.
#pragma once

#include "cli/command.h"

// Adds `members`, an object that it releases, to the one document that --json prints.
void output_json(Invocation *call, json_t *members);

// Prints "tank: message" on stderr, adds the message to the document's "error", raises the exit
// status to that of its code, and frees it. NULL does nothing.
void output_error(Invocation *call, Error *err);

// Bad input outranks a failure, which outranks a fault of the environment.
void raise_status(Invocation *call, ExitStatus status);

// Prints the document, if it is wanted and has not been printed, and flushes stdout.
MUST_CHECK Error *output_finish(Invocation *call);

// `text` with control characters and stray bytes made visible, so that it cannot send escape
// sequences to the terminal. The first keeps it to one line; the second keeps its line breaks and
// tabs.
const char *output_safe(Arena *arena, const char *text);
const char *output_safe_lines(Arena *arena, const char *text);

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
