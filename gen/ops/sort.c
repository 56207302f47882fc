// sort: the positions of each line's elements, in the order of a stable sort. Its operand is
// [outer, length, inner], and its attribute is a bool that says to sort in descending order.
//
// The IR is a merge sort. It cuts a line into chunks, and sorts each chunk by counting. Then each
// pass merges pairs of sorted runs into runs of twice the length. Within a pass the chunks of the
// result are independent: a binary search finds where in the two runs a chunk starts (its point on
// the "merge path"), and a short loop merges from there. A short line is a single chunk.
//
// Positions are kept as i32[outer, inner, chunks, chunk]. Every one of them, also past the end of
// the line, is a position in the line, whatever the comparisons give.
#include "gen/ops/lines.h"

enum { CHUNK_BITS = 4, CHUNK = 1 << CHUNK_BITS };

const Node *graph_sort(Graph *graph, const Node *x, size_t axis, bool descending) {
  if (!lines_check(graph, x, axis)) return x;
  const Node *lines = lines_flatten(graph, x, axis);
  Node node = {&sort_op, DTYPE_I64, lines->shape, &lines, 1, &descending};
  return graph_reshape(graph, graph_add(graph, node, sizeof descending), x->shape);
}

static Error *evaluate(Evaluation *evaluation) {
  bool descending = *(const bool *)evaluation->node->attributes;
  Cell *result;
  Sorter sorter;
  Error *err;
  if ((err = evaluation_allocate(evaluation, &result)) ||
      (err = sorter_open(evaluation, &evaluation->operands[0], 1, descending, &sorter)))
    return err;
  for (size_t line = 0; line < sorter.lines.count; line++) {
    sorter_sort(&sorter, line);
    for (size_t i = 0; i < sorter.lines.length; i++)
      result[sorter.start + i * sorter.lines.stride].integer = (int64_t)sorter.positions[i];
  }
  return NULL;
}

// ---- The lowering

// The body of a generic over [outer, inner, chunks, chunk]. The names are of indices.
typedef struct {
  Generic generic;
  const Node *sort;
  const char *outer, *inner, *chunk, *offset;
  const char *start;  // The chunk's first position.
  const char *length, *last;
} Body;

static Body body_open(Lowering *lowering, const Node *sort, const Node *result) {
  Body body = {{lowering, result}, sort};
  Generic *generic = &body.generic;
  body.outer = generic_position(generic, 0);
  body.inner = generic_position(generic, 1);
  body.chunk = generic_position(generic, 2);
  body.offset = generic_position(generic, 3);
  body.start = INDEX_FORMULA(generic, "arith.muli $0, $1", body.chunk,
                             lowering_size(lowering, result->shape.dims[3]));
  body.length = lowering_size(lowering, sort->shape.dims[1]);
  body.last = INDEX_FORMULA(generic, "arith.subi $0, #1", body.length);
  return body;
}

static const char *as_i32(Generic *generic, const char *index) {
  return generic_value(generic, "arith.index_cast %s : index to i32", index);
}

static const char *choose(Generic *generic, const char *condition, const char *a, const char *b,
                          const char *type) {
  return generic_value(generic, "arith.select %s, %s, %s : %s", condition, a, b, type);
}

// Whether the key at position `a` must come before that at `b`. False if they are equal.
static const char *precedes(Body *body, const char *a, const char *b) {
  Generic *generic = &body->generic;
  const Node *keys = body->sort->operands[0];
  bool descending = *(const bool *)body->sort->attributes;
  const char *pair[2];
  pair[descending] = EXTRACT(generic, keys, body->outer, a, body->inner);
  pair[!descending] = EXTRACT(generic, keys, body->outer, b, body->inner);
  if (!dtype_info(keys->dtype)->is_float)
    return generic_formula(generic, "arith.cmpi ~lt, $0, $1", keys->dtype, pair);
  const char *is_less = generic_formula(generic, "arith.cmpf ult, $0, $1", keys->dtype, pair);
  const char *is_number = generic_formula(generic, "arith.cmpf oeq, $0, $0", keys->dtype, pair);
  return generic_value(generic, "arith.andi %s, %s : i1", is_less, is_number);
}

// Opens a loop over the chunk's offsets that carries an i32. It stops at the end of the line.
static Loop begin_chunk_loop(Body *body, const char *initial) {
  Generic *generic = &body->generic;
  const char *size = lowering_size(generic->lowering, generic->node->shape.dims[3]);
  const char *count = INDEX_FORMULA(generic, "arith.subi $0, $1; arith.minsi $a, $2", body->length,
                                    body->start, size);
  Loop loop = {1, {"i32"}, {initial}};
  generic_begin_loop(generic, &loop, lowering_size(generic->lowering, 0), count);
  return loop;
}

// For each element, how many of its chunk go before it. Equal elements keep their order.
static const char *rank_in_chunks(Lowering *lowering, const Node *sort, const Node *ranks) {
  Body body = body_open(lowering, sort, ranks);
  Generic *generic = &body.generic;
  const char *own = INDEX_FORMULA(generic, "arith.addi $0, $1; arith.minsi $a, $2", body.start,
                                  body.offset, body.last);
  Loop loop = begin_chunk_loop(&body, lowering_integer(lowering, DTYPE_I32, 0));
  const char *other = INDEX_FORMULA(generic, "arith.addi $0, $1", body.start, loop.counter);
  const char *early = INDEX_FORMULA(generic, "arith.minsi $0, $1", own, other);
  const char *late = INDEX_FORMULA(generic, "arith.maxsi $0, $1", own, other);
  const char *swaps = precedes(&body, late, early);
  const char *is_early = INDEX_FORMULA(generic, "arith.cmpi slt, $0, $1", other, own);
  const char *goes_first = generic_value(generic, "arith.xori %s, %s : i1", swaps, is_early);
  const char *terms[] = {loop.carried[0],
                         generic_convert(generic, goes_first, DTYPE_BOOL, DTYPE_I32)};
  generic_end_loop(
      generic, &loop,
      (const char *[]){generic_formula(generic, "arith.addi $0, $1", DTYPE_I32, terms)});
  return generic_finish(generic, NULL, loop.results[0]);
}

// For each offset in a chunk, the position of the element that has that rank.
static const char *invert_ranks(Lowering *lowering, const Node *sort, const Node *ranks,
                                const Node *positions) {
  Body body = body_open(lowering, sort, positions);
  Generic *generic = &body.generic;
  const char *wanted = as_i32(generic, body.offset);
  Loop loop = begin_chunk_loop(&body, as_i32(generic, body.start));
  const char *rank = EXTRACT(generic, ranks, body.outer, body.inner, body.chunk, loop.counter);
  const char *is_it = generic_value(generic, "arith.cmpi eq, %s, %s : i32", rank, wanted);
  const char *position =
      as_i32(generic, INDEX_FORMULA(generic, "arith.addi $0, $1", body.start, loop.counter));
  generic_end_loop(generic, &loop,
                   (const char *[]){choose(generic, is_it, position, loop.carried[0], "i32")});
  return generic_finish(generic, NULL, loop.results[0]);
}

// The position that stands at `slot` of a line of `positions`, whose chunks are CHUNK long.
static const char *read_slot(Generic *generic, const Node *positions, const char *outer,
                             const char *inner, const char *slot) {
  const char *size = lowering_size(generic->lowering, CHUNK);
  const char *chunk = INDEX_FORMULA(generic, "arith.divui $0, $1", slot, size);
  const char *offset = INDEX_FORMULA(generic, "arith.remui $0, $1", slot, size);
  return EXTRACT(generic, positions, outer, inner, chunk, offset);
}

// The first positions that are left in two runs, and whether the right one must come first.
typedef struct {
  const char *left, *right, *right_precedes;
} Heads;

// A slot may lie just outside the line when its run is used up.
static Heads read_heads(Body *body, const Node *positions, const char *left, const char *right) {
  Generic *generic = &body->generic;
  const char *slots[] = {left, right}, *heads[2], *indices[2];
  for (size_t i = 0; i < 2; i++) {
    const char *slot =
        INDEX_FORMULA(generic, "arith.maxsi $0, #0; arith.minsi $a, $1", slots[i], body->last);
    heads[i] = read_slot(generic, positions, body->outer, body->inner, slot);
    indices[i] = generic_as_index(generic, heads[i], DTYPE_I32);
  }
  return (Heads){heads[0], heads[1], precedes(body, indices[1], indices[0])};
}

// The two runs that a chunk of the result comes from: the slots from `begin` up to `middle`, and
// from there up to `end`. At the chunk's start, the next slots of the two add up to `diagonal`.
typedef struct {
  const char *width, *begin, *middle, *end, *diagonal;
} RunPair;

// The next slot of the left run at the chunk's start. Steps of halving length move it on for as
// long as what they pass over goes before the right run's head.
static const char *find_merge_start(Body *body, const Node *positions, const RunPair *runs,
                                    const char *step_count) {
  Generic *generic = &body->generic;
  const char *low = INDEX_FORMULA(generic, "arith.subi $0, $1; arith.maxsi $a, $2", runs->diagonal,
                                  runs->end, runs->begin);
  const char *high = INDEX_FORMULA(generic, "arith.minsi $0, $1", body->start, runs->middle);
  Loop loop = {1, {"index"}, {low}};
  generic_begin_loop(generic, &loop, lowering_size(generic->lowering, 0), step_count);
  const char *tried =
      INDEX_FORMULA(generic, "arith.shrui $0, $1; arith.addi $a, $2; arith.minsi $b, $3",
                    runs->width, loop.counter, loop.carried[0], high);
  const char *left = INDEX_FORMULA(generic, "arith.subi $0, #1", tried);
  Heads heads = read_heads(body, positions, left,
                           INDEX_FORMULA(generic, "arith.subi $0, $1", runs->diagonal, tried));
  generic_end_loop(
      generic, &loop,
      (const char *[]){choose(generic, heads.right_precedes, loop.carried[0], tried, "index")});
  return loop.results[0];
}

// Merges the runs of CHUNK << pass slots in pairs.
static const char *merge_runs(Lowering *lowering, const Node *sort, const Node *positions,
                              const char *pass) {
  Body body = body_open(lowering, sort, positions);
  Generic *generic = &body.generic;
  RunPair runs = {
      INDEX_FORMULA(generic, "arith.shli $0, $1", lowering_size(lowering, CHUNK), pass)};
  runs.begin =
      INDEX_FORMULA(generic, "arith.muli $1, #-2; arith.andi $0, $a", body.start, runs.width);
  runs.middle = INDEX_FORMULA(generic, "arith.addi $0, $1; arith.minsi $a, $2", runs.begin,
                              runs.width, body.length);
  runs.end = INDEX_FORMULA(generic, "arith.addi $0, $1; arith.minsi $a, $2", runs.middle,
                           runs.width, body.length);
  runs.diagonal = INDEX_FORMULA(generic, "arith.addi $0, $1", runs.middle, body.start);
  const char *step_count =
      INDEX_FORMULA(generic, "arith.addi $0, $1", pass, lowering_size(lowering, CHUNK_BITS + 1));
  const char *first = find_merge_start(&body, positions, &runs, step_count);

  const char *end = INDEX_FORMULA(generic, "arith.addi $0, #1", body.offset);
  Loop loop = {2, {"index", "i32"}, {first, lowering_integer(lowering, DTYPE_I32, 0)}};
  generic_begin_loop(generic, &loop, lowering_size(lowering, 0), end);
  const char *left = loop.carried[0];
  const char *right = INDEX_FORMULA(generic, "arith.addi $0, $1; arith.subi $a, $2", runs.diagonal,
                                    loop.counter, left);
  Heads heads = read_heads(&body, positions, left, right);
  const char *facts[3] = {heads.right_precedes};
  facts[1] = INDEX_FORMULA(generic, "arith.cmpi slt, $0, $1", right, runs.end);
  facts[2] = INDEX_FORMULA(generic, "arith.cmpi sge, $0, $1", left, runs.middle);
  const char *takes_right =
      generic_formula(generic, "arith.andi $0, $1; arith.ori $a, $2", DTYPE_BOOL, facts);
  const char *next[2] = {
      INDEX_FORMULA(generic, "arith.addi $1, #1; arith.select $0, $1, $a", takes_right, left)};
  next[1] = choose(generic, takes_right, heads.right, heads.left, "i32");
  generic_end_loop(generic, &loop, next);
  return generic_finish(generic, NULL, loop.results[1]);
}

static const char *lower(Lowering *lowering, const Node *node) {
  Graph *graph = lowering_graph(lowering);
  Size length = node->shape.dims[1];
  bool is_short = lines_are_short(graph, length);
  Size chunk_count = is_short ? 1 : size_divide_up(graph, length, CHUNK);
  Shape shape =
      SHAPE(node->shape.dims[0], node->shape.dims[2], chunk_count, is_short ? length : CHUNK);
  const Node *ranks = lowering_temporary(lowering, node, "ranks", DTYPE_I32, shape);
  const Node *positions = lowering_temporary(lowering, node, "positions", DTYPE_I32, shape);
  lowering_bind(ranks, rank_in_chunks(lowering, node, ranks));
  lowering_bind(positions, invert_ranks(lowering, node, ranks, positions));
  if (!is_short) {
    const char *pass_count =
        lowering_bit_count(lowering, size_max(graph, size_subtract(graph, chunk_count, 1), 0));
    const char *pass = lowering_begin_loop(lowering, positions, pass_count);
    lowering_end_loop(lowering, positions, merge_runs(lowering, node, positions, pass));
  }

  Generic generic = {lowering, node};
  const char *outer = generic_position(&generic, 0), *slot = generic_position(&generic, 1),
             *inner = generic_position(&generic, 2);
  const char *position =
      is_short ? EXTRACT(&generic, positions, outer, inner, lowering_size(lowering, 0), slot)
               : read_slot(&generic, positions, outer, inner, slot);
  return generic_finish(&generic, NULL, generic_convert(&generic, position, DTYPE_I32, DTYPE_I64));
}

const Op sort_op = {"sort", evaluate, lower};
