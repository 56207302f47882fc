// SHARK's all_models.csv. It has no header, and a row for each model and framework.
#include <ctype.h>
#include <string.h>

#include "nightly/job/expectation.h"
#include "tank/artifact/outline.h"
#include "tank/base/text.h"

enum {
  COLUMN_NAME = 0,
  COLUMN_FRAMEWORK = 2,
  COLUMN_XFAIL_CPU = 7,
  COLUMN_XFAIL_CUDA,
  COLUMN_XFAIL_VULKAN,
  COLUMN_REASON,
  COLUMN_COUNT = 12,
};

// SHARK ran IREE on each. We have no back end for CUDA, so that is a command target, by its name.
static const struct {
  size_t column;
  Expectation where;
} xfails[] = {
    {COLUMN_XFAIL_CPU, {.backend = "iree-cpu"}},
    {COLUMN_XFAIL_CUDA, {.target = "*cuda*"}},
    {COLUMN_XFAIL_VULKAN, {.backend = "iree-vulkan"}},
};

typedef struct {
  Arena *arena;
  const char *at;
  size_t line;
} Reader;

static Error *read_cell(Reader *reader, const char **out_cell) {
  Text cell = {0};
  reader->at += strspn(reader->at, " \t");
  bool is_quoted = *reader->at == '"';
  const char *at = reader->at + is_quoted;
  for (; *at && (is_quoted || !strchr(",\r\n", *at)); at++) {
    if (is_quoted && *at == '"') {
      is_quoted = at[1] == '"';  // Doubled, it stands for itself.
      if (!is_quoted) continue;
      at++;
    }
    reader->line += *at == '\n';
    text_append(&cell, at, 1);
  }
  while (cell.size && isspace((unsigned char)cell.data[cell.size - 1])) cell.data[--cell.size] = 0;
  reader->at = at;
  *out_cell = text_finish(&cell, reader->arena);
  return is_quoted ? error_new(ERROR_INPUT, "a quote is never closed") : NULL;
}

// The count is that of the cells up to the last one with anything in it.
static Error *read_row(Reader *reader, const char *cells[COLUMN_COUNT], size_t *out_count) {
  *out_count = 0;
  for (size_t column = 0;; column++, reader->at++) {
    const char *cell;
    Error *err = read_cell(reader, &cell);
    if (err) return err;
    if (column < COLUMN_COUNT) cells[column] = cell;
    if (*cell) *out_count = column + 1;
    if (*reader->at != ',') break;
  }
  reader->at += *reader->at == '\r';
  reader->at += *reader->at == '\n';
  reader->line++;
  return NULL;
}

static Error *add_row(Arena *arena, const char *const *cells, size_t count, Expectations *all) {
  if (count <= COLUMN_XFAIL_VULKAN || count > COLUMN_COUNT)
    return error_new(ERROR_INPUT, "a row has %zu cells; SHARK's have %d, with commas between",
                     count, COLUMN_COUNT);
  char *folder = arena_printf(arena, "%s_%s", cells[COLUMN_NAME], cells[COLUMN_FRAMEWORK]);
  for (char *slash; (slash = strchr(folder, '/'));) *slash = '_';
  Error *err = artifact_check_name(folder);
  for (size_t i = 0; !err && i < COUNT_OF(xfails); i++) {
    const char *cell = cells[xfails[i].column];
    if (strcasecmp(cell, "false") == 0) continue;
    if (strcasecmp(cell, "true") != 0)
      return error_new(ERROR_INPUT, "cell %zu is \"%s\", not True or False", xfails[i].column + 1,
                       cell);
    Expectation *entry = ARENA_PUSH(arena, all->items, all->count);
    *entry = xfails[i].where;
    entry->model = arena_printf(arena, "%s?(_BS*)", folder);  // Of any batch size.
    entry->status_text = "fail";
    bool has_reason = count > COLUMN_REASON && *cells[COLUMN_REASON];
    entry->reason = has_reason ? cells[COLUMN_REASON] : "SHARK expects it to fail.";
  }
  return err;
}

Error *expectations_parse_shark(Arena *arena, const char *name, Bytes csv,
                                Expectations *out_expectations) {
  csv = bytes_without_bom(csv);
  Reader reader = {arena, arena_strndup(arena, (const char *)csv.data, csv.size), 1};
  if (strlen(reader.at) != csv.size || !json_in_arena(arena, json_string(reader.at)))
    return error_new(ERROR_INPUT, "%s is not UTF-8 text; save the file as UTF-8", name);
  if (!reader.at[strspn(reader.at, " \t\r\n")]) return error_new(ERROR_INPUT, "%s is empty", name);
  Expectations all = {0};
  while (*reader.at) {
    const char *cells[COLUMN_COUNT] = {0};
    size_t count, line = reader.line;
    Error *err = read_row(&reader, cells, &count)
                     ?: count ? add_row(arena, cells, count, &all)
                              : NULL;
    if (err) return error_prefix(err, "%s:%zu", name, line);
  }
  *out_expectations = all;
  return NULL;
}
