// Writes the entry function: constants and sizes first, then the live nodes in order. Values and
// locations are named after the model.
#include "gen/graph/lowering.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION "forward"

struct Lowering {
  Graph *graph;
  Text prologue, body;
  const char **values;  // For each node that has been lowered.
  Map sizes;            // Likewise for sizes, by their handles, since they share their operands.
  Map names;            // How often each name was asked for.
  Map defined;          // The name of each definition in the prologue.
  Map counts;           // How often each kind of op was lowered.
};

Graph *lowering_graph(const Lowering *lowering) { return lowering->graph; }

// Bodies use %0, %in0 and %out, so a name like those gets an underscore. '-' is kept for repeated
// names.
static const char *new_name(Lowering *lowering, const char *wanted) {
  Arena *arena = lowering->graph->arena;
  bool is_reserved = !isalpha((unsigned char)wanted[0]) || strcmp(wanted, "out") == 0 ||
                     (strncmp(wanted, "in", 2) == 0 && isdigit((unsigned char)wanted[2]));
  char *name = arena_printf(arena, "%%%s%s", is_reserved ? "_" : "", wanted);
  for (char *c = name + 1; *c; c++)
    if (!isalnum((unsigned char)*c) && *c != '.') *c = '_';
  size_t count = ++map_entry(&lowering->names, name)->number;
  return count == 1 ? name : arena_printf(arena, "%s-%zu", name, count);
}

static void write_location(Text *text, const char *name) {
  text_puts(text, " loc(\"");
  for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
    if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
      text_printf(text, "\\%02X", *c);
    else
      text_append(text, c, 1);
  }
  text_puts(text, "\")");
}

// Defines a value in the prologue, once.
static const char *define(Lowering *lowering, const char *wanted_name, const char *definition) {
  const char *name = map_get(&lowering->defined, definition);
  if (name) return name;
  name = new_name(lowering, wanted_name);
  map_set(&lowering->defined, definition, name);
  text_printf(&lowering->prologue, "  %s = %s", name, definition);
  write_location(&lowering->prologue, wanted_name);
  text_puts(&lowering->prologue, "\n");
  return name;
}

static const char *define_constant(Lowering *lowering, const char *literal, const char *type) {
  Arena *arena = lowering->graph->arena;
  bool is_index = strcmp(type, "index") == 0, is_negative = literal[0] == '-';
  return define(lowering,
                arena_printf(arena, "c%s%s%s%s", is_negative ? "_minus_" : "",
                             literal + is_negative, is_index ? "" : "_", is_index ? "" : type),
                arena_printf(arena, "arith.constant %s : %s", literal, type));
}

const char *lowering_literal(Lowering *lowering, DType dtype, double value) {
  Arena *arena = lowering->graph->arena;
  uint64_t bits = 0;
  dtype_store_f64(dtype, &bits, 0, isnan(value) ? NAN : value);
  value = dtype_load_f64(dtype, &bits, 0);
  if (!isfinite(value)) return arena_printf(arena, "0x%" PRIX64, bits);
  char digits[32];
  for (int precision = 6; precision <= 17; precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, value);
    if (dtype_round(dtype, strtod(digits, NULL)) == value) break;
  }
  // MLIR wants a point in every float.
  int whole = (int)strcspn(digits, ".e");
  return arena_printf(arena, "%.*s%s%s", whole, digits, digits[whole] == '.' ? "" : ".0",
                      digits + whole);
}

const char *lowering_integer(Lowering *lowering, DType dtype, int64_t value) {
  if (dtype_info(dtype)->is_float) return lowering_number(lowering, dtype, (double)value);
  const char *literal = arena_printf(lowering->graph->arena, "%" PRId64, cell_wrap(dtype, value));
  return define_constant(lowering, literal, dtype_info(dtype)->mlir);
}

const char *lowering_number(Lowering *lowering, DType dtype, double value) {
  if (!dtype_info(dtype)->is_float)
    return lowering_integer(lowering, dtype, dtype_load_i64(DTYPE_F64, &value, 0));
  return define_constant(lowering, lowering_literal(lowering, dtype, value),
                         dtype_info(dtype)->mlir);
}

static const char *define_arithmetic(Lowering *lowering, const char *name, SizeKind kind,
                                     const char *a, const char *b) {
  static const char *const operations[] = {
      [SIZE_ADD] = "addi",     [SIZE_MULTIPLY] = "muli", [SIZE_DIVIDE] = "floordivsi",
      [SIZE_LESSER] = "minsi", [SIZE_GREATER] = "maxsi",
  };
  return define(
      lowering, name,
      arena_printf(lowering->graph->arena, "arith.%s %s, %s : index", operations[kind], a, b));
}

// "batch_times_4", for a size that is `size_describe`d as "4*batch".
static const char *size_name(const Graph *graph, Size size, int depth_left) {
  if (size_is_static(size)) return size_describe(graph, size);
  static const char *const words[] = {
      [SIZE_ADD] = "plus",   [SIZE_MULTIPLY] = "times", [SIZE_DIVIDE] = "over",
      [SIZE_LESSER] = "min", [SIZE_GREATER] = "max",
  };
  SizeStep step = size_step(graph, size);
  if (step.symbol) return step.symbol;
  if (depth_left == 0) return "size";
  bool swaps = step.kind == SIZE_MULTIPLY && size_is_static(step.a);
  return arena_printf(graph->arena, "%s_%s_%s",
                      size_name(graph, swaps ? step.b : step.a, depth_left - 1), words[step.kind],
                      size_name(graph, swaps ? step.a : step.b, depth_left - 1));
}

static const char *define_dimension(Lowering *lowering, const Node *input, size_t axis) {
  Graph *graph = lowering->graph;
  const char *index = lowering_size(lowering, (Size)axis);
  return define(lowering, size_name(graph, input->shape.dims[axis], SIZE_SPELT_DEPTH),
                arena_printf(graph->arena, "tensor.dim %s, %s : %s", lowering->values[input->index],
                             index, lowering_type_of(lowering, input)));
}

static const char *define_symbol(Lowering *lowering, const char *symbol) {
  Graph *graph = lowering->graph;
  size_t input, axis;
  if (!size_find_origin(graph, symbol, &input, &axis))
    return graph_fail(graph, "the size %s follows from no input", symbol)->name;
  DimRule rule = size_rule(graph, graph->inputs[input]->shape.dims[axis]);
  const char *value = define_dimension(lowering, graph->inputs[input], axis);
  if (rule.offset) {
    const char *name = rule.scale == 1 ? symbol : arena_printf(graph->arena, "%s_scaled", symbol);
    value =
        define_arithmetic(lowering, name, SIZE_ADD, value, lowering_size(lowering, -rule.offset));
  }
  if (rule.scale == 1) return value;
  return define_arithmetic(lowering, symbol, SIZE_DIVIDE, value,
                           lowering_size(lowering, rule.scale));
}

const char *lowering_cell(Lowering *lowering, DType dtype, Cell value) {
  return dtype_info(dtype)->is_float ? lowering_number(lowering, dtype, value.real)
                                     : lowering_integer(lowering, dtype, value.integer);
}

const char *lowering_size(Lowering *lowering, Size size) {
  Graph *graph = lowering->graph;
  if (size_is_static(size)) return define_constant(lowering, size_describe(graph, size), "index");
  SizeStep step = size_step(graph, size);
  if (step.symbol) return define_symbol(lowering, step.symbol);
  const char *key = arena_printf(graph->arena, "%" PRId64, size);
  if (!map_get(&lowering->sizes, key)) {
    const char *a = lowering_size(lowering, step.a), *b = lowering_size(lowering, step.b);
    const char *name =
        define_arithmetic(lowering, size_name(graph, size, SIZE_SPELT_DEPTH), step.kind, a, b);
    map_set(&lowering->sizes, key, name);
  }
  return map_get(&lowering->sizes, key);
}

static const char *mixed_size(Lowering *lowering, Size size) {
  return size_is_static(size) ? size_describe(lowering->graph, size)
                              : lowering_size(lowering, size);
}

const char *lowering_size_list(Lowering *lowering, const Size *sizes, size_t count) {
  Text text = {0};
  for (size_t i = 0; i < count; i++)
    text_printf(&text, "%s%s", i ? ", " : "", mixed_size(lowering, sizes[i]));
  return text_finish(&text, lowering->graph->arena);
}

const char *lowering_type(Lowering *lowering, DType dtype, const Shape *shape) {
  Text text = {0};
  text_puts(&text, "tensor<");
  for (size_t i = 0; i < shape->rank; i++) {
    if (size_is_static(shape->dims[i]))
      text_printf(&text, "%" PRId64 "x", shape->dims[i]);
    else
      text_puts(&text, "?x");
  }
  text_printf(&text, "%s>", dtype_info(dtype)->mlir);
  return text_finish(&text, lowering->graph->arena);
}

const char *lowering_type_of(Lowering *lowering, const Node *node) {
  return lowering_type(lowering, node->dtype, &node->shape);
}

const char *lowering_emit(Lowering *lowering, const Node *node, const char *role,
                          const char *format, ...) {
  const char *name =
      new_name(lowering,
               role ? arena_printf(lowering->graph->arena, "%s.%s", node->name, role) : node->name);
  text_printf(&lowering->body, "  %s = ", name);
  va_list args;
  va_start(args, format);
  text_vprintf(&lowering->body, format, args);
  va_end(args);
  write_location(&lowering->body, node->name);
  text_puts(&lowering->body, "\n");
  return name;
}

// Tensors of one type share a tensor.empty, as they would after CSE.
const char *lowering_empty(Lowering *lowering, const Node *node) {
  Text text = {0};
  text_puts(&text, "tensor.empty(");
  for (size_t i = 0, written = 0; i < node->shape.rank; i++) {
    Size size = node->shape.dims[i];
    if (!size_is_static(size))
      text_printf(&text, "%s%s", written++ ? ", " : "", lowering_size(lowering, size));
  }
  text_printf(&text, ") : %s", lowering_type_of(lowering, node));
  return define(lowering, "empty", text_finish(&text, lowering->graph->arena));
}

const char *lowering_filled(Lowering *lowering, const Node *node, const char *fill) {
  const char *type = lowering_type_of(lowering, node), *empty = lowering_empty(lowering, node);
  return lowering_emit(lowering, node, "init", "linalg.fill ins(%s : %s) outs(%s : %s) -> %s", fill,
                       dtype_info(node->dtype)->mlir, empty, type, type);
}

// ---- Temporaries and loops

// The attribute of a temporary is a Temporary.
static const Op temporary_op = {.name = "temporary"};

typedef struct {
  const char *value;
  const char *after_loop;  // Its name once the loop that carries it has ended.
} Temporary;

const Node *lowering_temporary(Lowering *lowering, const Node *node, const char *role, DType dtype,
                               Shape shape) {
  Arena *arena = lowering->graph->arena;
  Node temporary = {&temporary_op, dtype, shape,
                    .attributes = arena_alloc(arena, 1, sizeof(Temporary)),
                    .name = arena_printf(arena, "%s.%s", node->name, role)};
  return arena_copy(arena, &temporary, 1, sizeof temporary);
}

void lowering_bind(const Node *temporary, const char *value) {
  ((Temporary *)temporary->attributes)->value = value;
}

const char *lowering_bit_count(Lowering *lowering, Size size) {
  Arena *arena = lowering->graph->arena;
  if (size_is_static(size))
    return lowering_size(lowering, size ? 64 - __builtin_clzll((uint64_t)size) : 0);
  const char *word = define(
      lowering, "size",
      arena_printf(arena, "arith.index_cast %s : index to i64", lowering_size(lowering, size)));
  const char *zeros =
      define(lowering, "leading_zeros", arena_printf(arena, "math.ctlz %s : i64", word));
  const char *bits = define(lowering, "bits",
                            arena_printf(arena, "arith.subi %s, %s : i64",
                                         lowering_integer(lowering, DTYPE_I64, 64), zeros));
  return define(lowering, "bit_count",
                arena_printf(arena, "arith.index_cast %s : i64 to index", bits));
}

const char *lowering_begin_loop(Lowering *lowering, const Node *carried, const char *count) {
  Temporary *temporary = (Temporary *)carried->attributes;
  const char *counter = new_name(lowering, "step"), *inside = new_name(lowering, "carried");
  const char *zero = lowering_size(lowering, 0), *one = lowering_size(lowering, 1);
  temporary->after_loop = new_name(lowering, carried->name);
  text_printf(&lowering->body,
              "  %s = scf.for %s = %s to %s step %s iter_args(%s = %s) -> (%s) {\n",
              temporary->after_loop, counter, zero, count, one, inside, temporary->value,
              lowering_type_of(lowering, carried));
  temporary->value = inside;
  return counter;
}

// Upstream's bufferization wants a loop to yield the buffer that it was given, so the next value is
// inserted over the whole of the old one. Canonicalization removes that step.
void lowering_end_loop(Lowering *lowering, const Node *carried, const char *next) {
  static const Size zeros[MAX_RANK], ones[MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
  Temporary *temporary = (Temporary *)carried->attributes;
  const char *type = lowering_type_of(lowering, carried);
  size_t rank = carried->shape.rank;
  const char *sizes = lowering_size_list(lowering, carried->shape.dims, rank);
  next = lowering_emit(lowering, carried, "next",
                       "tensor.insert_slice %s into %s[%s] [%s] [%s] : %s into %s", next,
                       temporary->value, lowering_size_list(lowering, zeros, rank), sizes,
                       lowering_size_list(lowering, ones, rank), type, type);
  text_printf(&lowering->body, "  scf.yield %s : %s\n  }", next, type);
  write_location(&lowering->body, carried->name);
  text_puts(&lowering->body, "\n");
  temporary->value = temporary->after_loop;
}

// ---- The function

static bool has_no_elements(const Node *node) {
  for (size_t i = 0; i < node->shape.rank; i++)
    if (node->shape.dims[i] == 0) return true;
  return false;
}

const char *lowering_value(Lowering *lowering, const Node *node) {
  if (node->op == &temporary_op) return ((const Temporary *)node->attributes)->value;
  const char **value = &lowering->values[node->index];
  if (*value) return *value;
  map_entry(&lowering->counts, node->kind)->number++;
  *value = has_no_elements(node) ? lowering_empty(lowering, node) : node->op->lower(lowering, node);
  return *value;
}

static void write_argument(Lowering *lowering, const Node *node, Text *arguments) {
  const char *name = lowering->values[node->index] = new_name(lowering, node->name);
  text_printf(arguments, "%s\n    %s: %s", arguments->size ? "," : "", name,
              lowering_type_of(lowering, node));
  write_location(arguments, node->name);
}

static Bytes write_function(Lowering *lowering, const bool *live) {
  const Graph *graph = lowering->graph;
  Text arguments = {0}, results = {0}, types = {0}, function = {0};
  for (size_t i = 0; i < graph->input_count; i++)
    write_argument(lowering, graph->inputs[i], &arguments);
  for (size_t i = 0; i < graph->node_count; i++)
    if (live[i] && graph->nodes[i]->op == &weight_op)
      write_argument(lowering, graph->nodes[i], &arguments);
  for (size_t i = 0; i < graph->node_count; i++)
    if (live[i] && !graph->nodes[i]->op->element) lowering_value(lowering, graph->nodes[i]);
  for (size_t i = 0; i < graph->output_count; i++) {
    const Node *node = graph->outputs[i].node;
    text_printf(&results, "%s%s", i ? ", " : "", lowering_value(lowering, node));
    text_printf(&types, "%s%s", i ? ", " : "", lowering_type_of(lowering, node));
  }

  Arena *arena = graph->arena;
  const char *result_types = text_finish(&types, arena);
  text_printf(&function, "func.func @" FUNCTION "(%s\n) -> (%s) {\n%s\n%s  return %s : %s\n}\n",
              text_finish(&arguments, arena), result_types, text_string(&lowering->prologue),
              text_string(&lowering->body), text_finish(&results, arena), result_types);
  text_free(&lowering->prologue);
  text_free(&lowering->body);
  return bytes_of_string(text_finish(&function, arena));
}

static Port port_of(const Graph *graph, const char *name, const Node *node) {
  Port port = {name, node->dtype, node->shape};
  for (size_t i = 0; i < port.shape.rank; i++) {
    port.rules[i] = size_rule(graph, port.shape.dims[i]);
    if (!size_is_static(port.shape.dims[i])) port.shape.dims[i] = DIM_DYNAMIC;
  }
  return port;
}

static json_t *json_of_counts(const Map *counts) {
  json_t *object = json_object();
  for (size_t i = 0; i < counts->count; i++)
    json_object_set_new(object, counts->entries[i].key,
                        json_integer((json_int_t)counts->entries[i].number));
  return object;
}

Error *graph_lower(Graph *graph, Artifact *artifact) {
  if (!graph->output_count) graph_fail(graph, "the model has no outputs");
  if (graph->error) return graph_check(graph);
  Arena *arena = graph->arena;
  const bool *live = graph_find_live(graph, arena);
  Lowering lowering = {
      .graph = graph,
      .values = arena_alloc(arena, graph->node_count, sizeof(const char *)),
      .sizes = {arena},
      .names = {arena},
      .defined = {arena},
      .counts = {arena},
  };
  artifact->function = FUNCTION;
  artifact->ir = write_function(&lowering, live);
  artifact->constraints = graph->constraints;
  if (!artifact->provenance) artifact->provenance = json_in_arena(arena, json_object());
  json_object_set_new(artifact->provenance, "lowered", json_of_counts(&lowering.counts));

  for (size_t i = 0; i < graph->input_count; i++)
    *ARENA_PUSH(arena, artifact->inputs, artifact->input_count) =
        port_of(graph, graph->inputs[i]->name, graph->inputs[i]);
  for (size_t i = 0; i < graph->output_count; i++)
    *ARENA_PUSH(arena, artifact->outputs, artifact->output_count) =
        port_of(graph, graph->outputs[i].name, graph->outputs[i].node);
  for (size_t i = 0; i < graph->node_count; i++) {
    const Node *node = graph->nodes[i];
    if (live[i] && node->op == &weight_op)
      *ARENA_PUSH(arena, artifact->weights, artifact->weight_count) =
          (Weight){node->name, *(const Tensor *)node->attributes};
  }
  return graph_check(graph);
}
