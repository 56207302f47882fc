#include "gen/pt2/symbols.h"

#include <stdlib.h>
#include <string.h>

#include "tank/base/map.h"
#include "tank/base/text.h"

typedef struct {
  const Export *export;
  InputTypes types;
  Map symbols;  // By the archive's names for them.
} Reader;

static bool skip(const char **cursor, const char *prefix) {
  if (strncmp(*cursor, prefix, strlen(prefix)) != 0) return false;
  *cursor += strlen(prefix);
  return true;
}

// Reads a small integer and what must follow it.
static bool read_integer(const char **cursor, const char *suffix, int64_t *out_integer) {
  char *end;
  *out_integer = strtoll(*cursor, &end, 10);
  *cursor = end;
  return *out_integer >= -INT32_MAX && *out_integer <= INT32_MAX && skip(cursor, suffix);
}

// A size in sympy's notation, if it is linear in one symbol. PyTorch writes a term's number first,
// and a sum's last: "Add(Mul(Integer(2), Symbol('s7', positive=True, integer=True)), Integer(1))".
static const char *parse_linear(Arena *arena, const char *text, Extent *extent) {
  Extent found = {.scale = 1};
  bool is_sum = skip(&text, "Add("), is_product = skip(&text, "Mul(Integer(");
  if ((is_product && !read_integer(&text, "), ", &found.scale)) || !skip(&text, "Symbol('"))
    return NULL;
  const char *name = arena_strndup(arena, text, strcspn(text, "'"));
  text += strcspn(text, ")");
  if (!skip(&text, is_product ? "))" : ")")) return NULL;
  if (is_sum && !(skip(&text, ", Integer(") && read_integer(&text, "))", &found.offset)))
    return NULL;
  if (*text || found.scale < 1) return NULL;
  *extent = found;
  return name;
}

static int64_t bound(const json_t *range, const char *key, int64_t fallback) {
  const json_t *value = json_at(range, key);
  json_int_t number = json_integer_value(value);
  return json_is_integer(value) && number >= 0 && number < SIZE_LIMIT ? number : fallback;
}

// A size that is not linear becomes a symbol of its own.
static Extent read_extent(Reader *reader, const char *expression, int64_t hint, const char *name) {
  Arena *arena = reader->export->arena;
  InputTypes *types = &reader->types;
  Extent extent = {.scale = 1};
  const char *key = parse_linear(arena, expression, &extent);
  if (!key) key = expression;
  if ((extent.symbol = map_get(&reader->symbols, key))) return extent;
  const json_t *range = json_object_get(json_at(reader->export->program, "range_constraints"), key);
  Symbol symbol = {
      .name = extent.scale == 1 && extent.offset == 0 ? name : key,
      .hint = (hint - extent.offset) / extent.scale,
      .min = bound(range, "min_val", 1),
      .max = bound(range, "max_val", SIZE_LIMIT),
      .fixed = true,
  };
  // PyTorch traces as if every size were 2 or more, and then lets 0 and 1 through.
  if (symbol.min == 2) symbol.min = 0;
  extent.symbol = arena_copy(arena, &symbol, 1, sizeof symbol);
  map_set(&reader->symbols, key, extent.symbol);
  *ARENA_PUSH(arena, types->symbols, types->symbol_count) = extent.symbol;
  return extent;
}

static Error *read_input(Reader *reader, const char *name, InputType *type) {
  const json_t *declared = declared_tensor(reader->export->graph, name);
  StorageView view;
  Error *err = declared_view(declared, &view);
  if (err || (err = shape_check(&view.shape, view.dtype)))
    return error_wrap(err, "the input %s", name);
  *type = (InputType){name, view.dtype, view.shape.rank};
  for (size_t axis = 0; axis < type->rank; axis++) {
    const char *expression =
        json_text_at(json_array_get(json_at(declared, "sizes"), axis), "as_expr.expr_str");
    const char *label = arena_printf(reader->export->arena, "%s_dim%zu", name, axis);
    type->extents[axis] = *expression
                              ? read_extent(reader, expression, view.shape.dims[axis], label)
                              : (Extent){.offset = view.shape.dims[axis]};
  }
  return NULL;
}

// ---- Guards. With Dim.AUTO, sizes that must be equal get two symbols and a line of Python.

// Reads "L['batch']['ids'].size()[1]", which is axis 1 of the input batch_ids.
static Symbol *parse_guarded(const Reader *reader, const char **cursor) {
  if (!skip(cursor, "L")) return NULL;
  Text path = {0};
  while (skip(cursor, "['") || skip(cursor, "[")) {
    size_t length = strcspn(*cursor, "']");
    text_printf(&path, "%s%.*s", path.size ? "_" : "", (int)length, *cursor);
    *cursor += length + strspn(*cursor + length, "']");
  }
  const char *name = text_finish(&path, reader->export->arena);
  int64_t axis;
  if (!skip(cursor, ".size()[") || !read_integer(cursor, "]", &axis)) return NULL;
  for (size_t i = 0; i < reader->export->input_count; i++) {
    const InputType *type = &reader->types.inputs[i];
    if (strcasecmp(type->name, name) != 0 || (size_t)axis >= type->rank) continue;
    const Extent *extent = &type->extents[axis];
    return extent->scale == 1 && extent->offset == 0 ? extent->symbol : NULL;
  }
  return NULL;
}

static void merge(Reader *reader, Symbol *a, Symbol *b) {
  InputTypes *types = &reader->types;
  int64_t min = a->min > b->min ? a->min : b->min, max = a->max < b->max ? a->max : b->max;
  size_t count = 0;
  Symbol *kept = NULL;
  for (size_t i = 0; i < types->symbol_count; i++) {
    Symbol *symbol = types->symbols[i];
    if ((symbol == a || symbol == b) && kept) continue;
    if (symbol == a || symbol == b) kept = symbol;
    types->symbols[count++] = symbol;
  }
  if (!kept) return;
  types->symbol_count = count;
  kept->min = min;
  kept->max = max;
  for (size_t i = 0; i < reader->export->input_count; i++)
    for (Extent *extent = types->inputs[i].extents; extent < types->inputs[i].extents + MAX_RANK;
         extent++)
      if (extent->symbol == a || extent->symbol == b) extent->symbol = kept;
}

static void apply_guard(Reader *reader, const char *guard) {
  Symbol *a = parse_guarded(reader, &guard);
  if (!a || !skip(&guard, " == ")) return;
  Symbol *b = parse_guarded(reader, &guard);
  if (b && !*guard && a != b && a->hint == b->hint) merge(reader, a, b);
}

Error *input_types_read(const Export *export, InputTypes *out_types) {
  Reader reader = {export, .symbols = {export->arena}};
  InputType *type = reader.types.inputs =
      arena_alloc(export->arena, export->input_count, sizeof *type);
  for (size_t i = 0; i < export->slot_count; i++) {
    if (export->slots[i].kind != SLOT_INPUT) continue;
    Error *err = read_input(&reader, export->slots[i].name, type++);
    if (err) return err;
  }
  size_t i;
  const json_t *guard;
  json_array_foreach (json_at(export->program, "guards_code"), i, guard) {
    if (json_is_string(guard)) apply_guard(&reader, json_string_value(guard));
  }
  *out_types = reader.types;
  return NULL;
}

Shape input_type_shape(Graph *graph, const InputType *type) {
  Shape shape = {type->rank};
  for (size_t axis = 0; axis < type->rank; axis++) {
    const Extent *extent = &type->extents[axis];
    const Symbol *symbol = extent->symbol;
    Size base = 0;
    if (symbol)
      base =
          symbol->fixed ? symbol->hint : size_symbol(graph, symbol->name, symbol->min, symbol->max);
    shape.dims[axis] = size_add(graph, size_multiply(graph, extent->scale, base), extent->offset);
  }
  return shape;
}
