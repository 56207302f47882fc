// scan: running sums, products, maxima and minima. Its operand is [outer, length, inner], and its
// attribute is the Scalar that combines.
//
// The IR cuts a long line into blocks and scans each block by itself. It then scans the blocks'
// totals in the same way, and combines each element with the total of all blocks before its own.
// The work is linear, and the order of a sum depends on nothing but the length.
#include "gen/ops/lines.h"

enum {
  BLOCK = 32,

  // A length without a bound is cut into blocks this often. That leaves L = length / 32^3 totals,
  // and the L^2 steps for them are at most twice the length, up to a length of 2^31.
  MAX_LEVELS = 3,
};

const Node *graph_scan(Graph *graph, Scalar combine, const Node *x, size_t axis) {
  if (!lines_check(graph, x, axis)) return x;
  const Node *lines = lines_flatten(graph, x, axis);
  const char *kind = arena_printf(graph->arena, "scan_%s", scalar_info(combine)->name);
  Node node = {&scan_op, x->dtype, lines->shape, &lines, 1, &combine, kind};
  return graph_reshape(graph, graph_add(graph, node, sizeof combine), x->shape);
}

static Error *evaluate(Evaluation *evaluation) {
  const Node *node = evaluation->node;
  Lines lines = lines_of(&evaluation->shape, 1);
  Cell *result;
  Error *err = evaluation_allocate(evaluation, &result);
  if (err) return err;
  view_read(&evaluation->operands[0], 0, shape_count(&evaluation->shape), result);
  for (size_t line = 0; line < lines.count; line++)
    for (size_t i = 1, at = lines_start(&lines, line); i < lines.length; i++, at += lines.stride)
      result[at + lines.stride] = lines_combine(*(const Scalar *)node->attributes, node->dtype,
                                                result[at], result[at + lines.stride]);
  return NULL;
}

// ---- The lowering

// The lines that one level scans: those of the operand, or the totals of the level below.
typedef struct {
  const Node *source;  // The operand; or [outer, length, BLOCK, inner], scanned within each block.
  Size length;
  int level;
} Terms;

static const char *combine(Generic *generic, const Node *scan, const char *a, const char *b) {
  const char *formula = scalar_form(*(const Scalar *)scan->attributes, scan->dtype)->formula;
  return generic_formula(generic, formula, scan->dtype, (const char *[]){a, b});
}

// Each element is the running result of the terms from `start` (NULL: 0) up to its own position
// in the loop `axis`. Positions past the end of the line repeat its last term, and are never used.
static const char *finish_prefixes(Generic *generic, const Node *scan, Terms terms,
                                   const char *start, size_t axis) {
  Lowering *lowering = generic->lowering;
  const char *outer = generic_position(generic, 0), *inner = generic_position(generic, axis + 1);
  const char *last =
      INDEX_FORMULA(generic, "arith.subi $0, #1", lowering_size(lowering, terms.length));
  const char *end = INDEX_FORMULA(generic, "arith.addi $0, #1", generic_position(generic, axis));
  Cell identity = op_identity(*(const Scalar *)scan->attributes, scan->dtype);
  Loop loop = {
      1, {dtype_info(scan->dtype)->mlir}, {lowering_cell(lowering, scan->dtype, identity)}};
  generic_begin_loop(generic, &loop, lowering_size(lowering, 0), end);
  const char *at = start ? INDEX_FORMULA(generic, "arith.addi $0, $1; arith.minsi $a, $2", start,
                                         loop.counter, last)
                         : loop.counter;
  const char *term = terms.level ? EXTRACT(generic, terms.source, outer, at,
                                           lowering_size(lowering, BLOCK - 1), inner)
                                 : EXTRACT(generic, terms.source, outer, at, inner);
  generic_end_loop(generic, &loop, (const char *[]){combine(generic, scan, loop.carried[0], term)});
  return generic_finish(generic, NULL, loop.results[0]);
}

// Joins the scans within `blocks` by `totals`, which are the running results at the blocks' ends.
static const char *join_blocks(Lowering *lowering, const Node *scan, const Node *blocks,
                               const Node *totals, const Node *result) {
  Generic generic = {lowering, result};
  const char *outer = generic_position(&generic, 0), *at = generic_position(&generic, 1),
             *inner = generic_position(&generic, 2);
  const char *size = lowering_size(lowering, BLOCK);
  const char *block = INDEX_FORMULA(&generic, "arith.divui $0, $1", at, size);
  const char *offset = INDEX_FORMULA(&generic, "arith.remui $0, $1", at, size);
  const char *own = EXTRACT(&generic, blocks, outer, block, offset, inner);
  const char *previous = INDEX_FORMULA(&generic, "arith.subi $0, #1; arith.maxsi $a, #0", block);
  const char *joined =
      combine(&generic, scan, EXTRACT(&generic, totals, outer, previous, inner), own);
  const char *is_first = INDEX_FORMULA(&generic, "arith.cmpi eq, $0, #0", block);
  return generic_finish(&generic, NULL,
                        generic_formula(&generic, "arith.select $0, $1, $2", scan->dtype,
                                        (const char *[]){is_first, own, joined}));
}

// Returns the value of `result`, which is the scan of `terms`.
static const char *lower_level(Lowering *lowering, const Node *scan, Terms terms,
                               const Node *result) {
  Graph *graph = lowering_graph(lowering);
  if (lines_are_short(graph, terms.length) || terms.level == MAX_LEVELS)
    return finish_prefixes(&(Generic){lowering, result}, scan, terms, NULL, 1);

  Size outer = scan->shape.dims[0], inner = scan->shape.dims[2],
       count = size_divide_up(graph, terms.length, BLOCK);
  const Node *blocks = lowering_temporary(lowering, result, "blocks", scan->dtype,
                                          SHAPE(outer, count, BLOCK, inner));
  Generic generic = {lowering, blocks};
  const char *start = INDEX_FORMULA(&generic, "arith.muli $0, $1", generic_position(&generic, 1),
                                    lowering_size(lowering, BLOCK));
  lowering_bind(blocks, finish_prefixes(&generic, scan, terms, start, 2));

  const Node *totals =
      lowering_temporary(lowering, result, "totals", scan->dtype, SHAPE(outer, count, inner));
  lowering_bind(totals,
                lower_level(lowering, scan, (Terms){blocks, count, terms.level + 1}, totals));
  return join_blocks(lowering, scan, blocks, totals, result);
}

static const char *lower(Lowering *lowering, const Node *node) {
  return lower_level(lowering, node, (Terms){node->operands[0], node->shape.dims[1]}, node);
}

const Op scan_op = {"scan", evaluate, lower};
