// A model's weights: read from its checkpoint, drawn from its seed, or spelt out in its spec.
#include <stdlib.h>
#include <sys/param.h>

#include "gen/models/model.h"
#include "gen/models/spec_tensor.h"
#include "tank/base/text.h"
#include "tank/os/file.h"

// A larger model's weights live in a scratch file, which the kernel can write out instead of
// running short of memory.
enum { HEAP_WEIGHT_BYTES = 256 << 20, ALIGNMENT = 64 };

struct PendingWeight {
  const Node *node;
  const Node *scales;  // Of a quantized matrix, whose values are `node`.
  Tensor origin;       // What it is made from. It has no elements if they are to be drawn.
  Distribution distribution;
};

// ---- Declaring

static Tensor *tensor_of(const Node *weight) { return (Tensor *)weight->attributes; }

static Error *find_origin(const Model *model, const char *name, Tensor *origin) {
  if (model->checkpoint) return checkpoint_get(model->arena, model->checkpoint, name, origin);
  Error *err = shape_check(&origin->shape, origin->dtype);
  return err ? document_wrap(model->spec, error_prefix(err, "%s", name)) : NULL;
}

// `stored` is the dtype and shape that the weight has in the graph.
static PendingWeight *declare(Model *model, const char *name, Tensor origin, Tensor stored,
                              Distribution distribution) {
  PendingWeight *weight = ARENA_PUSH(model->arena, model->weights, model->weight_count);
  name = graph_qualify(model->graph, name);
  Error *err = model->graph->error ? NULL : find_origin(model, name, &origin);
  *weight = (PendingWeight){err ? model_fail(model, err) : graph_weight(model->graph, name, stored),
                            .origin = origin, .distribution = distribution};
  return weight;
}

const Node *model_weight(Model *model, const char *name, DType dtype, Shape shape,
                         Distribution distribution) {
  return declare(model, name, (Tensor){dtype, shape}, (Tensor){dtype, shape}, distribution)->node;
}

const Node *model_parameter(Model *model, const char *name, Shape shape,
                            Distribution distribution) {
  Tensor origin = {DTYPE_F32, shape}, stored = {model->dtype, shape};
  return declare(model, name, origin, stored, distribution)->node;
}

Matrix model_matrix(Model *model, const char *name, int64_t rows, int64_t columns,
                    Distribution distribution) {
  Graph *graph = model->graph;
  Shape shape = SHAPE(rows, columns);
  if (!model->quantization)
    return (Matrix){.values = model_parameter(model, name, shape, distribution)};
  QuantizedLayout layout;
  Error *err = quantize_lay_out(model->quantization, rows, columns, &layout);
  if (err) {
    err = document_wrap(model->spec, error_prefix(err, "%s", graph_qualify(graph, name)));
    return (Matrix){.values = model_fail(model, err)};
  }
  PendingWeight *weight =
      declare(model, name, (Tensor){DTYPE_F32, shape}, layout.values, distribution);
  weight->scales = graph_weight(
      graph, arena_printf(model->arena, "%s_scale", graph_qualify(graph, name)), layout.scales);
  return (Matrix){model->quantization, weight->node, weight->scales};
}

// ---- Filling

typedef struct {
  const PendingWeight *weight;
  Random random;
  Quantization quantization;
  void *values, *scales;
} Fill;

static void read_origin(const Fill *fill, size_t first, size_t count, double *out_elements) {
  const Tensor *origin = &fill->weight->origin;
  if (origin->data) {
    dtype_load_run(origin->dtype, origin->data, (int64_t)first, 1, count, out_elements);
    return;
  }
  Distribution distribution = fill->weight->distribution;
  for (size_t i = 0; i < count; i++) {
    Random random = random_numbered(fill->random, first + i);
    double unit = distribution.is_normal ? random_normal(&random) : 2 * random_unit(&random) - 1;
    out_elements[i] = distribution.centre + distribution.spread * unit;
  }
  if (dtype_info(origin->dtype)->is_float) dtype_round_run(origin->dtype, out_elements, count);
}

static Error *convert_run(const void *context, size_t first, size_t count) {
  const Fill *fill = context;
  double elements[REFERENCE_RUN];
  read_origin(fill, first, count, elements);
  for (size_t i = 0; i < count; i++)
    dtype_store_f64(fill->weight->node->dtype, fill->values, first + i, elements[i]);
  return NULL;
}

static size_t line_length(const PendingWeight *weight) {
  return shape_count(&weight->origin.shape) / shape_count(&weight->scales->shape);
}

static Error *quantize_run(const void *context, size_t first, size_t count) {
  const Fill *fill = context;
  size_t length = line_length(fill->weight);
  double *elements = memory_alloc(count * length, sizeof *elements);
  read_origin(fill, first * length, count * length, elements);
  bool is_finite = true;
  for (size_t i = 0; is_finite && i < count; i++)
    is_finite = quantize_line(fill->quantization, elements + i * length, length, first + i,
                              fill->values, fill->scales);
  free(elements);
  if (is_finite) return NULL;
  return error_new(ERROR_INPUT, "%s cannot be quantized, since an element is NaN or too large",
                   fill->weight->node->name);
}

static Error *read_given_weights(Model *model) {
  const DocNode *given = document_get(model->spec, "weights");
  const char **names = arena_alloc(model->arena, model->weight_count + 1, sizeof *names);
  for (size_t i = 0; i < model->weight_count; i++) names[i] = model->weights[i].node->name;
  Error *err = document_check_keys(given, NULL, names);
  for (size_t i = 0; !err && i < model->weight_count; i++) {
    const DocNode *lists = document_get(given, names[i]);
    Tensor *origin = &model->weights[i].origin;
    if (lists)
      err = spec_tensor_read(model->arena, lists, &(Port){names[i], origin->dtype, origin->shape},
                             origin);
  }
  return err;
}

// The reference reads any float dtype where it lies, so a baseline converts nothing.
static bool is_usable_as_it_is(const Model *model, const PendingWeight *weight) {
  return weight->origin.data && (weight->origin.dtype == weight->node->dtype || model->is_baseline);
}

static size_t room_bytes(const Node *weight) {
  return weight ? roundup(tensor_size_bytes(tensor_of(weight)), (size_t)ALIGNMENT) : 0;
}

static Error *make_room(Model *model, void **out_room) {
  size_t size_bytes = 0;
  for (size_t i = 0; i < model->weight_count; i++)
    if (!is_usable_as_it_is(model, &model->weights[i]))
      size_bytes += room_bytes(model->weights[i].node) + room_bytes(model->weights[i].scales);
  if (size_bytes > MAX_WEIGHT_BYTES)
    return document_error(model->spec, "the weights come to %s; the limit is %d GiB",
                          text_of_size(model->arena, size_bytes), (int)(MAX_WEIGHT_BYTES >> 30));
  return size_bytes > HEAP_WEIGHT_BYTES
             ? file_map_scratch(model->arena, model->options->tank, size_bytes, out_room)
             : arena_alloc_large(model->arena, size_bytes, out_room);
}

static void *take_room(const Node *weight, void **room) {
  void *data = *room;
  tensor_of(weight)->data = data;
  *room = (uint8_t *)data + room_bytes(weight);
  return data;
}

static Error *fill_weight(const Model *model, const PendingWeight *weight, void **room) {
  if (is_usable_as_it_is(model, weight)) {
    *tensor_of(weight->node) = weight->origin;
    return NULL;
  }
  Fill fill = {weight, random_named(model->random, weight->node->name), model->quantization,
               take_room(weight->node, room)};
  if (!weight->scales)
    return reference_for(shape_count(&weight->origin.shape), 1, convert_run, &fill);
  fill.scales = take_room(weight->scales, room);
  return reference_for(shape_count(&weight->scales->shape), line_length(weight), quantize_run,
                       &fill);
}

Error *model_fill_weights(Model *model) {
  if (model->err) return error_new(model->err->code, "%s", model->err->message);
  void *room = NULL;
  Error *err = document_wrap(model->spec, graph_check(model->graph)) ?: read_given_weights(model) ?: make_room(model, &room);
  for (size_t i = 0; !err && i < model->weight_count; i++) {
    err = fill_weight(model, &model->weights[i], &room);
    if (model->checkpoint) checkpoint_drop_pages(model->checkpoint);
  }
  return err;
}
