// Formulas are our own text, so a malformed one is a bug and not an error.
#include "gen/pt2/formula.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  Call *call;
  const char *cursor;
  const Node *const *nodes;
  Argument steps[16];
  size_t step_count;
} Parser;

// Where one symbol starts another, the longer comes first.
static const struct {
  const char *symbol;
  int tightness;
  Scalar scalar;
} operators[] = {
    {"|", 1, SCALAR_OR},  {"^", 1, SCALAR_XOR},       {"&", 2, SCALAR_AND}, {"==", 3, SCALAR_EQ},
    {"!=", 3, SCALAR_NE}, {"<=", 3, SCALAR_LE},       {">=", 3, SCALAR_GE}, {"<", 3, SCALAR_LT},
    {">", 3, SCALAR_GT},  {"+", 4, SCALAR_ADD},       {"-", 4, SCALAR_SUB}, {"*", 5, SCALAR_MUL},
    {"/", 5, SCALAR_DIV}, {"%", 5, SCALAR_REMAINDER},
};

static bool accept(Parser *parser, const char *symbol) {
  parser->cursor += strspn(parser->cursor, " ");
  if (strncmp(parser->cursor, symbol, strlen(symbol)) != 0) return false;
  parser->cursor += strlen(symbol);
  return true;
}

static bool is_one(const Value *value) {
  return value_is_constant(value) && value_constant(value) == 1;
}

static Value *apply(Parser *parser, Scalar scalar, Value **operands, size_t count) {
  Graph *graph = parser->call->graph;
  if (count == 2 && (scalar == SCALAR_MUL || scalar == SCALAR_DIV) && is_one(operands[1]))
    return operands[0];
  size_t first = scalar == SCALAR_SELECT;
  DType dtype = parser->call->dtype;
  for (size_t i = first; i < count; i++)
    if (operands[i]->kind == VALUE_TENSOR) dtype = operands[i]->node->dtype;
  const Node *nodes[3];
  for (size_t i = 0; i < count; i++)
    nodes[i] = value_read_as(graph, operands[i], i < first ? DTYPE_BOOL : dtype);
  return value_of_node(graph, graph_map(graph, scalar, nodes, count));
}

static Value *parse_number(Parser *parser) {
  char *end;
  double number = strtod(parser->cursor, &end);
  assert(end > parser->cursor);
  parser->cursor = end;
  return value_new(parser->call->graph, (Value){VALUE_REAL, .real = number});
}

static Value *parse_argument(Parser *parser, const char *name) {
  Call *call = parser->call;
  for (size_t i = parser->step_count; i-- > 0;)
    if (strcmp(parser->steps[i].name, name) == 0) return parser->steps[i].value;
  Value *fallback = *parser->cursor == '=' && accept(parser, "=") ? parse_number(parser) : NULL;
  Value *value = fallback && !arg(call, name) ? fallback : arg_required(call, name);
  if (word_index("self other exponent", ' ', name) >= 0)
    return value_of_node(call->graph, call_operand(call, value));
  if (value_is_constant(value)) return value;
  DType dtype = word_index("condition mask", ' ', name) < 0 ? call->dtype : DTYPE_BOOL;
  return value_of_node(call->graph, value_read_as(call->graph, value, dtype));
}

static Value *parse_expression(Parser *parser, int tightness);

static Scalar function_named(const char *name) {
  if (strcmp(name, "where") == 0) return SCALAR_SELECT;
  Scalar scalar = 0;
  for (; strcmp(scalar_info(scalar)->name, name) != 0; scalar++) assert(scalar + 1 < SCALAR_COUNT);
  return scalar;
}

static const Node *node_of(Call *call, Value *value) {
  return value->kind == VALUE_TENSOR ? value->node : value_read_as(call->graph, value, call->dtype);
}

static const Node *sign_bit(Call *call, const Node *x) {
  return FORMULA(call, "$0 < 0", graph_bitcast(call->graph, x, dtype_signed_like(x->dtype)));
}

static Value *apply_named(Parser *parser, const char *name, Value **operands, size_t count) {
  enum { STORED, SIGNBIT, COPYSIGN };
  Call *call = parser->call;
  int function = word_index("stored signbit copysign", ' ', name);
  if (function < 0) return apply(parser, function_named(name), operands, count);
  if (function == STORED && is_one(operands[0])) return operands[0];
  const Node *last = node_of(call, operands[count - 1]);
  const Node *result = function == STORED ? call_stored(call, last) : sign_bit(call, last);
  if (function == COPYSIGN)
    result = FORMULA(call, "size := abs($0); where($1, -size, size)", node_of(call, operands[0]),
                     result);
  return value_of_node(call->graph, result);
}

static const char *parse_name(Parser *parser) {
  size_t length = strspn(parser->cursor, "abcdefghijklmnopqrstuvwxyz_0123456789");
  assert(length > 0);
  parser->cursor += length;
  return arena_strndup(parser->call->graph->arena, parser->cursor - length, length);
}

static Value *parse_function(Parser *parser, const char *name) {
  Value *operands[3];
  size_t count = 0;
  do {
    assert(count < COUNT_OF(operands));
    operands[count++] = parse_expression(parser, 0);
  } while (accept(parser, ","));
  accept(parser, ")");
  return apply_named(parser, name, operands, count);
}

static Value *parse_term(Parser *parser) {
  Graph *graph = parser->call->graph;
  if (accept(parser, "(")) {
    Value *inner = parse_expression(parser, 0);
    accept(parser, ")");
    return inner;
  }
  if (accept(parser, "$")) return value_of_node(graph, parser->nodes[*parser->cursor++ - '0']);
  if (accept(parser, "!")) return apply(parser, SCALAR_NOT, (Value *[]){parse_term(parser)}, 1);
  if (isdigit(parser->cursor[*parser->cursor == '-'])) return parse_number(parser);
  if (accept(parser, "-")) return apply(parser, SCALAR_NEG, (Value *[]){parse_term(parser)}, 1);

  const char *name = parse_name(parser);
  if (word_index("inf nan pi", ' ', name) >= 0)
    return value_new(graph, (Value){VALUE_REAL, .real = *name == 'p' ? M_PI : strtod(name, NULL)});
  if (*parser->cursor == '(' && accept(parser, "(")) return parse_function(parser, name);
  return parse_argument(parser, name);
}

static Value *parse_expression(Parser *parser, int tightness) {
  Value *left = parse_term(parser);
  for (;;) {
    size_t i = 0;
    while (i < COUNT_OF(operators) &&
           !(operators[i].tightness > tightness && accept(parser, operators[i].symbol)))
      i++;
    if (i == COUNT_OF(operators)) return left;
    Value *right = parse_expression(parser, operators[i].tightness);
    left = apply(parser, operators[i].scalar, (Value *[]){left, right}, 2);
  }
}

const Node *formula_build(Call *call, const char *formula, const Node *const *nodes) {
  Parser parser = {call, formula, nodes};
  while (strstr(parser.cursor, ":=")) {
    assert(parser.step_count < COUNT_OF(parser.steps));
    Argument step = {parse_name(&parser)};
    accept(&parser, ":=");
    step.value = parse_expression(&parser, 0);
    accept(&parser, "; ");
    parser.steps[parser.step_count++] = step;
  }
  Value *result = parse_expression(&parser, 0);
  assert(*parser.cursor == '\0');
  return node_of(call, result);
}
