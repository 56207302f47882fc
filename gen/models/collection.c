// torchrec's EmbeddingBagCollection. Features stand in the order in which the tables name them, in
// the input and in the output's columns.
#include <string.h>

#include "gen/models/sparse.h"
#include "gen/nn/tensors.h"
#include "tank/artifact/outline.h"

typedef struct {
  const char *name;
  const Node *table;
  BagMode mode;
} Lookup;

typedef struct {
  Feature *features;
  size_t feature_count;
  Lookup *lookups;  // One for each feature.
  size_t lookup_count;
} Collection;

static Error *add_table(Model *model, const DocNode *node, Collection *collection) {
  Feature feature = {0};
  Lookup lookup = {0};
  int64_t dim = 0;
  const char **names = &feature.table;
  size_t name_count = 1;
  Error *err;
  if ((err = document_check_keys(node, KEYS("name", "rows", "dim"), KEYS("mode", "features"))) ||
      (err = document_string(document_get(node, "name"), &feature.table)) ||
      (err = document_wrap(node, artifact_check_name(feature.table))) ||
      (err = document_integer(document_get(node, "rows"), 1, MAX_ROWS, &feature.rows)) ||
      (err = document_integer(document_get(node, "dim"), 1, MAX_WIDTH, &dim)) ||
      (err = sparse_read_mode(document_get(node, "mode"), &lookup.mode)) ||
      (err = document_strings(model->arena, document_get(node, "features"), &names, &name_count)))
    return err;
  if (!name_count) return document_error(node, "table %s has no features", feature.table);
  if (collection->feature_count + name_count > MAX_PARTS)
    return document_error(node, "there are more than the limit of %d features", MAX_PARTS);
  for (size_t i = 0; i < collection->feature_count; i++)
    if (strcmp(collection->features[i].table, feature.table) == 0)
      return document_error(node, "there is already a table \"%s\"", feature.table);

  const char *weight = arena_printf(model->arena, "embedding_bags.%s.weight", feature.table);
  lookup.table = sparse_table(model, weight, DTYPE_F32, SHAPE(feature.rows, dim), 0);
  for (size_t i = 0; i < name_count; i++) {
    if ((err = document_wrap(node, artifact_check_name(names[i])))) return err;
    lookup.name = names[i];
    *ARENA_PUSH(model->arena, collection->features, collection->feature_count) = feature;
    *ARENA_PUSH(model->arena, collection->lookups, collection->lookup_count) = lookup;
  }
  return NULL;
}

static Error *generate(Arena *arena, const Spec *spec, const GenOptions *options,
                       Artifact *artifact) {
  Model model;
  Error *err = model_open(arena, spec, options, artifact, &model);
  Collection collection = {0};
  DocItems tables = document_list(document_get(model.spec, "tables"));
  for (size_t i = 0; !err && i < tables.count; i++)
    err = add_table(&model, &tables.items[i], &collection);
  if (err) return err;
  if (!tables.count)
    return document_error(document_get(model.spec, "tables"), "there are no tables");

  Graph *graph = model.graph;
  SparseInput input = sparse_jagged_input(graph, collection.features, collection.feature_count);
  const Node **pooled = arena_alloc(arena, collection.lookup_count, sizeof *pooled);
  for (size_t i = 0; i < collection.lookup_count; i++) {
    const Lookup *lookup = &collection.lookups[i];
    const char *outer = graph_enter(graph, "features.%s", lookup->name);
    Bag bag = sparse_jagged_bag(graph, &input, i);
    bag.table = lookup->table;
    bag.mode = lookup->mode;
    pooled[i] = graph_bag(graph, bag);
    graph_leave(graph, outer);
  }
  graph_output(graph, "pooled", graph_concat(graph, pooled, collection.lookup_count, 1));
  return sparse_finish(&model, &(SparseInputs){NULL, &input, 1});
}

const Family embedding_collection_family = {"embedding-collection", KEYS("tables"),
                                            KEYS(MODEL_KEYS), generate};
