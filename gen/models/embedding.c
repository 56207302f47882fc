// The families of single tables: torch.nn's Embedding and EmbeddingBag.
#include <float.h>

#include "gen/models/sparse.h"
#include "gen/nn/tensors.h"

#define TABLE_KEYS MODEL_KEYS, "scale", "dtype", "ids_dtype", "padding_idx"

typedef struct {
  Compressed table;
  Feature feature;
  DType dtype;
  int bits;
  DType ids_dtype;
} Table;

static Error *read_index_dtype(const DocNode *node, DType *dtype) {
  size_t is_narrow = *dtype == DTYPE_I32;
  Error *err = document_choice(node, KEYS("i64", "i32"), &is_narrow);
  *dtype = is_narrow ? DTYPE_I32 : DTYPE_I64;
  return err;
}

// `dtypes` names the first few of f32, f16, bf16, int8 and int4.
static Error *read_table(const DocNode *spec, const char *const *dtypes, Table *out_table) {
  Table table = {.ids_dtype = DTYPE_I64};
  const DocNode *padding = document_get(spec, "padding_idx");
  int64_t rows = 0;
  size_t form = 0;
  Error *err;
  if ((err = read_index_dtype(document_get(spec, "ids_dtype"), &table.ids_dtype)) ||
      (err = document_integer(document_get(spec, "rows"), 1,
                              table.ids_dtype == DTYPE_I32 ? INT32_MAX : MAX_ROWS, &rows)) ||
      (err = document_integer(document_get(spec, "dim"), 1, MAX_WIDTH, &table.table.dim)) ||
      (err = document_number(document_get(spec, "scale"), FLT_MIN, FLT_MAX, &table.table.scale)) ||
      (err = document_choice(document_get(spec, "dtype"), dtypes, &form)) ||
      (err = document_integer(padding, -rows, rows - 1, &table.feature.padding)))
    return err;
  table.table.rows = table.feature.rows = rows;
  table.feature.has_padding = padding != NULL;
  if (table.feature.padding < 0) table.feature.padding += rows;
  table.dtype = (DType[]){DTYPE_F32, DTYPE_F16, DTYPE_BF16, DTYPE_F32, DTYPE_F32}[form];
  table.bits = (int[]){0, 0, 0, 8, 4}[form];
  *out_table = table;
  return NULL;
}

static const Node *plain_table(Model *model, const Table *table) {
  return sparse_table(model, "weight", table->dtype, SHAPE(table->table.rows, table->table.dim),
                      table->table.scale);
}

static Shape rectangle(Graph *graph) {
  Size batch = sparse_batch(graph);
  return SHAPE(batch, size_symbol(graph, "length", 0, SIZE_LIMIT));
}

// ---- embedding. padding_idx only makes that id frequent: its row is returned like any other.

static Error *generate_embedding(Arena *arena, const Spec *spec, const GenOptions *options,
                                 Artifact *artifact) {
  Model model;
  Table table;
  Error *err;
  if ((err = model_open(arena, spec, options, artifact, &model)) ||
      (err = read_table(model.spec, KEYS("f32", "f16", "bf16"), &table)) ||
      (err = document_bool(document_get(model.spec, "hashed"), &table.feature.is_hashed)))
    return err;
  Graph *graph = model.graph;
  SparseInput input = {graph_input(graph, "ids", table.ids_dtype, rectangle(graph)),
                       .features = &table.feature, .feature_count = 1};
  const Node *weight = plain_table(&model, &table), *ids = input.ids;
  graph_enter(graph, "embedding");
  if (table.feature.is_hashed)
    ids = graph_binary_number(graph, SCALAR_REMAINDER, ids, (double)table.feature.rows);
  graph_output(graph, "embeddings", graph_take(graph, weight, 0, ids));
  return sparse_finish(&model, &(SparseInputs){NULL, &input, 1});
}

const Family embedding_family = {"embedding", KEYS("rows", "dim"), KEYS(TABLE_KEYS, "hashed"),
                                 generate_embedding};

// ---- embedding-bag

static Error *declare_bag_inputs(Model *model, const Table *table, SparseInput *out_input) {
  enum { STARTS, INCLUDE_LAST, NONE };
  size_t offsets = STARTS;
  DType offsets_dtype = table->ids_dtype;
  bool is_weighted = false;
  Error *err;
  if ((err = document_choice(document_get(model->spec, "offsets"),
                             KEYS("starts", "include_last", "none"), &offsets)) ||
      (err = read_index_dtype(document_get(model->spec, "offsets_dtype"), &offsets_dtype)) ||
      (err = document_bool(document_get(model->spec, "weighted"), &is_weighted)))
    return err;

  Graph *graph = model->graph;
  SparseInput input = {
      .closed = offsets == INCLUDE_LAST, .features = &table->feature, .feature_count = 1};
  Shape shape =
      offsets == NONE ? rectangle(graph) : SHAPE(size_symbol(graph, "id_count", 0, SIZE_LIMIT));
  input.ids = graph_input(graph, "ids", table->ids_dtype, shape);
  if (offsets != NONE)
    input.offsets = graph_input(graph, "offsets", offsets_dtype,
                                SHAPE(size_add(graph, sparse_batch(graph), input.closed)));
  if (is_weighted) input.weights = graph_input(graph, "per_sample_weights", table->dtype, shape);
  *out_input = input;
  return NULL;
}

static Error *read_compression(const DocNode *spec, Table *table) {
  Compressed *compressed = &table->table;
  Error *err;
  if ((err = sparse_read_qr(spec, compressed)) ||
      (err = document_integer(document_get(spec, "pooled_dim"), 1, compressed->dim,
                              &compressed->pooled_dim)))
    return err;
  bool is_narrow = table->dtype != DTYPE_F32 || table->bits;
  if ((compressed->qr != QR_NONE) + (compressed->pooled_dim != 0) + is_narrow > 1)
    return document_error(spec, "choose one of qr, pooled_dim and a dtype other than f32");
  if (compressed->qr && table->feature.has_padding)
    return document_error(document_get(spec, "padding_idx"), "a qr table has no padding_idx");
  if (table->bits == 4 && compressed->dim % 2)
    return document_error(document_get(spec, "dim"), "an int4 table needs an even dim");
  return NULL;
}

// Each row spans about +-scale, as a row of floats would.
static void declare_quantized(Model *model, const Table *table, Bag *bag) {
  int64_t rows = table->table.rows;
  double scale = table->table.scale ? table->table.scale : 1,
         step = 2 * scale / ((1 << table->bits) - 1);
  bag->bits = table->bits;
  bag->table =
      model_weight(model, "weight", DTYPE_U8, SHAPE(rows, table->table.dim * table->bits / 8),
                   (Distribution){128, 128});
  bag->scale = model_weight(model, "scale", DTYPE_F32, SHAPE(rows), (Distribution){step, step / 2});
  bag->bias =
      model_weight(model, "bias", DTYPE_F32, SHAPE(rows), (Distribution){-scale, scale / 2});
}

static const Node *pool(Model *model, const Table *table, Bag bag) {
  if (table->bits)
    declare_quantized(model, table, &bag);
  else if (table->dtype != DTYPE_F32)
    bag.table = plain_table(model, table);
  else
    return sparse_pool(model, &table->table, bag);
  return graph_bag(model->graph, bag);
}

static Error *generate_bag(Arena *arena, const Spec *spec, const GenOptions *options,
                           Artifact *artifact) {
  Model model;
  Table table;
  SparseInput input;
  BagMode mode = BAG_SUM;
  Error *err;
  if ((err = model_open(arena, spec, options, artifact, &model)) ||
      (err = read_table(model.spec, KEYS("f32", "f16", "bf16", "int8", "int4"), &table)) ||
      (err = read_compression(model.spec, &table)) ||
      (err = sparse_read_mode(document_get(model.spec, "mode"), &mode)) ||
      (err = declare_bag_inputs(&model, &table, &input)))
    return err;
  if (input.weights && mode != BAG_SUM)
    return document_error(document_get(model.spec, "weighted"),
                          "per-sample weights need the mode sum");
  Bag bag = {NULL,
             input.ids,
             input.offsets,
             input.closed,
             mode,
             input.weights,
             table.feature.has_padding,
             table.feature.padding};
  graph_output(model.graph, "pooled", pool(&model, &table, bag));
  return sparse_finish(&model, &(SparseInputs){NULL, &input, 1});
}

const Family embedding_bag_family = {
    "embedding-bag",
    KEYS("rows", "dim"),
    KEYS(TABLE_KEYS, "mode", "offsets", "offsets_dtype", "weighted", "qr", "collisions",
         "pooled_dim"),
    generate_bag,
};
