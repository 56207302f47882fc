// Tables on stdout, aligned by the width that a terminal gives each character.
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <utf8proc.h>

#include "cli/output.h"

void table_add_row(Table *table, const char *const *cells) {
  for (size_t i = 0; table->layout[i]; i++) {
    const char *cell = output_safe(table->arena, cells[i] ? cells[i] : "");
    *ARENA_PUSH(table->arena, table->cells.items, table->cells.count) = cell;
  }
}

static int display_width(const char *text) {
  int width = 0;
  while (*text) {
    utf8proc_int32_t code_point;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, -1, &code_point);
    width += size > 0 ? utf8proc_charwidth(code_point) : 1;
    text += size > 0 ? size : 1;
  }
  return width;
}

void table_print(const Table *table) {
  size_t column_count = strlen(table->layout);
  int *widths = arena_alloc(table->arena, column_count, sizeof *widths);
  for (size_t i = 0; i < table->cells.count; i++)
    widths[i % column_count] = MAX(widths[i % column_count], display_width(table->cells.items[i]));

  int pending_spaces = 0;  // Printed only before more text, so that no line ends with spaces.
  for (size_t i = 0; i < table->cells.count; i++) {
    size_t column = i % column_count;
    const char *cell = table->cells.items[i];
    int padding = widths[column] - display_width(cell);
    int before = table->layout[column] == 'r' ? padding : 0;
    if (*cell) printf("%*s%s", pending_spaces + before, "", cell);
    pending_spaces = (*cell ? padding - before : pending_spaces + padding) + 2;
    if (column + 1 < column_count) continue;
    putchar('\n');
    pending_spaces = 0;
  }
}
