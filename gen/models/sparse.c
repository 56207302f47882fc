#include "gen/models/sparse.h"

#include <math.h>

#include "gen/nn/products.h"
#include "gen/nn/tensors.h"
#include "tank/base/portable_math.h"

// ---- Tables

Size sparse_batch(Graph *graph) { return size_symbol(graph, "batch", 0, SIZE_LIMIT); }

Error *sparse_read_mode(const DocNode *node, BagMode *mode) {
  size_t index = *mode;
  Error *err = document_choice(node, KEYS("sum", "mean", "max"), &index);
  *mode = (BagMode)index;
  return err;
}

Error *sparse_read_qr(const DocNode *spec, Compressed *table) {
  size_t operation = QR_NONE;
  Error *err =
      document_choice(document_get(spec, "qr"), KEYS("none", "mult", "add", "concat"), &operation);
  table->qr = (QrOperation)operation;
  table->collisions = 4;
  if (!err && !table->qr) return model_refuse_keys(spec, KEYS("collisions"), "qr");
  return err ? err
             : document_integer(document_get(spec, "collisions"), 1, INT32_MAX, &table->collisions);
}

static Distribution for_table(int64_t rows, double scale) {
  return (Distribution){.spread = scale ? scale : sqrt(1 / (double)rows)};
}

const Node *sparse_table(Model *model, const char *name, DType dtype, Shape shape, double scale) {
  return model_weight(model, name, dtype, shape, for_table(shape.dims[0], scale));
}

static const Node *pool_part(Model *model, const Compressed *table, Bag bag, Scalar split) {
  Graph *graph = model->graph;
  bool is_quotient = split == SCALAR_FLOOR_DIV;
  int64_t rows = is_quotient ? (table->rows - 1) / table->collisions + 1 : table->collisions;
  bag.table = model_parameter(model, is_quotient ? "weight_q" : "weight_r", SHAPE(rows, table->dim),
                              for_table(rows, table->scale));
  const char *outer = graph_enter(graph, is_quotient ? "quotient" : "remainder");
  bag.ids = graph_binary_number(graph, split, bag.ids, (double)table->collisions);
  const Node *pooled = graph_bag(graph, bag);
  graph_leave(graph, outer);
  return pooled;
}

static const Node *pool_qr(Model *model, const Compressed *table, Bag bag) {
  // graph_bag cannot see the input behind the division.
  Graph *graph = model->graph;
  graph_require_range(graph, bag.ids, 0, table->rows - 1);
  if (bag.offsets) graph_require_offsets(graph, bag.offsets, bag.ids, bag.closed);
  const Node *parts[2];
  parts[0] = pool_part(model, table, bag, SCALAR_FLOOR_DIV);
  parts[1] = pool_part(model, table, bag, SCALAR_REMAINDER);
  if (table->qr == QR_CONCAT) return graph_concat(graph, parts, 2, 1);
  return graph_map(graph, table->qr == QR_MULT ? SCALAR_MUL : SCALAR_ADD, parts, 2);
}

const Node *sparse_pool(Model *model, const Compressed *table, Bag bag) {
  if (table->qr) return pool_qr(model, table, bag);
  int64_t width = table->pooled_dim ? table->pooled_dim : table->dim;
  Matrix matrix =
      model_matrix(model, "weight", table->rows, width, for_table(table->rows, table->scale));
  bag.table = matrix.values;
  bag.scale = matrix.scales;
  const Node *pooled = graph_bag(model->graph, bag);
  if (width == table->dim) return pooled;
  const char *outer = graph_enter(model->graph, "proj");
  Distribution xavier = {.spread = sqrt(6 / (double)(width + table->dim))};
  const Node *weight = model_parameter(model, "weight", SHAPE(table->dim, width), xavier);
  pooled = graph_linear(model->graph, pooled, weight, NULL);
  graph_leave(model->graph, outer);
  return pooled;
}

// ---- Jagged input

SparseInput sparse_jagged_input(Graph *graph, const Feature *features, size_t feature_count) {
  SparseInput input = {.closed = true, .features = features, .feature_count = feature_count};
  Size bags = size_multiply(graph, (Size)feature_count, sparse_batch(graph));
  input.ids =
      graph_input(graph, "values", DTYPE_I64, SHAPE(size_symbol(graph, "id_count", 0, SIZE_LIMIT)));
  input.offsets = graph_input(graph, "offsets", DTYPE_I64, SHAPE(size_add(graph, bags, 1)));
  json_t *tables = json_array();
  for (size_t i = 0; i < feature_count; i++)
    json_array_append_new(tables, json_pack("{ss sI}", "table", features[i].table, "rows",
                                            (json_int_t)features[i].rows));
  graph_require(graph, json_pack("{ss ss ss so}", "rule", "jagged", "input", "values", "offsets",
                                 "offsets", "features", tables));
  return input;
}

Bag sparse_jagged_bag(Graph *graph, const SparseInput *input, size_t feature) {
  Size batch = sparse_batch(graph), start = size_multiply(graph, (Size)feature, batch);
  const Node *offsets = graph_slice(graph, input->offsets, 0, start, size_add(graph, batch, 1), 1);
  return (Bag){.ids = input->ids, .offsets = offsets, .closed = true};
}

// ---- Cases

enum { MAX_DRAWN = 1 << 26 };  // Ids and dense values, in one case.

typedef struct {
  Arena *arena;
  Random random;
  int64_t batch;
  int64_t min_ids, max_ids;  // In a bag.
  size_t is_zipf;
  Tensor *inputs;
} Sample;

// Gives the input its tensor.
static Error *allocate(const Sample *sample, const Node *input, Shape shape, void **out_data) {
  Tensor *tensor = &sample->inputs[*(const size_t *)input->attributes];
  *tensor = (Tensor){input->dtype, shape};
  return tensor_alloc(sample->arena, tensor, out_data);
}

// The same bag has the same size whenever it is asked.
static int64_t bag_size(const Sample *sample, const SparseInput *input, int64_t bag) {
  int64_t fixed = input->features[bag / sample->batch].bag_size;
  if (fixed || !input->offsets) return fixed ? fixed : sample->max_ids;
  Random random =
      random_numbered(random_named(sample->random, input->offsets->name), (uint64_t)bag);
  return random_between(&random, sample->min_ids, sample->max_ids);
}

// The table's last row is where faults in bounds show, so it is looked up first.
static int64_t draw_id(const Sample *sample, const Feature *feature, bool is_first,
                       Random *random) {
  if (feature->is_hashed) return random_between(random, -(1 << 30), 1 << 30);
  if (is_first && sample->batch > 1) return feature->rows - 1;
  if (feature->has_padding && random_between(random, 0, 2) == 0) return feature->padding;
  return sample->is_zipf ? random_zipf(random, feature->rows)
                         : random_between(random, 0, feature->rows - 1);
}

static Error *sample_sparse(const Sample *sample, const SparseInput *input) {
  int64_t bag_count = (int64_t)input->feature_count * sample->batch, id_count = 0;
  for (int64_t bag = 0; bag < bag_count; bag++) id_count += bag_size(sample, input, bag);
  Shape shape = input->offsets ? SHAPE(id_count) : SHAPE(sample->batch, sample->max_ids);
  void *ids, *offsets = NULL, *weights = NULL;
  Error *err;
  if ((err = allocate(sample, input->ids, shape, &ids)) ||
      (input->weights && (err = allocate(sample, input->weights, shape, &weights))) ||
      (input->offsets &&
       (err = allocate(sample, input->offsets, SHAPE(bag_count + input->closed), &offsets))))
    return err;

  Random random = random_named(sample->random, input->ids->name);
  size_t next = 0;
  for (int64_t bag = 0; bag < bag_count; bag++) {
    const Feature *feature = &input->features[bag / sample->batch];
    for (int64_t i = 0, size = bag_size(sample, input, bag); i < size; i++, next++) {
      bool is_first = bag % sample->batch == 0 && i == 0;
      dtype_store_i64(input->ids->dtype, ids, next, draw_id(sample, feature, is_first, &random));
      if (weights) dtype_store_f64(input->weights->dtype, weights, next, random_normal(&random));
    }
    if (offsets && bag + 1 < bag_count + input->closed)
      dtype_store_i64(input->offsets->dtype, offsets, (size_t)bag + 1, (int64_t)next);
  }
  return NULL;
}

// Dense features stand for counts, which DLRM takes as log(1 + count).
static Error *sample_dense(const Sample *sample, const Node *dense) {
  Shape shape = SHAPE(sample->batch, dense->shape.dims[1]);
  void *data;
  Error *err = allocate(sample, dense, shape, &data);
  Random random = random_named(sample->random, dense->name);
  for (size_t i = 0; !err && i < shape_count(&shape); i++)
    dtype_store_f64(dense->dtype, data, i, portable_log1p((double)random_zipf(&random, 100)));
  return err;
}

static Error *read_bag_sizes(const DocNode *node, Sample *sample) {
  if (!node) return NULL;
  DocItems ends = document_list(node);
  if (ends.count != 1 && ends.count != 2)
    return document_error(node, "%s must be a number, or [least, most]", node->key);
  Error *err = document_integer(&ends.items[0], 0, MAX_BATCH, &sample->min_ids);
  return err ? err
             : document_integer(&ends.items[ends.count - 1], sample->min_ids, MAX_BATCH,
                                &sample->max_ids);
}

// Assumes that every bag is full, since adding up their true sizes is as slow as drawing them.
static Error *check_sample_size(const Sample *sample, const SparseInputs *inputs) {
  int64_t per_row = inputs->dense ? inputs->dense->shape.dims[1] : 0;
  for (const SparseInput *input = inputs->sparse; input < inputs->sparse + inputs->sparse_count;
       input++)
    for (size_t i = 0; i < input->feature_count; i++)
      per_row += input->features[i].bag_size ?: sample->max_ids ?: 1;
  long long count = sample->batch * per_row;
  if (count <= MAX_DRAWN) return NULL;
  return error_new(ERROR_INPUT,
                   "a batch of %lld may hold %lld ids and dense values; the limit is %d",
                   (long long)sample->batch, count, MAX_DRAWN);
}

static Error *sample_case(Model *model, const void *context, const DocNode *spec_case,
                          Random random, Tensor *out_inputs) {
  const SparseInputs *inputs = context;
  Sample sample = {model->arena, random,       .batch = 1,
                   .min_ids = 1, .max_ids = 4, .inputs = out_inputs};
  Error *err;
  if ((err = document_integer(document_get(spec_case, "batch"), 0, MAX_BATCH, &sample.batch)) ||
      (err = read_bag_sizes(document_get(spec_case, "ids_per_bag"), &sample)) ||
      (err = document_choice(document_get(spec_case, "distribution"), KEYS("uniform", "zipf"),
                             &sample.is_zipf)))
    return err;
  err = check_sample_size(&sample, inputs);
  if (!err && inputs->dense) err = sample_dense(&sample, inputs->dense);
  for (size_t i = 0; !err && i < inputs->sparse_count; i++)
    err = sample_sparse(&sample, &inputs->sparse[i]);
  return document_wrap(spec_case, err);
}

Error *sparse_finish(Model *model, const SparseInputs *inputs) {
  Sampler sampler = {
      .default_cases =
          "- {name: single, batch: 1}\n"
          "- {name: ragged, batch: 37, ids_per_bag: [0, 5]}\n"
          "- {name: skewed, batch: 128, ids_per_bag: [1, 12], distribution: zipf}\n",
      .keys = KEYS(CASE_KEYS, "batch", "ids_per_bag", "distribution"),
      .sample = sample_case,
      .context = inputs,
  };
  return model_finish(model, &sampler);
}
