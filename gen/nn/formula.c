#include "gen/nn/formula.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Formulas are our own text, so a malformed one is a bug and not an error.
typedef struct {
  const FormulaContext *context;
  const char *cursor;
  struct {
    const char *name;
    Term value;
  } steps[16];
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

const Node *graph_stored(Graph *graph, const Node *x, DType dtype) {
  x = graph_round(graph, x);
  if (!dtype_info(x->dtype)->is_float || !dtype_info(dtype)->is_float) return x;
  return graph_cast(graph, graph_cast(graph, x, dtype), x->dtype);
}

static bool accept(Parser *parser, const char *symbol) {
  parser->cursor += strspn(parser->cursor, " ");
  if (strncmp(parser->cursor, symbol, strlen(symbol)) != 0) return false;
  parser->cursor += strlen(symbol);
  return true;
}

static bool is_one(Term term) { return !term.node && term.real == 1; }

static const Node *term_as(Graph *graph, Term term, DType dtype) {
  if (term.node) return graph_cast(graph, term.node, dtype);
  return term.is_integer ? graph_integer(graph, dtype, term.integer)
                         : graph_scalar(graph, dtype, term.real);
}

static const Node *node_of(const FormulaContext *context, Term term) {
  return term.node ? term.node : term_as(context->graph, term, context->dtype);
}

static Term apply(Parser *parser, Scalar scalar, const Term *operands, size_t count) {
  Graph *graph = parser->context->graph;
  if (count == 2 && (scalar == SCALAR_MUL || scalar == SCALAR_DIV) && is_one(operands[1]))
    return operands[0];
  size_t first = scalar == SCALAR_SELECT;
  DType dtype = parser->context->dtype;
  for (size_t i = first; i < count; i++)
    if (operands[i].node) dtype = operands[i].node->dtype;
  const Node *nodes[3];
  for (size_t i = 0; i < count; i++)
    nodes[i] = term_as(graph, operands[i], i < first ? DTYPE_BOOL : dtype);
  return (Term){graph_map(graph, scalar, nodes, count)};
}

static Term parse_number(Parser *parser) {
  char *end;
  double number = strtod(parser->cursor, &end);
  assert(end > parser->cursor);
  parser->cursor = end;
  return (Term){.real = number};
}

static Term parse_variable(Parser *parser, const char *name) {
  const FormulaContext *context = parser->context;
  for (size_t i = parser->step_count; i-- > 0;)
    if (strcmp(parser->steps[i].name, name) == 0) return parser->steps[i].value;
  bool has_fallback = *parser->cursor == '=' && accept(parser, "=");
  double fallback = has_fallback ? parse_number(parser).real : 0;
  assert(context->look_up);
  return context->look_up(context->owner, name, has_fallback ? &fallback : NULL);
}

static Term parse_expression(Parser *parser, int tightness);

static Scalar function_named(const char *name) {
  if (strcmp(name, "where") == 0) return SCALAR_SELECT;
  Scalar scalar = 0;
  for (; strcmp(scalar_info(scalar)->name, name) != 0; scalar++) assert(scalar + 1 < SCALAR_COUNT);
  return scalar;
}

static Term apply_named(Parser *parser, const char *name, const Term *operands, size_t count) {
  const FormulaContext *context = parser->context;
  Graph *graph = context->graph;
  if (strcmp(name, "stored") == 0) {
    if (is_one(operands[0])) return operands[0];
    return (Term){graph_stored(graph, node_of(context, operands[0]), context->stored)};
  }
  bool is_copysign = strcmp(name, "copysign") == 0;
  if (!is_copysign && strcmp(name, "signbit") != 0)
    return apply(parser, function_named(name), operands, count);
  const Node *last = node_of(context, operands[count - 1]);
  const Node *sign =
      COMPUTE(graph, "$0 < 0", graph_bitcast(graph, last, dtype_signed_like(last->dtype)));
  if (!is_copysign) return (Term){sign};
  return (Term){COMPUTE(graph, "size := abs($0); where($1, -size, size)",
                        node_of(context, operands[0]), sign)};
}

static const char *parse_name(Parser *parser) {
  size_t length = strspn(parser->cursor, "abcdefghijklmnopqrstuvwxyz_0123456789");
  assert(length > 0);
  parser->cursor += length;
  return arena_strndup(parser->context->graph->arena, parser->cursor - length, length);
}

static Term parse_function(Parser *parser, const char *name) {
  Term operands[3];
  size_t count = 0;
  do {
    assert(count < COUNT_OF(operands));
    operands[count++] = parse_expression(parser, 0);
  } while (accept(parser, ","));
  accept(parser, ")");
  return apply_named(parser, name, operands, count);
}

static Term parse_term(Parser *parser) {
  if (accept(parser, "(")) {
    Term inner = parse_expression(parser, 0);
    accept(parser, ")");
    return inner;
  }
  if (accept(parser, "$")) return (Term){parser->context->nodes[*parser->cursor++ - '0']};
  if (accept(parser, "!")) return apply(parser, SCALAR_NOT, (Term[]){parse_term(parser)}, 1);
  if (isdigit(parser->cursor[*parser->cursor == '-'])) return parse_number(parser);
  if (accept(parser, "-")) return apply(parser, SCALAR_NEG, (Term[]){parse_term(parser)}, 1);

  const char *name = parse_name(parser);
  if (strcmp(name, "pi") == 0) return (Term){.real = M_PI};
  if (strcmp(name, "inf") == 0 || strcmp(name, "nan") == 0)
    return (Term){.real = strtod(name, NULL)};
  if (*parser->cursor == '(' && accept(parser, "(")) return parse_function(parser, name);
  return parse_variable(parser, name);
}

static Term parse_expression(Parser *parser, int tightness) {
  Term left = parse_term(parser);
  for (;;) {
    size_t i = 0;
    while (i < COUNT_OF(operators) &&
           !(operators[i].tightness > tightness && accept(parser, operators[i].symbol)))
      i++;
    if (i == COUNT_OF(operators)) return left;
    Term right = parse_expression(parser, operators[i].tightness);
    left = apply(parser, operators[i].scalar, (Term[]){left, right}, 2);
  }
}

const Node *formula_parse(const FormulaContext *context, const char *formula) {
  Parser parser = {context, formula};
  while (strstr(parser.cursor, ":=")) {
    assert(parser.step_count < COUNT_OF(parser.steps));
    const char *name = parse_name(&parser);
    accept(&parser, ":=");
    Term value = parse_expression(&parser, 0);
    accept(&parser, "; ");
    parser.steps[parser.step_count].name = name;
    parser.steps[parser.step_count++].value = value;
  }
  Term result = parse_expression(&parser, 0);
  assert(*parser.cursor == '\0');
  return node_of(context, result);
}

const Node *graph_formula(Graph *graph, DType stored, const char *formula,
                          const Node *const *nodes) {
  return formula_parse(&(FormulaContext){graph, nodes[0]->dtype, stored, nodes}, formula);
}
