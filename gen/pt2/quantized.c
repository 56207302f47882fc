#include "gen/pt2/quantized.h"

#include <sys/param.h>

#include "gen/nn/products.h"
#include "gen/pt2/aten.h"
#include "tank/os/environment.h"

// Each row of the weights has a scale.
const Node *aten_int8_linear(Call *call) {
  Graph *graph = call->graph;
  const Node *x = arg_as(call, "self", call->result_dtype);
  const Node *levels = arg_as(call, "mat2", call->result_dtype);
  return FORMULA(call, "$0 * scales", graph_contract_wide(graph, "ik,jk->ij", x, levels));
}

// ---- Where PyTorch keeps each nibble

typedef struct Packing Packing;
struct Packing {
  // In the whole tensor, with each byte's low nibble first.
  size_t (*place)(const Packing *packing, size_t row, size_t column);
  size_t rows, columns;
  size_t block;  // On the CPU, how many rows lie together. On CUDA, how many words.
  bool pairs_halves;
};

// A block of rows is stored column by column. A byte has two neighbouring rows; or, in a whole
// block of AVX2 or AVX-512, one row from each half of the block.
static size_t place_on_cpu(const Packing *packing, size_t row, size_t column) {
  size_t within = row % packing->block, first = row - within;
  size_t height = MIN(packing->block, packing->rows - first), half = height / 2;
  if (packing->pairs_halves && height == packing->block) within = within % half * 2 + within / half;
  return first * packing->columns + column * height + within;
}

// A warp of 32 lanes reads 8 rows by 32 columns for a tensor core. Each lane's word has four pairs
// of columns, 8 apart: first the even one of each, and then the odd.
static size_t place_on_cuda(const Packing *packing, size_t row, size_t column) {
  size_t words = packing->block, run = column / 32, lane = row % 8 * 4 + column % 8 / 2;
  size_t word = row / 8 * packing->columns + (run / words * 32 + lane) * words + run % words;
  return word * NIBBLES_PER_I32 + column % 2 * 4 + column % 32 / 8;
}

const char *int4_assumed_capability(void) {
  if (environment_get("ATEN_CPU_CAPABILITY")) return NULL;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw")) return "avx512";
  if (__builtin_cpu_supports("avx2")) return "avx2";
#endif
  return "default";
}

static bool read_cpu_packing(Graph *graph, const Node *packed, Packing *out_packing) {
  const char *capability = int4_assumed_capability() ?: environment_get("ATEN_CPU_CAPABILITY");
  int level = word_index("default avx2 avx512", ' ', capability);
  if (level < 0)
    graph_fail(graph, "ATEN_CPU_CAPABILITY must be default, avx2 or avx512, not %s", capability);
  *out_packing = (Packing){place_on_cpu, (size_t)dim(packed, 0), (size_t)dim(packed, 1) * 2,
                           .block = level == 2 ? 64 : 32, .pairs_halves = level > 0};
  return packed->dtype == DTYPE_U8 && packed->shape.rank == 2 && dim(packed, 0) % 2 == 0;
}

static bool read_cuda_packing(const Node *packed, Packing *out_packing) {
  size_t words = (size_t)dim(packed, 3);
  *out_packing = (Packing){place_on_cuda, (size_t)dim(packed, 0) * 8,
                           (size_t)dim(packed, 1) * words * 32, .block = words};
  return packed->dtype == DTYPE_I32 && packed->shape.rank == 4 && dim(packed, 2) == 32;
}

// ---- Products with them

// A weight with the same nibbles, row by row, as graph_dequantize takes them.
static const Node *repack(Graph *graph, const Node *packed, const Packing *packing, Size group) {
  Tensor words = {DTYPE_I32, SHAPE((Size)packing->rows, (Size)packing->columns / group,
                                   group / NIBBLES_PER_I32)};
  uint32_t *to;
  if (graph->error || (graph->error = tensor_alloc(graph->arena, &words, (void **)&to)))
    return packed;
  const uint8_t *from = ((const Tensor *)packed->attributes)->data;
  for (size_t row = 0, i = 0; row < packing->rows; row++) {
    for (size_t column = 0; column < packing->columns; column++, i++) {
      size_t place = packing->place(packing, row, column);
      uint32_t nibble = (uint32_t)from[place / 2] >> place % 2 * 4 & 15;
      to[i / NIBBLES_PER_I32] |= nibble << i % NIBBLES_PER_I32 * 4;
    }
  }
  return graph_weight(graph, arena_printf(graph->arena, "%s.rows", packed->name), words);
}

static const Node *read_nibbles(Call *call, bool is_cuda) {
  Graph *graph = call->graph;
  Value *weight = arg_required(call, "mat2");
  const Node *packed = value_read(graph, weight);
  Size group = arg_int(call, "qGroupSize", 0);
  Packing packing;
  if (packed->op != &weight_op)
    return graph_fail(graph, "its packed weights must be a parameter or buffer of the model");
  bool fits =
      is_cuda ? read_cuda_packing(packed, &packing) : read_cpu_packing(graph, packed, &packing);
  if (!fits || !packing.columns || group < 1 || group % NIBBLES_PER_I32 ||
      packing.columns % (size_t)group)
    return graph_fail(graph, "%s is not int4 weights, packed in groups of %s",
                      op_describe(graph, packed), size_describe(graph, group));
  if (!weight->nibbles) weight->nibbles = repack(graph, packed, &packing, group);
  return weight->nibbles;
}

// Each group of a row's weights has a scale, and an offset that is added after it. The variant is
// set for CUDA's op, which rounds the weights to the result's dtype.
const Node *aten_int4_linear(Call *call) {
  Graph *graph = call->graph;
  bool is_cuda = call->op->variant;
  const Node *nibbles = read_nibbles(call, is_cuda);
  const Node *pairs = graph_swap_axes(graph, arg_tensor(call, "qScaleAndZeros"), 0, 1);
  const Node *weights = graph_dequantize(graph, nibbles, graph_pick(graph, pairs, 2, 0));
  const Node *offsets = graph_widen(graph, graph_pick(graph, pairs, 2, 1));
  weights = COMPUTE(graph, "$0 + $1", weights, graph_place(graph, offsets, weights->shape, 0));
  DType dtype = is_cuda ? call->result_dtype : call->dtype;
  weights = graph_cast(graph, graph_flatten(graph, weights, 1, MAX_RANK), dtype);
  return graph_linear(graph, arg_as(call, "self", dtype), weights, NULL);
}
