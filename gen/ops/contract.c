// contract: matrix products of every layout. The reference adds each element's products one by one,
// in order, so vector width and tiling do not change its bits.
#include <stdlib.h>
#include <string.h>

#include "gen/ops/primitive.h"
#include "tank/base/simd.h"

// The loop over each dimension of the two operands. The result's dimensions are the first loops.
typedef struct {
  int loops[2][MAX_RANK];
  size_t loop_count;
} Contraction;

// Numbers the letters of `terms` (a, b, result) and finds the result's shape.
static bool read_equation(char terms[3][MAX_RANK + 1], const Node *const *operands,
                          Contraction *contraction, Shape *shape) {
  char letters[3 * MAX_RANK + 1] = "";
  Size sizes[3 * MAX_RANK] = {0};
  unsigned uses[3 * MAX_RANK] = {0};  // A bit for each term.
  for (size_t turn = 0; turn < 3; turn++) {
    size_t term = (turn + 2) % 3;
    if (term < 2 && strlen(terms[term]) != operands[term]->shape.rank) return false;
    for (size_t i = 0; terms[term][i]; i++) {
      size_t loop = (size_t)(strchrnul(letters, terms[term][i]) - letters);
      letters[loop] = terms[term][i];
      if (uses[loop] >> term & 1) return false;
      if (term < 2) {
        if (uses[loop] & 1 && sizes[loop] != operands[term]->shape.dims[i]) return false;
        sizes[loop] = operands[term]->shape.dims[i];
        contraction->loops[term][i] = (int)loop;
      }
      uses[loop] |= 1u << term;
    }
  }
  contraction->loop_count = strlen(letters);
  for (size_t loop = 0; loop < contraction->loop_count; loop++)
    if (__builtin_popcount(uses[loop]) < 2) return false;
  shape->rank = strlen(terms[2]);
  memcpy(shape->dims, sizes, shape->rank * sizeof(Size));
  return true;
}

static bool split_equation(const char *equation, char out_terms[3][MAX_RANK + 1]) {
  static const char *const ends[] = {",", "->", ""};
  for (size_t i = 0; i < 3; i++) {
    size_t length = strcspn(equation, ",->");
    if (length > MAX_RANK || strncmp(equation + length, ends[i], strlen(ends[i])) != 0)
      return false;
    *(char *)mempcpy(out_terms[i], equation, length) = '\0';
    equation += length + strlen(ends[i]);
  }
  return !*equation;
}

static const Node *contract_into(Graph *graph, const char *equation, const Node *a, const Node *b,
                                 DType dtype) {
  const Node *operands[] = {a, b};
  char terms[3][MAX_RANK + 1];
  Contraction contraction = {0};
  Shape shape = {0};
  if (a->dtype != b->dtype || a->dtype == DTYPE_BOOL || !split_equation(equation, terms) ||
      !read_equation(terms, operands, &contraction, &shape))
    return graph_fail(graph, "%s and %s cannot be multiplied as %s", op_describe(graph, a),
                      op_describe(graph, b), equation);
  Node node = {&contract_op, dtype, shape, operands, 2, &contraction, "matmul"};
  return graph_add(graph, node, sizeof contraction);
}

const Node *graph_contract_wide(Graph *graph, const char *equation, const Node *a, const Node *b) {
  return contract_into(graph, equation, a, b, op_compute_dtype(a->dtype));
}

const Node *graph_contract_integers(Graph *graph, const char *equation, const Node *a,
                                    const Node *b) {
  if (!op_is_integer(a->dtype) || dtype_info(a->dtype)->size_bytes > 2)
    return graph_fail(graph, "%s is not a narrow integer", op_describe(graph, a));
  return contract_into(graph, equation, a, b, DTYPE_I32);
}

const Node *graph_contract(Graph *graph, const char *equation, const Node *a, const Node *b) {
  return graph_cast(graph, graph_contract_wide(graph, equation, a, b), a->dtype);
}

// ---- The reference: result[batch][row][column] from left[batch][row][k], right[batch][column][k].

enum { TILE_ROWS = 6, TILE_COLUMNS = 8, BLOCK_ROWS = 40 * TILE_ROWS };

typedef struct {
  DType dtype;
  size_t batches, rows, columns, depth;
  const Cell *left;
  View right;
  Cell *result;
} Product;

typedef Cell Tile[TILE_ROWS][TILE_COLUMNS];
typedef double Lanes __attribute__((vector_size(32), aligned(8), may_alias));

// `panel` is [depth][TILE_COLUMNS].
#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
static void multiply_reals(const Cell *const *rows, const Cell *panel, size_t depth,
                           Tile out_tile) {
  Lanes low[TILE_ROWS] = {0}, high[TILE_ROWS] = {0};
  const Lanes *lanes = (const Lanes *)panel;
  for (size_t k = 0; k < depth; k++) {
#pragma GCC unroll 6
    for (size_t i = 0; i < TILE_ROWS; i++) {
      low[i] += rows[i][k].real * lanes[2 * k];
      high[i] += rows[i][k].real * lanes[2 * k + 1];
    }
  }
#pragma GCC unroll 6
  for (size_t i = 0; i < TILE_ROWS; i++) {
    ((Lanes *)out_tile[i])[0] = low[i];
    ((Lanes *)out_tile[i])[1] = high[i];
  }
}

SIMD_FUNCTION static void multiply_integers(const Cell *const *rows, const Cell *panel,
                                            const Product *product, Tile out_tile) {
  for (size_t i = 0; i < TILE_ROWS; i++) {
    uint64_t sums[TILE_COLUMNS] = {0};
    for (size_t k = 0; k < product->depth; k++) {
      const Cell *columns = panel + k * TILE_COLUMNS;
#pragma GCC unroll 8
      for (size_t j = 0; j < TILE_COLUMNS; j++)
        sums[j] += (uint64_t)rows[i][k].integer * (uint64_t)columns[j].integer;
    }
    for (size_t j = 0; j < TILE_COLUMNS; j++)
      out_tile[i][j].integer = cell_wrap(product->dtype, (int64_t)sums[j]);
  }
}

static size_t at_most(size_t count, size_t limit) { return count < limit ? count : limit; }
static size_t pieces(size_t count, size_t piece) { return (count + piece - 1) / piece; }

static void pack_panel(const Product *product, size_t first_column, size_t width, Cell *panel) {
  Cell cells[REFERENCE_RUN];
  for (size_t k = 0; k < product->depth; k += REFERENCE_RUN) {
    size_t run = at_most(product->depth - k, REFERENCE_RUN);
    for (size_t j = 0; j < TILE_COLUMNS; j++) {
      if (j < width)
        view_read(&product->right, (first_column + j) * product->depth + k, run, cells);
      for (size_t i = 0; i < run; i++) panel[(k + i) * TILE_COLUMNS + j] = cells[i];
    }
  }
}

// One block is up to BLOCK_ROWS by TILE_COLUMNS. Tiles at an edge repeat the last row and column.
static void multiply_block(const Product *product, size_t block, Cell *panel) {
  size_t across = pieces(product->columns, TILE_COLUMNS), down = pieces(product->rows, BLOCK_ROWS);
  size_t column = block % across * TILE_COLUMNS, batch = block / across / down;
  size_t width = at_most(product->columns - column, TILE_COLUMNS);
  size_t start = batch * product->rows + block / across % down * BLOCK_ROWS;
  size_t end = at_most(start + BLOCK_ROWS, (batch + 1) * product->rows);
  pack_panel(product, batch * product->columns + column, width, panel);
  for (size_t row = start; row < end; row += TILE_ROWS) {
    const Cell *rows[TILE_ROWS];
    for (size_t i = 0; i < TILE_ROWS; i++)
      rows[i] = product->left + at_most(row + i, end - 1) * product->depth;
    Tile tile;
    if (dtype_info(product->dtype)->is_float)
      multiply_reals(rows, panel, product->depth, tile);
    else
      multiply_integers(rows, panel, product, tile);
    for (size_t i = 0; i < at_most(end - row, TILE_ROWS); i++)
      memcpy(product->result + (row + i) * product->columns + column, tile[i],
             width * sizeof(Cell));
  }
}

static Error *multiply_blocks(const void *context, size_t first, size_t count) {
  const Product *product = context;
  Cell *panel = malloc(product->depth * TILE_COLUMNS * sizeof *panel + 1);
  if (!panel) return error_new(ERROR_ENVIRONMENT, "not enough memory for a matrix product");
  for (size_t block = first; block < first + count; block++) multiply_block(product, block, panel);
  free(panel);
  return NULL;
}

static int find_axis(const Node *node, size_t operand, size_t loop) {
  const Contraction *contraction = node->attributes;
  for (size_t i = 0; i < node->operands[operand]->shape.rank; i++)
    if (contraction->loops[operand][i] == (int)loop) return (int)i;
  return -1;
}

static Error *evaluate(Evaluation *evaluation) {
  const Node *node = evaluation->node;
  const Contraction *contraction = node->attributes;
  enum { BATCH, ROW, COLUMN, DEPTH, ROLE_COUNT };
  size_t sizes[ROLE_COUNT] = {1, 1, 1, 1}, orders[2][MAX_RANK], counts[2] = {0}, places[MAX_RANK];
  Shape computed = {0};
  for (int role = 0; role < ROLE_COUNT; role++) {
    for (size_t loop = 0; loop < contraction->loop_count; loop++) {
      int axes[] = {find_axis(node, 0, loop), find_axis(node, 1, loop)};
      if (role != (loop >= node->shape.rank ? DEPTH
                   : axes[1] < 0            ? ROW
                   : axes[0] < 0            ? COLUMN
                                            : BATCH))
        continue;
      for (size_t k = 0; k < 2; k++)
        if (axes[k] >= 0) orders[k][counts[k]++] = (size_t)axes[k];
      int64_t size = evaluation->operands[role == COLUMN].shape.dims[axes[role == COLUMN]];
      sizes[role] *= (size_t)size;
      if (role != DEPTH) computed.dims[places[loop] = computed.rank++] = size;
    }
  }

  Product product = {node->dtype, sizes[BATCH], sizes[ROW], sizes[COLUMN], sizes[DEPTH]};
  View left = view_transpose(&evaluation->operands[0], orders[0]);
  product.right = view_transpose(&evaluation->operands[1], orders[1]);
  evaluation->shape = computed;
  Error *err;
  if ((err = evaluation_read(evaluation, &left, &product.left)) ||
      (err = evaluation_allocate(evaluation, &product.result)))
    return err;
  evaluation->result = view_transpose(&evaluation->result, places);
  size_t block_count =
      product.batches * pieces(product.rows, BLOCK_ROWS) * pieces(product.columns, TILE_COLUMNS);
  size_t cost = (at_most(product.rows, BLOCK_ROWS) + TILE_COLUMNS) * product.depth;
  return reference_for(block_count, cost, multiply_blocks, &product);
}

static const char *lower(Lowering *lowering, const Node *node) {
  const Contraction *contraction = node->attributes;
  Generic generic = {lowering, node, contraction->loop_count - node->shape.rank};
  const char *arguments[] = {NULL, NULL, "%out"};
  for (size_t k = 0; k < 2; k++) {
    const char *element = generic_operand(&generic, node->operands[k], contraction->loops[k]);
    arguments[k] = generic_convert(&generic, element, node->operands[k]->dtype, node->dtype);
  }
  const char *formula = dtype_info(node->dtype)->is_float ? "arith.mulf $0, $1; arith.addf $2, $a"
                                                          : "arith.muli $0, $1; arith.addi $2, $a";
  const char *sum = generic_formula(&generic, formula, node->dtype, arguments);
  const char *zeros = lowering_filled(lowering, node, lowering_number(lowering, node->dtype, 0));
  return generic_finish(&generic, zeros, sum);
}

const Op contract_op = {"contract", evaluate, lower};
