// DLRM, as facebookresearch/dlrm has it and as torchrec does. Weights have those projects' names.
#include <math.h>

#include "gen/models/drift.h"
#include "gen/models/layers.h"
#include "gen/models/sparse.h"
#include "tank/base/portable_math.h"

#define DLRM_KEYS MODEL_KEYS, PRECISION_KEYS, "max_rows", "bag_sizes", "interaction"

enum { QR_MIN_ROWS = 201 };

typedef struct {
  int64_t *items;
  size_t count;
} Numbers;

typedef struct {
  Model *model;
  Layers layers;
  Feature *features;
  size_t table_count;
  Numbers bottom;  // The dense features, then each layer's width.
  Numbers top;
  int64_t dim;
  const Node *dense;  // The input.
} Dlrm;

static Error *read_numbers(const Model *model, const DocNode *node, size_t min_count, int64_t max,
                           Numbers *out_numbers) {
  DocItems items = document_list(node);
  if (node && (items.count < min_count || items.count > MAX_PARTS))
    return document_error(node, "%s needs from %zu to %d numbers", node->key, min_count, MAX_PARTS);
  *out_numbers = (Numbers){arena_alloc(model->arena, items.count, sizeof(int64_t)), items.count};
  Error *err = NULL;
  for (size_t i = 0; !err && i < items.count; i++)
    err = document_integer(&items.items[i], 1, max, &out_numbers->items[i]);
  return err;
}

static Error *dlrm_open(Model *model, Dlrm *dlrm) {
  *dlrm = (Dlrm){model, layers_of(model)};
  Arena *arena = model->arena;
  const DocNode *root = model->spec, *sizes_node = document_get(root, "bag_sizes");
  Numbers rows, sizes;
  int64_t max_rows = MAX_ROWS;
  Error *err;
  if ((err = read_numbers(model, document_get(root, "tables"), 1, MAX_ROWS, &rows)) ||
      (err = read_numbers(model, document_get(root, "bottom"), 2, MAX_WIDTH, &dlrm->bottom)) ||
      (err = read_numbers(model, document_get(root, "top"), 1, MAX_WIDTH, &dlrm->top)) ||
      (err = read_numbers(model, sizes_node, 1, MAX_BATCH, &sizes)) ||
      (err = document_integer(document_get(root, "max_rows"), 1, MAX_ROWS, &max_rows)))
    return err;
  if (sizes_node && sizes.count != rows.count)
    return document_error(sizes_node, "there are %zu tables, but %zu bag_sizes", rows.count,
                          sizes.count);

  dlrm->table_count = rows.count;
  dlrm->features = arena_alloc(arena, rows.count, sizeof *dlrm->features);
  for (size_t i = 0; i < rows.count; i++)
    dlrm->features[i] = (Feature){arena_printf(arena, "t%zu", i),
                                  rows.items[i] < max_rows ? rows.items[i] : max_rows,
                                  sizes_node ? sizes.items[i] : 0};
  dlrm->dim = dlrm->bottom.items[dlrm->bottom.count - 1];
  dlrm->dense = graph_input(model->graph, "dense", model->dtype,
                            SHAPE(sparse_batch(model->graph), dlrm->bottom.items[0]));
  return NULL;
}

// `build` takes the SparseInputs to fill in.
static Error *generate(Arena *arena, const Spec *spec, const GenOptions *options,
                       Artifact *artifact, GraphBuilder *build) {
  Model model;
  SparseInputs inputs;
  Error *err;
  if ((err = model_open(arena, spec, options, artifact, &model)) ||
      (err = layers_read_precision(&model)) || (err = build(&model, &inputs)) ||
      (err = sparse_finish(&model, &inputs)))
    return err;
  return drift_record(&model, build, &inputs);
}

static Matrix matrix(const Dlrm *dlrm, const char *name, int64_t rows, int64_t columns) {
  Distribution xavier = {.spread = sqrt(2 / (double)(rows + columns)), .is_normal = true};
  return layers_matrix(&dlrm->layers, name, rows, columns, xavier);
}

static const Node *vector(const Dlrm *dlrm, const char *name, int64_t size) {
  Distribution normal = {.spread = sqrt(1 / (double)size), .is_normal = true};
  return layers_vector(&dlrm->layers, name, size, normal);
}

static const Node *layer(Dlrm *dlrm, const char *name, const Node *x, int64_t width,
                         bool has_relu) {
  Graph *graph = dlrm->model->graph;
  const char *outer = graph_enter(graph, "%s", name);
  Matrix weight = matrix(dlrm, "weight", width, x->shape.dims[1]);
  x = layers_linear(&dlrm->layers, x, weight, vector(dlrm, "bias", width));
  if (has_relu) x = graph_unary(graph, SCALAR_RELU, x);
  graph_leave(graph, outer);
  return x;
}

// Which triangle of the matrix of dot products is kept.
typedef enum { PAIRS_LOWER, PAIRS_WITH_DIAGONAL, PAIRS_UPPER } Pairs;

// [x, the dot products of each pair of `vectors`], where `vectors` is [batch, count * dim].
static const Node *interact(const Dlrm *dlrm, const Node *x, const Node *vectors, Pairs which) {
  Graph *graph = dlrm->model->graph;
  int32_t count = (int32_t)dlrm->table_count + 1, pair_count = 0;
  int32_t *places = arena_alloc(graph->arena, 2 * (size_t)(count * count), sizeof *places);
  int32_t *rows = places, *columns = places + count * count;
  for (int32_t i = 0; i < count; i++) {
    for (int32_t j = 0; j < count; j++) {
      if (which == PAIRS_UPPER ? j <= i : which == PAIRS_LOWER ? j >= i : j > i) continue;
      rows[pair_count] = i;
      columns[pair_count++] = j;
    }
  }

  Size batch = sparse_batch(graph);
  const Node *stack = graph_reshape(graph, vectors, SHAPE(batch, count, dlrm->dim));
  const Node *products = layers_dot_products(&dlrm->layers, stack, stack);
  const char *outer = graph_enter(graph, "triangle");
  Shape shape = SHAPE(batch, pair_count);
  const Node *indices[3] = {graph_positions(graph, shape, 0)};
  indices[1] = graph_constant(graph, (Tensor){DTYPE_I32, SHAPE(pair_count), rows});
  indices[2] = graph_constant(graph, (Tensor){DTYPE_I32, SHAPE(pair_count), columns});
  const Node *pairs = graph_gather(graph, products, indices, COUNT_OF(indices), shape);
  graph_leave(graph, outer);
  return graph_concat(graph, (const Node *[]){x, pairs}, 2, 1);
}

// ---- dlrm

typedef struct {
  Compressed table;
  double alpha;  // Of mixed dimensions; 0 for none.
  bool rounds_dims;
  bool is_weighted;
} TableOptions;

static Error *read_table_options(const Dlrm *dlrm, TableOptions *options) {
  const DocNode *spec = dlrm->model->spec;
  options->table.dim = dlrm->dim;
  Error *err;
  if ((err = sparse_read_qr(spec, &options->table)) ||
      (err = document_number(document_get(spec, "md_alpha"), 0, 1, &options->alpha)) ||
      (err = document_bool(document_get(spec, "md_round"), &options->rounds_dims)) ||
      (err = document_bool(document_get(spec, "weighted"), &options->is_weighted)))
    return err;
  int count = (options->table.qr != QR_NONE) + (options->alpha != 0) + options->is_weighted;
  if (count + dlrm->layers.is_fixed > 1)
    return document_error(spec, "choose one of qr, md_alpha, weighted and quantization");
  return options->alpha ? NULL : model_refuse_keys(spec, KEYS("md_round"), "md_alpha");
}

static int64_t mixed_dim(const Dlrm *dlrm, const TableOptions *options, int64_t rows) {
  int64_t fewest = rows;
  for (size_t i = 0; i < dlrm->table_count; i++)
    if (dlrm->features[i].rows < fewest) fewest = dlrm->features[i].rows;
  double dim = rint(
      fmax(1, (double)dlrm->dim * portable_pow((double)fewest / (double)rows, options->alpha)));
  if (options->rounds_dims) dim = portable_pow(2, rint(portable_log(dim) * M_LOG2E));
  return dim < (double)dlrm->dim ? (int64_t)dim : dlrm->dim;
}

static const Node *pool_table(Dlrm *dlrm, const TableOptions *options, size_t index,
                              SparseInput *out_input) {
  Model *model = dlrm->model;
  Graph *graph = model->graph;
  Size id_count =
      size_symbol(graph, arena_printf(graph->arena, "id_count_%zu", index), 0, SIZE_LIMIT);
  Bag bag = {.ids = graph_input(graph, arena_printf(graph->arena, "ids_%zu", index), DTYPE_I64,
                                SHAPE(id_count))};
  bag.offsets = graph_input(graph, arena_printf(graph->arena, "offsets_%zu", index), DTYPE_I64,
                            SHAPE(sparse_batch(graph)));
  *out_input =
      (SparseInput){bag.ids, bag.offsets, .features = &dlrm->features[index], .feature_count = 1};

  Compressed table = options->table;
  table.rows = dlrm->features[index].rows;
  if (table.rows < QR_MIN_ROWS) table.qr = QR_NONE;
  if (options->alpha) table.pooled_dim = mixed_dim(dlrm, options, table.rows);
  const Node *per_row = NULL;
  if (options->is_weighted)
    per_row = model_parameter(model, arena_printf(graph->arena, "v_W_l.%zu", index),
                              SHAPE(table.rows), (Distribution){1, 1});
  const char *outer = graph_enter(graph, "emb_l.%zu", index);
  if (per_row) bag.weights = graph_take(graph, per_row, 0, bag.ids);
  const Node *pooled = sparse_pool(model, &table, bag);
  graph_leave(graph, outer);
  return pooled;
}

static Error *build_dlrm(Model *model, void *out_inputs) {
  enum { DOT, ITSELF, CAT };
  Dlrm dlrm;
  TableOptions options = {0};
  size_t interaction = DOT;
  Error *err;
  if ((err = dlrm_open(model, &dlrm)) || (err = read_table_options(&dlrm, &options)) ||
      (err = document_choice(document_get(model->spec, "interaction"), KEYS("dot", "itself", "cat"),
                             &interaction)))
    return err;
  if (options.table.qr == QR_CONCAT && interaction != CAT)
    return document_error(document_get(model->spec, "qr"),
                          "concat doubles a table's width, so it needs the interaction cat");

  Graph *graph = model->graph;
  Arena *arena = model->arena;
  const Node *x = layers_from_floats(&dlrm.layers, dlrm.dense);
  const Node **vectors = arena_alloc(arena, dlrm.table_count + 1, sizeof *vectors);
  for (size_t i = 1; i < dlrm.bottom.count; i++)
    x = layer(&dlrm, arena_printf(arena, "bot_l.%zu", 2 * (i - 1)), x, dlrm.bottom.items[i], true);
  vectors[0] = x;
  SparseInput *inputs = arena_alloc(arena, dlrm.table_count, sizeof *inputs);
  for (size_t i = 0; i < dlrm.table_count; i++)
    vectors[1 + i] = pool_table(&dlrm, &options, i, &inputs[i]);

  const char *outer = graph_enter(graph, "interaction");
  const Node *z = graph_concat(graph, vectors, dlrm.table_count + 1, 1);
  if (interaction != CAT)
    z = interact(&dlrm, x, z, interaction == DOT ? PAIRS_LOWER : PAIRS_WITH_DIAGONAL);
  graph_leave(graph, outer);
  for (size_t i = 0; i < dlrm.top.count; i++)
    z = layer(&dlrm, arena_printf(arena, "top_l.%zu", 2 * i), z, dlrm.top.items[i],
              i + 1 < dlrm.top.count);
  z = layers_to_floats(&dlrm.layers, z);
  graph_output(graph, "probability", graph_unary(graph, SCALAR_SIGMOID, z));
  graph_output(graph, "logits", z);
  *(SparseInputs *)out_inputs = (SparseInputs){dlrm.dense, inputs, dlrm.table_count};
  return NULL;
}

static Error *generate_dlrm(Arena *arena, const Spec *spec, const GenOptions *options,
                            Artifact *artifact) {
  return generate(arena, spec, options, artifact, build_dlrm);
}

const Family dlrm_family = {
    "dlrm",
    KEYS("tables", "bottom", "top"),
    KEYS(DLRM_KEYS, "qr", "collisions", "md_alpha", "md_round", "weighted"),
    generate_dlrm,
};

// ---- dlrm-torchrec

static const Node *mlp(Dlrm *dlrm, const char *name, const Node *x, Numbers widths) {
  for (size_t i = 0; i < widths.count; i++)
    x = layer(dlrm, arena_printf(dlrm->model->arena, "%s._mlp.%zu._linear", name, i), x,
              widths.items[i], true);
  return x;
}

static const Node *cross(Dlrm *dlrm, const Node *first) {
  Model *model = dlrm->model;
  int64_t layers = 3, rank = 512, width = first->shape.dims[1];
  Error *err;
  if ((err = document_integer(document_get(model->spec, "cross_layers"), 1, MAX_PARTS, &layers)) ||
      (err = document_integer(document_get(model->spec, "cross_rank"), 1, MAX_WIDTH, &rank)))
    return model_fail(model, err);
  Graph *graph = model->graph;
  const char *outer = graph_enter(graph, "crossnet");
  const Node *x = first;
  for (int i = 0; i < layers; i++) {
    Matrix v = matrix(dlrm, arena_printf(graph->arena, "V_kernels.%d", i), rank, width);
    Matrix w = matrix(dlrm, arena_printf(graph->arena, "W_kernels.%d", i), width, rank);
    const Node *bias = vector(dlrm, arena_printf(graph->arena, "bias.%d", i), width);
    const char *net = graph_enter(graph, "%d.down", i);
    const Node *y = layers_linear(&dlrm->layers, x, v, NULL);
    graph_leave(graph, net);
    graph_enter(graph, "%d.up", i);
    y = layers_linear(&dlrm->layers, y, w, bias);
    graph_leave(graph, net);
    graph_enter(graph, "%d", i);
    x = graph_binary(graph, SCALAR_ADD, layers_multiply(&dlrm->layers, first, y), x);
    graph_leave(graph, net);
  }
  graph_leave(graph, outer);
  return x;
}

static const Node *project(Dlrm *dlrm, const Node *x, const Node *vectors) {
  Model *model = dlrm->model;
  Graph *graph = model->graph;
  Size batch = sparse_batch(graph), counts[2];
  const Node *sides[2];
  for (size_t side = 0; side < 2; side++) {
    const char *key = side ? "branch2" : "branch1";
    const DocNode *node = document_get(model->spec, key);
    Numbers widths;
    Error *err = node ? read_numbers(model, node, 1, MAX_WIDTH, &widths)
                      : document_error(model->spec, "the interaction projection needs %s", key);
    if (!err && widths.items[widths.count - 1] % dlrm->dim)
      err = document_error(node, "%s must end with a multiple of %lld", key, (long long)dlrm->dim);
    if (err) return model_fail(model, err);
    counts[side] = widths.items[widths.count - 1] / dlrm->dim;
    sides[side] = graph_reshape(
        graph, mlp(dlrm, arena_printf(graph->arena, "interaction_%s.model", key), vectors, widths),
        side ? SHAPE(batch, dlrm->dim, counts[side]) : SHAPE(batch, counts[side], dlrm->dim));
  }
  const Node *products = layers_matmul(&dlrm->layers, sides[0], sides[1]);
  products = graph_reshape(graph, products, SHAPE(batch, counts[0] * counts[1]));
  return graph_concat(graph, (const Node *[]){x, products}, 2, 1);
}

static Error *build_torchrec(Model *model, void *out_inputs) {
  enum { DOT, DCN, PROJECTION };
  Dlrm dlrm;
  size_t interaction = DOT;
  Error *err;
  if ((err = dlrm_open(model, &dlrm)) ||
      (err = document_choice(document_get(model->spec, "interaction"),
                             KEYS("dot", "dcn", "projection"), &interaction)) ||
      (interaction != DCN &&
       (err = model_refuse_keys(model->spec, KEYS("cross_layers", "cross_rank"),
                                "the interaction dcn"))) ||
      (interaction != PROJECTION &&
       (err = model_refuse_keys(model->spec, KEYS("branch1", "branch2"),
                                "the interaction projection"))))
    return err;

  Graph *graph = model->graph;
  SparseInput input = sparse_jagged_input(graph, dlrm.features, dlrm.table_count);
  const Node **vectors = arena_alloc(model->arena, dlrm.table_count + 1, sizeof *vectors);
  const Node *x = layers_from_floats(&dlrm.layers, dlrm.dense);
  x = vectors[0] =
      mlp(&dlrm, "dense_arch.model", x, (Numbers){dlrm.bottom.items + 1, dlrm.bottom.count - 1});
  for (size_t i = 0; i < dlrm.table_count; i++) {
    const Feature *feature = &dlrm.features[i];
    const char *outer = graph_enter(graph, "sparse_arch.embedding_bag_collection.embedding_bags.%s",
                                    feature->table);
    vectors[1 + i] = sparse_pool(model, &(Compressed){feature->rows, dlrm.dim},
                                 sparse_jagged_bag(graph, &input, i));
    graph_leave(graph, outer);
  }

  const char *outer = graph_enter(graph, "inter_arch");
  const Node *z = graph_concat(graph, vectors, dlrm.table_count + 1, 1);
  z = interaction == DOT   ? interact(&dlrm, x, z, PAIRS_UPPER)
      : interaction == DCN ? cross(&dlrm, z)
                           : project(&dlrm, x, z);
  graph_leave(graph, outer);
  size_t hidden = dlrm.top.count - 1;
  z = mlp(&dlrm, "over_arch.model.0", z, (Numbers){dlrm.top.items, hidden});
  z = layer(&dlrm, "over_arch.model.1", z, dlrm.top.items[hidden], false);
  graph_output(graph, "logits", layers_to_floats(&dlrm.layers, z));
  *(SparseInputs *)out_inputs =
      (SparseInputs){dlrm.dense, arena_copy(model->arena, &input, 1, sizeof input), 1};
  return NULL;
}

static Error *generate_torchrec(Arena *arena, const Spec *spec, const GenOptions *options,
                                Artifact *artifact) {
  return generate(arena, spec, options, artifact, build_torchrec);
}

const Family dlrm_torchrec_family = {
    "dlrm-torchrec",
    KEYS("tables", "bottom", "top"),
    KEYS(DLRM_KEYS, "cross_layers", "cross_rank", "branch1", "branch2"),
    generate_torchrec,
};
