// Tensors that come from a spec: drawn from its seed, or spelt out in it.
#include <float.h>
#include <math.h>
#include <strings.h>
#include <sys/param.h>

#include "gen/models/model.h"
#include "tank/base/text.h"
#include "tank/os/file.h"

// A larger model's weights live in a scratch file, which the kernel can write out instead of
// running short of memory.
enum { HEAP_WEIGHT_BYTES = 256 << 20, ALIGNMENT = 64 };

typedef struct {
  Random random;
  Distribution distribution;
  DType dtype;
  void *data;
} Draw;

static Error *draw_run(const void *context, size_t first, size_t count) {
  const Draw *draw = context;
  for (size_t i = first; i < first + count; i++) {
    Random random = random_numbered(draw->random, i);
    double unit =
        draw->distribution.is_normal ? random_normal(&random) : 2 * random_unit(&random) - 1;
    dtype_store_f64(draw->dtype, draw->data, i,
                    draw->distribution.centre + draw->distribution.spread * unit);
  }
  return NULL;
}

const Node *model_weight(Model *model, const char *name, DType dtype, Shape shape,
                         Distribution distribution) {
  if (model->graph->error) return model_fail(model, NULL);
  name = graph_qualify(model->graph, name);
  Error *err = shape_check(&shape, dtype);
  if (err) return model_fail(model, document_wrap(model->spec, error_prefix(err, "%s", name)));
  const Node *node = graph_weight(model->graph, name, (Tensor){dtype, shape});
  *ARENA_PUSH(model->arena, model->weights, model->weight_count) =
      (SeededWeight){node, distribution};
  return node;
}

static Tensor *tensor_of(const SeededWeight *weight) { return (Tensor *)weight->node->attributes; }

static size_t room_bytes(const SeededWeight *weight) {
  return roundup(tensor_size_bytes(tensor_of(weight)), (size_t)ALIGNMENT);
}

static Error *read_given_weights(Model *model) {
  const DocNode *given = document_get(model->spec, "weights");
  const char **names = arena_alloc(model->arena, model->weight_count + 1, sizeof *names);
  for (size_t i = 0; i < model->weight_count; i++) names[i] = model->weights[i].node->name;
  Error *err = document_check_keys(given, NULL, names);
  for (size_t i = 0; !err && i < model->weight_count; i++) {
    const DocNode *lists = document_get(given, names[i]);
    Tensor *tensor = tensor_of(&model->weights[i]);
    if (lists)
      err = model_read_tensor(model->arena, lists, &(Port){names[i], tensor->dtype, tensor->shape},
                              tensor);
  }
  return err;
}

static Error *make_room(Model *model, void **out_room) {
  size_t size_bytes = 0;
  for (size_t i = 0; i < model->weight_count; i++)
    if (!tensor_of(&model->weights[i])->data) size_bytes += room_bytes(&model->weights[i]);
  if (size_bytes > MAX_WEIGHT_BYTES)
    return document_error(model->spec, "the weights come to %s; the limit is %d GiB",
                          text_of_size(model->arena, size_bytes), (int)(MAX_WEIGHT_BYTES >> 30));
  return size_bytes > HEAP_WEIGHT_BYTES
             ? file_map_scratch(model->arena, model->options->tank, size_bytes, out_room)
             : arena_alloc_large(model->arena, size_bytes, out_room);
}

Error *model_fill_weights(Model *model) {
  void *room = NULL;
  Error *err = read_given_weights(model) ?: make_room(model, &room);
  for (size_t i = 0; !err && i < model->weight_count; i++) {
    const SeededWeight *weight = &model->weights[i];
    Tensor *tensor = tensor_of(weight);
    if (tensor->data) continue;
    Draw draw = {random_named(model->random, weight->node->name), weight->distribution,
                 tensor->dtype, room};
    tensor->data = room;
    room = (uint8_t *)room + room_bytes(weight);
    err = reference_for(shape_count(&tensor->shape), 1, draw_run, &draw);
  }
  return err;
}

typedef struct {
  const Port *port;
  Shape shape;
  void *data;  // NULL while the lists are only being checked.
  size_t next;
} Reader;

// Unlike a setting, an element may be NaN or infinite.
static Error *read_real(const DocNode *node, double *value) {
  static const char *const spellings[] = {".nan", ".inf", "-.inf"};
  for (size_t i = 0; node->kind == DOC_SCALAR && i < COUNT_OF(spellings); i++) {
    if (strcasecmp(node->text, spellings[i]) != 0) continue;
    *value = (double[]){NAN, INFINITY, -INFINITY}[i];
    return NULL;
  }
  return document_number(node, -DBL_MAX, DBL_MAX, value);
}

static Error *read_number(Reader *reader, const DocNode *node) {
  DType dtype = reader->port->dtype;
  const DTypeInfo *info = dtype_info(dtype);
  int64_t max = info->size_bytes == 8
                    ? INT64_MAX
                    : (INT64_C(1) << (8 * info->size_bytes - info->is_signed)) - 1;
  Cell value = {0};
  Error *err = info->is_float
                   ? read_real(node, &value.real)
                   : document_integer(node, info->is_signed ? -max - 1 : 0, max, &value.integer);
  if (err || !reader->data) return err;
  if (info->is_float)
    dtype_store_f64(dtype, reader->data, reader->next++, value.real);
  else
    dtype_store_i64(dtype, reader->data, reader->next++, value.integer);
  return NULL;
}

static Error *read_lists(Reader *reader, const DocNode *node, size_t axis) {
  if (axis == reader->shape.rank) return read_number(reader, node);
  if (node->kind != DOC_LIST)
    return document_error(node, "%s must be lists of numbers, nested %zu deep", reader->port->name,
                          reader->shape.rank);
  int64_t *size = &reader->shape.dims[axis];
  if (*size == DIM_DYNAMIC) *size = (int64_t)node->count;
  if (*size != (int64_t)node->count)
    return document_error(node, "dimension %zu of %s has %zu elements here, but must have %lld",
                          axis, reader->port->name, node->count, (long long)*size);
  Error *err = NULL;
  for (size_t i = 0; !err && i < node->count; i++)
    err = read_lists(reader, &node->items[i], axis + 1);
  return err;
}

Error *model_read_tensor(Arena *arena, const DocNode *node, const Port *port, Tensor *out_tensor) {
  Reader reader = {port, port->shape};
  Error *err = read_lists(&reader, node, 0);
  if (err) return err;
  for (size_t i = 0; i < reader.shape.rank; i++)
    if (reader.shape.dims[i] == DIM_DYNAMIC) reader.shape.dims[i] = 0;
  *out_tensor = (Tensor){port->dtype, reader.shape};
  if ((err = tensor_alloc(arena, out_tensor, &reader.data))) return err;
  return read_lists(&reader, node, 0);
}
